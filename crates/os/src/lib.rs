//! I/O errors that name their file, and child processes.
//!
//! It serves plugsmith's own crates, and may change in any release.

mod error;
pub mod process;
pub mod shell;

pub use error::{At, FileError};
