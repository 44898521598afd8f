//! One module per command, each with its `Args` and a `run`.

mod build;
mod bundle;
mod check;
mod ci;
mod completions;
mod devices;
mod diff;
mod doctor;
mod explain;
mod init;
mod lock;
mod man;
mod merge;
mod package;
mod plan;
mod recipe;
mod release;
mod schema;
mod selector;
mod test;
mod toolchains;
mod verify;

use anyhow::Result;
use clap::CommandFactory;

use crate::outcome::Outcome;

/// Cross-compile accelerator plugins, prove where they run, and bundle them.
#[derive(clap::Parser)]
#[command(name = "plugsmith", version)]
pub enum Cli {
    /// Write a small project that builds as it stands
    Init(init::Args),
    /// Print every build the matrix expands to, and run nothing
    Plan(plan::Args),
    /// Compile the matrix, audit it and bundle it
    Build(build::Args),
    /// Write plugsmith.lock, or move it to newer versions
    Lock(lock::Args),
    /// Join the outputs of sharded builds into bundles
    Merge(merge::Args),
    /// Audit ELF files, folders or archives against a device
    Check(check::Args),
    /// List the boards and systems that have a name
    Devices(devices::Args),
    /// Audit and bundle libraries that were built elsewhere
    Bundle(bundle::Args),
    /// Write plugsmith-doctor alone, to copy to a board
    Doctor(doctor::Args),
    /// Check a bundle against its own manifest
    Verify(verify::Args),
    /// Show what a new release needs that the old one did not
    Diff(diff::Args),
    /// Load and exercise every variant, emulated where needed
    Test(test::Args),
    /// Say what a finding means and how to fix it
    Explain(explain::Args),
    /// Make a wheel, deb, ipk, rpm, container image or AAR of bundles
    Package(package::Args),
    /// Write the selector's C source, with its CMake and pkg-config files
    Selector(selector::Args),
    /// Write a Yocto recipe for a bundle
    Recipe(recipe::Args),
    /// List the toolchains and what each lacks
    Toolchains(toolchains::Args),
    /// Write a release pipeline for GitHub Actions or GitLab
    Ci(ci::Args),
    /// Gather the files of a release, with SBOMs, checksums and signatures
    Release(release::Args),
    /// Print the JSON Schema of the manifest or of a report
    Schema(schema::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Print the manual page
    Man,
}

impl Cli {
    pub fn run(self) -> Result<Outcome> {
        match self {
            Self::Init(args) => init::run(args),
            Self::Plan(args) => plan::run(args),
            Self::Build(args) => build::run(args),
            Self::Lock(args) => lock::run(args),
            Self::Merge(args) => merge::run(args),
            Self::Check(args) => check::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Bundle(args) => bundle::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Test(args) => test::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Package(args) => package::run(args),
            Self::Selector(args) => selector::run(args),
            Self::Recipe(args) => recipe::run(args),
            Self::Toolchains(args) => toolchains::run(args),
            Self::Ci(args) => ci::run(args),
            Self::Release(args) => release::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args, Self::command()),
            Self::Man => man::run(Self::command()),
        }
    }
}
