//! What all the jobs of a build share, and how one of them stops the rest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use plugsmith_os::FileError;
use rayon::prelude::*;

use super::database;
use crate::plan::Plan;
use crate::platform::Platform;
use crate::slots::Slots;
use crate::stamp::Stamps;
use crate::sync::locked;
use crate::{Error, Event, Failure, Manifest};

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

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::Error(error.into())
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
    /// The words that start [`serve_cmake`](crate::serve_cmake) in another process, given a file.
    pub cmake_worker: &'a [std::ffi::OsString],
    pub events: &'a (dyn Fn(Event<'_>) + Sync),
    pub log: Log,
}

/// What the jobs have had to say.
#[derive(Default)]
pub struct Log {
    stopped: AtomicBool,
    /// Whether the launcher's server has been started.
    pub(super) server_started: std::sync::OnceLock<()>,
    pub(super) failures: Mutex<Vec<Failure>>,
    warnings: Mutex<BTreeSet<String>>,
    pub(super) compilations: Mutex<Vec<database::Entry>>,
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

    pub(super) fn stop(&self) {
        self.log.stopped.store(true, Ordering::SeqCst);
        self.slots.close();
    }

    pub(super) fn proceed(&self) -> Done<()> {
        if self.log.stopped.load(Ordering::SeqCst) {
            Err(Stop::Failed)
        } else {
            Ok(())
        }
    }

    /// The launcher, if it is sccache: that has a server, and can cache rustc too.
    pub(super) fn sccache(&self) -> Option<&String> {
        self.launcher.first().filter(|it| it.ends_with("sccache"))
    }

    /// Warns, once however many jobs have the same to say.
    pub fn warn(&self, warning: String) {
        if locked(&self.log.warnings).insert(warning.clone()) {
            (self.events)(Event::Warning(&warning));
        }
    }

    pub(super) fn step_folder(&self, name: &str) -> PathBuf {
        self.folder.join("steps").join(name)
    }
}
