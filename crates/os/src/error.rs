//! An I/O error, with the file that it is about.

use std::io;
use std::path::{Path, PathBuf};

/// A file could not be read, written or run. Each crate's own error has a variant for it.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
#[non_exhaustive]
pub struct FileError {
    /// What was tried, as a verb.
    pub action: &'static str,
    /// On which file.
    pub path: PathBuf,
    /// What the system said.
    pub source: io::Error,
}

/// Names the file in an I/O error.
pub trait At<T> {
    /// Says that `action`, such as `"read"`, was tried on `path`.
    fn at(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, FileError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, FileError> {
        self.map_err(|source| FileError {
            action,
            path: path.as_ref().to_owned(),
            source,
        })
    }
}
