//! Carries out a plan: runs its steps, then makes each library by its recipe.

mod accesses;
mod archive;
mod blame;
mod cargo;
pub mod cmake;
mod command;
mod compile;
pub mod crates;
mod database;
mod depfile;
mod device;
mod flags;
mod graph;
mod job;
mod leaks;
mod link;
mod meson;
mod note;
mod objects;
mod observed;
mod prefix;
mod process;
mod reads;
mod rustflags;
mod session;
mod shim;
mod sources;
mod step;

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::manifest::{Recipe, Step};
use crate::plan::{Cell, units};
use crate::sync::locked;
use crate::words::{self, word};
use crate::{Event, pattern};

pub use job::Job;
pub use session::{Done, Log, Product, Session, Stop};

impl<'a> Session<'a> {
    /// Brings every cell up to date, on the current thread pool.
    pub fn run(&self) -> Done<Vec<(&'a Cell, Product)>> {
        let units = units(&self.plan.cells);
        let libraries = self.plan.libraries();
        (self.events)(Event::Planned(
            self.plan.steps.len() + libraries.len() + units.len(),
        ));
        let mut waiting: Vec<&Step> = self.plan.steps.iter().collect();
        while !waiting.is_empty() {
            let names: Vec<_> = waiting
                .iter()
                .map(|step| step.name.value.as_str())
                .collect();
            let is_ready = |step: &&Step| step::needs(step).all(|need| !names.contains(&need));
            let ready: Vec<_>;
            (ready, waiting) = waiting.into_iter().partition(is_ready);
            self.each(&ready, |step| {
                step::run(self, step).inspect(|()| (self.events)(Event::Advanced))
            })?;
        }
        let plugins = |unit: &Vec<&Cell>| {
            let mut products = self.make(unit)?;
            for (cell, product) in unit.iter().zip(&mut products) {
                self.job(cell).add_beside(cell, product)?;
            }
            (self.events)(Event::Advanced);
            Ok(products)
        };
        let products = self
            .make_libraries(libraries)
            .and_then(|()| self.each(&units, plugins));
        database::write(self.folder, &mut locked(&self.log.compilations))?;
        Ok(units
            .into_iter()
            .flatten()
            .zip(products?.into_iter().flatten())
            .collect())
    }

    /// `links` is transitive, so a library's is longer than that of any library that it needs. Those
    /// whose lists are equally long therefore do not need each other, and are built at once.
    fn make_libraries(&self, mut cells: Vec<&Cell>) -> Done<()> {
        cells.sort_by_key(|cell| cell.links.len());
        for ready in cells.chunk_by(|a, b| a.links.len() == b.links.len()) {
            self.each(ready, |&cell| {
                let job = self.job(cell);
                if let Some(archive) = cell.archive() {
                    archive::unpack(&job, archive)?;
                }
                for (library, product) in cell.library.iter().zip(self.make(&[cell])?) {
                    job.fill_prefix(cell, library, &product)?;
                }
                (self.events)(Event::Advanced);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn make(&self, unit: &[&Cell]) -> Done<Vec<Product>> {
        let cell = unit[0];
        let job = self.job(cell);
        let path = match &cell.recipe {
            Recipe::Cmake { folder, .. } => return cmake::make(&job, folder, unit),
            Recipe::Sources => sources::make(&job, cell)?,
            Recipe::Cargo { folder } => cargo::make(&job, cell, folder)?,
            Recipe::Command {
                command,
                output,
                inputs,
            } => command::make(&job, cell, command, output, inputs)?,
            Recipe::Prebuilt { file } => job.existing(file)?,
        };
        let libraries = job.paths(&cell.settings.libraries)?;
        // A command may leave the libraries that the plugin links to anywhere in its folder.
        let is_command = matches!(cell.recipe, Recipe::Command { .. });
        let written = if is_command {
            pattern::files_below(&job.out())
        } else {
            Vec::new()
        };
        let installed = job.out().join(prefix::DESTINATION);
        let is_built = |path: &&PathBuf| cell.meson.is_none() || !path.starts_with(&installed);
        let shared = written
            .iter()
            .filter(is_built)
            .filter(|path| words::is_library(&word(path)));
        let search: BTreeSet<_> = shared.map(|path| path.with_file_name("")).collect();
        let search = search.into_iter().collect();
        Ok(vec![Product {
            path,
            libraries,
            search,
        }])
    }

    /// A bundle's report, with the source file and the flag behind each instruction that is at fault.
    pub fn explain(&self, staged: &plugsmith_bundle::Staged) -> plugsmith_audit::Report {
        let folder = self.folder.join(&staged.manifest().target);
        blame::explain(
            staged,
            &locked(&self.log.compilations),
            &folder,
            &self.manifest.root,
        )
    }
}
