//! A target with its toolchain and variants, set up for the cells that are to be built.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Extras, Tool};
use plugsmith_cpu::Cpu;
use plugsmith_toolchains::{Catalog, Component, Kind, Needs, Setup, Toolchain};

use crate::language::{Language, may_be_cxx};
use crate::manifest::{Recipe, TargetSettings, Text, suggest};
use crate::plan::device::first;
use crate::plan::{Cell, needed};
use crate::{Error, Manifest};

pub(crate) struct Variant {
    pub name: String,
    pub cpu: Cpu,
    /// In this toolchain's spelling.
    pub flags: Vec<String>,
    /// Its place in the manifest's list.
    pub rank: usize,
}

pub(crate) struct Platform {
    pub settings: TargetSettings,
    pub toolchain: Toolchain,
    /// The compilers, with the target's flags and no variant's.
    pub cc: Vec<String>,
    pub cxx: Vec<String>,
    pub env: BTreeMap<String, OsString>,
    /// Folders of this machine, and the names under which binaries record them.
    pub prefixes: Vec<(PathBuf, &'static str)>,
    pub offline: bool,
    /// The file of each library's archive, by what the manifest calls it.
    pub archives: BTreeMap<String, PathBuf>,
    /// ROCm's device libraries, if a cell has HIP sources.
    pub hip_bitcode: Option<PathBuf>,
    variants: Vec<Variant>,
    is_for_old_systems: bool,
}

impl Manifest {
    /// Adds the project's own toolchains, tools and packages to those that `setup` knows.
    pub fn extend_setup(&self, setup: &mut Setup) -> Result<(), Error> {
        setup.catalog.add_project(&self.root)?;
        for (name, spec) in &self.toolchains {
            setup.catalog.add_toolchain(name, spec.clone(), &self.root);
        }
        Ok(())
    }

    /// The toolchain for a target: `asked`, or else the manifest's choice, or else the default.
    pub fn toolchain(
        &self,
        target: &TargetSettings,
        asked: Option<&str>,
        catalog: &Catalog,
    ) -> Result<Option<String>, Error> {
        let names = || catalog.toolchains().map(|(name, _)| name);
        let is_path =
            |name: &str| name.contains(['/', '{']) || name.starts_with("environment-setup");
        let is_unknown = |name: &str| !is_path(name) && names().all(|known| known != name);
        match (asked, &target.toolchain) {
            (Some(name), _) if is_unknown(name) => Err(Error::Input(format!(
                "unknown toolchain `{name}`: {}",
                suggest(name, names())
            ))),
            (Some(name), _) => Ok(Some(name.to_owned())),
            (None, Some(name)) if is_unknown(&name.value) => {
                let mistake = name.mistake(format!("unknown toolchain `{name}`"));
                Err(self
                    .source
                    .explain(mistake.help(suggest(&name.value, names()))))
            }
            (None, Some(path)) if is_path(&path.value) => {
                Ok(Some(self.path(path)?.to_string_lossy().into_owned()))
            }
            (None, Some(name)) => Ok(Some(name.value.clone())),
            (None, None) => {
                let name = catalog.fallback(&target.target, target.glibc.as_deref());
                Ok(name.map(str::to_owned))
            }
        }
    }
}

/// Whether a target's toolchain is the one that was to reach its floor, or one that always has a
/// floor. Its libraries must then reach that too.
pub(crate) fn is_for_old_systems(
    target: &TargetSettings,
    choice: Option<&str>,
    catalog: &Catalog,
) -> bool {
    let mut known = catalog.toolchains();
    let is_conda = known.any(|(name, spec)| Some(name) == choice && spec.kind == Kind::Conda);
    let fallback = catalog.fallback(&target.target, target.glibc.as_deref());
    is_conda || target.toolchain.is_none() && choice.is_some() && choice == fallback
}

pub(crate) fn needs<'a>(target: &TargetSettings, cells: impl Iterator<Item = &'a Cell>) -> Needs {
    let (mut packages, mut libraries, mut tools) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut variants, mut cxx) = (BTreeSet::new(), false);
    let values = |texts: &'a [Text]| texts.iter().map(|text| text.value.as_str());
    let cells: Vec<_> = cells.collect();
    for cell in cells.iter().copied().chain(needed(cells.iter().copied())) {
        let is_built = |name: &str| cell.links.iter().any(|library| library.name == name);
        packages.extend(values(&cell.settings.packages));
        libraries.extend(values(&cell.settings.link).filter(|name| !is_built(name)));
        tools.extend(cell.meson.iter().flat_map(|_| ["meson", "pkg-config"]));
        tools.extend(values(&cell.settings.tools));
        tools.extend((!cell.settings.pkg_config.is_empty()).then_some("pkg-config"));
        match &cell.recipe {
            Recipe::Cmake { .. } => tools.extend(["cmake", "ninja"]),
            Recipe::Cargo { .. } => tools.extend(["rust"]),
            Recipe::Command { command, .. } => {
                tools.extend(
                    values(command)
                        .take(1)
                        .filter(|program| ["make", "cmake", "ninja", "meson"].contains(program)),
                );
            }
            Recipe::Sources | Recipe::Prebuilt { .. } => {}
        }
        cxx |= values(&cell.settings.sources).any(|source| may_be_cxx(source) == Some(true));
        if !matches!(cell.recipe, Recipe::Prebuilt { .. }) {
            variants.insert(&cell.variant);
        }
    }
    let owned = |names: BTreeSet<&str>| names.into_iter().map(str::to_owned).collect();
    let variants = target
        .variants
        .iter()
        .filter(|variant| variants.contains(&variant.name));
    Needs {
        cxx,
        packages: owned(packages),
        libraries: owned(libraries),
        tools: owned(tools),
        variants: variants.map(|variant| variant.cpu.clone()).collect(),
        glibc: target.glibc.clone(),
    }
}

