//! A new project.

use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::manifest::FILE_NAME;
use crate::{Error, folder};

/// Writes a small project that builds as it stands, and returns its files. It overwrites nothing.
pub fn init(root: &Path) -> Result<Vec<PathBuf>, Error> {
    let taken = [FILE_NAME, "src/plugin.c"].map(|name| root.join(name));
    if let Some(path) = taken.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Input(format!("{} exists already", path.display())));
    }
    folder::create(root)?;
    let name = package_name(&root.canonicalize().at("resolve", root)?);
    let mut manifest = include_str!("../template/plugsmith.toml").replace("@NAME@", &name);
    if root.join("src").exists() {
        // The sources that are there already may be anything.
        manifest = manifest.replace("src/*.c", "src/plugin.c");
    }
    let mut files = vec![
        ("src/plugin.c", include_str!("../template/src/plugin.c")),
        (FILE_NAME, &manifest),
    ];
    if root.join(".gitignore").symlink_metadata().is_err() {
        files.push((".gitignore", "/dist/\n"));
    }
    let write = |(name, text): (&str, &str)| {
        folder::write(&root.join(name), text).map(|()| root.join(name))
    };
    files.into_iter().map(write).collect()
}

fn package_name(root: &Path) -> String {
    let name = root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-");
    if name.is_empty() {
        "plugin".to_owned()
    } else {
        name
    }
}
