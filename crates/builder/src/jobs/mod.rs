//! Carries out a plan: runs its steps, then makes each library by its recipe.

mod accesses;
mod archive;
mod blame;
mod cargo;
pub mod cmake;
mod command;
pub mod crates;
mod database;
mod depfile;
pub mod device;
mod flags;
mod graph;
mod job;
mod leaks;
pub mod meson;
mod note;
mod objects;
mod observed;
mod prefix;
mod process;
mod reads;
mod shim;
pub mod sources;
mod step;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

pub use job::Job;
use job::word;
pub use leaks::values as option_values;

use crate::manifest::{Recipe, Step};
use crate::plan::{Cell, Plan, units};
use crate::platform::Platform;
use crate::slots::Slots;
use crate::stamp::Stamps;
use crate::{Error, Event, Failure, Manifest, pattern};

/// Why a job did not finish.
pub enum Stop {
    /// It failed, and has said so; or another did, and it was not begun.
    Failed,
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub type Done<T> = Result<T, Stop>;

/// A cell's library, and what was built along with it.
#[derive(Debug, Default)]
pub struct Product {
    pub path: PathBuf,
    /// Libraries to bundle whether or not it links to them.
    pub libraries: Vec<PathBuf>,
    /// Folders with libraries that were compiled along with it.
    pub search: Vec<PathBuf>,
}

/// What all the jobs of a build share.
pub struct Session<'a> {
    pub manifest: &'a Manifest,
    pub plan: &'a Plan,
    /// The build folder, which the caller has locked.
    pub folder: &'a Path,
    /// The folder for bundles.
    pub out: &'a Path,
    /// The folder of `--install`.
    pub install: Option<PathBuf>,
    pub platforms: &'a [Platform],
    pub slots: Slots,
    pub stamps: Stamps,
    /// The words to put before each compiler.
    pub launcher: Vec<String>,
    /// See [`Options::system_package`](crate::Options::system_package).
    pub system_package: bool,
    /// The words that start [`cmake::serve`] in another process, given a file.
    pub cmake_worker: &'a [std::ffi::OsString],
    pub events: &'a (dyn Fn(Event<'_>) + Sync),
    pub log: Log,
}

/// What the jobs have had to say.
#[derive(Default)]
pub struct Log {
    stopped: AtomicBool,
    /// Whether the launcher's server has been started.
    server_started: std::sync::OnceLock<()>,
    failures: Mutex<Vec<Failure>>,
    warnings: Mutex<BTreeSet<String>>,
    compilations: Mutex<Vec<database::Entry>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Log {
    pub fn failures(&self) -> Vec<Failure> {
        locked(&self.failures).clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).iter().cloned().collect()
    }
}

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

    /// A library needs more libraries than any of those does, so those with as many can be built at once.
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
            .filter(|path| leaks::is_library(&word(path)));
        let search: BTreeSet<_> = shared.map(|path| path.with_file_name("")).collect();
        let search = search.into_iter().collect();
        Ok(vec![Product {
            path,
            libraries,
            search,
        }])
    }

    /// Does `work` for all the items at once. The first to stop keeps the rest from starting.
    pub fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Done<R> + Sync,
    ) -> Done<Vec<R>> {
        let attempt = |item| {
            self.proceed()
                .and_then(|()| work(item))
                .inspect_err(|_| self.stop())
        };
        let results: Vec<_> = items.par_iter().with_max_len(1).map(attempt).collect();
        let mut values = Vec::new();
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(Stop::Failed) => {}
                Err(error) => return Err(error),
            }
        }
        if values.len() == items.len() {
            Ok(values)
        } else {
            Err(Stop::Failed)
        }
    }

    fn stop(&self) {
        self.log.stopped.store(true, Ordering::SeqCst);
        self.slots.close();
    }

    fn proceed(&self) -> Done<()> {
        if self.log.stopped.load(Ordering::SeqCst) {
            Err(Stop::Failed)
        } else {
            Ok(())
        }
    }

    /// Warns, once however many jobs have the same to say.
    pub fn warn(&self, warning: String) {
        if locked(&self.log.warnings).insert(warning.clone()) {
            (self.events)(Event::Warning(&warning));
        }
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

    /// The job that makes a cell.
    pub fn job<'b>(&'b self, cell: &'b Cell) -> Job<'b> {
        let platform = self
            .platforms
            .iter()
            .find(|platform| platform.settings.name == cell.target);
        let platform = platform.unwrap_or(&self.platforms[0]);
        let folder = self
            .folder
            .join(&cell.target)
            .join(&cell.variant)
            .join(&cell.name);
        Job {
            session: self,
            platform,
            variant: platform.variant(&cell.variant),
            label: cell.label(),
            root: match cell.archive() {
                Some(_) => folder.join(archive::FOLDER),
                None => self.manifest.root.clone(),
            },
            folder,
            links: &cell.links,
        }
    }

    fn step_folder(&self, name: &str) -> PathBuf {
        self.folder.join("steps").join(name)
    }
}
