//! `plugsmith completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::{Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args) -> Result<Outcome> {
    // Not straight to stdout: the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::command(), "plugsmith", &mut script);
    output::report(&String::from_utf8(script)?)?;
    Ok(Outcome::Pass)
}
