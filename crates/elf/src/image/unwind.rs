//! Function bounds from `.eh_frame`, which stripping leaves in place.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use plugsmith_cpu::Arch;

use super::{Frame, Image};

/// Reads the table at `section`, or else the one that the index at `header` names.
/// A damaged table gives fewer bounds, and the functions that it lacks are traced instead.
pub fn frames(
    image: &mut Image<'_>,
    section: Option<Range<u64>>,
    header: Option<u64>,
) -> Vec<Frame> {
    // An entry does not say whether its function is Arm or Thumb code.
    if image.arch == Arch::Arm {
        return Vec::new();
    }
    let indexed = || Some((table_address(image, header?)?, u64::MAX));
    let section = section.map(|place| (place.start, place.end - place.start));
    let Some((address, size)) = section.or_else(indexed) else {
        return Vec::new();
    };
    let bytes = image.bytes(address);
    let table = EhFrame::new(bytes.get(..size as usize).unwrap_or(bytes), LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(address);
    let mut entries = table.entries(&bases);
    let mut frames = Vec::new();
    let (mut lsdas, mut whole) = (Vec::new(), true);
    while let Ok(Some(entry)) = entries.next().inspect_err(|_| whole = false) {
        let CieOrFde::Fde(partial) = entry else {
            continue;
        };
        let Ok(fde) = partial.parse(EhFrame::cie_from_offset) else {
            whole = false;
            continue;
        };
        // A signal trampoline's entry starts one byte early, inside another instruction.
        let start = fde.initial_address();
        // An entry that was not relocated points at itself.
        whole &= fde.lsda().is_none() || !(address..address.saturating_add(size)).contains(&start);
        // So does a null pointer that is relative to its place, as GCC writes for some cold parts.
        let own = address.saturating_add(fde.offset() as u64);
        let is_null = |at: u64| at.wrapping_sub(own) < fde.entry_len() as u64 + 4;
        let lsda = fde.lsda().map(|it| it.direct().ok());
        let lsda = lsda.filter(|it| !it.is_some_and(is_null));
        lsdas.extend(lsda.map(|lsda| (start, lsda)));
        if let Some(code) = image
            .code_range(start)
            .filter(|_| !fde.is_signal_trampoline())
        {
            let end = start.saturating_add(fde.len()).min(code.end);
            frames.push(Frame {
                start,
                end,
                catches: lsda.is_some(),
            });
        }
    }
    let linked = !image.object && image.members.is_empty();
    // In a linked file, an entry that could not be read has no frame to be asked about.
    match &mut image.lsdas {
        Some(all) if whole || linked => all.extend(lsdas),
        all => *all = None,
    }
    frames.retain(|frame| frame.start < frame.end);
    frames.sort_unstable_by_key(|frame| frame.start);
    frames.dedup_by(|next, kept| next.start < kept.end);
    frames
}

fn table_address(image: &Image<'_>, header: u64) -> Option<u64> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(header);
    let index = EhFrameHdr::new(image.bytes(header), LittleEndian);
    index.parse(&bases, 8).ok()?.eh_frame_ptr().direct().ok()
}
