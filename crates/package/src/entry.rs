//! The files that go into a package.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use plugsmith_os::At;
use sha2::Digest;

use crate::error::{Result, ensure};

/// The time of every file, as in a bundle: 2000-01-01.
pub const MODIFIED: u32 = 946_684_800;

/// A file of a package.
#[derive(Clone)]
pub struct Entry {
    /// From the package's root.
    pub path: String,
    pub executable: bool,
    pub size: u64,
    /// In hexadecimal.
    pub sha256: String,
    pub contents: Contents,
}

#[derive(Clone)]
pub enum Contents {
    Given(Vec<u8>),
    Copied(PathBuf),
    /// A symbolic link, which only a tar archive holds.
    Link(String),
}

impl Entry {
    pub fn given(path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        let contents = contents.into();
        Self {
            path: path.into(),
            executable: false,
            size: contents.len() as u64,
            sha256: format!("{:x}", sha2::Sha256::digest(&contents)),
            contents: Contents::Given(contents),
        }
    }

    pub fn json(path: impl Into<String>, value: &serde_json::Value) -> Self {
        Self::given(path, format!("{value:#}\n"))
    }

    pub fn copied(path: impl Into<String>, from: &Path) -> Result<Self> {
        let contents = plugsmith_input::Bytes::map(from)?;
        Ok(Self {
            path: path.into(),
            executable: false,
            size: contents.len() as u64,
            sha256: format!("{:x}", sha2::Sha256::digest(&*contents)),
            contents: Contents::Copied(from.to_owned()),
        })
    }

    pub fn link(path: String, target: String) -> Self {
        Self {
            contents: Contents::Link(target),
            ..Self::given(path, "")
        }
    }

    /// The same file under another path.
    pub fn at(&self, path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            ..self.clone()
        }
    }

    pub fn mode(&self) -> u32 {
        if self.executable { 0o755 } else { 0o644 }
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.contents {
            Contents::Given(bytes) => Box::new(bytes.as_slice()),
            Contents::Link(_) => Box::new(io::empty()),
            Contents::Copied(from) => {
                Box::new(io::BufReader::with_capacity(1 << 16, File::open(from)?))
            }
        })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match &self.contents {
            Contents::Given(bytes) => Ok(bytes.clone()),
            Contents::Link(_) => Ok(Vec::new()),
            Contents::Copied(from) => Ok(std::fs::read(from).at("read", from)?),
        }
    }

    /// The folders that lead to it, the outermost first.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.path
            .match_indices('/')
            .map(|(end, _)| &self.path[..end])
    }
}

/// Refuses files that could not all be unpacked.
pub fn check_apart(entries: &[Entry]) -> Result<()> {
    let mut taken: BTreeSet<_> = entries.iter().flat_map(Entry::folders).collect();
    for Entry { path, .. } in entries {
        ensure!(
            taken.insert(path),
            "two things would both be `{path}` in the package"
        );
    }
    Ok(())
}
