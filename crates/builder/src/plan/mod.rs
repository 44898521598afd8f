//! From a manifest to the list of everything to build. Planning runs nothing and reads nothing:
//! its only view of the disk is the function that matches patterns.

mod cell;
pub(crate) mod device;
mod expand;
mod files;
mod floor;
mod libraries;
mod meson;
mod planner;
mod select;

use std::collections::BTreeMap;
use std::sync::Arc;

use plugsmith_toolchains::{Catalog, variant_flags};
use serde::Serialize;

use crate::manifest::Step;
use crate::{Error, Manifest};
use planner::Planner;

pub use cell::Cell;
pub(crate) use cell::{INSTALLED_AS, needed, units};
pub use floor::Floor;
pub(crate) use libraries::is_packaged;
pub(crate) use planner::Installed;
pub use select::{Selection, Shard};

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

/// Expands the matrix. `matches` gives the files that a pattern matches, in order;
/// [`Manifest::matches`] asks the disk.
pub fn plan(
    manifest: &Manifest,
    selection: &Selection,
    matches: &dyn Fn(&str) -> Vec<String>,
) -> Result<Plan, Error> {
    plan_with(manifest, selection, matches, &Installed::new())
}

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
        self.drop_unused_steps();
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

    pub(crate) fn drop_unused_steps(&mut self) {
        let libraries = needed(&self.cells);
        self.steps.retain(|step| {
            let mut cells = self.cells.iter().chain(libraries.iter().copied());
            cells.any(|cell| cell.settings.steps.contains(&step.name))
        });
    }
}
