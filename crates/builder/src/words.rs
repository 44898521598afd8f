//! The words of a command line, and the paths among them.

use std::path::{Component, Path, PathBuf};

pub(crate) fn word(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The path without `.` and `..`. Links are left alone: a sysroot may be made of links.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// The values of an option such as `-I`, whether joined to it or the next word.
pub fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    words
        .iter()
        .enumerate()
        .filter_map(move |(at, word)| match word.strip_prefix(option)? {
            "" => words.get(at + 1).map(String::as_str),
            joined => Some(joined),
        })
}

pub fn is_library(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    !word.starts_with('-')
        && (name.ends_with(".a") || name.ends_with(".so") || name.contains(".so."))
}
