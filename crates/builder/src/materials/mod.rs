//! What is compiled into a target's plugins, and under which terms.

mod archives;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Component, Data};

use crate::jobs::{Job, Product, Session, crates};
use crate::manifest::{Library, Recipe};
use crate::plan::Cell;
use crate::{Error, pattern};

/// How far above a library's sources its licence may lie: `third_party/fft/src/arm`.
const LEVELS: usize = 3;

/// Components, and their files for `licenses/`.
#[derive(Default)]
pub(crate) struct Materials {
    pub components: Vec<Component>,
    pub licenses: Vec<Data>,
    /// The static libraries that others built.
    pub archives: Vec<PathBuf>,
}

/// The licence files in a folder, by their names.
pub(crate) fn usual_licenses(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let names = ["LICENSE*", "LICENCE*", "COPYING*", "NOTICE*"].into_iter();
    names.flat_map(|name| pattern::matches(folder, name))
}

fn licenses_in(folder: &Path) -> Vec<PathBuf> {
    usual_licenses(folder)
        .map(|name| folder.join(name))
        .collect()
}

fn component(name: &str, plugin: &Cell) -> Component {
    let mut component = Component::default();
    (component.name, component.plugin) = (name.to_owned(), plugin.name.clone());
    component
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

    /// Puts a component's files into a folder of `licenses/`. Of two with one name, the later is numbered.
    fn add(&mut self, mut component: Component, folder: &str, files: Vec<PathBuf>) {
        let (mut names, mut texts) = (BTreeSet::new(), BTreeSet::new());
        // A package may have one text in several places.
        let is_new = |file: &PathBuf| {
            std::fs::read(file).map_or(true, |text| {
                texts.insert((file.file_name().map(ToOwned::to_owned), text))
            })
        };
        for (index, from) in files.into_iter().filter(is_new).enumerate() {
            let name = from
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let to = match names.insert(name.clone()) {
                true => format!("{folder}/{name}"),
                false => format!("{folder}/{index}-{name}"),
            };
            self.licenses.push(Data { from, to });
        }
        component.licenses.push(folder.to_owned());
        self.components.push(component);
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
