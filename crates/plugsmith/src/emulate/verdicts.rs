//! What the static analysis has said of a file.

use anyhow::Result;
use plugsmith_audit::{FileReport, Usage};
use plugsmith_cpu::{Arch, Cpu, Feature, FeatureSet};
use plugsmith_elf::{Kind, Libc};

/// The CPU to stand in for, or why the file cannot be loaded.
pub(super) fn device_of(file: &FileReport) -> Result<&Cpu, String> {
    let library = file.facts.as_ref().filter(|f| f.kind == Kind::Library);
    let facts = library.ok_or("only shared libraries are loaded")?;
    if facts.libc().is_some_and(|libc| libc != Libc::Glibc) {
        return Err("only libraries for glibc are loaded".into());
    }
    let device = file
        .cpu
        .as_ref()
        .filter(|cpu| facts.machine.arch() == Some(cpu.arch()));
    device.ok_or_else(|| "it is not built for the device's architecture".into())
}

pub(super) fn features(file: &FileReport, arch: Arch, at_least: Usage) -> FeatureSet {
    let used = file.isa.iter().filter(|(_, usage)| **usage >= at_least);
    used.filter_map(|(name, _)| Feature::parse(arch, name))
        .collect()
}

/// The features that the device lacks and the file may run without a check.
pub(super) fn suspect_features(file: &FileReport) -> FeatureSet {
    let lacking = |cpu: &Cpu| features(file, cpu.arch(), Usage::Unproven) - cpu.features();
    file.cpu.as_ref().map(lacking).unwrap_or_default()
}
