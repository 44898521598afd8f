//! What is known of the packages of an environment.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::folder::{children, descendants};
use crate::lock::Pin;

/// The folder of an environment that has the licence files of each package.
pub(super) const LICENSES: &str = ".licenses";

/// What micromamba says of a package.
#[derive(Deserialize)]
pub(crate) struct Record {
    pub name: String,
    pub version: String,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
    #[serde(default)]
    pub sha256: String,
    #[serde(default)]
    pub size: u64,
    /// Once it is installed.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    pub extracted_package_dir: Option<PathBuf>,
}

impl Record {
    pub fn pin(&self) -> Pin {
        Pin {
            name: self.name.clone(),
            version: self.version.clone(),
            file: format!("{}/{}", self.subdir, self.file),
            sha256: self.sha256.clone(),
        }
    }

    /// Its licence files, in the environment at `root`.
    pub fn licenses(&self, root: &Path) -> Vec<PathBuf> {
        let own = descendants(&root.join(LICENSES).join(&self.name));
        // GCC's packages share the texts that one of them installs.
        let shared = || descendants(&root.join("share/licenses"));
        if own.is_empty() { shared() } else { own }
    }
}

/// The packages of the environment at `root`; none if it is no environment.
pub(crate) fn installed(root: &Path) -> impl Iterator<Item = Record> {
    let files = children(&root.join("conda-meta")).into_iter();
    files.filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok())
}

/// The last of the three parts of a package's file name, NAME-VERSION-BUILD.
pub(super) fn build(pin: &Pin) -> &str {
    let stem = pin.file_name().trim_end_matches(".conda");
    let stem = stem.trim_end_matches(".tar.bz2");
    stem.rsplit('-').next().unwrap_or_default()
}

pub(crate) fn purl(pin: &Pin) -> String {
    let subdir = pin.file.split('/').next().unwrap_or_default();
    let (name, version, build) = (&pin.name, &pin.version, build(pin));
    format!("pkg:conda/{name}@{version}?build={build}&channel=conda-forge&subdir={subdir}")
}
