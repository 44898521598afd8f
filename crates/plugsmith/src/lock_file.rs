//! `plugsmith.lock` on the disk.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use plugsmith_build::{Manifest, Options, Selection};
use plugsmith_toolchains::{Lock, LockMode, Setup};

use crate::output::nearby;

/// A project's lock, and the file that it came from or is to go to.
pub struct LockFile {
    pub path: PathBuf,
    pub lock: Lock,
    pub exists: bool,
}

impl LockFile {
    /// Reads the lock at `path`, or else the one beside the manifest.
    pub fn open(manifest: &Manifest, path: Option<PathBuf>, mode: LockMode) -> Result<Self> {
        let path = path.unwrap_or_else(|| manifest.root.join(Lock::FILE_NAME));
        let name = nearby(&path).display();
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {name}"))?),
        };
        if text.is_none() && mode == LockMode::Frozen {
            bail!(
                "--locked needs {name}, which does not exist\n  help: run `plugsmith lock`, and commit the file"
            );
        }
        let lock = Lock::new(text.as_deref(), mode).map_err(|why| {
            anyhow!("cannot read {name}: {why}\n  help: restore it; or delete it, and run `plugsmith lock`")
        })?;
        Ok(Self {
            exists: text.is_some(),
            lock,
            path,
        })
    }

    /// Set-up that obeys this lock, and adds to it.
    pub fn over(&self, setup: &Setup) -> Setup {
        let mut setup = setup.clone();
        setup.catalog.set_lock(Some(self.lock.clone()));
        setup
    }

    /// The first lock of a project, for each target that can be set up here. It is an error if one
    /// that the build wants whole cannot. A build of a part may not need what has failed.
    pub fn begin(&self, manifest: &Manifest, options: &Options) -> Result<()> {
        let whole_of = |targets| Selection {
            targets,
            ..Selection::default()
        };
        let is_whole = options.shard.is_none()
            && options.selection == whole_of(options.selection.targets.clone());
        let (wanted, setup) = (
            options.selection.targets(manifest)?,
            self.over(&options.setup),
        );
        for target in &manifest.targets {
            let locked =
                plugsmith_build::lock(manifest, &whole_of(vec![target.name.clone()]), &setup);
            if is_whole && wanted.iter().any(|it| it.name == target.name) {
                locked?;
            }
        }
        Ok(())
    }

    fn draft(&self) -> std::io::Result<tempfile::NamedTempFile> {
        let folder = std::path::absolute(&self.path)?.with_file_name("");
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(".plugsmith-lock-")
            .permissions(PermissionsExt::from_mode(0o666));
        builder.tempfile_in(folder)
    }

    pub fn is_writable(&self) -> bool {
        self.draft().is_ok()
    }

    /// Replaces the file, whole or not at all.
    pub fn write(&self) -> Result<()> {
        let write = || {
            let mut draft = self.draft()?;
            draft.write_all(self.lock.text().as_bytes())?;
            let real = self
                .path
                .canonicalize()
                .unwrap_or_else(|_| self.path.clone());
            draft.persist(real).map(drop).map_err(|it| it.error)
        };
        write().with_context(|| format!("cannot write {}", nearby(&self.path).display()))
    }
}
