//! Hashes of files, and names made of hashes.

use std::fs::File;
use std::path::Path;

use plugsmith_os::At;
use sha2::{Digest, Sha256};

use crate::Result;

/// A short name for a list of strings.
pub(crate) fn digest<S: AsRef<[u8]>>(parts: impl IntoIterator<Item = S>) -> String {
    long_digest(parts)[..16].to_owned()
}

/// One SHA-256 for a list of strings.
pub(crate) fn long_digest<S: AsRef<[u8]>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    format!("{:x}", hash.finalize())
}

pub(crate) fn sha256(file: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    std::io::copy(&mut File::open(file).at("read", file)?, &mut hash).at("read", file)?;
    Ok(format!("{:x}", hash.finalize()))
}
