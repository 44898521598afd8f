//! `plugsmith init`.

use std::path::PathBuf;

use anyhow::Result;

use crate::outcome::Outcome;
use crate::{Consent, output};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder, which also names it
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    // Nothing needs them yet, but a script may pass them to every command on a project.
    #[command(flatten)]
    _consent: Consent,
}

pub fn run(args: Args) -> Result<Outcome> {
    for path in plugsmith_build::init(&args.folder)? {
        output::note(&format!("wrote {}", path.display()));
    }
    output::note("`plugsmith build` in that folder compiles, audits and bundles it");
    Ok(Outcome::Pass)
}
