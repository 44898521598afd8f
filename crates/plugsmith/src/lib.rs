//! The command line of plugsmith: the only crate that prints.
//!
//! It is a library so that `cargo xtask build` can call it without building a second program.

mod commands;
mod consent;
mod devices;
mod emulate;
mod fleet_file;
mod lock_file;
mod outcome;
mod output;
mod own_file;
mod progress;
mod project;
mod render;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::outcome::Outcome;

pub use crate::consent::Consent;

/// The definition of the command line, from which its help, manual page and completions come.
pub fn command() -> clap::Command {
    <commands::Cli as clap::CommandFactory>::command()
}

/// Runs a command line, the program's name first, and returns its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    match commands::Cli::parse_from(args).run() {
        Ok(Outcome::Pass) => ExitCode::SUCCESS,
        Ok(Outcome::Fail) => ExitCode::from(1),
        Err(error) => {
            output::error(&error);
            ExitCode::from(2)
        }
    }
}
