//! What is kept of a path, to tell later whether it has changed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Seconds and nanoseconds by the file system's clock, which need not be ours.
pub type Time = (i64, i64);

/// A hash of a value's JSON. Give a path that may not be UTF-8 as an `OsStr`.
pub fn digest(value: &impl Serialize) -> String {
    // What cannot be written out must never pass for unchanged.
    let unique = |_| format!("{:?}", SystemTime::now()).into_bytes();
    hex(&Sha256::digest(serde_json::to_vec(value).unwrap_or_else(unique))[..16])
}

pub fn hex(hash: &[u8]) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What changes whenever a file does: its device, inode, size, change time, modification time and
/// whether it is executable. The change time cannot be set back, as the modification time can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Status(u64, u64, u64, Time, Time, bool);

impl Status {
    pub fn of(path: &Path) -> Option<Self> {
        let it = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let (changed, modified) = ((it.ctime(), it.ctime_nsec()), (it.mtime(), it.mtime_nsec()));
        Some(Self(
            it.dev(),
            it.ino(),
            it.len(),
            changed,
            modified,
            it.mode() & 0o100 != 0,
        ))
    }

    /// When the file was last written, renamed or given another time.
    pub fn changed(self) -> Time {
        self.3
    }

    pub fn modified(self) -> Time {
        self.4
    }

    pub fn is_executable(self) -> bool {
        self.5
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
pub enum State {
    Absent,
    Folder,
    /// A file that was not opened, and whether it is executable.
    Present(bool),
    /// With a hash, which is empty if the file was edited while the work ran.
    Contents(Status, String),
    /// With a hash of the names that count.
    Listing(Names, String),
    /// It came or went while the work ran, and never counts as unchanged.
    Unknown,
}

impl State {
    pub fn presence(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) => Self::Present(found.mode() & 0o100 != 0),
            Err(_) => Self::Absent,
        }
    }
}

/// The names in a folder that count.
#[derive(PartialEq, Serialize, Deserialize)]
pub enum Names {
    All,
    /// The files with these extensions, and the folders that hold one.
    Ending(BTreeSet<String>),
}

/// Whether this is the name of a hidden file, or of what an editor or Python leaves beside a source.
pub fn is_clutter(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".")
        || name.starts_with(b"#")
        || name.ends_with(b"~")
        || name == b"__pycache__"
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !is_clutter(&entry.file_name()))
}

impl Names {
    fn count(&self, path: &Path) -> bool {
        let has = |extensions: &BTreeSet<String>, path: &Path| {
            let extension = path.extension().and_then(OsStr::to_str);
            extension.is_some_and(|it| extensions.contains(it))
        };
        match self {
            // Another build's folder.
            Self::All => !path.join("CACHEDIR.TAG").exists(),
            Self::Ending(these) => {
                has(these, path) || entries(path).any(|it| has(these, &it.path()))
            }
        }
    }

    /// `None` if one of them may have arrived `since` then.
    pub fn hash(&self, folder: &Path, since: Option<Time>) -> Option<String> {
        let counted: Vec<_> = entries(folder)
            .filter(|it| self.count(&it.path()))
            .collect();
        let arrival = |entry: &fs::DirEntry| {
            let found = entry.metadata().ok()?;
            if !found.is_dir() {
                return Some((found.ctime(), found.ctime_nsec()));
            }
            let born = found.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((born.as_secs().cast_signed(), born.subsec_nanos().into()))
        };
        if since.is_some() && counted.iter().any(|entry| arrival(entry) >= since) {
            return None;
        }
        let names: BTreeSet<_> = counted.iter().map(fs::DirEntry::file_name).collect();
        Some(digest(&names))
    }
}
