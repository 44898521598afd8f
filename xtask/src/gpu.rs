//! `cargo xtask gpu`: the checks of device code that are too heavy for the tests.
//!
//! The comparison with a real driver is `xtask/gpu/driver.sh`, since a machine with a GPU may have no Rust.

pub mod published;
mod report;
mod sycl;
mod tools;

use anyhow::Result;

use crate::download::setup;
use crate::program::Program;

#[derive(clap::Args)]
pub struct Args {
    check: Check,
    #[command(flatten)]
    program: Program,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Check {
    /// Compare with cuobjdump and clang-offload-bundler on published libraries (downloads 300 MB)
    Published,
    /// Check libraries built by DPC++ (installs 3 GB with micromamba, under Intel's licence)
    Sycl,
}

pub fn run(args: Args) -> Result<()> {
    let program = args.program.path()?;
    match args.check {
        Check::Published => published::compare(&program, &setup()),
        Check::Sycl => sycl::check(&program, &setup()),
    }
}
