//! NVIDIA machine code.

use plugsmith_elf::file::elf::{EM_CUDA, SHT_SYMTAB, STT_FUNC};

use super::Reader;
use super::object_file::ObjectFile;
use crate::bytes::{Fields, text};
use crate::model::sorted;
use crate::targets::Variant;
use crate::{Damage, Image, Sm, Target, Version};

const STO_CUDA_ENTRY: u8 = 0x10;
/// From this `EI_ABIVERSION` on, the architecture is the second byte of `e_flags`, not the first.
const ABI_V2: u8 = 8;
const EF_CUDA_ACCELERATORS_V1: u32 = 0x800;
const NOTE_OWNER: &[u8] = b"NVIDIA Corp";
const NOTE_CUINFO: u32 = 1000;
const NOTE_TKINFO: u32 = 2000;

/// Reads a cubin; `listed` is the architecture that its container gives.
pub(super) fn read(reader: &Reader<'_>, bytes: &[u8], listed: Option<Sm>) -> Result<Image, Damage> {
    let file = ObjectFile::parse(bytes, EM_CUDA)?;
    let sm = listed.or_else(|| architecture(&file));
    let sm = sm.ok_or_else(|| Damage::Malformed("the cubin names no architecture".into()))?;
    let entries = file.symbols(&[SHT_SYMTAB], reader.budget, |symbol| {
        symbol.kind == STT_FUNC && symbol.other & STO_CUDA_ENTRY != 0
    })?;
    let mut image = Image::new(Target::Cubin(sm), bytes.len());
    image.kernels = Some(sorted(entries.iter().map(|(name, _)| text(name)).collect()));
    image.toolkit = toolkit(&file);
    Ok(image)
}

fn is_v2(file: &ObjectFile<'_>) -> bool {
    file.header.abi_version >= ABI_V2
}

fn architecture(file: &ObjectFile<'_>) -> Option<Sm> {
    let flags = file.header.flags;
    if !is_v2(file) {
        let specific = flags & EF_CUDA_ACCELERATORS_V1 != 0;
        return Sm::new(
            flags & 0xff,
            if specific {
                Variant::Specific
            } else {
                Variant::Portable
            },
        );
    }
    // These flags are the same for sm_90 and sm_90a, but the assembler records its command line.
    let plain = Sm::new(flags >> 8 & 0xff, Variant::Portable)?;
    let tools = text(file.note(NOTE_OWNER, NOTE_TKINFO).unwrap_or_default());
    let mut named = tools
        .split([' ', '\0'])
        .filter_map(|word| Sm::parse(word.strip_prefix("sm_")?));
    Some(named.find(|sm| sm.number == plain.number).unwrap_or(plain))
}

/// The toolkit's version is kept as one number: 124 for 12.4.
fn toolkit(file: &ObjectFile<'_>) -> Option<Version> {
    let number = if is_v2(file) {
        file.note(NOTE_OWNER, NOTE_CUINFO)?.u16(4)?
    } else {
        u16::try_from(file.header.version).ok()?
    };
    (50..300)
        .contains(&number)
        .then_some(Version::new(number / 10, number % 10))
}
