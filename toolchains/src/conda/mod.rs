//! conda-forge's packages, installed into the cache by micromamba: no root, and no conda.

mod channel;
mod micromamba;

use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_cpu::Arch;
use serde::Deserialize;

use crate::error::At;
use crate::lock::{Pin, Request};
use crate::pinned::{self, Source};
use crate::store::{children, descendants, file_name};
use crate::{Error, Result, Setup, Target, store, watch};
use micromamba::Micromamba;

/// The folder of an environment that has the licence files of each package.
const LICENSES: &str = ".licenses";

/// conda's name for an architecture, where conda-forge has compilers on it and for it.
pub(crate) fn platform(arch: Arch) -> Option<&'static str> {
    match arch {
        Arch::X86_64 => Some("linux-64"),
        Arch::Aarch64 => Some("linux-aarch64"),
        Arch::Arm | Arch::Riscv64 => None,
    }
}

/// Whether conda-forge has programs for this machine.
pub(crate) fn available() -> bool {
    platform(Target::host().arch()).is_some()
}

/// Packages for this machine, with all that they depend on.
pub(crate) struct Environment<'a> {
    pub specs: &'a [String],
    /// What to call it, and what to do on a machine that cannot fetch it.
    pub what: &'a str,
    pub help: &'a str,
    /// Changes the installed files, before they are first used.
    pub adapt: fn(&Path) -> Result<()>,
}

/// What micromamba says of a package.
#[derive(Deserialize)]
pub(crate) struct Record {
    pub name: String,
    pub version: String,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
    #[serde(default)]
    sha256: String,
    #[serde(default)]
    size: u64,
    /// Once it is installed.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    extracted_package_dir: Option<PathBuf>,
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
fn build(pin: &Pin) -> &str {
    let stem = pin.file_name().trim_end_matches(".conda");
    let stem = stem.trim_end_matches(".tar.bz2");
    stem.rsplit('-').next().unwrap_or_default()
}

pub(crate) fn purl(pin: &Pin) -> String {
    let subdir = pin.file.split('/').next().unwrap_or_default();
    let (name, version, build) = (&pin.name, &pin.version, build(pin));
    format!("pkg:conda/{name}@{version}?build={build}&channel=conda-forge&subdir={subdir}")
}

pub(crate) fn request(specs: &[String]) -> Request {
    let host = platform(Target::host().arch()).unwrap_or_default();
    Request::new("conda-forge", host, specs)
}

impl Environment<'_> {
    /// Returns its folder and its packages, after fetching them if need be.
    pub fn fetch(&self, setup: &Setup) -> Result<(PathBuf, Vec<Pin>)> {
        let is_spec = |spec: &String| {
            spec.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && !spec.contains([':', '/'])
        };
        if let Some(odd) = self.specs.iter().find(|spec| !is_spec(spec)) {
            return Err(Error::Invalid(format!(
                "`{odd}` is not the name of a package"
            )));
        }
        if !available() {
            return Err(Error::missing(self.what, self.help));
        }
        pinned::fetch(self, setup)
    }

    fn micromamba(&self, setup: &Setup) -> Result<Micromamba> {
        setup.online_for(self.what)?;
        Micromamba::find(setup).map_err(|error| match error {
            Error::Missing { what, help } => {
                let note = format!("conda-forge has it, but {what} is missing: {help}");
                Error::missing(self.what, format!("{}\n  note: {note}", self.help))
            }
            other => other,
        })
    }

    fn failed(&self, error: Error) -> Error {
        let Error::Command { output, .. } = error else {
            return error;
        };
        let said = micromamba::complaints(&output).join("\n    ");
        let mirror = format!(
            "set {} to the address of a mirror of conda-forge",
            channel::SETTING
        );
        let help = format!(
            "{}; or {mirror}\n  note: micromamba could not get it:\n    {said}",
            self.help
        );
        Error::missing(self.what, help)
    }
}

