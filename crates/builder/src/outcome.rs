//! How a build ended.

use plugsmith_toolchains::Toolchain;
use serde::Serialize;

use crate::Failure;
use crate::optional::Skipped;
use crate::package::Bundle;

/// How a build ended.
#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// Whether every job succeeded and every audit passed. If not, nothing was written.
    #[serde(skip)]
    pub passed: bool,
    /// One for each target, unless a job failed.
    pub bundles: Vec<Bundle>,
    /// The optional backends that were left out.
    pub skipped: Vec<Skipped>,
    /// The warnings that were also told as events.
    pub warnings: Vec<String>,
    /// The jobs that failed.
    pub failures: Vec<Failure>,
    /// The manifest's test commands.
    #[serde(skip)]
    pub tests: Vec<Test>,
    /// The toolchain of each target.
    #[serde(skip)]
    pub toolchains: Vec<Toolchain>,
}

impl Outcome {
    /// Enters a failure that came after the bundles were written, and for which they are withdrawn.
    pub(crate) fn fail(&mut self, failure: Failure) {
        self.passed = false;
        self.failures.push(failure);
        for bundle in &mut self.bundles {
            (bundle.path, bundle.jni_libs) = (None, None);
        }
    }
}

/// The `test` command of one cell.
#[derive(Clone, Debug)]
pub struct Test {
    /// The target's triple.
    pub target: String,
    /// The variant.
    pub variant: String,
    /// The plugin's name in the bundle.
    pub name: String,
    /// The program and its arguments, in which `{plugin}` and `{bundle}` are still to be filled in.
    pub command: Vec<String>,
}
