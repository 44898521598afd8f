//! Finding and running programs.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::process::run_with_input;
use plugsmith_os::shell::join;

use crate::Result;

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The folders of a list such as `PATH`.
pub(crate) fn folders(list: impl AsRef<OsStr>) -> Vec<PathBuf> {
    std::env::split_paths(&list)
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect()
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    folders(std::env::var_os("PATH").unwrap_or_default())
}

/// The first of `names` that is a path to a program, or a program in one of `folders`.
pub(crate) fn find_in<S: AsRef<str>>(folders: &[PathBuf], names: &[S]) -> Option<PathBuf> {
    let found = names.iter().find_map(|name| match name.as_ref() {
        path if path.contains('/') => Some(PathBuf::from(path)).filter(|path| is_executable(path)),
        name => folders
            .iter()
            .map(|folder| folder.join(name))
            .find(|path| is_executable(path)),
    });
    std::path::absolute(found?).ok()
}

pub(crate) fn which(name: &str) -> Option<PathBuf> {
    find_in(&search_path(), &[name])
}

/// A shell script that runs `program` with `args` before its own.
pub(crate) fn wrapper<S: AsRef<str>>(program: &Path, args: &[S]) -> String {
    let program = program.to_string_lossy();
    let words = std::iter::once(&*program).chain(args.iter().map(S::as_ref));
    format!("#!/bin/sh\nexec {} \"$@\"\n", join(words))
}

/// A path as a word of a command line.
pub(crate) fn word(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Runs a command whose output is to be parsed, and returns what it wrote to stdout.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    output_with(command, "")
}

/// The same, with a few lines on its stdin.
pub(crate) fn output_with(command: &mut Command, input: &str) -> Result<String> {
    Ok(run_with_input(untranslated(command), input)?.stdout)
}

/// Has a command print in English.
pub(crate) fn untranslated(command: &mut Command) -> &mut Command {
    command.env("LC_ALL", "C")
}