impl Platform {
    /// Sets up what `cells` need for `target`.
    pub fn set_up(
        manifest: &Manifest,
        target: &TargetSettings,
        choice: Option<&str>,
        cells: &[&Cell],
        setup: &Setup,
    ) -> Result<Self, Error> {
        let mut needs = needs(target, cells.iter().copied());
        let cells = &[cells, &needed(cells.iter().copied())].concat();
        let replaced = cells
            .iter()
            .filter_map(|it| it.library.as_ref()?.package.as_ref());
        needs
            .packages
            .retain(|name| replaced.clone().all(|other| other != name));
        // Another build system may want C++. If there is none to be had, that build will say so.
        let is_opaque = |cell: &&Cell| match cell.recipe {
            Recipe::Sources => cell
                .settings
                .sources
                .iter()
                .any(|source| may_be_cxx(&source.value).is_none()),
            Recipe::Prebuilt { .. } => false,
            _ => true,
        };
        let resolve = match cells.iter().any(is_opaque) {
            true => plugsmith_toolchains::resolve_preferring_cxx,
            false => plugsmith_toolchains::resolve,
        };
        let toolchain = resolve(&target.target, choice, &needs, setup)?;
        // A header may be that of a library which is yet to be built.
        let is_used = |name: &Text| {
            let mut plain = cells
                .iter()
                .filter(|it| !it.optional && it.links.is_empty());
            plain.any(|cell| cell.backend.as_ref() == Some(&name.value))
        };
        for backend in manifest
            .backends
            .iter()
            .filter(|backend| is_used(&backend.name))
        {
            let mut headers = backend.headers.iter();
            if let Some(header) = headers.find(|header| !toolchain.has_header(&header.value)) {
                let message = format!(
                    "backend `{}` needs `{header}`, which is missing for {}",
                    backend.name, target.name
                );
                let help = "install its SDK, or name the SDK's package in `packages`";
                return Err(manifest.source.explain(header.mistake(message).help(help)));
            }
        }
        let mut platform = Self::with_toolchain(toolchain, target, setup);
        platform.fetch_sources(manifest, cells, setup)?;
        Ok(platform)
    }

