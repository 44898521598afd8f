//! Why the harness could not do its job. A plugin's failure is a result, not an error.

use std::io;
use std::path::PathBuf;

use plugsmith_os::FileError;

/// Why the harness could not do its job.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be written, or a program started.
    #[error("cannot {verb} {}: {cause}", path.display())]
    Io {
        /// What was being done.
        verb: &'static str,
        /// The file or program.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// One of the programs for the device did not compile.
    #[error("cannot compile {program} for {target}:\n{output}")]
    Compile {
        /// Its name.
        program: &'static str,
        /// The target's triple.
        target: String,
        /// What the compiler said.
        output: String,
    },
    /// The emulator runs nothing at all.
    #[error("{} runs no program: {output}", program.display())]
    Emulator {
        /// Its path.
        program: PathBuf,
        /// What it said.
        output: String,
    },
    /// An emulator or a driver could not be had.
    #[error(transparent)]
    Toolchain(#[from] plugsmith_toolchains::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::Io {
            verb: error.action,
            path: error.path,
            cause: error.source,
        }
    }
}
