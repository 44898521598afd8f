//! The toolchains, tools and packages that have a name: built-in data, and a project's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plugsmith_os::At;
use plugsmith_spelling::{did_you_mean, nearest};
use serde::Deserialize;

use crate::{Error, Lock, Result, Target, folder};

/// The version of the data files' format.
const SCHEMA: u32 = 1;

const BUILT_IN: [(&str, &str); 3] = [
    ("toolchains.toml", include_str!("../data/toolchains.toml")),
    ("tools.toml", include_str!("../data/tools.toml")),
    ("packages.toml", include_str!("../data/packages.toml")),
];

/// How a toolchain is found and driven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// GCC, one for each target.
    #[default]
    Gcc,
    /// Clang, one for all targets.
    Clang,
    /// `zig cc`.
    Zig,
    /// The Android NDK.
    Ndk,
    /// An OpenEmbedded SDK.
    Oe,
    /// `CC`, `CFLAGS` and the rest, from the environment.
    Env,
    /// conda-forge's GCC, with the sysroot of an old glibc.
    Conda,
}

/// A `[toolchain.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ToolchainSpec {
    /// One line for `plugsmith toolchains`.
    pub description: String,
    /// How it is found and driven.
    pub kind: Kind,
    /// Patterns of the triples that it builds for; all of them if empty.
    pub targets: Vec<String>,
    /// Names or paths of the C compiler. The first that exists is used.
    pub cc: Vec<String>,
    /// The same for C++.
    pub cxx: Vec<String>,
    /// Debian packages that hold the compilers, for a machine that lacks them.
    pub debian: Vec<String>,
    /// The SDK's `environment-setup-*` file, the NDK's folder or the `zig` program.
    pub path: Option<String>,
    /// The target's own root file system. The audit then takes it for the device.
    pub sysroot: Option<String>,
    /// Further flags for every compilation and link.
    pub cflags: Vec<String>,
    /// Further flags for every link.
    pub ldflags: Vec<String>,
}

/// A `[tool.NAME]` table: a program for the build host.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ToolSpec {
    /// Its names. Jobs find it under the first.
    pub program: Vec<String>,
    /// Further programs from the same folder.
    pub siblings: Vec<String>,
    /// Folders to look in after `PATH`.
    pub search: Vec<String>,
    /// Tools that it runs.
    pub requires: Vec<String>,
    pub debian: Vec<String>,
    pub pypi: Vec<String>,
    pub conda: Vec<String>,
    /// Whether conda-forge's is taken only by a machine that has none and cannot get Debian's.
    pub prefer_installed: bool,
    /// The program's folder within the wheels.
    pub bin: String,
    /// Further names for files of the wheels, from the new path to the old.
    pub links: BTreeMap<String, String>,
}

/// A `[package.NAME]` table: headers and libraries for the target.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct PackageSpec {
    /// A header and a library whose presence shows that a toolchain has it already.
    pub header: Option<String>,
    pub library: Option<String>,
    /// Installation prefixes to look in.
    pub search: Vec<String>,
    pub debian: Vec<String>,
    pub pypi: Vec<String>,
    /// For the toolchain `conda`: by Debian's name of an architecture, or `all`, the SHA-256 of
    /// each file in its archive.
    pub pinned: BTreeMap<String, BTreeMap<String, String>>,
    /// The folders of headers and libraries within the wheels.
    pub include: String,
    pub lib: String,
    /// Further names for files of the wheels, from the new path to the old.
    pub links: BTreeMap<String, String>,
    /// What the wheels' own licence files leave unsaid.
    pub notice: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    #[serde(default)]
    toolchain: BTreeMap<String, ToolchainSpec>,
    #[serde(default)]
    tool: BTreeMap<String, ToolSpec>,
    #[serde(default)]
    package: BTreeMap<String, PackageSpec>,
}

