//! A target with its toolchain and variants, set up for the cells that are to be built.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Extras, Tool};
use plugsmith_cpu::Cpu;
use plugsmith_toolchains::{Component, Setup, Toolchain};

use crate::language::{Language, may_be_cxx};
use crate::manifest::{Recipe, TargetSettings, Text};
use crate::plan::device::first;
use crate::plan::{Cell, needed};
use crate::toolchain::{is_for_old_systems, needs};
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
