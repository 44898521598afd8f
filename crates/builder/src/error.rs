//! Why a build could not be done. A build that ran and failed is an outcome, not an error.

use std::io;
use std::path::PathBuf;

use plugsmith_os::FileError;

/// Why plugsmith could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The manifest, an option or a shard is wrong. The text is the whole diagnostic.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written.
    #[error("cannot {action} {}", path.display())]
    File {
        /// What was tried.
        action: &'static str,
        /// On which file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A toolchain or one of its parts is missing.
    #[error(transparent)]
    Toolchain(#[from] plugsmith_toolchains::Error),
    /// The doctor could not be compiled.
    #[error(transparent)]
    Doctor(#[from] plugsmith_harness::Error),
    /// The bundle could not be put together.
    #[error(transparent)]
    Bundle(#[from] plugsmith_bundle::Error),
    /// A package could not be made of it.
    #[error(transparent)]
    Package(plugsmith_package::Error),
}

impl From<plugsmith_package::Error> for Error {
    fn from(error: plugsmith_package::Error) -> Self {
        match error {
            plugsmith_package::Error::Invalid(text) => Self::Input(text),
            plugsmith_package::Error::Bundle(error) => Self::Bundle(error),
            other => Self::Package(other),
        }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::File {
            action: error.action,
            path: error.path,
            source: error.source,
        }
    }
}
