//! Expands the manifest's plugins into the cells of one target.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::device::imply;
use super::expand::Scope;
use super::meson::write_command;
use super::{Cell, Selection};
use crate::Manifest;
use crate::manifest::{Backend, Mistake, Plugin, Recipe, Step, TargetSettings, Text, Variant};

/// By target and built-in library, whether the target has that already, so that it is not built.
/// It holds only what differs from the plan's own guess.
pub(crate) type Installed = BTreeMap<(String, String), bool>;

pub(super) struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub selection: &'a Selection,
    pub matches: &'a dyn Fn(&str) -> Vec<String>,
    /// Most patterns recur in every variant.
    pub matched: BTreeMap<String, Vec<String>>,
    pub installed: &'a Installed,
    /// By target, variant and name. `None` while the libraries that it needs are planned.
    pub libraries: BTreeMap<[String; 3], Option<Arc<Cell>>>,
    pub steps: Vec<Step>,
}

impl Planner<'_> {
    pub fn target(&mut self, target: &TargetSettings) -> Result<Vec<Cell>, Mistake> {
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

    pub fn cell(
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
        write_command(&mut cell);
        imply(&mut cell)?;
        self.add_libraries(&mut cell, target, variant)?;
        Ok(cell)
    }
}
