//! A folder that is being filled, and the paths and hashes of its files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use plugsmith_input::Bytes;
use plugsmith_os::At;
use sha2::{Digest, Sha256};

use crate::Error;
use crate::error::invalid;
use crate::manifest::File;
use crate::names::check_path;

/// A folder of regular files, each written once.
pub(crate) struct Tree {
    pub root: PathBuf,
    pub files: BTreeMap<String, File>,
}

impl Tree {
    pub fn create(root: PathBuf) -> Result<Self, Error> {
        fs::create_dir_all(&root).at("create", &root)?;
        let files = BTreeMap::new();
        Ok(Self { root, files })
    }

    /// Adds a file. The same contents may be added twice under one path; others may not.
    pub fn write(&mut self, path: &str, contents: &[u8], executable: bool) -> Result<(), Error> {
        let file = File {
            path: path.to_owned(),
            sha256: sha256(contents),
            size: Some(contents.len() as u64),
            executable,
        };
        if let Some(to) = self.admit(file)? {
            fs::write(&to, contents).at("write", &to)?;
            set_mode(&to, executable)?;
        }
        Ok(())
    }

    pub fn copy(&mut self, path: &str, from: &Path, executable: bool) -> Result<(), Error> {
        self.write(path, &Bytes::map(from)?, executable)
    }

    /// Adds a file of ours that is known to match `file`, without copying it.
    pub fn link(&mut self, file: File, from: &Path) -> Result<(), Error> {
        if let Some(to) = self.admit(file)? {
            let copy = |_| fs::copy(from, &to).map(drop);
            fs::hard_link(from, &to).or_else(copy).at("write", &to)?;
        }
        Ok(())
    }

    /// Where a file is to be written, or `None` if it is there already.
    fn admit(&mut self, file: File) -> Result<Option<PathBuf>, Error> {
        check_path(&file.path)?;
        match self.files.get(&file.path) {
            Some(present) if present.sha256 == file.sha256 => return Ok(None),
            Some(_) => invalid!(
                "two different files would both be `{}` in the bundle",
                file.path
            ),
            None => {}
        }
        let to = self.root.join(&file.path);
        create_parent(&to)?;
        self.files.insert(file.path.clone(), file);
        Ok(Some(to))
    }
}

pub(crate) fn create_parent(path: &Path) -> Result<(), Error> {
    let parent = path.parent().unwrap_or(path);
    Ok(fs::create_dir_all(parent).at("create", parent)?)
}

/// The two modes that a bundle knows, whatever the umask.
pub(crate) fn mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

pub(crate) fn set_mode(path: &Path, executable: bool) -> Result<(), Error> {
    let permissions = fs::Permissions::from_mode(mode(executable));
    Ok(fs::set_permissions(path, permissions).at("set the mode of", path)?)
}

pub(crate) fn sha256(contents: &[u8]) -> String {
    format!("{:x}", Sha256::digest(contents))
}

pub(crate) fn sha256_of(reader: &mut dyn Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(
        &mut io::BufReader::with_capacity(1 << 16, reader),
        &mut hasher,
    )?;
    Ok(format!("{:x}", hasher.finalize()))
}
