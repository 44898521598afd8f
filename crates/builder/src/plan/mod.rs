//! From a manifest to the list of everything to build. Planning runs nothing and reads nothing:
//! its only view of the disk is the function that matches patterns.

mod expand;
mod files;
mod floor;
mod libraries;
mod select;

use std::collections::BTreeMap;
use std::sync::Arc;

use plugsmith_toolchains::{Catalog, variant_flags};
use serde::Serialize;

pub use floor::Floor;
pub(crate) use libraries::{is_packaged, needed};
pub use select::{Selection, Shard};

use crate::jobs::{device, meson};
use crate::manifest::{
    Backend, Library, Meson, Mistake, Plugin, Recipe, Settings, Step, TargetSettings, Text, Variant,
};
use crate::{Error, Manifest};
use expand::Scope;

/// Everything that a build would do.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Plan {
    /// The version of this form.
    pub schema: u32,
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The steps that the cells need, each after those that it needs itself.
    pub steps: Vec<Step>,
    /// The libraries to build, by target, variant, plugin and backend.
    pub cells: Vec<Cell>,
}

/// One library to build. Its strings may still hold the placeholders that only a build can fill in.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Cell {
    /// The target's triple.
    pub target: String,
    /// The CPU variant.
    pub variant: String,
    /// The manifest's `[plugin.NAME]`.
    pub plugin: String,
    /// Its backend.
    pub backend: Option<String>,
    /// The plugin's name in the bundle.
    pub name: String,
    /// Whether it is skipped when its backend's SDK is absent.
    pub optional: bool,
    /// The flags that select the variant, as GCC and Clang spell them.
    pub cpu_flags: Vec<String>,
    /// How it is made.
    pub recipe: Recipe,
    /// Its settings. `steps` names every step that it needs, as the plan does.
    #[serde(flatten)]
    pub settings: Settings,
    /// The command for `plugsmith test`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<Text>,
    /// The steps whose outputs it includes, compiles and links.
    #[serde(skip)]
    pub(crate) listed_steps: Vec<Text>,
    /// The project that its command builds, if that is Meson's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) meson: Option<Meson>,
    /// Present if it is a `[library.NAME]`, and no plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) library: Option<Library>,
    /// All the manifest's libraries that it needs, each after those that it needs itself.
    #[serde(skip)]
    pub(crate) links: Vec<Arc<Cell>>,
    /// Those of them that are bundled whether or not it links to them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) beside: Vec<Text>,
}

impl Cell {
    /// The library's file name.
    pub fn file_name(&self) -> String {
        let extension = if self.is_static() { "a" } else { "so" };
        format!("lib{}.{extension}", self.name)
    }

    /// The manifest's key for how it is made.
    pub fn kind(&self) -> &'static str {
        self.meson.as_ref().map_or(self.recipe.kind(), |_| "meson")
    }

    /// The folder of its Meson project, if it has one.
    pub fn meson_folder(&self) -> Option<&Text> {
        self.meson.as_ref().map(|meson| &meson.folder)
    }

    pub(crate) fn is_static(&self) -> bool {
        self.library.as_ref().is_some_and(|it| it.is_static)
    }

    pub(crate) fn archive(&self) -> Option<&crate::manifest::Archive> {
        self.library.as_ref()?.archive.as_ref()
    }

    /// What progress and errors call it.
    pub fn label(&self) -> String {
        format!("{} ({}, {})", self.name, self.variant, self.target)
    }

    /// Whether one build of a CMake tree serves both cells.
    fn shares_tree_with(&self, other: &Self) -> bool {
        let (Recipe::Cmake { folder: ours, .. }, Recipe::Cmake { folder: theirs, .. }) =
            (&self.recipe, &other.recipe)
        else {
            return false;
        };
        let configuration = |cell: &Self| Settings {
            // A step counts by its place in a setting, and the rest serve the whole target.
            steps: cell.listed_steps.clone(),
            tools: Vec::new(),
            packages: Vec::new(),
            libraries: Vec::new(),
            search: Vec::new(),
            data: Vec::new(),
            licenses: Vec::new(),
            gpus: Vec::new(),
            kernels: Vec::new(),
            ..cell.settings.clone()
        };
        (&self.target, &self.variant, ours) == (&other.target, &other.variant, theirs)
            && configuration(self) == configuration(other)
            && (self.links.iter().map(Arc::as_ptr)).eq(other.links.iter().map(Arc::as_ptr))
    }
}

