//! `manifest.json`. `docs/bundle.md` describes it for readers in other languages.

use std::collections::BTreeSet;
use std::path::Path;

use plugsmith_audit::{LibraryOverride, Predicate, Waiver};
use plugsmith_cpu::{Arch, Triple};
use plugsmith_input::Bytes;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::invalid;
use crate::names::check_path;

/// The manifest's name in a bundle.
pub const FILE_NAME: &str = "manifest.json";

/// The version of the format that is written and read.
pub const SCHEMA: u64 = 1;

/// What a bundle says about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Manifest {
    /// The version of this format.
    pub schema: u64,
    /// The program that wrote it.
    pub generator: String,
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The package's licence, as an SPDX expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// The target triple.
    pub target: String,
    /// The architecture.
    pub arch: String,
    /// The oldest glibc that it was audited against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glibc: Option<String>,
    /// The largest page, in bytes, that it was audited against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<u64>,
    /// The GPUs that all its device code was audited against.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<String>,
    /// The oldest CUDA driver that it was audited against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
    /// The libraries that the host application has loaded already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provided: Vec<String>,
    /// The variants, the floor first.
    pub variants: Vec<Variant>,
    /// One entry for each plugin and variant, by name and then by rank.
    pub plugins: Vec<Plugin>,
    /// The bundled libraries, by path.
    pub libraries: Vec<Library>,
    /// The accepted findings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    /// The changes to the library policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policy: Vec<LibraryOverride>,
    /// Every file but the manifest and its signature, by path.
    pub files: Vec<File>,
}

/// All the keys of `manifest.json`.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Manifest")]
#[non_exhaustive]
pub struct Document<'a> {
    /// What the bundle holds.
    #[serde(flatten)]
    pub manifest: &'a Manifest,
    /// The functions that are declared to be checks of the CPU.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub predicates: &'a [Predicate],
    /// The operating system that it was built for, by a name of `check --system`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<&'a str>,
}

/// A CPU that the bundle has plugins for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Variant {
    /// Its folder below `plugins/`.
    pub name: String,
    /// The CPU, as `--cpu` takes it.
    pub cpu: String,
    /// Its position among the variants.
    pub rank: usize,
    /// The features that its flags allow and that the kernel reports.
    pub requires: Vec<String>,
}

/// One plugin, for one variant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Plugin {
    /// The plugin's name.
    pub name: String,
    /// The variant's name.
    pub variant: String,
    /// The variant's rank.
    #[serde(default)]
    pub rank: usize,
    /// Its accelerator API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// Its file: a lower variant's, if the two are identical.
    pub path: String,
    /// The features that the CPU must report.
    pub requires: Vec<String>,
    /// Its `DT_NEEDED` closure, breadth first.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// What it and its closure open at run time, and what those need in turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dlopen: Vec<Need>,
    /// The architectures for which it has device code, such as `sm_80`, `compute_80` or `spir64`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub serves: Vec<String>,
    /// The GPUs that it promises to run on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<String>,
    /// The kernels that it promises to hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<String>,
}

/// A library that a plugin needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Need {
    /// The name by which it is asked for.
    pub soname: String,
    /// Its file, unless it is expected of the device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether the plugin works without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// A bundled library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Library {
    /// The name by which it is asked for.
    pub soname: String,
    /// Its file.
    pub path: String,
    /// The variant that it is for, unless it is for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The package that it was taken from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// That package's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// That package's URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purl: Option<String>,
    /// Its licence files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub licenses: Vec<String>,
}

/// A file of the bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct File {
    /// Its path.
    pub path: String,
    /// Its SHA-256, in lower-case hexadecimal.
    pub sha256: String,
    /// Its length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Whether its mode is 755 rather than 644.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

impl Manifest {
    /// Reads the manifest of an unpacked bundle.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        Self::parse(&Bytes::map(&folder.join(FILE_NAME))?)
    }

    /// Parses a manifest, and refuses one with a path that leads out of the bundle.
    pub fn parse(text: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: u64,
        }
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let malformed = |error| Error::Invalid(format!("{FILE_NAME} is malformed: {error}"));
        // The version first: another version may differ in everything else.
        let Versioned { schema } = serde_json::from_slice(text).map_err(malformed)?;
        if schema != SCHEMA {
            invalid!("{FILE_NAME} has schema {schema}; this plugsmith reads schema {SCHEMA}");
        }
        let manifest: Self = serde_json::from_slice(text).map_err(malformed)?;
        manifest.check()?;
        Ok(manifest)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let mut listed = BTreeSet::new();
        for file in &self.files {
            check_path(&file.path)?;
            if !listed.insert(&file.path) {
                invalid!("{FILE_NAME} lists `{}` twice", file.path);
            }
        }
        self.references().try_for_each(check_path)
    }

    /// The name of the bundle's folder, and of its archive without `.tar.zst`.
    pub fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.target)
    }

    /// Its architecture, if that is one of ours.
    pub(crate) fn arch(&self) -> Option<Arch> {
        Arch::parse(&self.arch).or_else(|| Triple::split(&self.target).arch())
    }

    /// The paths that it names outside `files`.
    pub(crate) fn references(&self) -> impl Iterator<Item = &str> {
        let libraries = self.libraries.iter();
        let libraries =
            libraries.flat_map(|library| [&library.path].into_iter().chain(&library.licenses));
        let plugins = self.plugins.iter().flat_map(Plugin::paths);
        plugins.chain(libraries.map(String::as_str))
    }
}

impl Plugin {
    /// Its own file, then the bundled libraries that it loads.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let needs = self.needs.iter().chain(&self.dlopen);
        let bundled = needs.filter_map(|need| need.path.as_deref());
        [self.path.as_str()].into_iter().chain(bundled)
    }
}