/// Holds what micromamba would install, or has installed, to the pins.
fn compare(records: &[Record], pins: &[Pin]) -> Result<()> {
    for pin in pins {
        match records.iter().find(|record| record.name == pin.name) {
            Some(record) if record.sha256 == pin.sha256 => {}
            Some(record) => return Err(pinned::refused(&pin.file, &record.sha256, &pin.sha256)),
            None => return Err(Error::Invalid(format!("micromamba left out {}", pin.file))),
        }
    }
    match records.len() == pins.len() {
        true => Ok(()),
        false => Err(Error::Invalid(
            "micromamba added a package that is not pinned".into(),
        )),
    }
}

impl Source for Environment<'_> {
    fn category(&self) -> (&str, &str) {
        ("conda", Target::host().names().machine)
    }

    fn request(&self) -> Request {
        request(self.specs)
    }

    fn resolve(&self, setup: &Setup) -> Result<Vec<Pin>> {
        let doing = format!("choosing conda-forge's packages for {}", self.what);
        let records = self.micromamba(setup)?.solve(self.specs, &doing, setup);
        let records = records.map_err(|error| self.failed(error))?;
        Ok(records.iter().map(Record::pin).collect())
    }

    fn fill(&self, pins: &[Pin], draft: &Path, path: &Path, setup: &Setup) -> Result<()> {
        let micromamba = self.micromamba(setup)?;
        let exact = |pin: &Pin| format!("{}=={}={}", pin.name, pin.version, build(pin));
        let specs: Vec<_> = ["--no-deps".into()]
            .into_iter()
            .chain(pins.iter().map(exact))
            .collect();
        // micromamba holds each download to the channel's index, and the index is held to the
        // pins before anything is installed.
        let doing = format!("looking up {} on conda-forge", self.what);
        let records = micromamba
            .solve(&specs, &doing, setup)
            .map_err(|it| self.failed(it))?;
        compare(&records, pins)?;
        let bytes: u64 = records.iter().map(|record| record.size).sum();
        watch::ensure_room(3 * bytes, self.what, setup)?;
        let doing = format!(
            "downloading and unpacking {}: {} packages, {} MB",
            self.what,
            pins.len(),
            bytes.div_ceil(1_000_000)
        );
        let work = draft.join(".work");
        let made = micromamba.create(&specs, (&work, path), &doing, setup);
        let made = made.map_err(|error| self.failed(error))?;
        for child in children(&made) {
            fs::rename(&child, draft.join(file_name(&child))).at(&child)?;
        }
        let records: Vec<_> = installed(draft).collect();
        compare(&records, pins)?;
        let licenses = draft.join(LICENSES);
        fs::create_dir(&licenses).at(&licenses)?;
        for record in records {
            let from = record
                .extracted_package_dir
                .map(|it| it.join("info/licenses"));
            if let Some(from) = from.filter(|it| it.starts_with(&work) && it.is_dir()) {
                fs::rename(&from, licenses.join(&record.name)).at(&from)?;
            }
        }
        fs::remove_dir_all(&work).at(&work)?;
        (self.adapt)(draft)
    }
}

/// A program of an environment. A script names its Python by a path that may be too long for the
/// kernel, or hold a space, so it is run through that Python.
pub(crate) fn program(root: &Path, names: &[String], setup: &Setup) -> Result<Option<PathBuf>> {
    let found = crate::process::find_in(&[root.join("bin")], names);
    let python = root.join("bin/python3");
    let is_script = |file: &Path| {
        python.exists()
            && crate::debian::relocate::header(file).is_none()
            && fs::read_to_string(file)
                .is_ok_and(|it| it.lines().take(2).any(|it| it.contains("python")))
    };
    match found {
        Some(file) if is_script(&file) => {
            let name = file_name(&file);
            let script = crate::process::wrapper(&python, &[crate::process::word(&file)]);
            Ok(Some(
                store::scripts(&[(name.clone(), script)], setup)?.join(name),
            ))
        }
        other => Ok(other),
    }
}
