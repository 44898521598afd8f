//! Lists a folder, without following a link.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Cause, Error, Location, names};

/// Something below a folder, other than a folder that was entered.
pub(crate) struct Found {
    pub path: String,
    pub file: PathBuf,
    pub metadata: io::Result<Metadata>,
}

pub(crate) fn target(link: &Path) -> io::Result<String> {
    let target = fs::read_link(link)?;
    Ok(names::decode(target.as_os_str().as_encoded_bytes()))
}

/// Lists everything below `root`, by path, without following a link. A folder that `is_whole` is
/// listed in the place of what it holds.
pub(crate) fn walk(root: &Path, is_whole: fn(&Path) -> bool) -> Result<Vec<Found>, Error> {
    let fail = |error| Cause::Io(error).at(&Location::of_file(root));
    let device = root.metadata().map_err(fail)?.dev();
    let mut found = Vec::new();
    let mut folders = vec![(String::new(), root.to_owned())];
    while let Some((path, file)) = folders.pop() {
        let listing = fs::read_dir(&file).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let children = match listing {
            Ok(children) => children,
            Err(error) if path.is_empty() => return Err(fail(error)),
            Err(error) => {
                let metadata = Err(error);
                found.push(Found {
                    path,
                    file,
                    metadata,
                });
                continue;
            }
        };
        for child in children {
            let name = names::decode(child.file_name().as_encoded_bytes());
            let path = if path.is_empty() {
                name
            } else {
                format!("{path}/{name}")
            };
            match child.metadata() {
                Ok(metadata) if metadata.is_dir() && !is_whole(&child.path()) => {
                    // What the kernel mounts in a live root has files that block or never end.
                    let is_kernels = matches!(&*path, "proc" | "sys" | "dev");
                    if !is_kernels || metadata.dev() == device {
                        folders.push((path, child.path()));
                    }
                }
                metadata => found.push(Found {
                    path,
                    file: child.path(),
                    metadata,
                }),
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}
