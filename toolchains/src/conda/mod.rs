//! conda-forge's packages, installed into the cache by micromamba: no root, and no conda.

mod channel;
mod micromamba;
pub(crate) mod record;

use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::folder::{children, file_name};
use crate::lock::{Pin, Request};
use crate::pinned::{self, Source};
use crate::setup::HostTool;
use crate::{Error, Result, Setup, Target, store, watch};
use micromamba::Micromamba;
use record::{LICENSES, build};

pub(crate) use channel::platform;
pub(crate) use record::{Record, installed, purl};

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
    pub host_tool: HostTool,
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
        Micromamba::find(self.host_tool, setup).map_err(|error| match error {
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
            fs::rename(&child, draft.join(file_name(&child))).at("rename", &child)?;
        }
        let records: Vec<_> = installed(draft).collect();
        compare(&records, pins)?;
        let licenses = draft.join(LICENSES);
        fs::create_dir(&licenses).at("create", &licenses)?;
        for record in records {
            let from = record
                .extracted_package_dir
                .map(|it| it.join("info/licenses"));
            if let Some(from) = from.filter(|it| it.starts_with(&work) && it.is_dir()) {
                fs::rename(&from, licenses.join(&record.name)).at("rename", &from)?;
            }
        }
        fs::remove_dir_all(&work).at("remove", &work)?;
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
