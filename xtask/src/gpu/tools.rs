//! Fetches the vendors' tools.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use plugsmith_toolchains::Setup;

use crate::download::{cached, matching};
use crate::execute;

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
