//! The options that every command on a project takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use plugsmith_build::manifest::TargetSettings;
use plugsmith_build::{Floor, Manifest, Options, Selection};
use plugsmith_toolchains::LockMode;

use crate::lock_file::LockFile;
use crate::output::nearby;
use crate::{Consent, progress, render};

/// Which project, and what set-up may do for it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Project {
    /// The manifest [default: the nearest plugsmith.toml]
    #[arg(long, value_name = "FILE")]
    pub manifest_path: Option<PathBuf>,
    #[command(flatten)]
    pub consent: Consent,
}

impl Project {
    /// The manifest's file.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(match &self.manifest_path {
            Some(path) if path.is_dir() => path.join(plugsmith_build::manifest::FILE_NAME),
            Some(path) => path.clone(),
            None => {
                Manifest::find(&std::env::current_dir().context("cannot find the current folder")?)?
            }
        })
    }

    pub fn load(&self) -> Result<Manifest> {
        Ok(Manifest::load(nearby(&self.path()?))?)
    }
}

/// A project, a part of its matrix, and the toolchain for it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Matrix {
    #[command(flatten)]
    pub project: Project,
    /// Only this target: a triple, an architecture or a pattern
    #[arg(long, value_name = "T", value_delimiter = ',')]
    pub target: Vec<String>,
    /// Only this plugin
    #[arg(long, value_name = "P", value_delimiter = ',')]
    pub plugin: Vec<String>,
    /// Only this CPU variant
    #[arg(long, value_name = "V", value_delimiter = ',')]
    pub variant: Vec<String>,
    /// Only this backend, even if it is optional and must be set up first
    #[arg(long, value_name = "B", value_delimiter = ',')]
    pub backend: Vec<String>,
    /// No backend but those that --backend names
    #[arg(long)]
    pub no_default_backends: bool,
    /// Build for this CPU instead of the manifest's floor; `--variant floor` builds nothing higher
    #[arg(long, value_name = "CPU", conflicts_with = "floor_cflags")]
    pub floor: Option<String>,
    /// That CPU as compiler flags state it, such as Yocto's TUNE_CCARGS
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub floor_cflags: Option<String>,
    /// A toolchain's name, an OE SDK's environment-setup-* file, or `env`
    #[arg(long, value_name = "X")]
    pub toolchain: Option<String>,
}

impl Matrix {
    pub fn selection(&self) -> Selection {
        Selection {
            targets: self.target.clone(),
            plugins: self.plugin.clone(),
            variants: self.variant.clone(),
            backends: self.backend.clone(),
            no_default_backends: self.no_default_backends,
            floor: (self.floor.clone().map(Floor::Named))
                .or(self.floor_cflags.clone().map(Floor::Flags)),
        }
    }
}

/// Which lock file, and whether it may change.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Locking {
    /// Fail where the lock file would have to change, or this machine differs from it
    #[arg(long)]
    pub locked: bool,
    /// The lock file [default: plugsmith.lock beside the manifest]
    #[arg(long, value_name = "FILE", env = "PLUGSMITH_LOCK_FILE")]
    pub lock_file: Option<PathBuf>,
}

/// What to build, and how the build uses this machine.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Build {
    #[command(flatten)]
    pub matrix: Matrix,
    #[command(flatten)]
    locking: Locking,
    /// The most jobs to run at once, sub-builds included [default: the number of processors]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The folder for intermediate files [default: .plugsmith beside the manifest]
    #[arg(long, value_name = "DIR", env = "PLUGSMITH_BUILD_DIR")]
    build_dir: Option<PathBuf>,
    /// A program to put before each compiler, such as sccache, ccache or distcc
    #[arg(long, value_name = "PROGRAM", env = "PLUGSMITH_LAUNCHER")]
    launcher: Option<String>,
}

impl Build {
    /// The options of a build that writes archives into `dist`.
    pub fn options(&self) -> Result<Options> {
        // This program is plugsmith or xtask, and both take `build`.
        let program = std::env::current_exe().context("cannot find this program")?;
        Ok(Options {
            selection: self.matrix.selection(),
            toolchain: self.matrix.toolchain.clone(),
            build_folder: self.build_dir.clone(),
            jobs: self.jobs,
            launcher: self.launcher.clone(),
            cmake_worker: vec![program.into(), "build".into(), "--cmake-order".into()],
            render: Some(render::report),
            setup: self.matrix.project.consent.setup(),
            ..Options::default()
        })
    }

    /// Builds the project, with its progress on stderr.
    pub fn run(&self, options: &Options) -> Result<(Manifest, plugsmith_build::Outcome)> {
        let manifest = self.matrix.project.load()?;
        let build = |options: &Options| {
            progress::showing(|events| plugsmith_build::build(&manifest, options, events))
        };
        let Locking { locked, lock_file } = self.locking.clone();
        // A distribution pins its own tools.
        if options.system_package && !locked {
            let outcome = build(options)?;
            return Ok((manifest, outcome));
        }
        let mode = if locked {
            LockMode::Frozen
        } else {
            LockMode::Extend
        };
        let file = LockFile::open(&manifest, lock_file, mode)?;
        let is_declared =
            |target: &TargetSettings| manifest.targets.iter().any(|it| it.name == target.name);
        // The file is for what the manifest says, and not for one build's other choices.
        let may_write = !locked
            && options.toolchain.is_none()
            && options
                .selection
                .targets(&manifest)?
                .iter()
                .all(is_declared);
        let mut written = None;
        if may_write && !file.exists && file.is_writable() {
            file.begin(&manifest, options)?;
            // Before any job, which might take a file that appears later for a changed source.
            if file.lock.has_changed() {
                file.write()?;
                written = Some(file.lock.text());
            }
        }
        let setup = file.over(&options.setup);
        let outcome = build(&Options {
            setup,
            ..options.clone()
        })?;
        file.lock.keep_unused();
        let has_grown = file.lock.has_changed() && written != Some(file.lock.text());
        if may_write && has_grown && file.is_writable() {
            file.write()?;
        }
        Ok((manifest, outcome))
    }
}
