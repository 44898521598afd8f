//! One CPU feature, and how a program finds out whether it is there.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Arch;

/// A CPU feature of one architecture. Features sort in the order of `data/features.txt`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature(pub(crate) u16);

/// How a program learns that it may use a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    /// A bit in the auxiliary vector.
    Hwcap {
        /// 1 for `AT_HWCAP`, 2 for `AT_HWCAP2`, 3 for `AT_HWCAP3`.
        word: u8,
        /// The bit's number.
        bit: u8,
    },
    /// A bit in the answer of `cpuid`.
    Cpuid {
        /// The value of `eax` before it.
        leaf: u32,
        /// The value of `ecx` before it.
        subleaf: u32,
        /// Where the bit is.
        register: Register,
        /// The bit's number.
        bit: u8,
        /// The register state that the operating system must have enabled too.
        xcr0: u64,
    },
    /// A bit in the answer of `riscv_hwprobe` to `RISCV_HWPROBE_KEY_IMA_EXT_0`.
    Hwprobe {
        /// The bit's number.
        bit: u8,
    },
}

/// A register that `cpuid` answers in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// `eax`
    Eax,
    /// `ebx`
    Ebx,
    /// `ecx`
    Ecx,
    /// `edx`
    Edx,
}

struct Facts {
    name: &'static str,
    arch: Arch,
    implies: &'static [Feature],
    probe: Option<Probe>,
    since: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/facts.rs"));

impl Feature {
    /// How many features there are, over all architectures.
    pub const COUNT: usize = COUNT;

    /// Every feature of an architecture.
    pub fn all(arch: Arch) -> impl Iterator<Item = Self> {
        (0..COUNT as u16)
            .map(Self)
            .filter(move |feature| feature.arch() == arch)
    }

    pub(crate) fn named(arch: Arch, name: &str) -> Option<Self> {
        Self::all(arch).find(|feature| feature.name() == name)
    }

    /// Its name in lower case, as GCC and Clang have it.
    pub const fn name(self) -> &'static str {
        FACTS[self.index()].name
    }

    /// The architecture that it belongs to.
    pub const fn arch(self) -> Arch {
        FACTS[self.index()].arch
    }

    /// A number below [`Self::COUNT`], for tables. It may change between releases.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The features that the table lists as implied by this one.
    pub(crate) const fn implies_directly(self) -> &'static [Self] {
        FACTS[self.index()].implies
    }

    /// How the kernel reports it, if it reliably does.
    pub const fn probe(self) -> Option<Probe> {
        FACTS[self.index()].probe
    }

    /// The lowest level that may have it as an option, where the table names one.
    pub(crate) fn since(self) -> &'static str {
        FACTS[self.index()].since
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Feature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
