//! Records in the lock what set-up has taken from this machine.

use std::path::Path;

use super::Found;
use crate::{Origin, Result, Setup, Target, hash, store};

/// Records `files` as one thing of this machine's, unless they are the cache's. Without a
/// `version`, that of the first one's package is taken.
pub(crate) fn record_machine(
    (target, name): (&Target, &str),
    version: Option<&str>,
    files: &[&Path],
    setup: &Setup,
) -> Result<()> {
    let (Some(lock), Some(&first)) = (setup.catalog.lock(), files.first()) else {
        return Ok(());
    };
    if setup.root().is_ok_and(|root| first.starts_with(root)) {
        return Ok(());
    }
    let hashes = files.iter().map(|file| store::known_sha256(file, setup));
    let hashes = hashes.collect::<Result<Vec<_>>>()?;
    let packaged = || Ok(Origin::of(first).map(|it| it.version).unwrap_or_default());
    let found = Found {
        version: match version {
            Some(version) => version.to_owned(),
            None => store::remembered("version", first, setup, packaged)?,
        },
        sha256: match &hashes[..] {
            [only] => only.clone(),
            several => hash::long_digest(several),
        },
    };
    lock.record_found(
        (target.name().to_owned(), name.to_owned()),
        found,
        &*setup.progress,
    )
}
