//! Fetches and runs the vendors' tools.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use plugsmith_toolchains::Setup;

use crate::download::{cached, matching};
use crate::execute;

/// What a command prints, if it succeeds.
pub(super) fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed ({})",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A file of a Debian package, which is unpacked in the cache.
pub(super) fn debian(setup: &Setup, package: &str, pattern: &str) -> Result<PathBuf> {
    let folder = cached(setup, &format!("gpu/{package}"), |folder| {
        execute(
            Command::new("apt-get")
                .args(["-qq", "download", package])
                .current_dir(folder),
        )?;
        execute(
            Command::new("dpkg")
                .arg("-x")
                .args(matching(folder, "*.deb")?)
                .arg(folder),
        )
    })?;
    Ok(matching(&folder, pattern)?.remove(0))
}
