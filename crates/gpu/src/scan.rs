//! Finds modules among a host file's data by their marks, whatever the section is called.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::format::{Format, MARKS};
use crate::host::{Host, Region};
use crate::unpack::Budget;

/// Each chunk is searched for every mark while it is in the cache.
const CHUNK: usize = 32 << 10;
const LONGEST_MARK: usize = 24;

pub(crate) struct Span<'a> {
    pub format: Format,
    pub offset: u64,
    pub bytes: &'a [u8],
    /// It lies in a section that a compiler keeps for the modules that it registers.
    pub reserved: bool,
    /// It is input to CUDA's device linker.
    pub relocatable: bool,
}

/// The modules in the file, apart from those in `known`, which is sorted.
pub(crate) fn spans<'a>(host: &Host<'a>, known: &[Range<u64>], budget: &Budget) -> Vec<Span<'a>> {
    let finders = MARKS.map(|(format, mark)| (format, Finder::new(mark)));
    let mut spans = Vec::new();
    for region in &host.regions {
        let mut cursor = 0;
        while cursor < region.bytes.len() {
            let offset = region.offset + cursor as u64;
            let next = known.get(known.partition_point(|range| range.end <= offset));
            let local =
                |offset: u64| (offset - region.offset).min(region.bytes.len() as u64) as usize;
            cursor = match next {
                Some(range) if range.start <= offset => local(range.end),
                _ => {
                    let limit = next.map_or(region.bytes.len(), |range| local(range.start));
                    search(
                        region,
                        cursor..limit.min(cursor + CHUNK),
                        &finders,
                        budget,
                        &mut spans,
                    )
                }
            };
        }
    }
    spans
}

/// Adds the modules that begin in `chunk`, and returns where to go on.
fn search<'a>(
    region: &Region<'a>,
    chunk: Range<usize>,
    finders: &[(Format, Finder<'_>)],
    budget: &Budget,
    spans: &mut Vec<Span<'a>>,
) -> usize {
    let window = &region.bytes[chunk.start..region.bytes.len().min(chunk.end + LONGEST_MARK)];
    let mut hits = Vec::new();
    for (format, finder) in finders {
        hits.extend(
            finder
                .find_iter(window)
                .map(|at| (chunk.start + at, *format)),
        );
    }
    hits.sort_by_key(|&(at, _)| at);
    let mut cursor = chunk.start;
    for (at, format) in hits {
        if (cursor..chunk.end).contains(&at)
            && let Some(range) = format.extent(region.bytes, at, budget)
        {
            cursor = range.end.max(at + 1);
            spans.push(Span {
                format,
                offset: region.offset + range.start as u64,
                bytes: &region.bytes[range],
                reserved: matches!(
                    region.name,
                    b".nv_fatbin" | b"__nv_relfatbin" | b".hip_fatbin"
                ),
                relocatable: region.name == b"__nv_relfatbin",
            });
        }
    }
    cursor.max(chunk.end)
}