    fn fetch_sources(
        &mut self,
        manifest: &Manifest,
        cells: &[&Cell],
        setup: &Setup,
    ) -> Result<(), Error> {
        for archive in cells.iter().filter_map(|cell| cell.archive()) {
            let location = &archive.location;
            let file = plugsmith_toolchains::download(&location.value, &archive.sha256, setup)?;
            let file = file.map_or_else(|| manifest.path(location), Ok)?;
            self.archives.insert(location.value.clone(), file);
        }
        if cells
            .iter()
            .any(|cell| first(cell, Language::Hip).is_some())
        {
            self.hip_bitcode = Some(plugsmith_toolchains::hip_bitcode(setup)?);
        }
        Ok(())
    }

    fn with_toolchain(toolchain: Toolchain, target: &TargetSettings, setup: &Setup) -> Self {
        let variants = target
            .variants
            .iter()
            .enumerate()
            .map(|(rank, variant)| Variant {
                name: variant.name.clone(),
                cpu: variant.cpu.clone(),
                flags: toolchain.variant_flags(&variant.cpu),
                rank,
            });
        let variants: Vec<_> = variants.collect();
        let floor = &variants[0];
        let compiler = |program: &Path, mut flags: Vec<String>| {
            flags.truncate(flags.len().saturating_sub(floor.flags.len()));
            flags.insert(0, program.to_string_lossy().into_owned());
            flags
        };
        let env = toolchain.env();

        let mut prefixes = vec![(setup.cache.clone(), "/cache")];
        prefixes.extend(
            toolchain
                .sysroot()
                .map(|sysroot| (sysroot.to_owned(), "/sysroot")),
        );
        Self {
            settings: target.clone(),
            cc: compiler(toolchain.cc(), toolchain.cflags(&floor.cpu)),
            cxx: compiler(
                toolchain
                    .cxx()
                    .unwrap_or(Path::new("no-c++-compiler-in-this-toolchain")),
                toolchain.cxxflags(&floor.cpu),
            ),
            env,
            prefixes,
            offline: setup.offline,
            archives: BTreeMap::new(),
            hip_bitcode: None,
            variants,
            is_for_old_systems: is_for_old_systems(target, Some(toolchain.name()), &setup.catalog),
            toolchain,
        }
    }

    /// Tells the bundle what it is built for, and with what.
    pub fn describe(&self, extras: &mut Extras) {
        let tool = |component: &Component| {
            let mut tool = Tool::default();
            tool.is_sysroot = component.is_sysroot;
            tool.name.clone_from(&component.name);
            tool.version.clone_from(&component.version);
            tool.purl.clone_from(&component.purl);
            tool.sha256.clone_from(&component.sha256);
            tool
        };
        extras.system = self.settings.system.map(|system| system.name().to_owned());
        extras.toolchain = self.toolchain.components().iter().map(tool).collect();
        extras.leave_new_loaders = self.is_for_old_systems;
    }

    pub fn floor(&self) -> &Variant {
        &self.variants[0]
    }

    pub fn variant(&self, name: &str) -> &Variant {
        self.variants
            .iter()
            .find(|variant| variant.name == name)
            .unwrap_or(self.floor())
    }

    /// Where the target's packages are: `/` when they are this machine's own.
    pub fn sysroot(&self) -> &Path {
        self.toolchain.sysroot().unwrap_or(Path::new("/"))
    }

    /// The folders of every job's `PATH`.
    pub fn path(&self) -> Vec<PathBuf> {
        self.env
            .get("PATH")
            .map(|path| std::env::split_paths(path).collect())
            .unwrap_or_default()
    }
}
