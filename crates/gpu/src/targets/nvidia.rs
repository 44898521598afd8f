//! NVIDIA's compatibility rules. docs/device-code.md names the document behind each.

use std::fmt;

use super::Version;

/// Compute capabilities that have been sold.
const RELEASED: [u16; 28] = [
    20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101,
    103, 107, 110, 120, 121,
];

/// Tegra and Jetson: K1, X1, X2, Xavier, Orin, and Thor under both of its numbers.
const TEGRA: [u16; 7] = [32, 53, 62, 72, 87, 101, 110];
const ORIN: u16 = 87;
/// CUDA 13 renumbered it.
const THOR: [u16; 2] = [101, 110];
/// From this release on, Orin has the driver of Arm servers.
const ORIN_UNIFIED: Version = Version::new(13, 2);

/// The letter after a compute capability.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variant {
    Portable,
    /// `f`: features that later members of the family keep.
    Family,
    /// `a`: features of this architecture alone.
    Specific,
}

/// A compute capability, which displays as `86`, `90a` or `100f`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sm {
    pub(crate) number: u16,
    pub(crate) variant: Variant,
}

impl Sm {
    pub(crate) fn new(number: u32, variant: Variant) -> Option<Self> {
        let number = u16::try_from(number)
            .ok()
            .filter(|n| (10..300).contains(n))?;
        Some(Sm { number, variant })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (digits, variant) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (text, Variant::Portable),
        };
        Sm::new(digits.parse().ok()?, variant)
    }

    pub(crate) fn released() -> impl Iterator<Item = Sm> {
        RELEASED.into_iter().map(|number| Sm {
            number,
            variant: Variant::Portable,
        })
    }

    /// Whether it is a Tegra or Jetson GPU, to which the binary compatibility of desktop GPUs does not apply.
    pub fn is_tegra(self) -> bool {
        TEGRA.contains(&self.number)
    }

    fn is(self, gpu: Sm) -> bool {
        self.number == gpu.number || THOR.contains(&self.number) && THOR.contains(&gpu.number)
    }

    /// The first driver with which a Jetson takes this desktop cubin, if any does.
    pub(crate) fn jetson_takes_cubin_since(self, gpu: Sm) -> Option<Version> {
        (gpu.number == ORIN && (80..ORIN).contains(&self.number)).then_some(ORIN_UNIFIED)
    }

    /// Whether `gpu` is this one, or a later desktop GPU of the same major version.
    fn leads_to(self, gpu: Sm) -> bool {
        let later = self.number / 10 == gpu.number / 10 && self.number < gpu.number;
        self.is(gpu) || later && !self.is_tegra() && !gpu.is_tegra()
    }

    pub(crate) fn cubin_runs_on(self, gpu: Sm) -> bool {
        match self.variant {
            Variant::Specific => self.is(gpu),
            Variant::Portable | Variant::Family => self.leads_to(gpu),
        }
    }

    pub(crate) fn ptx_runs_on(self, gpu: Sm) -> bool {
        match self.variant {
            Variant::Portable => self.number <= gpu.number || self.is(gpu),
            Variant::Family | Variant::Specific => self.cubin_runs_on(gpu),
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.variant {
            Variant::Portable => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        write!(f, "{}{letter}", self.number)
    }
}
