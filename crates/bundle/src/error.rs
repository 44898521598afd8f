//! Why a bundle could not be made or read.

use std::io;
use std::path::PathBuf;

use plugsmith_input::printable;
use plugsmith_os::FileError;

/// Why a bundle could not be made or read. What is wrong with its binaries is a finding instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {}: {error}", printable(&path.to_string_lossy()))]
    Io {
        /// What was tried.
        action: &'static str,
        /// On which file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
    },
    /// An archive is damaged or exceeds a limit.
    #[error(transparent)]
    Input(#[from] plugsmith_input::Error),
    /// The audit could not be run.
    #[error(transparent)]
    Audit(#[from] plugsmith_audit::Error),
    /// What was asked for, or what was read, makes no bundle.
    #[error("{}", printable(.0))]
    Invalid(String),
    /// An output would harm a file that is not plugsmith's, or an input. Nothing was written.
    #[error("{}", printable(.0))]
    Collision(String),
    /// `objcopy` or `patchelf` is missing, failed, or damaged a file.
    #[error("{0}")]
    Tool(String),
}

/// Returns early with [`Error::Invalid`].
macro_rules! invalid {
    ($($text:tt)*) => {
        return Err($crate::Error::Invalid(format!($($text)*)))
    };
}
pub(crate) use invalid;

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Io {
            action: error.action,
            path: error.path,
            error: error.source,
        }
    }
}
