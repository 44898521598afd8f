//! What is to go into a bundle.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use plugsmith_audit::{Device, LibraryOverride, Predicate, Waiver};
use plugsmith_cpu::Cpu;

use crate::Error;
use crate::error::invalid;
use crate::names::check_name;

/// Says where a library of the sysroot comes from.
pub type FindOrigin<'a> = &'a (dyn Fn(&Path) -> Option<Origin> + Sync);

/// Gives the path of a program, setting it up if need be, or says why it cannot.
pub type FindTool<'a> = &'a (dyn Fn() -> Result<PathBuf, String> + Sync);

/// Everything that decides a bundle's bytes. No path in it appears in the bundle.
#[derive(Default)]
pub struct Spec<'a> {
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The target triple.
    pub target: String,
    /// The package's licence, as an SPDX expression.
    pub license: Option<String>,
    /// The package's own licence files.
    pub license_files: Vec<PathBuf>,
    /// The licences of others' code that is compiled in, with their paths below `licenses/`.
    pub licenses: Vec<Data>,
    /// Every variant of the matrix, the floor first, even if `plugins` holds only a shard's.
    pub variants: Vec<Variant>,
    /// The plugins: one for each name and variant.
    pub plugins: Vec<Plugin>,
    /// Folders with libraries for all variants, searched in order before the sysroot.
    pub search: Vec<PathBuf>,
    /// The sysroot, the toolchain's library folders, and the limits. Its `cpu` is not used.
    pub device: Device,
    /// Run-time data and headers.
    pub data: Vec<Data>,
    /// `plugsmith-doctor`, compiled for the target.
    pub doctor: Option<PathBuf>,
    /// Accepted findings.
    pub waivers: Vec<Waiver>,
    /// Changes to the library policy.
    pub policy: Vec<LibraryOverride>,
    /// Every library of the device's sysroot is expected of the device, whatever the policy says.
    pub expect_sysroot: bool,
    /// The target's `objcopy` and its first arguments. Without it debug information stays in.
    pub objcopy: Option<Vec<OsString>>,
    /// Asked only if a run path must be changed. Without it `patchelf` is taken from `PATH`.
    pub patchelf: Option<FindTool<'a>>,
    /// Asked about each bundled library before its surroundings are searched for a licence.
    pub origin: Option<FindOrigin<'a>>,
    /// Where to stage. Without it, the system's temporary folder.
    pub scratch: Option<PathBuf>,
}

/// What goes into a bundle beside its [`Spec`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Extras {
    /// Functions that are declared to be checks of the CPU.
    pub predicates: Vec<Predicate>,
    /// The name of the operating system that the whole bundle is held to.
    pub system: Option<String>,
    /// The compiler and the sysroot, for the bill of materials.
    pub toolchain: Vec<Tool>,
    /// Whether a GPU loader that needs a newer glibc than the device's is left to the device.
    pub leave_new_loaders: bool,
    /// More files and folders, such as an SDK's, with their paths from the bundle's own folder.
    pub files: Vec<Data>,
    /// The code that is compiled into the plugins, for the bill of materials.
    pub components: Vec<Component>,
}

/// Code that went into one plugin: a crate, a static library, or a library that was built from source.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub struct Component {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
    /// Its package URL.
    pub purl: Option<String>,
    /// The SHA-256 of the archive that its sources came in.
    pub sha256: Option<String>,
    /// Its licence, as an SPDX expression.
    pub license: Option<String>,
    /// The files and folders below `licenses/` that have its terms, besides the folder of its name.
    pub licenses: Vec<String>,
    /// The file names of the shared libraries that were built of it.
    pub libraries: BTreeSet<String>,
    /// The name of the plugin.
    pub plugin: String,
}

impl Component {
    /// Those of a bundle's paths that have its terms.
    pub(crate) fn terms<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
        let is_its = |path: &&String| {
            let within = Path::new(path.strip_prefix("licenses/").unwrap_or_default());
            let mut places = self.licenses.iter().chain([&self.name]);
            places.any(|place| !place.is_empty() && within.starts_with(place))
        };
        paths.filter(is_its).collect()
    }
}

