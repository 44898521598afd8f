//! `plugsmith.toml`, as `docs/manifest.md` describes it.

mod ci;
mod library;
mod packaging;
mod plugin;
mod read;
mod schema;
mod settings;
mod source;
mod table;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use plugsmith_audit::{LibraryOverride, Predicate, System, Waiver};
use plugsmith_cpu::Cpu;
use plugsmith_toolchains::Target;
use serde::Serialize;

pub use ci::Ci;
pub(crate) use library::{Archive, Library};
pub use plugin::Recipe;
pub(crate) use plugin::{Meson, Plugin};
pub use schema::schema;
pub use settings::{Data, Dlopen, Settings};
pub use source::Text;
pub(crate) use source::{Mistake, Source, nearest, suggest};

use crate::error::Context;
use crate::{Error, template};

/// The manifest's file name.
pub const FILE_NAME: &str = "plugsmith.toml";

/// A project's manifest, checked.
#[derive(Debug)]
pub struct Manifest {
    /// The folder that its paths are relative to.
    pub root: PathBuf,
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The targets, in the order written.
    pub targets: Vec<TargetSettings>,
    /// The settings of its release pipeline.
    pub ci: Ci,
    pub(crate) toolchains: BTreeMap<String, plugsmith_toolchains::ToolchainSpec>,
    pub(crate) license: Option<String>,
    pub(crate) license_files: Option<Vec<Text>>,
    pub(crate) packaging: packaging::Packaging,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) libraries: Vec<Plugin>,
    pub(crate) backends: Vec<Backend>,
    pub(crate) steps: Vec<Step>,
    pub(crate) launcher: Option<String>,
    pub(crate) debug_info: bool,
    pub(crate) sign_key: Option<Text>,
    pub(crate) policy: Vec<LibraryOverride>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) predicates: Vec<Predicate>,
    pub(crate) source: Source,
}

/// `[target.TRIPLE]`.
#[derive(Clone, Debug)]
pub struct TargetSettings {
    /// The triple as written, which names the bundle.
    pub name: String,
    /// For a triple that the manifest lacks, the usual one that its conditions would name.
    pub(crate) alias: Option<String>,
    /// What the triple means.
    pub target: Target,
    /// The variants, the floor first. Never empty.
    pub variants: Vec<Variant>,
    /// The toolchain that the manifest chooses.
    pub toolchain: Option<Text>,
    /// The operating system to run on.
    pub system: Option<&'static System>,
    /// The oldest glibc to run on: the manifest's, or else that system's.
    pub glibc: Option<String>,
    /// The largest page to load on, in bytes.
    pub page_size: Option<u64>,
    /// Sonames that the host application has loaded already.
    pub provided: Vec<String>,
    /// The packages to make of its bundle, if not those of `[package]`.
    pub(crate) formats: Option<Vec<plugsmith_package::Format>>,
}

/// A CPU to build for.
#[derive(Clone, Debug)]
pub struct Variant {
    /// As written, which names its folder in the bundle.
    pub name: String,
    /// What it may assume.
    pub cpu: Cpu,
}

/// `[backend.NAME]`.
#[derive(Debug)]
pub(crate) struct Backend {
    pub name: Text,
    pub optional: bool,
    pub headers: Vec<Text>,
    pub targets: Vec<Text>,
    pub settings: Settings,
}

/// `[step.NAME]`: work that does not depend on the CPU variant.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Step {
    /// Its name. In a plan, it also tells apart the runs of one step.
    pub name: Text,
    /// The program and its arguments; empty for a step that only embeds.
    pub command: Vec<Text>,
    /// Patterns of the files that it reads.
    pub inputs: Vec<Text>,
    /// The files that it writes in its folder.
    pub outputs: Vec<Text>,
    /// Where it lists what else it read.
    pub depfile: Option<Text>,
    /// Files to turn into C arrays, by the array's name.
    pub embed: BTreeMap<String, Text>,
    /// Programs that the build host must have.
    pub tools: Vec<Text>,
    /// Environment variables.
    pub env: BTreeMap<String, Text>,
}

impl Manifest {
    /// The nearest manifest at or above `folder`.
    pub fn find(folder: &Path) -> Result<PathBuf, Error> {
        let mut candidates = folder.ancestors().map(|folder| folder.join(FILE_NAME));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            Error::Input(format!(
                "there is no {FILE_NAME} in {} or above it; `plugsmith init` writes one",
                folder.display()
            ))
        })
    }

    /// Reads the manifest at `path`, or in the folder `path`.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.to_owned()
        };
        let bytes = std::fs::read(&path).at("read", &path)?;
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let root = folder
            .unwrap_or(Path::new("."))
            .canonicalize()
            .at("resolve", &path)?;
        if root.to_str().is_none() {
            return Err(Error::Input(format!(
                "the path {} is not UTF-8",
                root.display()
            )));
        }
        Self::parse(&bytes, &path.display().to_string(), root)
    }

    /// What it says of the packages of one target's bundle.
    pub(crate) fn packages(&self, target: &TargetSettings) -> plugsmith_package::Settings {
        self.packaging.of(&target.target, target.formats.as_deref())
    }

    /// A path that belongs to no cell, and so knows only `{root}` and `{env.NAME}`.
    pub(crate) fn path(&self, text: &Text) -> Result<PathBuf, Error> {
        let filled = template::finish(text, |name| match name.strip_prefix("env.") {
            Some(variable) => template::variable(text, variable),
            None if name == "root" => Ok(self.root.to_string_lossy().into_owned()),
            None => Err(text
                .mistake(format!("`{{{name}}}` has no value here"))
                .help("use `{root}` or `{env.NAME}`")),
        });
        filled
            .map(|path| self.root.join(path))
            .map_err(|mistake| self.source.explain(mistake))
    }

    /// Reads a manifest's bytes. `name` is what errors call it.
    pub fn parse(bytes: &[u8], name: &str, root: PathBuf) -> Result<Self, Error> {
        let (text, undecoded) = decode(bytes);
        let source = Source {
            name: name.to_owned(),
            text,
        };
        let read = match undecoded {
            Some(at) => {
                Err(Mistake::new(at..at, "this is not UTF-8").help("save the file as UTF-8"))
            }
            None => read::manifest(&source, root),
        };
        read.map_err(|mistake| source.explain(mistake))
    }
}

/// The text without its byte order mark and carriage returns, and where it stops being valid.
fn decode(bytes: &[u8]) -> (String, Option<usize>) {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok()
    };
    let wide = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => None,
    };
    let bytes = wide.as_ref().map_or(bytes, |text| text.as_bytes());
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let undecoded = std::str::from_utf8(bytes)
        .err()
        .and_then(|_| text.find('\u{fffd}'));
    (text, undecoded)
}

/// Whether a path, joined to a folder, names something in that folder.
pub(crate) fn stays_inside(path: &str) -> bool {
    let mut components = Path::new(path).components();
    components.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl TargetSettings {
    /// Whether a triple, an architecture or a pattern names this target.
    pub(crate) fn matches(&self, pattern: &str) -> bool {
        pattern == self.target.arch().name()
            || self.name.split('-').next() == Some(pattern)
            || fits(pattern, &self.name)
    }

    /// Whether a `targets` list lets this target through. An empty one lets all.
    pub(crate) fn is_among(&self, patterns: &[Text]) -> bool {
        let names = |pattern: &str| {
            self.matches(pattern) || self.alias.iter().any(|alias| fits(pattern, alias))
        };
        patterns.is_empty() || patterns.iter().any(|pattern| names(&pattern.value))
    }
}

fn fits(pattern: &str, triple: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(triple))
}
