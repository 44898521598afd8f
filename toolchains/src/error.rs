//! Why a toolchain could not be had.

use std::io;
use std::path::PathBuf;

use plugsmith_os::{FileError, process};

/// Why a toolchain could not be had. Each message is complete, and says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, file or setting that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Something that is not on this machine, and cannot or may not be fetched.
    #[error("{what} is missing\n  help: {help}")]
    Missing {
        /// What it is.
        what: String,
        /// How to get it, or to point at it.
        help: String,
    },
    /// A program that set-up ran has failed.
    #[error("`{command}` failed:\n{output}")]
    Command {
        /// The program and its arguments.
        command: String,
        /// What it printed.
        output: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn missing(what: impl Into<String>, help: impl Into<String>) -> Self {
        let (what, help) = (what.into(), help.into());
        Self::Missing { what, help }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let cause = io::Error::new(
            error.source.kind(),
            format!("cannot {} it: {}", error.action, error.source),
        );
        Self::Io {
            path: error.path,
            cause,
        }
    }
}

impl From<process::Error> for Error {
    fn from(error: process::Error) -> Self {
        let ended = match error {
            process::Error::Unstarted(error) => return error.into(),
            process::Error::Failed(ended) => ended,
        };
        let output = match (ended.stdout + &ended.stderr).trim_end() {
            "" => ended.status.to_string(),
            printed => printed.to_owned(),
        };
        let command = ended.command;
        Self::Command { command, output }
    }
}
