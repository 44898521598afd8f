//! The CPU features that one machine instruction needs.
//!
//! ```
//! use plugsmith_cpu::{Arch, aarch64::LSE};
//! use plugsmith_decode::{Class, aarch64, text};
//!
//! let word: u32 = 0xf8e90108;
//! assert_eq!(aarch64::classify(word), Class::Needs(LSE.into()));
//! assert_eq!(text(Arch::Aarch64, false, &word.to_le_bytes(), 0), "ldaddal x9, x8, [x8]");
//! ```

pub mod aarch64;
pub mod arm;
mod class;
mod render;
pub mod riscv;
mod table;
mod template;
pub mod x86;

use plugsmith_cpu::Arch;

pub use class::Class;

/// What the instruction that `bytes` begin with needs. `thumb` matters only on 32-bit Arm.
pub fn classify(arch: Arch, thumb: bool, bytes: &[u8]) -> Class {
    let word = bytes.first_chunk().copied().map(u32::from_le_bytes);
    let class = match arch {
        Arch::Aarch64 => word.map(aarch64::classify),
        Arch::X86_64 => Some(x86::classify(&x86::decode(bytes, 0))),
        Arch::Arm if thumb => {
            arm::halfwords(bytes).map(|(first, second)| arm::classify_thumb(first, second))
        }
        Arch::Arm => word.map(arm::classify_arm),
        Arch::Riscv64 => riscv::word(bytes).map(riscv::classify),
    };
    class.unwrap_or(Class::Unknown)
}

/// The assembly of the instruction that `bytes` begin with, or a `.byte` line if there is none.
/// `thumb` matters only on 32-bit Arm.
pub fn text(arch: Arch, thumb: bool, bytes: &[u8], address: u64) -> String {
    let word = bytes.first_chunk().copied().map(u32::from_le_bytes);
    let text = match arch {
        Arch::Aarch64 => word.and_then(|word| aarch64::TABLE.text(word, address)),
        Arch::X86_64 => x86::text(bytes, address),
        Arch::Arm => arm::text(thumb, bytes, address),
        Arch::Riscv64 => riscv::text(bytes, address),
    };
    text.unwrap_or_else(|| {
        let bytes: Vec<_> = bytes
            .iter()
            .take(4)
            .map(|byte| format!("{byte:#04x}"))
            .collect();
        format!(".byte {}", bytes.join(", "))
    })
}
