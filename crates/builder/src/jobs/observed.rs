//! What another build system has asked of our compilers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugsmith_os::At;
use serde::{Deserialize, Serialize};

use super::shim::{self, Shims};
use super::{Done, Job, database};
use crate::stamp::PendingStamp;
use crate::sync::locked;
use crate::{language, pattern, words};

/// One run of a compiler's script.
pub struct Call {
    pub directory: PathBuf,
    pub arguments: Vec<String>,
}

/// It is kept in a stamp, for the builds in which the compilers are not asked again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    warnings: BTreeSet<String>,
    /// By output and source.
    compilations: BTreeMap<String, database::Entry>,
}

impl Observed {
    /// Checks and records one run of a compiler in `directory`. Tells whether it compiles a source.
    pub fn add(
        &mut self,
        job: &Job<'_>,
        shims: &Shims,
        directory: &Path,
        arguments: &[String],
    ) -> Done<bool> {
        job.check_line(&[&[shim::CC.to_owned()], arguments].concat(), directory)?;
        let output = words::values(arguments, "-o").last().unwrap_or_default();
        let mut compiles = false;
        for (file, is_cxx) in arguments
            .iter()
            .filter_map(|word| Some((word, language::is_cxx(word)?)))
        {
            compiles = true;
            let entry = database::Entry {
                directory: directory.to_owned(),
                file: file.clone(),
                output: output.to_owned(),
                arguments: [&shims.compiler(job, is_cxx), arguments].concat(),
                rank: 0,
                job: PathBuf::new(),
            };
            self.warnings.extend(job.overriding(arguments));
            self.compilations.insert(format!("{output} {file}"), entry);
        }
        Ok(compiles)
    }

    /// Adds the runs that the shims have logged in `log`, and returns them.
    pub fn add_log(&mut self, job: &Job<'_>, shims: &Shims, log: &Path) -> Done<Vec<Call>> {
        let mut calls = Vec::new();
        for record in pattern::files_below(log) {
            let record = std::fs::read(&record).at("read", &record)?;
            let record = String::from_utf8_lossy(&record);
            let words: Vec<_> = record.split_terminator('\0').map(str::to_owned).collect();
            let [directory, arguments @ ..] = words.as_slice() else {
                continue;
            };
            // Configure scripts try flags on files that they then remove.
            let is_gone = |word: &String| {
                language::is_cxx(word).is_some() && !Path::new(directory).join(word).exists()
            };
            if !arguments.iter().any(is_gone) {
                self.add(job, shims, Path::new(directory), arguments)?;
                calls.push(Call {
                    directory: directory.into(),
                    arguments: arguments.to_vec(),
                });
            }
        }
        Ok(calls)
    }

    /// The compilations whose outputs have been written since `begun`.
    pub fn calls(
        &self,
        job: &Job<'_>,
        shims: &Shims,
        begun: &PendingStamp,
    ) -> impl Iterator<Item = Call> {
        let entries = self.compilations.values();
        let made = entries.filter(|it| begun.precedes(&it.directory.join(&it.output)));
        made.map(|entry| {
            let ours = shims
                .compiler(job, language::is_cxx(&entry.file) == Some(true))
                .len();
            Call {
                directory: entry.directory.clone(),
                arguments: entry.arguments.iter().skip(ours).cloned().collect(),
            }
        })
    }

    /// The compilation that writes `output`.
    pub fn making(&self, output: &str) -> Option<&database::Entry> {
        let (_, entry) = self.compilations.range(format!("{output} ")..).next()?;
        (entry.output == output).then_some(entry)
    }

    /// Gives the warnings, and adds the compilations to `compile_commands.json`.
    pub fn report(self, job: &Job<'_>) {
        self.warnings
            .into_iter()
            .for_each(|warning| job.session.warn(warning));
        let rank = job.variant.rank;
        let ranked = self
            .compilations
            .into_values()
            .map(|entry| database::Entry {
                rank,
                job: job.folder.clone(),
                ..entry
            });
        locked(&job.session.log.compilations).extend(ranked);
    }
}
