//! From a set of features to the levels, cores and devices that have them.

use std::sync::OnceLock;

use crate::catalogue::{self, Model};
use crate::cpu::plus;
use crate::{Arch, Cpu, Error, Feature, FeatureSet, flags};

/// The levels of an architecture, lowest first.
pub fn levels(arch: Arch) -> Vec<Cpu> {
    let cpu = |level: &Model| Cpu::of(arch, level, false);
    catalogue::of(arch).levels.iter().map(cpu).collect()
}

/// The cores of an architecture, without their optional extensions.
pub fn cores(arch: Arch) -> Vec<Cpu> {
    let cpu = |core: &Model| Cpu::of(arch, core, true);
    catalogue::of(arch).cores.iter().map(cpu).collect()
}

/// Well-known devices of an architecture, each with its CPU.
pub fn devices(arch: Arch) -> Vec<(&'static str, Cpu)> {
    parsed_devices(arch).to_vec()
}

/// A report asks for them once for each file.
fn parsed_devices(arch: Arch) -> &'static [(&'static str, Cpu)] {
    static PARSED: [OnceLock<Vec<(&str, Cpu)>>; Arch::ALL.len()] =
        [const { OnceLock::new() }; Arch::ALL.len()];
    PARSED[arch as usize].get_or_init(|| {
        let devices = catalogue::of(arch).devices.iter();
        devices
            .filter_map(|&(name, spec)| Some((name, Cpu::parse(spec, Some(arch)).ok()?)))
            .collect()
    })
}

/// The well-known devices that lack at least one of the features.
pub fn devices_lacking(arch: Arch, features: FeatureSet) -> Vec<&'static str> {
    let lacking = parsed_devices(arch)
        .iter()
        .filter(|(_, cpu)| !features.is_subset(cpu.features));
    lacking.map(|(name, _)| *name).collect()
}

/// The lowest level that can have these features, with those that it does not include as
/// extensions: `armv8.1-a`, `armv8.2-a+dotprod`, `x86-64-v3+aes`. [`Cpu::parse`] reads it back.
pub fn lowest_level(arch: Arch, features: FeatureSet) -> String {
    let catalogue = catalogue::of(arch);
    let levels = &catalogue.levels[catalogue.baseline..];
    let wanted = (features | levels[0].features).closure() & Feature::all(arch).collect();
    if arch == Arch::Riscv64 {
        return flags::isa_string(wanted);
    }
    let first_with = |feature: Feature| {
        let named = levels
            .iter()
            .find(|level| level.names[0] == feature.since());
        named.or_else(|| levels.iter().find(|level| level.features.contains(feature)))
    };
    // Armv9 branches off from Armv8.5, so the last of these levels need not include the others.
    let floors = wanted.iter().filter_map(first_with);
    let needed = floors.fold(FeatureSet::EMPTY, |all, level| all | level.features);
    let level = levels.iter().find(|level| needed.is_subset(level.features));
    extended(arch, level.unwrap_or(&levels[0]), wanted)
}

/// The name of `level` with the extensions that bring it up to `wanted`.
fn extended(arch: Arch, level: &Model, wanted: FeatureSet) -> String {
    let mut beyond = wanted - level.features;
    let mut words = Vec::new();
    if arch == Arch::Arm {
        let (name, unit) = flags::fpu(wanted | level.features);
        if unit.intersects(beyond) {
            words.push(name.strip_suffix("-neon-fp-armv8").unwrap_or(name));
            beyond -= unit;
        }
    }
    words.extend(beyond.minimal().iter().map(Feature::name));
    plus(level.names[0], &words)
}

impl Cpu {
    /// This CPU if it has all the features of `floor`, and else the lowest level with those of both.
    pub fn raised_to(&self, floor: &Self) -> Result<Self, Error> {
        let own = self.clone().restoring(floor.features);
        if floor.features.is_subset(own.features) {
            return Ok(own);
        }
        let level = lowest_level(self.arch, self.features | floor.features);
        Self::parse(&level, Some(self.arch))
    }

    /// The CPU of a device whose kernel reports `reported`. It is also taken to have those
    /// features without a [probe](crate::Feature::probe) that any matching level or core has.
    pub fn from_reported(arch: Arch, reported: FeatureSet) -> Self {
        let catalogue = catalogue::of(arch);
        let reported = reported.closure();
        let matches = |model: &&Model| {
            let mut absent = (model.features - reported).iter();
            absent.all(|feature| feature.probe().is_none())
        };
        let level = catalogue.levels.iter().rfind(matches);
        let models = catalogue
            .levels
            .iter()
            .chain(&catalogue.cores)
            .filter(matches);
        let features = models.fold(reported, |all, model| all | model.features);
        let name = match level {
            Some(level) if arch != Arch::Riscv64 => extended(arch, level, reported),
            _ => flags::isa_string(features),
        };
        let cpu = Cpu::parse(&name, Some(arch)).unwrap_or_else(|_| Cpu::baseline(arch));
        Cpu {
            features,
            withheld: FeatureSet::EMPTY,
            ..cpu
        }
    }
}