/// The toolchains, tools and packages that have a name.
#[derive(Clone, Debug)]
pub struct Catalog {
    pub(crate) toolchains: BTreeMap<String, ToolchainSpec>,
    tools: BTreeMap<String, ToolSpec>,
    packages: BTreeMap<String, PackageSpec>,
    lock: Option<Lock>,
}

impl Default for Catalog {
    /// The built-in ones.
    fn default() -> Self {
        let mut catalog = Self {
            toolchains: BTreeMap::new(),
            tools: BTreeMap::new(),
            packages: BTreeMap::new(),
            lock: None,
        };
        for (name, text) in BUILT_IN {
            let added = catalog.add_text(Path::new(name), text, Path::new("/"));
            debug_assert!(added.is_ok(), "{added:?}");
        }
        catalog
    }
}

impl Catalog {
    /// Adds the `toolchains/*.toml` files of the project in `root`, if it has any. An entry
    /// replaces an earlier one of the same name.
    pub fn add_project(&mut self, root: &Path) -> Result<()> {
        let folder = root.join("toolchains");
        let mut files = folder::children(&folder);
        // A project's `toolchains` may be a crate, as in plugsmith's own repository.
        files.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "toml")
                && !file.ends_with("Cargo.toml")
        });
        for file in files {
            let text = std::fs::read_to_string(&file).at("read", &file)?;
            self.add_text(&file, &text, root)?;
        }
        Ok(())
    }

    /// Adds one toolchain, whose relative paths start at `root`.
    pub fn add_toolchain(&mut self, name: &str, mut spec: ToolchainSpec, root: &Path) {
        let programs = spec.cc.iter_mut().chain(&mut spec.cxx);
        let programs = programs.filter(|program| program.contains('/'));
        for path in programs.chain(&mut spec.path).chain(&mut spec.sysroot) {
            anchor(path, root);
        }
        self.toolchains.insert(name.to_owned(), spec);
    }

    fn add_text(&mut self, path: &Path, text: &str, root: &Path) -> Result<()> {
        let invalid = |why: String| Error::Invalid(format!("{}: {why}", path.display()));
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // The version is read first: a newer file is likely to have keys that are unknown here.
        let table: toml::Table = text.parse().map_err(|error| invalid(format!("{error}")))?;
        match table.get("schema") {
            Some(schema) if schema.as_integer() != Some(SCHEMA.into()) => {
                return Err(invalid(format!(
                    "its schema is {schema}, and this plugsmith reads {SCHEMA}"
                )));
            }
            _ => {}
        }
        let file: File = toml::from_str(text).map_err(|error| invalid(error.to_string()))?;
        for (name, spec) in file.toolchain {
            self.add_toolchain(&name, spec, root);
        }
        for (name, mut spec) in file.tool {
            if spec.program.is_empty() {
                spec.program.push(name.clone());
            }
            spec.search.iter_mut().for_each(|path| anchor(path, root));
            self.tools.insert(name, spec);
        }
        for (name, mut spec) in file.package {
            spec.search.iter_mut().for_each(|path| anchor(path, root));
            self.packages.insert(name, spec);
        }
        Ok(())
    }

    /// Every toolchain, by name.
    pub fn toolchains(&self) -> impl Iterator<Item = (&str, &ToolchainSpec)> {
        self.toolchains
            .iter()
            .map(|(name, spec)| (name.as_str(), spec))
    }

    /// Fixes the files that its entries stand for, or frees them again.
    pub fn set_lock(&mut self, lock: Option<Lock>) {
        self.lock = lock;
    }

    pub(crate) fn lock(&self) -> Option<&Lock> {
        self.lock.as_ref()
    }

    /// The name and definition of the toolchain that `choice` stands for.
    pub(crate) fn choose(
        &self,
        target: &Target,
        choice: Option<&str>,
    ) -> Result<(String, ToolchainSpec)> {
        let name = match choice {
            Some(choice) => choice,
            None if target.android_api().is_some() => "ndk",
            None if target.vendor().is_none() => "gcc",
            None if std::env::var_os("OECORE_TARGET_SYSROOT").is_some() => "env",
            None => {
                return Err(Error::missing(
                    format!("the SDK for {target}"),
                    "pass its environment-setup-* file to --toolchain, or name it in the \
                     target's `toolchain` key",
                ));
            }
        };
        if let Some(spec) = self.toolchains.get(name) {
            if !spec.builds_for(target) {
                let suited = self
                    .toolchains()
                    .filter(|(_, spec)| spec.builds_for(target));
                return Err(Error::Invalid(format!(
                    "the toolchain `{name}` does not build for {target}; these do: {}",
                    suited.map(|(name, _)| name).collect::<Vec<_>>().join(", ")
                )));
            }
            return Ok((name.to_owned(), spec.clone()));
        }
        if name.contains('/') || name.starts_with("environment-setup") {
            let spec = ToolchainSpec {
                kind: Kind::Oe,
                path: Some(name.to_owned()),
                ..ToolchainSpec::default()
            };
            return Ok(("oe".to_owned(), spec));
        }
        let names = || self.toolchains.keys().map(String::as_str);
        let hint = did_you_mean(nearest(name, names())).unwrap_or_else(|| {
            format!(
                "give one of {}, or the path of an environment-setup-* file",
                names().collect::<Vec<_>>().join(", ")
            )
        });
        Err(Error::Invalid(format!(
            "unknown toolchain `{name}`; {hint}"
        )))
    }

    /// A tool by its name or that of its program. Any other is a program to find on `PATH`.
    pub(crate) fn tool(&self, name: &str) -> ToolSpec {
        let runs = |spec: &&ToolSpec| spec.program.iter().any(|program| program == name);
        let known = self
            .tools
            .get(name)
            .or_else(|| self.tools.values().find(runs));
        known.cloned().unwrap_or_else(|| ToolSpec {
            program: vec![name.to_owned()],
            ..ToolSpec::default()
        })
    }

    /// A package by its name. Any other is the Debian package of that name.
    pub(crate) fn package(&self, name: &str) -> PackageSpec {
        self.packages
            .get(name)
            .cloned()
            .unwrap_or_else(|| PackageSpec {
                debian: vec![name.to_owned()],
                ..PackageSpec::default()
            })
    }

    /// The package that holds `lib<library>.so`.
    pub(crate) fn package_with(&self, library: &str) -> Option<&str> {
        let holds = |(_, spec): &(_, &PackageSpec)| spec.library.as_deref() == Some(library);
        self.packages
            .iter()
            .find(holds)
            .map(|(name, _)| name.as_str())
    }
}

impl ToolchainSpec {
    /// Whether `targets` admits this one, under any of its spellings.
    pub fn builds_for(&self, target: &Target) -> bool {
        let spellings = [
            target.name().to_owned(),
            target.rust_triple(),
            target.multiarch(),
        ];
        let matches = |pattern: &String| {
            let pattern = glob::Pattern::new(pattern);
            pattern.is_ok_and(|pattern| spellings.iter().any(|name| pattern.matches(name)))
        };
        self.targets.is_empty() || self.targets.iter().any(matches)
    }
}

fn anchor(path: &mut String, root: &Path) {
    if !path.starts_with('$') {
        *path = root.join(&*path).to_string_lossy().into_owned();
    }
}

/// A path from the catalog, which may start with `$VARIABLE`. `None` if that is not set.
pub(crate) fn expand_path(path: &str, target: &Target) -> Option<PathBuf> {
    let path = target.expand(path);
    let Some(path) = path.strip_prefix('$') else {
        return Some(path.into());
    };
    let (variable, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let mut value = std::env::var_os(variable).filter(|value| !value.is_empty())?;
    value.push(rest);
    std::path::absolute(value).ok()
}
