//! What to build, how, and where to put it.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use plugsmith_toolchains::Setup;

use crate::package::Render;
use crate::plan::{Selection, Shard};

/// What to build, how, and where to put it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The part of the matrix.
    pub selection: Selection,
    /// The share of it that this machine builds.
    pub shard: Option<Shard>,
    /// Overrides the manifest's toolchains.
    pub toolchain: Option<String>,
    /// The folder for bundles or shards. Default: `dist` beside the manifest.
    pub out: Option<PathBuf>,
    /// Write the unpacked bundle here instead; with several targets, in a folder for each.
    pub install: Option<PathBuf>,
    /// The tree is for a distribution's packager: it takes no library from the sysroot, gets no
    /// debug flags of ours, and is neither stripped nor signed.
    pub system_package: bool,
    /// The folder for intermediate files. Default: `.plugsmith` beside the manifest.
    pub build_folder: Option<PathBuf>,
    /// The most jobs to run at once. Default: the number of processors.
    pub jobs: Option<NonZeroUsize>,
    /// Overrides the manifest's compiler launcher. Empty for none.
    pub launcher: Option<String>,
    /// Overrides the manifest's signing key.
    pub sign_key: Option<PathBuf>,
    /// Sign nothing, whatever the manifest says: for a bundle that is only to be tested.
    pub unsigned: bool,
    /// A command that passes one more argument to [`serve_cmake`](crate::serve_cmake).
    pub cmake_worker: Vec<OsString>,
    /// How to fill in [`Bundle::findings`](crate::Bundle::findings).
    pub render: Option<Render>,
    /// What set-up may do.
    pub setup: Setup,
}
