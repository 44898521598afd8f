//! Published files for the corpus and the benchmarks, fetched into the user's cache on demand.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plugsmith_os::process;
use plugsmith_toolchains::{Setup, pip};

use crate::{cargo, execute};

/// The user's cache, with progress on stderr.
pub fn setup() -> Setup {
    Setup {
        progress: std::sync::Arc::new(|step| eprintln!("{step}")),
        ..Setup::default()
    }
}

/// The folder `name` in the cache, which `fill` makes the first time. It appears whole or not at all.
pub fn cached(
    setup: &Setup,
    name: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = std::path::absolute(&setup.cache)?.join("xtask").join(name);
    if !folder.is_dir() {
        (setup.progress)(&format!("preparing {name}"));
        let parent = folder.parent().context("the cache has no path")?;
        fs::create_dir_all(parent).with_context(|| parent.display().to_string())?;
        let draft = tempfile::tempdir_in(parent)?;
        fill(draft.path()).with_context(|| format!("cannot prepare {name}"))?;
        // Another run may have made it meanwhile.
        let renamed = fs::rename(draft.path(), &folder);
        renamed.or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

/// A wheel from PyPI.
pub struct Wheel {
    pub file: PathBuf,
}

impl Wheel {
    /// Downloads a pinned requirement's manylinux wheel for a `uname -m` and a release of Python.
    pub fn fetch(setup: &Setup, requirement: &str, machine: &str, python: &str) -> Result<Self> {
        let name = format!("wheel/{machine}/{}", requirement.replace("==", "-"));
        let folder = cached(setup, &name, |folder| {
            let old = ["manylinux1", "manylinux2010", "manylinux2014"].map(String::from);
            let tags = old
                .into_iter()
                .chain((17..42).map(|minor| format!("manylinux_2_{minor}")));
            let mut download = pip(setup)?;
            download.args([
                "download",
                "--quiet",
                "--disable-pip-version-check",
                "--no-deps",
            ]);
            download.args([
                "--only-binary=:all:",
                "--python-version",
                python,
                requirement,
            ]);
            download.args(tags.map(|tag| format!("--platform={tag}_{machine}")));
            execute(download.arg("--dest").arg(folder).stdout(std::io::stderr()))
        })?;
        let file = matching(&folder, "*.whl")?.remove(0);
        Ok(Self { file })
    }

    /// Its members that match a pattern, unpacked beside it.
    pub fn members(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let folder = self.file.with_extension("");
        let wanted = glob::Pattern::new(pattern)?;
        let mut archive = zip::ZipArchive::new(File::open(&self.file)?)?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let name = member
                .enclosed_name()
                .filter(|name| wanted.matches_path(name));
            if let Some(path) = name
                .map(|name| folder.join(name))
                .filter(|path| !path.exists())
            {
                let parent = path.parent().unwrap_or(&folder);
                fs::create_dir_all(parent)?;
                let mut draft = tempfile::NamedTempFile::new_in(parent)?;
                std::io::copy(&mut member, &mut draft)?;
                draft.persist(path)?;
            }
        }
        matching(&folder, pattern)
    }
}

/// A Cargo project in the cache whose one dependency is `name@version`, and that crate's sources.
pub fn registry_crate(setup: &Setup, pinned: &str) -> Result<(PathBuf, PathBuf)> {
    let (name, version) = pinned
        .split_once('@')
        .context("a crate is given as name@version")?;
    let project = cached(setup, &format!("crate/{name}-{version}"), |folder| {
        let manifest = format!(
            "[package]\nname = \"fetch\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n\
             [dependencies]\n{name} = \"={version}\"\n[workspace]\n"
        );
        fs::write(folder.join("lib.rs"), "")?;
        Ok(fs::write(folder.join("Cargo.toml"), manifest)?)
    })?;
    let mut metadata = cargo();
    metadata
        .current_dir(&project)
        .args(["metadata", "--format-version=1"]);
    let ended = process::run(&mut metadata).with_context(|| format!("cannot fetch {pinned}"))?;
    let metadata: serde_json::Value = serde_json::from_str(&ended.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest =
        packages.find_map(|it| it["manifest_path"].as_str().filter(|_| it["name"] == name));
    let sources = manifest.and_then(|manifest| Path::new(manifest).parent());
    Ok((
        project,
        sources.context("cargo did not list the crate")?.into(),
    ))
}

/// The files below `folder` that match a pattern, without symbolic links. There is at least one.
pub fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let root = glob::Pattern::escape(&folder.to_string_lossy());
    let paths = glob::glob(&format!("{root}/{pattern}"))?.flatten();
    let files: Vec<_> = paths
        .filter(|path| path.is_file() && !path.is_symlink())
        .collect();
    ensure!(
        !files.is_empty(),
        "nothing in {} matches {pattern}",
        folder.display()
    );
    Ok(files)
}
