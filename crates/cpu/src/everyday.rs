//! The compilers' name for a CPU or a feature that was spelled another way.

use plugsmith_spelling::normalise;

use crate::answers::Answers;
use crate::table::rows;
use crate::{Arch, Feature, catalogue};

/// The usual name of the CPU that `name` means: `armv8.2-a` for `armv8.2`, `x86-64` for `amd64`.
pub(crate) fn cpu(arch: Arch, name: &str) -> Option<String> {
    if let Some(usual) = listed(arch, "", name).or_else(|| model(arch, name)) {
        return Some(usual.into());
    }
    if let Some((big, little)) = name.split_once('.') {
        return Some(format!("{}.{}", model(arch, big)?, model(arch, little)?));
    }
    Some(match name.strip_prefix("riscv64") {
        // OpenEmbedded names its packages after the ISA string.
        Some(rest) if rest.starts_with(['i', 'g']) => format!("rv64{rest}"),
        // An rpm cannot have hyphens in its architecture, which may be a tune.
        _ => name.replace(['_', ' '], "-"),
    })
}

/// A level or a core, with or without the parts of its name that go without saying.
fn model(arch: Arch, name: &str) -> Option<&'static str> {
    let name = match name.starts_with("armv") {
        true => normalise(&name.replace(".0", "")),
        false => normalise(name),
    };
    let is_meant = |known: &&str| {
        let known = normalise(known);
        let short = match known.starts_with("armv") {
            true => known.strip_suffix('a'),
            false => known.strip_prefix("cortex"),
        };
        known == name || short == Some(&name)
    };
    let catalogue = catalogue::of(arch);
    let models = catalogue.levels.iter().chain(&catalogue.cores);
    models
        .flat_map(|model| model.names.iter().copied())
        .find(is_meant)
}

/// The extensions that `word` means, each with its `no`: `dotprod` for `asimddp`. A word that is
/// already usual, or that means nothing, stays as it is.
pub(crate) fn extension(arch: Arch, word: &str) -> Vec<String> {
    let (no, name) = match word.trim().strip_prefix("no") {
        Some(name) => ("no", name.trim_start_matches('-')),
        None => ("", word),
    };
    let is_usual = word == word.trim() && catalogue::of(arch).extension(name).is_some();
    match (!is_usual).then(|| features(arch, name)).flatten() {
        Some(names) => names.iter().map(|name| format!("{no}{name}")).collect(),
        None => vec![word.into()],
    }
}

fn features(arch: Arch, name: &str) -> Option<Vec<&'static str>> {
    if let Some(usual) = listed(arch, "+", name) {
        return Some(usual.split_whitespace().collect());
    }
    let name = normalise(name);
    let mut usual = catalogue::of(arch).extension_names();
    if let Some(usual) = usual.find(|known| normalise(known) == name) {
        return Some(vec![usual]);
    }
    let mut reported = Answers::of(arch).words.iter();
    let (_, features) = reported.find(|(known, _)| normalise(known) == name)?;
    Some(features.iter().map(Feature::name).collect())
}

/// What the table gives for a spelling that it writes after `mark`.
fn listed(arch: Arch, mark: &str, name: &str) -> Option<&'static str> {
    let wanted = format!("{mark}{}", normalise(name));
    rows(include_str!("../data/everyday.txt"))
        .find(|row| {
            row.section == arch.name() && row.words(0).any(|word| normalise(word) == wanted)
        })
        .map(|row| row.column(1))
}
