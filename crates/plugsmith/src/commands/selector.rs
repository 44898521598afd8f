//! `plugsmith selector`.

use std::path::PathBuf;

use anyhow::Result;

use crate::outcome::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write the files into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<Outcome> {
    output::paths(plugsmith_package::write_selector(&args.out)?)?;
    Ok(Outcome::Pass)
}
