//! `cargo xtask test`: installs what the tests need, and runs them.
//!
//! A crate lists its tests' Debian packages in `tests/debian.txt`, and pins their Python packages
//! in `tests/pypi.txt` and conda-forge's programs in `tests/conda.txt`, one a line.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use plugsmith::Consent;
use plugsmith_toolchains::Setup;

use crate::workspace::install_absent;
use crate::{cargo, execute, repository};

const THREADS: &str = "RUST_TEST_THREADS";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    consent: Consent,
    /// Run no test; print the folder of the programs from PyPI and conda-forge, for PATH
    #[arg(long)]
    set_up_only: bool,
    /// For the test programs: parts of the names of the tests to run, and options
    #[arg(last = true)]
    filter: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    let setup = args.consent.setup();
    install_absent(&gather(repository(), "debian.txt")?, &setup)?;
    let bin = environment(
        &gather(repository(), "pypi.txt")?,
        &gather(repository(), "conda.txt")?,
        &setup,
    )?;
    if args.set_up_only {
        println!("{}", bin.display());
        return Ok(());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&path)))?;
    let mut test = cargo();
    test.env("PATH", path);
    if std::env::var_os(THREADS).is_none() {
        // Tests wait for clocks and for each other's fixtures, so one for each core leaves cores idle.
        let cores = std::thread::available_parallelism()?.get();
        test.env(THREADS, (2 * cores).to_string());
    }
    test.args(["test", "--workspace", "--locked", "--no-fail-fast"]);
    test.args(setup.offline.then_some("--offline"));
    execute(test.arg("--").args(args.filter))
}

/// The lines of every file `name` in or below a `tests` folder, without comments.
fn gather(root: &Path, name: &str) -> Result<Vec<String>> {
    let mut lines = BTreeSet::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let list = folder.join(name);
        let inside = folder.strip_prefix(root).unwrap_or(&folder);
        if inside.iter().any(|part| part == "tests") && list.exists() {
            let text = fs::read_to_string(&list).with_context(|| list.display().to_string())?;
            let entries = text.lines().filter_map(|line| line.split('#').next());
            lines.extend(entries.map(|entry| entry.trim().to_owned()));
        }
        for entry in fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_output = name.starts_with('.') || name == "target" || name == "dist";
            if entry.file_type()?.is_dir() && !is_output {
                folders.push(entry.path());
            }
        }
    }
    lines.remove("");
    Ok(lines.into_iter().collect())
}

/// The `bin` folder of a virtual environment in the cache that has `requirements`, and a link to
/// each of conda-forge's `programs`.
fn environment(requirements: &[String], programs: &[String], setup: &Setup) -> Result<PathBuf> {
    let cache = std::path::absolute(&setup.cache)?;
    fs::create_dir_all(&cache).with_context(|| cache.display().to_string())?;
    let lock = fs::File::create(cache.join("test-venv.lock"))?;
    lock.lock()?;
    let (venv, wanted) = (
        cache.join("test-venv"),
        [requirements, programs].concat().join("\n"),
    );
    // Written last, so that an interrupted installation is done again.
    let record = venv.join("installed.txt");
    let python = venv.join("bin/python");
    if !python.exists() || fs::read_to_string(&record).ok().as_ref() != Some(&wanted) {
        ensure!(
            !setup.offline,
            "the tests' Python packages are missing; run once without --offline"
        );
        (setup.progress)(&format!(
            "installing the tests' Python packages in {}",
            venv.display()
        ));
        let mut create = Command::new("python3");
        create
            .args(["-m", "venv"])
            .args((!record.exists()).then_some("--clear"));
        execute(create.arg(&venv))?;
        let _ = fs::remove_file(&record);
        let mut pip = Command::new(&python);
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
        ]);
        execute(pip.args(requirements).stdout(std::io::stderr()))?;
        from_conda_forge(programs, &python, &cache.join("test-conda"))?;
        fs::write(&record, wanted)?;
    }
    Ok(venv.join("bin"))
}

/// Installs packages in `prefix`, and links the program of each one's name beside `python`. The
/// installer is a Python library, so that nobody needs conda or micromamba.
fn from_conda_forge(packages: &[String], python: &Path, prefix: &Path) -> Result<()> {
    let mut install = Command::new(python);
    install.arg(repository().join("xtask/src/test/conda.py"));
    execute(install.arg(prefix).args(packages).stdout(std::io::stderr()))?;
    for name in packages.iter().filter_map(|pin| pin.split('=').next()) {
        let link = python.with_file_name(name);
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(prefix.join("bin").join(name), &link)
            .with_context(|| link.display().to_string())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathers_the_lists_of_test_folders_only() -> Result<()> {
        let root = tempfile::tempdir()?;
        for (folder, text) in [
            (
                "a/tests",
                "qemu-user # for aarch64\r\n\n# a comment\ncmake\n",
            ),
            ("crates/b/tests/area", "cmake\nclang-22"),
            ("crates/b/src", "not-a-list"),
            ("target/package/b/tests", "stale"),
        ] {
            fs::create_dir_all(root.path().join(folder))?;
            fs::write(root.path().join(folder).join("debian.txt"), text)?;
        }
        assert_eq!(
            gather(root.path(), "debian.txt")?,
            ["clang-22", "cmake", "qemu-user"]
        );
        Ok(())
    }
}