/// A part of the compiler or of the sysroot.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub struct Tool {
    /// Whether it is the target's C library or headers, and no part of the compiler.
    pub is_sysroot: bool,
    /// Its name.
    pub name: String,
    /// Its version, which may be unknown and empty.
    pub version: String,
    /// Its package URL.
    pub purl: Option<String>,
    /// That package's SHA-256.
    pub sha256: Option<String>,
}

/// A CPU that the plugins were built for.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Its folder below `plugins/`.
    pub name: String,
    /// What its compiler flags allow.
    pub cpu: Cpu,
}

/// One plugin, built for one variant.
#[derive(Clone, Debug, Default)]
pub struct Plugin {
    /// Its name in the manifest.
    pub name: String,
    /// The name of its [`Variant`].
    pub variant: String,
    /// Its accelerator API.
    pub backend: Option<String>,
    /// The library, with its debug information.
    pub path: PathBuf,
    /// Its file name in the bundle, if not `lib<name>.so`.
    pub file_name: Option<String>,
    /// Whether the build compiled it, and with it its `libraries`.
    pub compiled: bool,
    /// Libraries to put beside it, whether or not it links to them.
    pub libraries: Vec<PathBuf>,
    /// Folders with libraries that the build compiled for this variant. They go beside it, unless
    /// the folder is in [`Spec::search`] too.
    pub build_folders: Vec<PathBuf>,
    /// Folders with libraries that others built for this variant alone. They go beside it too.
    pub variant_search: Vec<PathBuf>,
    /// Folders with libraries for all variants, searched before the bundle's. They go to `lib/`.
    pub search: Vec<PathBuf>,
    /// Libraries that it opens at run time, besides those in its `.note.dlopen`.
    pub dlopen: Vec<Dlopen>,
    /// The GPUs that it promises to serve.
    pub gpus: Vec<String>,
    /// The kernels that it promises to hold.
    pub kernels: Vec<String>,
}

/// A library that is opened at run time.
#[derive(Clone, Debug)]
pub struct Dlopen {
    /// The name that `dlopen` is given.
    pub soname: String,
    /// Whether the plugin works without it.
    pub optional: bool,
}

/// A file or folder for `share/`.
#[derive(Clone, Debug)]
pub struct Data {
    /// Where it is.
    pub from: PathBuf,
    /// Its path below `share/`. A folder's may be empty.
    pub to: String,
}

/// Where a bundled library comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The package that installed it.
    pub package: String,
    /// That package's version.
    pub version: Option<String>,
    /// That package's URL, by which scanners match advisories.
    pub purl: Option<String>,
    /// That package's licence files.
    pub licenses: Vec<PathBuf>,
}

impl Plugin {
    pub(crate) fn file(&self) -> String {
        let default = || format!("lib{}.so", self.name);
        self.file_name.clone().unwrap_or_else(default)
    }
}

impl Spec<'_> {
    /// Refuses names that could not be paths, and a matrix that contradicts itself.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name("the package's name", &self.name)?;
        check_name("the version", &self.version)?;
        check_name("the target", &self.target)?;
        let Some(floor) = self.variants.first() else {
            invalid!("a bundle needs at least one variant");
        };
        let mut variants = BTreeSet::new();
        for variant in &self.variants {
            check_name("the variant", &variant.name)?;
            if !variants.insert(&variant.name) {
                invalid!("the variant `{}` is given twice", variant.name);
            }
            if variant.cpu.arch() != floor.cpu.arch() {
                invalid!(
                    "`{}` and `{}` are of different architectures",
                    floor.name,
                    variant.name
                );
            }
        }
        let mut cells = BTreeSet::new();
        for plugin in &self.plugins {
            check_name("the plugin's name", &plugin.name)?;
            check_name("the plugin's file name", &plugin.file())?;
            if !variants.contains(&plugin.variant) {
                invalid!(
                    "`{}` is built for `{}`, which is not a variant",
                    plugin.name,
                    plugin.variant
                );
            }
            if !cells.insert((&plugin.name, &plugin.variant)) {
                invalid!(
                    "two plugins for `{}` are called `{}`",
                    plugin.variant,
                    plugin.name
                );
            }
        }
        Ok(())
    }
}
