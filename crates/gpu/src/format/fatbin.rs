//! CUDA's fat binary. NVIDIA does not document it: the layout is what nvcc writes and cuobjdump reads.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{Reader, cubin, ptx};
use crate::bytes::Fields;
use crate::targets::Variant;
use crate::unpack::Compression;
use crate::{Damage, Image, Sm, Target, Version};

pub(super) const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER: u64 = 16;
/// Toolkits before CUDA 5 end the header before the uncompressed size.
const SHORTEST_ENTRY_HEADER: u64 = 48;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
/// Several images compressed as one (`nvcc --concat`).
const KIND_GROUP: u16 = 0x100;

const FLAG_ZLIB: u64 = 0x1000;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// The first drivers that unpack zstd, by nvcc's manual, and groups, by the first toolkit to write them.
const ZSTD_SINCE: Version = Version::new(12, 4);
const GROUPS_SINCE: Version = Version::new(13, 4);

/// The size of the container that begins here.
pub(super) fn size(bytes: &[u8]) -> Option<u64> {
    let plausible = bytes.u16(4)? == 1 && u64::from(bytes.u16(6)?) == CONTAINER_HEADER;
    plausible.then_some(bytes.u64(8)?.saturating_add(CONTAINER_HEADER))
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    fn first(bytes: &'a [u8]) -> Option<Self> {
        let header_size = u64::from(bytes.u32(4)?);
        let header = bytes
            .part(0, header_size)
            .filter(|_| header_size >= SHORTEST_ENTRY_HEADER)?;
        Some(Entry {
            header,
            payload: bytes.part(header_size, header.u64(8)?)?,
        })
    }

    fn flags(&self) -> u64 {
        self.header.u64(40).unwrap_or(0)
    }

    /// NVIDIA scrambles some of the code in its own libraries, with a key that the header holds.
    fn is_scrambled(&self) -> bool {
        self.header.u64(48).is_some_and(|key| key != 0)
    }

    /// What the header alone says. Other kinds, such as LTO IR, are input for a linker and no image to a driver.
    fn listed(&self) -> Result<Option<Image>, Damage> {
        let target = match self.header.u16(0) {
            Some(KIND_PTX) => Target::Ptx,
            Some(KIND_CUBIN) => Target::Cubin,
            _ => return Ok(None),
        };
        let variant = match self.flags() {
            flags if flags & FLAG_SPECIFIC != 0 => Variant::Specific,
            flags if flags & FLAG_FAMILY != 0 => Variant::Family,
            _ => Variant::Portable,
        };
        let number = self.header.u32(28).unwrap_or(0);
        let sm = Sm::new(number, variant).ok_or_else(|| {
            Damage::Malformed(format!(
                "an entry is for sm_{number}, which is no architecture"
            ))
        })?;
        let mut image = Image::new(target(sm), self.payload.len());
        image.version = self
            .header
            .u16(26)
            .zip(self.header.u16(24))
            .map(|(a, b)| Version::new(a, b));
        image.packed_for = (self.flags() & FLAG_ZSTD != 0).then_some(ZSTD_SINCE);
        Ok(Some(image))
    }

    fn contents(&self, reader: &Reader<'_>) -> Result<Cow<'a, [u8]>, Damage> {
        let how = match self.flags() {
            flags if flags & FLAG_ZSTD != 0 => Compression::Zstd,
            flags if flags & FLAG_LZ4 != 0 => Compression::Lz4,
            flags if flags & FLAG_ZLIB != 0 => Compression::Zlib,
            _ => return Ok(Cow::Borrowed(self.payload)),
        };
        let stored = self
            .header
            .u32(16)
            .and_then(|size| self.payload.part(0, size.into()));
        let (stored, declared) = stored
            .zip(self.header.u64(56))
            .ok_or(Damage::Truncated("its compressed data"))?;
        reader.budget.unpack(how, stored, declared).map(Cow::Owned)
    }

    fn image(&self, reader: &Reader<'_>, listed: &Image) -> Result<Image, Damage> {
        let read = match listed.target {
            Target::Cubin(_) if reader.superseded => return Ok(listed.clone()),
            Target::Cubin(sm) => self
                .contents(reader)
                .and_then(|code| cubin::read(reader, &code, Some(sm))),
            _ => self
                .contents(reader)
                .and_then(|code| ptx::read(reader, &code)),
        };
        match read {
            // The driver chooses by the entry's header.
            Ok(image) => Ok(Image {
                target: listed.target.clone(),
                version: image.version.or(listed.version),
                packed_for: listed.packed_for,
                ..image
            }),
            Err(Damage::Malformed(_)) if self.is_scrambled() => {
                Err(Damage::Unsupported("scrambled code".into()))
            }
            Err(damage) => Err(damage),
        }
    }

    /// The members of a group: its header ends with theirs, whose second field is an offset into `contents`.
    fn members(&self, contents: &'a [u8]) -> Option<Vec<Entry<'a>>> {
        let member = |index: u32| {
            let header = self.header.part(72 + 64 * u64::from(index), 64)?;
            Some(Entry {
                header,
                payload: contents.part(header.u32(4)?.into(), header.u64(8)?)?,
            })
        };
        (0..self.header.u32(64)?).map(member).collect()
    }
}

pub(super) fn read(reader: &mut Reader<'_>, bytes: &[u8]) -> Result<(), Damage> {
    let size = size(bytes)
        .ok_or_else(|| Damage::Malformed("the fat binary's header is not valid".into()))?;
    let mut rest = bytes
        .part(CONTAINER_HEADER, size - CONTAINER_HEADER)
        .ok_or(Damage::Truncated("the fat binary"))?;
    let mut entries = Vec::new();
    while let Some(entry) = Entry::first(rest) {
        rest = &rest[entry.header.len() + entry.payload.len()..];
        entries.push(entry);
    }
    read_entries(reader, &entries);
    for group in entries
        .iter()
        .filter(|entry| entry.header.u16(0) == Some(KIND_GROUP))
    {
        let contents = group.contents(reader)?;
        let members = group
            .members(&contents)
            .ok_or(Damage::Truncated("a group of entries"))?;
        reader
            .budget
            .spend(members.iter().map(|member| member.payload.len()).sum())?;
        let first = reader.images.len();
        read_entries(reader, &members);
        for image in &mut reader.images[first..] {
            image.packed_for = Some(GROUPS_SINCE);
        }
    }
    if rest.is_empty() {
        Ok(())
    } else {
        Err(Damage::Truncated("an entry of the fat binary"))
    }
}

fn read_entries(reader: &mut Reader<'_>, entries: &[Entry<'_>]) {
    let shared = &*reader;
    let read = |entry: &Entry<'_>| {
        Ok(entry
            .listed()?
            .map(|listed| (entry.image(shared, &listed), listed)))
    };
    for outcome in entries.par_iter().map(read).collect::<Vec<_>>() {
        match outcome {
            Ok(Some((image, listed))) => reader.keep(listed, image),
            Ok(None) => {}
            Err(damage) => reader.fault(None, damage),
        }
    }
}
