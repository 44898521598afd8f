//! What lies around the libraries that a bundle took as it found them: their licences, and other
//! libraries that they could find first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_bundle::Origin;
use plugsmith_elf::Facts;
use plugsmith_input::Bytes;
use serde::{Deserialize, Serialize};

use crate::stamp::{Name, Status, digest};

/// The system's package manager answers for what lies here, and is slow to ask.
const PACKAGED: [&str; 2] = ["/usr/lib", "/lib"];

#[derive(Serialize, Deserialize)]
pub struct Surroundings {
    libraries: Vec<Name>,
    /// Their folders, and those of their run paths.
    folders: BTreeSet<Name>,
    hash: String,
}

/// A hash that changes when a shared library in `folder` comes, goes or changes.
pub fn libraries_in(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let libraries = entries.filter(|entry| entry.file_name().to_string_lossy().contains(".so"));
    let mut libraries: Vec<_> = libraries
        .map(|it| (it.file_name(), Status::of(&it.path())))
        .collect();
    libraries.sort_by(|a, b| a.0.cmp(&b.0));
    let named = libraries
        .iter()
        .map(|(name, status)| (Name(name.into()), status));
    digest(&named.collect::<Vec<_>>())
}

impl Surroundings {
    pub fn of(libraries: &[PathBuf]) -> Self {
        let is_packaged = |path: &&PathBuf| PACKAGED.iter().any(|it| path.starts_with(it));
        let libraries: Vec<_> = libraries.iter().filter(|it| !is_packaged(it)).collect();
        let mut folders = BTreeSet::new();
        for library in &libraries {
            let own = library.with_file_name("");
            let facts = Bytes::map(library)
                .ok()
                .and_then(|it| Facts::parse(&it).ok());
            for entry in facts.iter().flat_map(Facts::run_path) {
                let mut starts = ["$ORIGIN", "${ORIGIN}"].iter();
                let below = starts.find_map(|it| entry.strip_prefix(it));
                folders.insert(Name(
                    own.join(below.map_or(entry.as_str(), |it| it.trim_start_matches('/'))),
                ));
            }
            folders.insert(Name(own));
        }
        let libraries = libraries.into_iter().cloned().map(Name).collect();
        let unhashed = Self {
            libraries,
            folders,
            hash: String::new(),
        };
        Self {
            hash: unhashed.hash_now(),
            ..unhashed
        }
    }

    pub fn are_unchanged(&self) -> bool {
        self.hash == self.hash_now()
    }

    fn hash_now(&self) -> String {
        let described = |origin: Origin| {
            let licenses = origin
                .licenses
                .into_iter()
                .map(|it| (Status::of(&it), Name(it)));
            (
                origin.package,
                origin.version,
                origin.purl,
                Vec::from_iter(licenses),
            )
        };
        let origins = self
            .libraries
            .iter()
            .map(|it| Origin::near(&it.0).map(described));
        let found = self.folders.iter().map(|it| libraries_in(&it.0));
        digest(&(Vec::from_iter(origins), Vec::from_iter(found)))
    }
}
