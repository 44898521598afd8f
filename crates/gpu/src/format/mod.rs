//! The formats of device code, and how each is told from the others.

mod amdgpu;
mod bundle;
mod cubin;
mod fatbin;
pub(crate) mod kpack;
mod object_file;
mod ptx;
mod reader;
mod spirv;

use plugsmith_elf::file::elf::EM_AMDGPU;

use crate::Origin;
use crate::bytes::Fields;
use crate::unpack::Budget;

pub(crate) use reader::Reader;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Fatbin,
    Bundle,
    CompressedBundle,
    /// A cubin or an AMD code object.
    Elf,
    Ptx,
    Spirv,
}

/// Bytes that each format has at or near its start.
pub(crate) const MARKS: [(Format, &[u8]); 6] = [
    (Format::Fatbin, fatbin::MAGIC),
    (Format::Bundle, bundle::MAGIC),
    (Format::CompressedBundle, bundle::COMPRESSED_MAGIC),
    (Format::Elf, b"\x7fELF\x02\x01"),
    (Format::Ptx, ptx::MARK),
    (Format::Spirv, spirv::MAGIC),
];

impl Format {
    /// The format of what begins here.
    pub fn of(bytes: &[u8]) -> Option<Format> {
        match MARKS.iter().find(|(_, mark)| bytes.starts_with(mark)) {
            Some((Format::Elf, _)) => object_file::is_device_code(bytes).then_some(Format::Elf),
            Some((Format::Bundle, _)) => bundle::is_binary(bytes).then_some(Format::Bundle),
            Some((Format::CompressedBundle, _)) => {
                bundle::is_compressed(bytes).then_some(Format::CompressedBundle)
            }
            Some((format, _)) => Some(*format),
            None if spirv::is_big_endian(bytes) => Some(Format::Spirv),
            None => ptx::is_ptx(bytes).then_some(Format::Ptx),
        }
    }

    /// Where the module lies whose mark is at `at`; `None` if the mark is there by chance.
    ///
    /// A module that is recognised but damaged is given too, for the reader to report.
    pub fn extent(self, data: &[u8], at: usize, budget: &Budget) -> Option<std::ops::Range<usize>> {
        let start = if self == Format::Ptx {
            ptx::start(data, at)?
        } else {
            at
        };
        let bytes = data.get(start..)?;
        let size = match self {
            Format::Fatbin => fatbin::size(bytes),
            Format::Bundle => bundle::size(bytes, budget),
            Format::CompressedBundle => bundle::compressed_size(bytes),
            Format::Elf => object_file::size(bytes, budget),
            Format::Ptx => ptx::size(bytes, budget),
            Format::Spirv => spirv::size(bytes, budget),
        }?;
        Some(start..start + size.min(bytes.len() as u64) as usize)
    }
}

impl<'a> Reader<'a> {
    pub fn read(&mut self, format: Format, bytes: &[u8]) {
        let done = self.budget.spend(bytes.len()).and_then(|()| match format {
            Format::Fatbin => fatbin::read(self, bytes),
            Format::Bundle => bundle::read(self, bytes),
            Format::CompressedBundle => bundle::read_compressed(self, bytes),
            Format::Elf | Format::Ptx | Format::Spirv => {
                let image = match format {
                    Format::Ptx => ptx::read(self, bytes),
                    Format::Spirv => spirv::read(bytes),
                    _ if bytes.u16(18) == Some(EM_AMDGPU) => amdgpu::read(self, bytes, None),
                    _ => cubin::read(self, bytes, None),
                }?;
                // Compilers keep scraps of device code among their strings, to paste together later.
                if self.origin != Origin::Data || image.kernel_names().next().is_some() {
                    self.images.push(image);
                }
                Ok(())
            }
        });
        if let Err(damage) = done {
            self.fault(None, damage);
        }
    }
}
