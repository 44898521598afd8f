//! Why there is no package.

use std::io;
use std::path::PathBuf;

use plugsmith_audit::Report;
use plugsmith_bundle::Verified;
use plugsmith_input::printable;
use plugsmith_os::FileError;

/// Why there is no package. Nothing was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The format cannot state what was asked for, or what the bundle says.
    #[error("{0}")]
    Invalid(String),
    /// A bundle is not what its manifest says, or fails its audit.
    #[error("{} fails its verification", printable(&.0.manifest.stem()))]
    Unverified(Box<Verified>),
    /// The audit of a package found an error.
    #[error("{name} fails its audit")]
    Refused {
        /// The name that it would have had.
        name: String,
        /// What the audit found.
        report: Box<Report>,
    },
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
    /// An input is damaged or exceeds a limit.
    #[error(transparent)]
    Input(#[from] plugsmith_input::Error),
    /// The audit could not be run.
    #[error(transparent)]
    Audit(#[from] plugsmith_audit::Error),
    /// A bundle could not be read, or a file is in the way.
    #[error(transparent)]
    Bundle(#[from] plugsmith_bundle::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns early with [`Error::Invalid`].
macro_rules! bail {
    ($($text:tt)*) => {
        return Err($crate::error::Error::Invalid(format!($($text)*)))
    };
}

/// The same, unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($text:tt)*) => {
        if !$condition {
            $crate::error::bail!($($text)*);
        }
    };
}

pub(crate) use {bail, ensure};

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Io {
            action: error.action,
            path: error.path,
            error: error.source,
        }
    }
}
