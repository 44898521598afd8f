//! `plugsmith completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::outcome::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args, mut program: clap::Command) -> Result<Outcome> {
    // Not straight to stdout: the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "plugsmith", &mut script);
    output::report(&String::from_utf8(script)?)?;
    Ok(Outcome::Pass)
}