/// The cells that are built together: those of one CMake tree, and each other one alone.
pub(crate) fn units(cells: &[Cell]) -> Vec<Vec<&Cell>> {
    let mut units: Vec<Vec<&Cell>> = Vec::new();
    let mut trees: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for cell in cells {
        if let Recipe::Cmake { folder, .. } = &cell.recipe {
            let alike = trees
                .entry((&cell.target, &cell.variant, &folder.value))
                .or_default();
            if let Some(&unit) = alike
                .iter()
                .find(|&&unit| units[unit][0].shares_tree_with(cell))
            {
                units[unit].push(cell);
                continue;
            }
            alike.push(units.len());
        }
        units.push(vec![cell]);
    }
    units
}

/// Expands the matrix. `matches` gives the files that a pattern matches, in order;
/// [`Manifest::matches`] asks the disk.
pub fn plan(
    manifest: &Manifest,
    selection: &Selection,
    matches: &dyn Fn(&str) -> Vec<String>,
) -> Result<Plan, Error> {
    plan_with(manifest, selection, matches, &Installed::new())
}

/// By target and built-in library, whether the target has that already, so that it is not built.
/// It holds only what differs from the plan's own guess.
pub(crate) type Installed = BTreeMap<(String, String), bool>;

pub(crate) fn plan_with(
    manifest: &Manifest,
    selection: &Selection,
    matches: &dyn Fn(&str) -> Vec<String>,
    installed: &Installed,
) -> Result<Plan, Error> {
    let targets = selection.targets(manifest)?;
    let mut planner = Planner {
        manifest,
        selection,
        matches,
        matched: BTreeMap::new(),
        installed,
        libraries: BTreeMap::new(),
        steps: Vec::new(),
    };
    let mut cells = Vec::new();
    for target in &targets {
        let planned = planner.target(target);
        cells.extend(planned.map_err(|mistake| manifest.source.explain(mistake))?);
    }
    selection.check_served(&cells)?;
    Ok(Plan {
        schema: 1,
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        steps: planner.steps,
        cells,
    })
}

impl Plan {
    /// The builds of `[library.NAME]` that the cells need, each after those that it needs itself.
    pub fn libraries(&self) -> Vec<&Cell> {
        needed(&self.cells)
    }

    /// The part of the plan that one of several machines carries out.
    pub fn shard(mut self, shard: Shard) -> Self {
        let units = units(&self.cells).into_iter();
        let ours = units.skip(shard.index - 1).step_by(shard.count);
        self.cells = ours.flatten().cloned().collect();
        self.drop_idle_steps();
        self
    }

    /// The plan as one shard for each library or CMake tree, or as `most` shards if that is fewer.
    pub fn shards(&self, most: usize) -> Vec<(Shard, Vec<&Cell>)> {
        let units = units(&self.cells);
        let count = units.len().min(most);
        let share = |index: usize| {
            units
                .iter()
                .skip(index - 1)
                .step_by(count)
                .flatten()
                .copied()
                .collect()
        };
        (1..=count)
            .map(|index| (Shard { index, count }, share(index)))
            .collect()
    }

    /// Spells each cell's `cpu_flags` as its toolchain does: `asked`, or else the manifest's.
    pub fn respell(
        &mut self,
        manifest: &Manifest,
        selection: &Selection,
        asked: Option<&str>,
        catalog: &Catalog,
    ) -> Result<(), Error> {
        for target in &selection.targets(manifest)? {
            let choice = manifest.toolchain(target, asked, catalog)?;
            let respell = |cell: &mut Cell| {
                let mut variants = target.variants.iter();
                if let Some(variant) = variants.find(|variant| variant.name == cell.variant) {
                    cell.cpu_flags =
                        variant_flags(&target.target, choice.as_deref(), &variant.cpu, catalog);
                }
            };
            for cell in self
                .cells
                .iter_mut()
                .filter(|cell| cell.target == target.name)
            {
                respell(cell);
                cell.links.iter_mut().map(Arc::make_mut).for_each(respell);
            }
        }
        Ok(())
    }

    pub(crate) fn drop_idle_steps(&mut self) {
        let libraries = needed(&self.cells);
        self.steps.retain(|step| {
            let mut cells = self.cells.iter().chain(libraries.iter().copied());
            cells.any(|cell| cell.settings.steps.contains(&step.name))
        });
    }
}

