//! What a build tells its caller while it runs.

use serde::Serialize;

/// News from a running build. It may come from any thread.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This many steps and libraries are to be brought up to date.
    Planned(usize),
    /// One of them is.
    Advanced,
    /// Work has begun: a verb such as `Compiling`, and its object.
    Working(&'a str, &'a str),
    /// A tool printed this and succeeded: the job's label, and the text.
    Output(&'a str, &'a str),
    /// Something to know that does not stop the build.
    Warning(&'a str),
    /// This package is up to date.
    Packaged(&'a std::path::Path),
    /// A job has failed.
    Failed(&'a Failure),
}

/// A job that failed.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Failure {
    /// The plugin with its variant and target, or the step.
    pub job: String,
    /// What went wrong, in a line.
    pub message: String,
    /// The command, as a shell would take it.
    pub command: Option<String>,
    /// All that it printed.
    pub output: String,
}
