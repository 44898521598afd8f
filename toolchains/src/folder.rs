//! Lists folders.

use std::fs;
use std::path::{Path, PathBuf};

/// The entries of a folder in order; none if it cannot be read.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Every file and symbolic link below a folder.
pub(crate) fn descendants(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| {
        if path.is_dir() && !path.is_symlink() {
            descendants(&path)
        } else {
            vec![path]
        }
    };
    children(folder).into_iter().flat_map(expand).collect()
}

/// The last part of a path.
pub(crate) fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
