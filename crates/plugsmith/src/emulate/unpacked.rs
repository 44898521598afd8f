//! The files of a report, where a loader can open them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use plugsmith_audit::{FileReport, Origin, Report};

use super::verdicts::device_of;

/// The report's files on disk: those that lie in archives are copied to a temporary folder.
pub struct Unpacked {
    _folder: tempfile::TempDir,
    /// By archive and member.
    copies: BTreeMap<(String, String), PathBuf>,
    /// The members of each archive that have a soname.
    sonames: BTreeMap<(String, String), Vec<String>>,
}

impl Unpacked {
    pub fn new(report: &Report) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let packed = || report.files.iter().filter(|file| file.location.is_none());
        let mut archives: Vec<_> = packed()
            .filter(|f| device_of(f).is_ok())
            .map(|f| &f.path)
            .collect();
        archives.dedup();
        let mut copies = BTreeMap::new();
        for (index, archive) in archives.into_iter().enumerate() {
            let into = folder.path().join(index.to_string());
            let limits = plugsmith_input::Limits::default();
            let copy = |member: &plugsmith_input::Member| {
                let name = member.location.member.clone().unwrap_or_default();
                write_below(
                    &into,
                    member.location.member.as_deref().unwrap_or(member.path),
                    member.bytes,
                )
                .map(|path| ((archive.clone(), name), path))
            };
            let container = plugsmith_input::read(Path::new(archive), &limits, copy)?;
            copies.extend(container.binaries().into_iter().flatten().cloned());
        }
        let mut sonames = BTreeMap::<_, Vec<_>>::new();
        for file in packed() {
            if let Some(soname) = file.facts.as_ref().and_then(|facts| facts.soname.clone()) {
                sonames
                    .entry((file.path.clone(), soname))
                    .or_default()
                    .extend(file.member.clone());
            }
        }
        Ok(Self {
            _folder: folder,
            copies,
            sonames,
        })
    }

    fn copy_of(&self, archive: &str, member: &str) -> Option<PathBuf> {
        self.copies.get(&(archive.into(), member.into())).cloned()
    }

    pub fn locate(&self, file: &FileReport) -> Option<PathBuf> {
        let copy = || self.copy_of(&file.path, file.member.as_deref().unwrap_or_default());
        file.location.clone().or_else(copy)
    }

    /// The files that the audit resolved the closure to. An archive's links are not copied, so a
    /// library that is reached through one is found by its soname.
    pub fn dependencies(&self, file: &FileReport) -> Vec<(String, PathBuf)> {
        let member = file.member.as_deref().unwrap_or_default();
        let container = member.strip_suffix(&file.key).unwrap_or_default();
        let resolve = |dependency: &plugsmith_audit::Dependency| {
            let packed = || {
                let path = dependency
                    .path
                    .as_ref()
                    .filter(|_| dependency.origin == Origin::Input)?;
                let path = format!("{container}{}", path.trim_start_matches('/'));
                let folder = Path::new(&path).parent();
                let named = self
                    .sonames
                    .get(&(file.path.clone(), dependency.soname.clone()));
                let nearest = named
                    .and_then(|all| all.iter().max_by_key(|m| Path::new(m).parent() == folder));
                self.copy_of(&file.path, &path)
                    .or_else(|| self.copy_of(&file.path, nearest?))
            };
            Some((
                dependency.soname.clone(),
                dependency.location.clone().or_else(packed)?,
            ))
        };
        file.closure.iter().filter_map(resolve).collect()
    }
}

/// Writes a member at its own path below `folder`, unless that path would lead elsewhere.
fn write_below(folder: &Path, member: &str, bytes: &[u8]) -> Option<PathBuf> {
    let is_plain = |part| matches!(part, Component::Normal(_));
    let path = Path::new(member)
        .components()
        .all(is_plain)
        .then(|| folder.join(member))?;
    std::fs::create_dir_all(path.parent()?).ok()?;
    std::fs::write(&path, bytes).ok().map(|()| path)
}
