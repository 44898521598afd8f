//! The names and paths that a bundle may hold.

use std::path::Path;

use plugsmith_elf::Facts;
use plugsmith_input::printable;

use crate::Error;
use crate::error::invalid;

/// The last component of a path, as text.
pub(crate) fn file_name(path: &Path) -> Result<&str, Error> {
    match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => Ok(name),
        None => invalid!("{} has no file name in UTF-8", path.display()),
    }
}

/// Whether `name` can be one component of a path.
pub(crate) fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains('/') && printable(name) == name
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if !is_name(name) {
        invalid!("{what} `{name}` cannot be part of a file's name");
    }
    Ok(())
}

pub(crate) fn check_path(path: &str) -> Result<(), Error> {
    if !path.split('/').all(is_name) {
        invalid!("`{path}` is not a plain path within the bundle");
    }
    Ok(())
}

/// A binary's path in a debug archive, by its build ID. GDB, LLDB and debuginfod all look there.
pub(crate) fn debug_path(facts: &Facts) -> Option<String> {
    let (first, rest) = facts.build_id.as_deref()?.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    (!rest.is_empty()).then(|| format!(".build-id/{first:02x}/{rest}.debug"))
}
