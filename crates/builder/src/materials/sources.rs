//! The libraries and crates that are compiled from their sources.

use std::path::PathBuf;

use super::{Materials, archives, component, licenses_in};
use crate::Error;
use crate::jobs::{Job, Product, Session, crates};
use crate::manifest::{Library, Recipe};
use crate::plan::Cell;

/// How far above a library's sources its licence may lie: `third_party/fft/src/arm`.
const LEVELS: usize = 3;

/// The licence files at or above a library's sources. Those at the top of the project, or above it,
/// are the project's and may well not cover it.
fn near_sources(job: &Job<'_>, cell: &Cell) -> Vec<PathBuf> {
    let start = cell.meson_folder().or(match &cell.recipe {
        Recipe::Cmake { folder, .. } | Recipe::Cargo { folder } => Some(folder),
        Recipe::Prebuilt { file } => Some(file),
        Recipe::Command { inputs, .. } => inputs.first(),
        Recipe::Sources => cell.settings.sources.first(),
    });
    let start = start.and_then(|it| {
        job.paths(std::slice::from_ref(it))
            .ok()?
            .first()?
            .canonicalize()
            .ok()
    });
    let folders = start
        .iter()
        .flat_map(|it| it.ancestors())
        .filter(|it| it.is_dir());
    let root = &job.session.manifest.root;
    let own = folders
        .take_while(|folder| !root.starts_with(folder))
        .take(LEVELS);
    own.map(licenses_in)
        .find(|files| !files.is_empty())
        .unwrap_or_default()
}

impl Materials {
    /// The libraries of the manifest and the crates that went into these plugins.
    pub fn of_sources(session: &Session<'_>, plugins: &[&(&Cell, Product)]) -> Result<Self, Error> {
        let mut materials = Self::default();
        for &&(plugin, _) in plugins {
            for cell in plugin.links.iter().map(AsRef::as_ref).chain([plugin]) {
                let job = session.job(cell);
                if let Some(library) = &cell.library {
                    materials.add_library(&job, cell, library, plugin)?;
                }
                if matches!(cell.recipe, Recipe::Cargo { .. }) {
                    materials.add_crates(&job, plugin)?;
                }
            }
        }
        Ok(materials)
    }

    fn add_library(
        &mut self,
        job: &Job<'_>,
        cell: &Cell,
        library: &Library,
        plugin: &Cell,
    ) -> Result<(), Error> {
        // A shared library that was built elsewhere is described where it lies in the bundle.
        if matches!(cell.recipe, Recipe::Prebuilt { .. }) && !library.is_static {
            return Ok(());
        }
        let mut component = component(&cell.name, plugin);
        (component.version, component.license) = (library.version.clone(), library.license.clone());
        component.sha256 = cell.archive().map(|archive| archive.sha256.clone());
        for entry in &cell.settings.licenses {
            component
                .licenses
                .extend(job.placed(entry)?.into_iter().map(|it| it.to));
        }
        let built = archives::shared_libraries(job).into_iter();
        component.libraries = built
            .filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()))
            .collect();
        let files = match cell.archive() {
            Some(_) => licenses_in(job.root()),
            None => near_sources(job, cell),
        };
        self.add(component, &cell.name, files);
        Ok(())
    }

    fn add_crates(&mut self, job: &Job<'_>, plugin: &Cell) -> Result<(), Error> {
        let mut standard = component("rust-std", plugin);
        standard.license = Some("MIT OR Apache-2.0".to_owned());
        self.components.push(standard);
        for found in crates::recorded(job)? {
            let (name, version) = (&found.name, &found.version);
            let mut component = component(name, plugin);
            component.version = Some(version.clone());
            component.purl = found
                .is_published
                .then(|| format!("pkg:cargo/{name}@{}", version.replace('+', "%2B")));
            // Cargo once wrote OR as a slash.
            component.license = found
                .license
                .map(|it| Vec::from_iter(it.split('/').map(str::trim)).join(" OR "));
            let mut files = licenses_in(&found.folder);
            let named = found.license_file.map(|file| found.folder.join(file));
            files.extend(named.filter(|file| file.is_file() && !files.contains(file)));
            self.add(component, &format!("{name}-{version}"), files);
        }
        Ok(())
    }
}
