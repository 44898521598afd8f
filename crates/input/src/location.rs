//! Where a file is: on the disk, or in an archive.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::printable;

/// Where a file is. It displays in a form that is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file on disk.
    pub file: PathBuf,
    /// The path within that file, if it is an archive. `!/` parts the paths of nested archives.
    pub member: Option<String>,
}

impl Location {
    pub(crate) fn of_file(path: &Path) -> Self {
        Self {
            file: path.to_owned(),
            member: None,
        }
    }

    pub(crate) fn of_member(&self, path: &str) -> Self {
        let member = match &self.member {
            Some(outer) => format!("{outer}!/{path}"),
            None => path.to_owned(),
        };
        Self {
            file: self.file.clone(),
            member: Some(member),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.file.to_string_lossy()))?;
        match &self.member {
            Some(member) => write!(f, "!/{}", printable(member)),
            None => Ok(()),
        }
    }
}
