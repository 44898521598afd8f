//! What each file that another build system had our compilers write was made from.
//!
//! Make knows only the headers that its rules name, and Cargo those that a build script names;
//! neither knows a sysroot's. So whatever a changed file went into is removed before they run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::observed::Call;
use super::shim::Shims;
use super::{Done, Job, leaks, sources};
use crate::stamp::{Begun, digest};
use crate::{Error, folder, pattern};

/// One run of a compiler. Each has a file of its own, which only a build with work to do reads.
#[derive(Serialize, Deserialize)]
struct Entry {
    outputs: Vec<PathBuf>,
    inputs: BTreeSet<PathBuf>,
}

/// A job's entries.
pub struct Ledger<'a>(pub &'a Job<'a>);

impl Ledger<'_> {
    fn folder(&self) -> PathBuf {
        self.0.folder.join("ledger")
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        let read = |path| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
        let files = pattern::files_below(&self.folder());
        files.into_iter().filter_map(read)
    }

    /// Removes the job's `{out}`, and what is known of it.
    pub fn clear(&self) -> Result<(), Error> {
        folder::remove(&self.0.out())?;
        folder::remove(&self.folder())
    }

    /// Enters the `calls` that were made since `begun`, and returns the inputs of all entries.
    /// The caller must hold no slot.
    pub fn add(
        &self,
        calls: &[Call],
        shims: &Shims,
        env: &[(String, String)],
        begun: &Begun,
    ) -> Done<BTreeSet<PathBuf>> {
        let job = self.0;
        let out = job.out();
        let is_given = |path: &PathBuf| {
            // A link in `{out}` may lead to a source.
            !path.starts_with(&out) || path.canonicalize().is_ok_and(|it| !it.starts_with(&out))
        };
        // Not `Session::each`: what a failed build has made must be entered too.
        calls.par_iter().try_for_each(|call| -> Done<()> {
            let (directory, arguments) = (&call.directory, &call.arguments);
            let outputs = outputs(call);
            if outputs.is_empty() {
                return Ok(());
            }
            let _slot = job.session.slots.take()?;
            let is_cxx = arguments.iter().any(|it| sources::is_cxx(it) == Some(true));
            let words = [shims.compiler(job, is_cxx), arguments.clone()].concat();
            let mut inputs = job.scan(&words, directory, env)?;
            if !arguments.iter().any(|word| word == "-c") {
                // What the build has just made is its own business.
                let linked = job.linked_files(arguments, directory).into_iter();
                inputs.extend(linked.filter(|path| !begun.precedes(path)));
            }
            let file = self.folder().join(digest(&outputs));
            let inputs = inputs.into_iter().filter(is_given).collect();
            let text = serde_json::to_vec(&Entry { outputs, inputs });
            Ok(folder::write(&file, text.unwrap_or_default())?)
        })?;
        Ok(self.entries().flat_map(|entry| entry.inputs).collect())
    }

    /// Removes the files that were made from any of `changed`, and tells whether there were any.
    pub fn remove_stale(&self, changed: &[PathBuf]) -> Result<bool, Error> {
        let is_stale = |entry: &Entry| changed.iter().any(|path| entry.inputs.contains(path));
        let stale: Vec<_> = self.entries().filter(is_stale).collect();
        for entry in &stale {
            let mut files = entry.outputs.iter().filter(|path| path.is_file());
            files.try_for_each(|path| folder::remove(path))?;
            folder::remove(&self.folder().join(digest(&entry.outputs)))?;
        }
        Ok(!stale.is_empty())
    }
}

/// The objects, libraries and programs that a call has written.
fn outputs(call: &Call) -> Vec<PathBuf> {
    let has = |flag: &str| call.arguments.iter().any(|word| word == flag);
    let object = |word: &String| {
        sources::is_cxx(word)?;
        let name = Path::new(word).file_name()?;
        Some(call.directory.join(name).with_extension("o"))
    };
    match leaks::values(&call.arguments, "-o").last() {
        _ if ["-E", "-M", "-MM"].into_iter().any(has) => Vec::new(),
        Some(output) => vec![call.directory.join(output)],
        None if has("-c") => call.arguments.iter().filter_map(object).collect(),
        None => Vec::new(),
    }
}
