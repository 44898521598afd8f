//! A temporary folder for the programs and sources that the harness writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::Result;

#[derive(Debug)]
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("plugsmith-").tempdir();
        Ok(Self(folder.at("make a folder in", std::env::temp_dir())?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file that may be run, with the folders that lead to it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&path, contents))
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o755)))
            .at("write", &path)?;
        Ok(path)
    }
}
