//! `plugsmith doctor`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use plugsmith_toolchains::{Needs, Target, resolve};

use crate::consent::Consent;
use crate::outcome::Outcome;
use crate::output;
use crate::own_file::OwnFile;

#[derive(clap::Args)]
pub struct Args {
    /// The board's target triple
    #[arg(long, value_name = "TRIPLE")]
    target: Target,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// A toolchain's name, the path of an OE SDK's environment-setup-* file, or `env`
    #[arg(long, value_name = "X")]
    toolchain: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args) -> Result<Outcome> {
    let out = args.out.display();
    ensure!(
        !args.out.is_dir(),
        "{out} is a folder; --out names the file, such as {}",
        args.out.join("plugsmith-doctor").display()
    );
    let mut file = OwnFile::new(&args.out, is_doctor)?;
    let (choice, setup) = (args.toolchain.as_deref(), args.consent.setup());
    let toolchain = resolve(&args.target, choice, &Needs::default(), &setup)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let doctor = scratch.path().join("plugsmith-doctor");
    plugsmith_harness::build_doctor(&toolchain, &doctor)?;
    file.executable = true;
    file.write(&std::fs::read(&doctor).context("cannot read the doctor")?)?;
    output::note(&format!(
        "wrote {out}; on the board, run it with `--capture device.json`"
    ));
    Ok(Outcome::Pass)
}

/// Every release's doctor is an ELF file that has its name and this option in its help.
fn is_doctor(file: &[u8]) -> bool {
    let has = |text: &[u8]| file.windows(text.len()).any(|it| it == text);
    file.starts_with(b"\x7fELF") && has(b"Usage: plugsmith-doctor") && has(b"--capture")
}
