//! What BitBake must fetch to compile plugsmith with no network.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::generated::Generated;
use crate::repository;

#[derive(Deserialize)]
struct Root {
    workspace: Workspace,
}

#[derive(Deserialize)]
struct Workspace {
    members: Vec<String>,
    package: Shared,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Shared {
    rust_version: String,
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

pub(super) fn files() -> Result<Vec<Generated>> {
    let read = |name| fs::read_to_string(repository().join(name)).context(name);
    let root: Root = toml::from_str(&read("Cargo.toml")?)?;
    let lock = toml::from_str(&read("Cargo.lock")?)?;
    Ok(vec![Generated {
        path: "recipes/recipes-plugsmith/plugsmith/plugsmith-crates.inc",
        text: include(&root.workspace, &lock)?,
    }])
}

/// The members' top folders, and the files elsewhere that they link to.
fn own_sources(workspace: &Workspace) -> Result<BTreeSet<String>> {
    let root = repository().canonicalize()?;
    let members = workspace.members.iter();
    let folders: BTreeSet<_> = members.filter_map(|path| path.split('/').next()).collect();
    let mut paths = BTreeSet::from(["Cargo.lock", "Cargo.toml"].map(String::from));
    let mut unseen: Vec<_> = folders.iter().map(|folder| root.join(folder)).collect();
    while let Some(path) = unseen.pop() {
        if path.is_symlink() {
            let real = path
                .canonicalize()
                .with_context(|| path.display().to_string())?;
            let real = real.strip_prefix(&root)?;
            if !folders.iter().any(|folder| real.starts_with(folder)) {
                paths.insert(real.to_string_lossy().into_owned());
            }
        } else if path.is_dir() {
            for entry in fs::read_dir(path)? {
                unseen.push(entry?.path());
            }
        }
    }
    paths.extend(folders.into_iter().map(String::from));
    Ok(paths)
}

/// Cargo resolves the whole lock file even to build one program, so every crate is listed.
fn include(workspace: &Workspace, lock: &Lock) -> Result<String> {
    let mut sources = String::new();
    for path in own_sources(workspace)? {
        sources += &format!("    file://{path};subdir=${{BP}} \\\n");
    }
    let mut sums = String::new();
    for package in &lock.package {
        let Package { name, version, .. } = package;
        match (&package.source, &package.checksum) {
            (None, _) => {}
            (Some(_), Some(sum)) => {
                sources += &format!("    crate://crates.io/{name}/{version} \\\n");
                sums += &format!("SRC_URI[{name}-{version}.sha256sum] = \"{sum}\"\n");
            }
            (Some(source), None) => bail!("BitBake cannot fetch {name} as a crate from {source}"),
        }
    }
    Ok(format!(
        "# Written by `cargo xtask codegen`. Do not edit.\n\n\
         PLUGSMITH_RUST_VERSION = \"{}\"\n\n\
         SRC_URI += \"\\\n{sources}\"\n\n{sums}",
        workspace.package.rust_version
    ))
}