struct Planner<'a> {
    manifest: &'a Manifest,
    selection: &'a Selection,
    matches: &'a dyn Fn(&str) -> Vec<String>,
    /// Most patterns recur in every variant.
    matched: BTreeMap<String, Vec<String>>,
    installed: &'a Installed,
    /// By target, variant and name. `None` while the libraries that it needs are planned.
    libraries: BTreeMap<[String; 3], Option<Arc<Cell>>>,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn target(&mut self, target: &TargetSettings) -> Result<Vec<Cell>, Mistake> {
        let (manifest, selection) = (self.manifest, self.selection);
        let mut libraries: BTreeMap<String, &Text> = BTreeMap::new();
        let mut wanted = Vec::new();
        for plugin in manifest
            .plugins
            .iter()
            .filter(|plugin| target.is_among(&plugin.targets))
        {
            let own = plugin.backends.iter();
            let own = own.filter_map(|name| {
                manifest
                    .backends
                    .iter()
                    .find(|backend| backend.name == *name)
            });
            let backends = own
                .filter(|backend| target.is_among(&backend.targets))
                .map(Some);
            for backend in backends.chain(plugin.backends.is_empty().then_some(None)) {
                let name = match backend {
                    Some(backend) if plugin.suffixed => format!("{}-{}", plugin.name, backend.name),
                    _ => plugin.name.value.clone(),
                };
                if let Some(first) = libraries.insert(name.clone(), &plugin.name) {
                    let message =
                        format!("`{first}` and `{}` would both be lib{name}.so", plugin.name);
                    return Err(plugin.name.mistake(message));
                }
                if selection.wants(plugin, backend, &name) {
                    wanted.push((plugin, backend, name));
                }
            }
        }
        let mut cells = Vec::new();
        for variant in target
            .variants
            .iter()
            .filter(|variant| selection.wants_variant(variant))
        {
            for (plugin, backend, name) in &wanted {
                cells.push(self.cell(target, variant, plugin, *backend, name)?);
            }
        }
        Ok(cells)
    }

    fn cell(
        &mut self,
        target: &TargetSettings,
        variant: &Variant,
        plugin: &Plugin,
        backend: Option<&Backend>,
        name: &str,
    ) -> Result<Cell, Mistake> {
        let backend_name = backend.map(|backend| backend.name.value.as_str());
        let mut settings = backend
            .map(|backend| backend.settings.clone())
            .unwrap_or_default();
        settings.extend(&plugin.settings);
        for when in plugin
            .when
            .iter()
            .filter(|when| when.holds(target, variant, backend_name))
        {
            settings.extend(&when.settings);
        }
        let scope = Scope::new(
            self.manifest,
            target,
            variant,
            backend_name,
            name,
            &settings.gpus,
        );
        settings.rewrite(|list| scope.list(list), |text| scope.single(text))?;
        let listed_steps = settings.steps.iter().map(|name| scope.step(name));
        let listed_steps = listed_steps.collect::<Result<_, _>>()?;
        let recipe = scope.recipe(&plugin.recipe)?;
        let meson = plugin
            .meson
            .as_ref()
            .map(|it| scope.meson(it))
            .transpose()?;
        let library = plugin
            .library
            .as_ref()
            .map(|it| scope.library(it))
            .transpose()?;
        let test = scope.test(&plugin.test)?;
        let steps = scope.into_steps();
        settings.steps = steps.iter().map(|step| step.name.clone()).collect();
        for step in steps {
            settings.tools.extend(step.tools.iter().cloned());
            if self.steps.iter().all(|known| known.name != step.name) {
                self.list(&step.inputs)?;
                self.steps.push(step);
            }
        }
        if recipe != Recipe::Sources {
            settings.sources.clear();
        }
        let mut cell = Cell {
            target: target.name.clone(),
            variant: variant.name.clone(),
            plugin: plugin.name.value.clone(),
            backend: backend_name.map(str::to_owned),
            name: name.to_owned(),
            optional: backend
                .is_some_and(|backend| backend.optional && !self.selection.names(backend, name)),
            cpu_flags: variant.cpu.compiler_flags(),
            recipe,
            settings,
            test,
            listed_steps,
            meson,
            library,
            links: Vec::new(),
            beside: Vec::new(),
        };
        self.find_sources(&mut cell)?;
        meson::write_command(&mut cell);
        device::imply(&mut cell)?;
        self.add_libraries(&mut cell, target, variant)?;
        Ok(cell)
    }
}
