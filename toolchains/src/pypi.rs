//! Wheels from PyPI, unpacked into the cache. They are used as archives: installing them runs none of their code.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::At;

use crate::debian::{Purpose, Tree};
use crate::lock::{Pin, Request};
use crate::pinned::{self, Source};
use crate::process::{output, which};
use crate::setup::HostTool;
use crate::{Error, Libc, Result, Setup, Target, folder, hash, store, watch};

/// A Python that has pip. It is fetched if this machine lacks one.
pub(crate) fn python(host_tool: HostTool, setup: &Setup) -> Result<PathBuf> {
    if let Some(python) = which("python3")
        && output(Command::new(&python).args(["-m", "pip", "--version"])).is_ok()
    {
        return Ok(python);
    }
    let tree = Tree::new(Purpose::Host, &Target::host(), &["python3-pip"]);
    let root = tree.fetch(
        "pip",
        "install Python 3 with pip",
        host_tool,
        &setup.unlocked(),
    )?;
    Ok(root.join("usr/bin/python3"))
}

pub(crate) fn pip(host_tool: HostTool, setup: &Setup) -> Result<Command> {
    let mut command = Command::new(python(host_tool, setup)?);
    // Python would otherwise rewrite files of the cache's copy of itself.
    command.args(["-B", "-m", "pip"]);
    Ok(command)
}

/// Pinned wheels for one target, without their dependencies.
pub(crate) struct Wheels<'a> {
    pub requirements: &'a [String],
    pub target: &'a Target,
    /// Further names for files, by their paths in the wheels.
    pub links: BTreeMap<String, String>,
    /// A text to add to their licence files.
    pub notice: Option<&'a String>,
}

impl Wheels<'_> {
    pub fn request(&self) -> Request {
        let api = self.target.android_api().map(|api| api.to_string());
        let platform = self.target.multiarch() + &api.unwrap_or_default();
        Request::new("pypi", &platform, self.requirements)
    }

    /// pip takes a platform tag literally, so every glibc release that a wheel may name is given.
    fn platforms(&self) -> Vec<String> {
        let machine = self.target.names().machine;
        match (self.target.android_abi(), self.target.android_api()) {
            (Some(abi), Some(api)) => {
                let abi = abi.replace('-', "_");
                (21..=api.min(99))
                    .rev()
                    .map(|api| format!("android_{api}_{abi}"))
                    .collect()
            }
            _ if self.target.libc() == Libc::Musl => [2, 1]
                .map(|minor| format!("musllinux_1_{minor}_{machine}"))
                .into(),
            _ => (5..=36)
                .map(|minor| format!("manylinux_2_{minor}_{machine}"))
                .chain([format!("manylinux2014_{machine}")])
                .collect(),
        }
    }

    /// Returns the folder, after fetching the wheels if need be.
    pub fn fetch(
        &self,
        what: &str,
        help: &str,
        host_tool: HostTool,
        setup: &Setup,
    ) -> Result<PathBuf> {
        let multiarch = self.target.multiarch();
        let download = Download {
            wheels: self,
            multiarch: &multiarch,
            what,
            help,
            host_tool,
            folder: OnceCell::new(),
        };
        pinned::fetch(&download, setup).map(|(root, _)| root)
    }

    /// Gives the unpacked files their further names, and their notice.
    fn complete(&self, root: &Path) -> Result<()> {
        // pip ties a script to the Python that ran it, which the cache may outlive.
        for script in self.links.values().filter(|file| file.starts_with("bin/")) {
            let file = root.join(script);
            if let Ok(text) = fs::read_to_string(&file)
                && text.lines().take(2).any(|line| line.contains("python"))
            {
                fs::write(&file, format!("#!/usr/bin/env python3\n{text}")).at("write", &file)?;
            }
        }
        // A hard link, because a library with no soname is needed under the name linked to.
        for (link, file) in &self.links {
            let (link, file) = (root.join(link), root.join(file));
            let folder = link.parent().unwrap_or(root);
            fs::create_dir_all(folder).at("create", folder)?;
            fs::hard_link(&file, &link).at("link to", &file)?;
        }
        if let Some(notice) = self.notice {
            for record in records(root) {
                let file = record.join("NOTICE.plugsmith");
                fs::write(&file, notice).at("write", &file)?;
            }
        }
        Ok(())
    }
}

/// Wheels on their way into the cache.
struct Download<'a> {
    wheels: &'a Wheels<'a>,
    multiarch: &'a str,
    what: &'a str,
    help: &'a str,
    host_tool: HostTool,
    /// Holds the files between their download and their unpacking, with the lock that guards it.
    folder: OnceCell<(tempfile::TempDir, fs::File)>,
}

