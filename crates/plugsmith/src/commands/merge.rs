//! `plugsmith merge`.

use std::path::PathBuf;

use anyhow::Result;

use crate::outcome::Outcome;
use crate::output::Format;
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// Folders that `build --shard` wrote, or folders that hold those
    #[arg(value_name = "DIR", required = true)]
    shards: Vec<PathBuf>,
    /// The folder for the bundles
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Sign the bundles with this minisign secret key
    #[arg(long, value_name = "FILE", env = "PLUGSMITH_SIGN_KEY")]
    sign_key: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    let outcome = progress::showing(|events| {
        plugsmith_build::merge_with(
            &args.shards,
            &args.out,
            args.sign_key.as_deref(),
            Some(crate::render::report),
            events,
        )
    })?;
    super::build::report(&outcome, args.format)
}
