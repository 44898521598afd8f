//! Whether a manifest agrees with itself, and with the headers of the files that it names.
//!
//! The selector goes by `rank` and `requires`, and the audit by each variant's CPU. Where the two
//! differ, a file would be loaded on a CPU that it was never held to.

use std::collections::{BTreeMap, BTreeSet};

use object::elf;
use plugsmith_cpu::{Arch, Cpu, Triple};

use crate::manifest::{FILE_NAME, Manifest, Plugin};

/// The fields of an ELF header that lie at the same place in every class.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    kind: u16,
    arch: Option<Arch>,
}

impl Header {
    /// How much of a file [`parse`](Self::parse) needs.
    pub const SIZE: u64 = 20;

    pub fn parse(head: &[u8]) -> Option<Self> {
        let field = |at| Some(u16::from_le_bytes(*head.get(at..)?.first_chunk()?));
        let (kind, machine) = (field(16)?, field(18)?);
        let arch = Arch::from_elf(machine, head[4] == elf::ELFCLASS64);
        head.starts_with(&elf::ELFMAG)
            .then_some(Self { kind, arch })
    }

    fn is_for(self, arch: Arch) -> bool {
        self.arch == Some(arch)
    }
}

/// Each contradiction, as a path and what is wrong with it.
pub(crate) fn contradictions(
    manifest: &Manifest,
    headers: &BTreeMap<&str, Header>,
) -> BTreeSet<(String, String)> {
    let own = architecture(manifest).into_iter().chain(variants(manifest));
    let own = own.chain(order(manifest));
    let mut found: BTreeSet<_> = own.map(|it| (FILE_NAME.to_owned(), it)).collect();
    for plugin in &manifest.plugins {
        let problems = entry(manifest, plugin).into_iter();
        found.extend(problems.map(|problem| (plugin.path.clone(), problem)));
    }
    let libraries = manifest.libraries.iter().map(|it| it.path.as_str());
    let loaded = manifest.plugins.iter().flat_map(Plugin::paths);
    for path in loaded.chain(libraries) {
        let problem = match (headers.get(path), manifest.arch()) {
            (Some(header), _) if header.kind != elf::ET_DYN => "is no shared library".to_owned(),
            (None, _) => "is no shared library".to_owned(),
            (Some(header), Some(arch)) if !header.is_for(arch) => format!("is not for {arch}"),
            _ => continue,
        };
        found.insert((path.to_owned(), problem));
    }
    if let Some((doctor, arch)) = headers.get(crate::DOCTOR).zip(manifest.arch())
        && !doctor.is_for(arch)
    {
        found.insert((crate::DOCTOR.to_owned(), format!("is not for {arch}")));
    }
    found
}

fn architecture(manifest: &Manifest) -> Option<String> {
    let Manifest { arch, target, .. } = manifest;
    let of_target = Triple::split(target).arch();
    match Arch::parse(arch) {
        None if !arch.is_empty() => Some(format!("has the unknown `arch` `{arch}`")),
        Some(stated) if of_target.is_some_and(|it| it != stated) => {
            Some(format!("has the `arch` {arch} and the target {target}"))
        }
        _ => None,
    }
}

/// The features of `cpu` that `requires` leaves out. An error if it is no CPU of the bundle's.
fn unstated(manifest: &Manifest, cpu: &str, requires: &[String]) -> Result<Option<String>, ()> {
    let cpu = Cpu::parse(cpu, manifest.arch()).map_err(drop)?;
    let names = cpu.requires().iter().map(|feature| feature.name());
    Ok(lacking(names, requires))
}

fn lacking<'a>(wanted: impl Iterator<Item = &'a str>, stated: &[String]) -> Option<String> {
    let lacking: Vec<_> = wanted
        .filter(|it| !stated.iter().any(|name| name == it))
        .collect();
    (!lacking.is_empty()).then(|| lacking.join(", "))
}

fn variants(manifest: &Manifest) -> Vec<String> {
    let (mut problems, mut names) = (Vec::new(), BTreeSet::new());
    for (position, variant) in manifest.variants.iter().enumerate() {
        let mut problem = |text: &str| {
            problems.push(format!("has a variant `{}` {text}", variant.name));
        };
        if !names.insert(&variant.name) {
            problem("twice");
        }
        if variant.rank != position {
            problem(&format!("of rank {} in place {position}", variant.rank));
        }
        let cpu = Some(&variant.cpu).filter(|it| !it.is_empty());
        match unstated(manifest, cpu.unwrap_or(&variant.name), &variant.requires) {
            Err(()) => problem("that is no CPU of its architecture"),
            Ok(Some(features)) => problem(&format!("whose `requires` lacks {features}")),
            Ok(None) => {}
        }
        let floors = manifest.variants[0].requires.iter().map(String::as_str);
        if let Some(features) = lacking(floors, &variant.requires) {
            problem(&format!("that lacks the first variant's {features}"));
        }
    }
    problems
}

/// A plugin's entries are adjacent and rise in rank, since a selector prefers the later.
fn order(manifest: &Manifest) -> Vec<String> {
    let mut problems = Vec::from_iter(manifest.plugins.is_empty().then(|| "has no plugin".into()));
    let mut names = BTreeSet::new();
    for entries in manifest.plugins.chunk_by(|a, b| a.name == b.name) {
        let name = &entries[0].name;
        let rises = manifest.variants.is_empty() || entries.is_sorted_by(|a, b| a.rank < b.rank);
        if !names.insert(name) || !rises {
            problems.push(format!("lists the variants of `{name}` out of order"));
        }
    }
    problems
}

fn entry(manifest: &Manifest, plugin: &Plugin) -> Vec<String> {
    let named = |name: &str| manifest.variants.iter().find(|it| it.name == name);
    let variant = named(&plugin.variant);
    let built_for = |text: &str| format!("is built for {}, {text}", plugin.variant);
    let mut problems = Vec::new();
    match variant {
        None if manifest.variants.is_empty() => {}
        None => problems.push(built_for("which is not among the variants")),
        Some(it) if it.rank != plugin.rank => problems.push(built_for("but has another rank")),
        Some(_) => {}
    }
    let cpu = variant.map(|it| &it.cpu).filter(|cpu| !cpu.is_empty());
    let of_cpu = unstated(manifest, cpu.unwrap_or(&plugin.variant), &plugin.requires);
    let of_variant = |variant: &crate::manifest::Variant| {
        lacking(
            variant.requires.iter().map(String::as_str),
            &plugin.requires,
        )
    };
    if let Some(features) = of_cpu.ok().flatten().or_else(|| of_variant(variant?)) {
        problems.push(built_for(&format!("but its `requires` lacks {features}")));
    }
    // A file is audited against the variant whose folder it lies in.
    for path in plugin.paths() {
        let home = path
            .strip_prefix("plugins/")
            .and_then(|it| it.split_once('/'));
        if let Some(features) = home.and_then(|(name, _)| of_variant(named(name)?)) {
            problems.push(format!("loads {path}, but its `requires` lacks {features}"));
        }
    }
    if !plugin.path.starts_with("plugins/") {
        problems.push(format!("is the plugin `{}`, outside plugins/", plugin.name));
    }
    problems
}
