//! The files that configuring a tree writes, such as the headers of `configure_file`.
//!
//! CMake leaves those that it no longer generates, and does not write again those that it finds. So
//! they are removed first, and each that comes back the same gets its old time, for Ninja's sake.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plugsmith_os::At;
use sha2::{Digest, Sha256};

use crate::stamp::{Name, PendingStamp};
use crate::{Error, folder};

/// The names of the last configuration's files, in the binary folder.
const LIST: &str = ".plugsmith-generated.json";

/// The last configuration's files, each with a hash and its time.
pub struct Removed {
    binary: PathBuf,
    files: BTreeMap<PathBuf, (Vec<u8>, SystemTime)>,
}

fn hash(path: &Path) -> Option<Vec<u8>> {
    Some(Sha256::digest(std::fs::read(path).ok()?).to_vec())
}

impl Removed {
    pub fn from(binary: &Path) -> Result<Self, Error> {
        let text = std::fs::read(binary.join(LIST)).unwrap_or_default();
        let listed: Option<Vec<Name>> = serde_json::from_slice(&text).ok();
        // Without the list, a configuration was cut short and may have left anything.
        folder::remove(
            &listed
                .as_ref()
                .map_or(binary.to_owned(), |_| binary.join(LIST)),
        )?;
        let listed = listed.unwrap_or_default();
        let mut files = BTreeMap::new();
        for Name(path) in listed.into_iter().filter(|it| it.0.starts_with(binary)) {
            let time = path.metadata().and_then(|it| it.modified()).ok();
            let state = hash(&path).zip(time);
            folder::remove(&path)?;
            files.extend(state.map(|state| (path, state)));
        }
        Ok(Self {
            binary: binary.to_owned(),
            files,
        })
    }

    /// Lists what has been written since `begun`, and returns the files that came, went or changed.
    pub fn restore(mut self, begun: &PendingStamp) -> Result<Vec<PathBuf>, Error> {
        // CMake's and Ninja's own, and what `FetchContent` has downloaded.
        let is_theirs =
            |name: &str| name.starts_with('.') || ["CMakeFiles", "_deps"].contains(&name);
        let entries = walkdir::WalkDir::new(&self.binary).into_iter();
        let entries = entries.filter_entry(|it| !it.file_name().to_str().is_some_and(is_theirs));
        let files = entries.flatten().filter(|it| it.file_type().is_file());
        let written = files
            .map(|it| Name(it.into_path()))
            .filter(|it| begun.precedes(&it.0));
        let written: Vec<_> = written.collect();
        let mut changed = Vec::new();
        for Name(path) in &written {
            let is_ninjas = path.extension().is_some_and(|it| it == "ninja");
            match self.files.remove(path) {
                _ if is_ninjas || path.ends_with("CMakeCache.txt") => {}
                Some((old, time)) if hash(path).as_ref() == Some(&old) => {
                    File::open(path)
                        .and_then(|it| it.set_modified(time))
                        .at("write", path)?;
                }
                _ => changed.push(path.clone()),
            }
        }
        let text = serde_json::to_vec(&written).unwrap_or_default();
        folder::write(&self.binary.join(LIST), text)?;
        changed.extend(self.files.into_keys());
        Ok(changed)
    }
}
