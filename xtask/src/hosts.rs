//! Building on new machines, and running on old ones. `xtask/hosts/run.sh` does the work.

use std::process::Command;

use anyhow::Result;
use plugsmith::Consent;

use crate::program::Program;
use crate::workspace::install_absent;
use crate::{execute, repository};

/// Each needs what those before it have made.
const STEPS: [&str; 6] = [
    "debian-12",
    "debian-13",
    "no-apt",
    "same-bytes",
    "debian-11",
    "glibc-2.28",
];

#[derive(clap::Args)]
pub struct Args {
    /// The steps to take. It needs root and about 12 GB in the cache
    #[arg(value_parser = STEPS, default_values = STEPS)]
    steps: Vec<String>,
    #[command(flatten)]
    program: Program,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args) -> Result<()> {
    let setup = args.consent.setup();
    install_absent(&["debootstrap".to_owned()], &setup)?;
    let mut script = Command::new(repository().join("xtask/hosts/run.sh"));
    script.arg(args.program.path()?);
    script.arg(std::path::absolute(setup.cache)?.join("xtask/hosts"));
    execute(script.args(args.steps))
}
