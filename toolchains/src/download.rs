//! Single files, downloaded into the cache.

use std::path::{Path, PathBuf};

use crate::lock::{Pin, Request};
use crate::web::from_web;
use crate::{Error, Result, Setup, debian, hash, host_tool, pinned, store};

const FILE_NAME: &str = "archive";

/// The cache's copy of the file at an `https://` or `http://` address, or at `debian:PATH` in this
/// machine's Debian mirror. One with another SHA-256 is refused. `None` if `address` is none of these.
pub fn download(address: &str, sha256: &str, setup: &Setup) -> Result<Option<PathBuf>> {
    record(address, sha256, setup)?;
    let in_mirror = address.strip_prefix("debian:");
    if in_mirror.is_none()
        && !["https://", "http://"]
            .iter()
            .any(|it| address.starts_with(it))
    {
        return Ok(None);
    }
    let what = format!("the archive `{address}`");
    let path = setup.root()?.join("archives").join(hash::digest([sha256]));
    let fill = |folder: &Path| {
        setup.online_for(&what)?;
        let file = folder.join(FILE_NAME);
        let help = "download it, and give its path as the library's `archive`";
        match in_mirror {
            Some(path) => {
                debian::mirror::download(&[(path, sha256, &file)], (&what, help), host_tool, setup)
            }
            None => match from_web(address, &file, &what, host_tool, setup) {
                Err(error @ Error::Command { .. }) => {
                    Err(Error::missing(&what, format!("{help}\n  note: {error}")))
                }
                other => other.and_then(|()| pinned::verify(&file, &what, sha256)),
            },
        }
    };
    let file = store::entry(path.clone(), setup, fill)?.join(FILE_NAME);
    if store::known_sha256(&file, setup).ok().as_deref() != Some(sha256) {
        store::discard(&path, setup)?;
        store::entry(path, setup, fill)?;
    }
    Ok(Some(file))
}

/// The manifest has the address. The lock has only the file's name, which tells of no host or folder.
fn record(address: &str, sha256: &str, setup: &Setup) -> Result<()> {
    let Some(lock) = setup.catalog.lock() else {
        return Ok(());
    };
    let path = address.split(['?', '#']).next().unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or_default();
    let plain = |c: char| c.is_ascii_alphanumeric() || "+-._~".contains(c);
    let name = name.replace(|c| !plain(c), "_");
    let name = Some(name.trim_start_matches(['+', '-', '.', '~'])).filter(|it| !it.is_empty());
    let name = name.unwrap_or(FILE_NAME);
    let request = Request::new("archive", "any", &[format!("{name}@{sha256:.12}")]);
    let pins = vec![Pin {
        name: name.to_owned(),
        version: String::new(),
        file: name.to_owned(),
        sha256: sha256.to_owned(),
    }];
    match lock.pins(&request, false) {
        Some((_, locked)) if locked == pins => {}
        _ => lock.may_add(&format!("the archive {name} with the SHA-256 {sha256}"))?,
    }
    lock.record(request, pins);
    Ok(())
}
