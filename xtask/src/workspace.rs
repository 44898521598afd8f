//! This repository, and the commands that tasks run in it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use plugsmith_os::process;
use plugsmith_toolchains::{Setup, install_on_system, not_installed};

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

/// Installs those of Debian's `packages` that this machine lacks, if the user consents.
pub fn install_absent(packages: &[String], setup: &Setup) -> Result<()> {
    match &not_installed(packages)[..] {
        [] => Ok(()),
        absent => Ok(install_on_system(absent, setup)?),
    }
}

#[test]
fn only_the_absent_packages_are_asked_for() {
    let setup = Setup {
        offline: true,
        ..Setup::default()
    };
    let install = |names: [&str; 2]| install_absent(&names.map(String::from), &setup);
    install(["dpkg", "apt"]).unwrap();
    let refusal = install(["dpkg", "no-such-package"])
        .unwrap_err()
        .to_string();
    assert!(
        refusal.starts_with("what Debian has in no-such-package is missing"),
        "{refusal}"
    );
}
