//! One difference between two releases.

use serde::Serialize;

/// One difference between two releases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Change {
    /// What it does to the set of devices that the release runs on.
    pub effect: Effect,
    /// What sort of thing changed.
    pub topic: Topic,
    /// The machine that it is true of, unless it is true of all.
    pub arch: Option<String>,
    /// The thing that changed: a feature, a version family, a soname, a GPU.
    pub subject: String,
    /// The change in words.
    pub message: String,
    /// The files that cause it; for exports, the symbols.
    pub names: Vec<String>,
}

/// What a change does to the floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Some device ran the old release and cannot run the new one.
    Raises,
    /// The other way round.
    Lowers,
    /// Neither, as far as can be shown.
    Neutral,
}

/// What a change is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// A whole architecture.
    Arch,
    /// The CPU floor.
    Cpu,
    /// A symbol version, such as glibc's.
    Version,
    /// A library that the device must have.
    Dependency,
    /// Page size and stack.
    Abi,
    /// The GPUs served.
    Gpu,
    /// A wheel's tags; a bundle's plugins and variants; the libraries in either.
    Contents,
    /// Exported symbols.
    Exports,
}
