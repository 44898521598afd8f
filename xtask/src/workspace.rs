//! This repository, and the commands that tasks run in it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use plugsmith_os::process;

/// The root of this repository.
pub fn repository() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The Cargo that runs this task, at the root of the repository.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(repository());
    command
}

/// Runs a command with our own stdout and stderr, and fails if it does.
pub fn execute(command: &mut Command) -> Result<()> {
    Ok(process::run_attached(command).map(drop)?)
}