impl Download<'_> {
    /// pip, with what both its download and its installation are told.
    fn pip(&self, action: &str, scratch: &Path, setup: &Setup) -> Result<Command> {
        let mut pip = pip(self.host_tool, setup)?;
        pip.args([
            action,
            "--quiet",
            "--disable-pip-version-check",
            "--no-input",
        ]);
        pip.args(["--no-deps", "--only-binary=:all:", "--python-version=3.11"]);
        let platforms = self.wheels.platforms().into_iter();
        pip.args(platforms.map(|tag| format!("--platform={tag}")));
        pip.env("TMPDIR", scratch);
        Ok(pip)
    }

    /// The folder with the wheels of `requirements`, which are downloaded once.
    fn files(&self, requirements: &[String], setup: &Setup) -> Result<&Path> {
        if let Some((folder, _)) = self.folder.get() {
            return Ok(folder.path());
        }
        setup.online_for(self.what)?;
        let name = hash::digest([self.wheels.request().to_string()]);
        let path = setup.root()?.join("wheels").join(name);
        let lock = store::lock(&path, setup)?;
        let folder = store::draft(&path)?;
        let mut pip = self.pip("download", folder.path(), setup)?;
        pip.arg("--dest")
            .arg(folder.path())
            .arg("--")
            .args(requirements);
        let doing = format!("downloading {}: {}", self.what, requirements.join(", "));
        watch::output(&mut pip, &doing, folder.path(), setup).map_err(|it| self.failed(it))?;
        Ok(self.folder.get_or_init(|| (folder, lock)).0.path())
    }

    fn failed(&self, error: Error) -> Error {
        let Error::Command { output, .. } = error else {
            return error;
        };
        // A network's failure is only a warning, before "no matching distribution".
        let last = |kind| output.lines().rfind(|line| line.starts_with(kind));
        let said: Vec<_> = ["WARNING", "ERROR"].into_iter().filter_map(last).collect();
        let said = if said.is_empty() {
            output.clone()
        } else {
            said.join("\n    ")
        };
        let help = format!("{}\n  note: pip could not get it:\n    {said}", self.help);
        Error::missing(self.what, help)
    }
}

impl Source for Download<'_> {
    fn category(&self) -> (&str, &str) {
        ("pypi", self.multiarch)
    }

    fn request(&self) -> Request {
        self.wheels.request()
    }

    fn layout(&self) -> String {
        format!("{:?} {:?}", self.wheels.links, self.wheels.notice)
    }

    fn resolve(&self, setup: &Setup) -> Result<Vec<Pin>> {
        let mut files = folder::children(self.files(self.wheels.requirements, setup)?);
        files.retain(|file| file.extension().is_some_and(|it| it == "whl"));
        let pin = |path: &PathBuf| {
            // NAME-VERSION-TAGS.whl
            let file = folder::file_name(path);
            let mut parts = file.split('-');
            Ok(Pin {
                name: parts
                    .next()
                    .unwrap_or_default()
                    .replace('_', "-")
                    .to_lowercase(),
                version: parts.next().unwrap_or_default().to_owned(),
                sha256: hash::sha256(path)?,
                file,
            })
        };
        files.iter().map(pin).collect()
    }

    fn fill(&self, pins: &[Pin], root: &Path, _: &Path, setup: &Setup) -> Result<()> {
        let exact: Vec<_> = pins
            .iter()
            .map(|it| format!("{}=={}", it.name, it.version))
            .collect();
        let folder = self.files(&exact, setup)?;
        let files: Vec<_> = pins
            .iter()
            .map(|pin| folder.join(pin.file_name()))
            .collect();
        for (pin, file) in pins.iter().zip(&files) {
            if !file.exists() {
                let why = format!("pip chose another file than the pinned {}", pin.file);
                return Err(Error::missing(
                    self.what,
                    format!("{why}; run `plugsmith lock --update`"),
                ));
            }
            pinned::verify(file, &pin.file, &pin.sha256)?;
        }
        let mut pip = self.pip("install", folder, setup)?;
        pip.args(["--no-index", "--no-compile", "--no-user", "--target"]);
        pip.arg(root).arg("--").args(files);
        let doing = format!("unpacking {}", self.what);
        watch::output(&mut pip, &doing, folder, setup).map_err(|it| self.failed(it))?;
        self.wheels.complete(root)
    }
}

/// The `.dist-info` folder of each wheel that was unpacked in `root`.
pub(crate) fn records(root: &Path) -> Vec<PathBuf> {
    let mut folders = folder::children(root);
    folders.retain(|path| path.extension().is_some_and(|it| it == "dist-info"));
    folders
}
