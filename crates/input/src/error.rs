//! Why an input could not be read.

use std::io;

use crate::{Location, printable};

/// An input that could not be read, and where in it the trouble is.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {}", printable(&cause.to_string()))]
pub struct Error {
    /// The file or member.
    pub location: Location,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with an input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The host could not read or write a file.
    #[error("{0}")]
    Io(io::Error),
    /// It is truncated or corrupt.
    #[error("damaged or truncated: {0}")]
    Damaged(String),
    /// It is sound, but in a form that is not read.
    #[error("{0}")]
    Unsupported(String),
    /// It exceeds one of the [`Limits`](crate::Limits).
    #[error("refused: {0}")]
    Limit(String),
    /// A member's name leads out of the archive.
    #[error("refused: the member `{0}` would lie outside the archive")]
    Escape(String),
}

impl Cause {
    pub(crate) fn at(self, location: &Location) -> Error {
        Error {
            location: location.clone(),
            cause: self,
        }
    }

    pub(crate) fn damaged(error: impl std::fmt::Display) -> Self {
        // The squashfs library's errors have no text.
        let text = Some(error.to_string()).filter(|text| !text.is_empty());
        Self::Damaged(text.unwrap_or_else(|| "its structure cannot be decoded".to_owned()))
    }

    /// Interprets an error from a decoder. A limit that tripped below it travels inside the error.
    pub(crate) fn decoding(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(Self::damaged)
    }
}
