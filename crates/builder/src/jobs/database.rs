//! `compile_commands.json`, for editors and linters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, folder};

const FILE_NAME: &str = "compile_commands.json";

/// One compilation, in the format of Clang's JSON compilation database.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub directory: PathBuf,
    pub file: String,
    pub output: String,
    pub arguments: Vec<String>,
    /// Tools take the first entry for a file, which should be the floor's.
    #[serde(skip)]
    pub rank: usize,
    /// The folder of the job that it is for.
    #[serde(skip)]
    pub job: PathBuf,
}

/// Writes the database. Cells that this build left out keep their entries.
pub fn write(build_folder: &Path, entries: &mut [Entry]) -> Result<(), Error> {
    let path = build_folder.join(FILE_NAME);
    let old = std::fs::read(&path)
        .ok()
        .and_then(|text| serde_json::from_slice(&text).ok());
    let mut old: Vec<Entry> = old.unwrap_or_default();
    let output = |entry: &Entry| entry.directory.join(&entry.output);
    entries.sort_by_cached_key(|entry| (entry.rank, output(entry)));
    let new: HashSet<_> = entries.iter().map(output).collect();
    old.retain(|entry| !new.contains(&output(entry)) && entry.directory.join(&entry.file).exists());
    let entries: Vec<_> = entries.iter().chain(&old).collect();
    folder::update(
        &path,
        serde_json::to_vec_pretty(&entries).unwrap_or_default(),
    )
}
