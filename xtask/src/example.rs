//! `cargo xtask example`: builds other people's projects from `examples/`, and checks the results.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::repository;

#[derive(clap::Args)]
pub struct Args {
    /// Which to build and check [default: all]
    #[arg(value_enum)]
    examples: Vec<Example>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Example {
    Ggml,
    Vkfft,
}

impl Example {
    /// Its folder, and the `plugsmith` commands that must pass there.
    fn checks(self) -> (&'static str, [&'static str; 2]) {
        match self {
            // The OpenCL backend refuses PoCL, so it is built and audited, for the floor alone.
            Self::Ggml => (
                "ggml",
                ["test --strict --plugin ggml-cpu", "build --variant armv8-a"],
            ),
            Self::Vkfft => (
                "vkfft",
                [
                    "test --strict --target aarch64",
                    "build --target x86_64 --backend hip",
                ],
            ),
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let all = Example::value_variants();
    for example in if args.examples.is_empty() {
        all
    } else {
        &args.examples
    } {
        let (name, commands) = example.checks();
        let manifest = repository()
            .join("examples")
            .join(name)
            .join("plugsmith.toml");
        for command in commands {
            eprintln!("== {name}: plugsmith {command}");
            let words = ["plugsmith"]
                .into_iter()
                .chain(command.split(' '))
                .chain(["--manifest-path"]);
            let status = plugsmith::run(words.map(OsString::from).chain([manifest.clone().into()]));
            ensure!(
                status == ExitCode::SUCCESS,
                "`plugsmith {command}` failed for {name}"
            );
        }
    }
    Ok(())
}
