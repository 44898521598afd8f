//! This repository's own tasks. The work is done by plugsmith's crates; these only call them.

mod bench;
mod codegen;
mod corpus;
mod download;
mod example;
mod gpu;
mod hosts;
mod mutants;
mod program;
mod semver;
mod test;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

pub(crate) use workspace::{cargo, execute, repository};

/// This repository's own tasks.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// `plugsmith build` on plugins/plugsmith.toml
    #[command(disable_help_flag = true)]
    Build {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Install what the tests need, and run them all
    Test(test::Args),
    /// Write the generated sources again
    Codegen(codegen::Args),
    /// Measure plugsmith beside its peers
    Bench(bench::Args),
    /// Check plugsmith's verdicts on published binaries
    Corpus(corpus::Args),
    /// Build and check the examples, which are other projects
    Example(example::Args),
    /// Check the audit of device code against the vendors' tools and compilers
    Gpu(gpu::Args),
    /// Build on Debian 12, Debian 13 and a machine with no apt, compare the bundles, and run them on old systems
    Hosts(hosts::Args),
    /// Score plugsmith on libraries with seeded mistakes in their dispatch
    Mutants(mutants::Args),
    /// Check that the published crates still offer all that the release did
    Semver(semver::Args),
}

fn main() -> ExitCode {
    let done = match Task::parse() {
        Task::Build { args } => return build(args),
        Task::Test(args) => test::run(args),
        Task::Codegen(args) => codegen::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Corpus(args) => corpus::run(args),
        Task::Example(args) => example::run(args),
        Task::Gpu(args) => gpu::run(args),
        Task::Hosts(args) => hosts::run(args),
        Task::Mutants(args) => mutants::run(args),
        Task::Semver(args) => semver::run(args),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build(args: Vec<OsString>) -> ExitCode {
    let manifest = repository().join("plugins/plugsmith.toml");
    let words = ["plugsmith", "build", "--manifest-path"].map(OsString::from);
    plugsmith::run(words.into_iter().chain([manifest.into()]).chain(args))
}

#[test]
fn the_manual_names_real_tasks() {
    let tasks = <Task as clap::CommandFactory>::command();
    assert!(plugsmith_testkit::manual::assert_parses("cargo xtask", &tasks) > 10);
}
