//! Chooses the reader for each format of archive.

use std::path::Path;

use crate::limits::Budget;
use crate::scope::{Scope, Visit};
use crate::sniff::Archive;
use crate::{Container, Error, ar, image, rpm, tarball, zip};

/// The scope of a file on the disk, in which archives of every format are opened.
pub(crate) fn scope<'a, T: Send>(
    path: &Path,
    budget: &'a Budget<'a>,
    visit: Visit<'a, T>,
) -> Scope<'a, T> {
    Scope::new(path, budget, visit, open)
}

fn open<T: Send>(
    scope: Scope<'_, T>,
    archive: Archive,
    bytes: &[u8],
) -> Result<Container<T>, Error> {
    match archive {
        Archive::Zip => zip::read(scope, bytes),
        Archive::Ar => ar::read(scope, bytes),
        Archive::Tar(compression) => tarball::read(scope, compression, bytes),
        Archive::Rpm => rpm::read(scope, bytes),
        Archive::Ext4 | Archive::Squashfs | Archive::Disk => {
            let roots = image::of_file(bytes, scope.budget);
            image::read(scope, roots)
        }
    }
}
