//! The plugsmith that the corpus and the benchmarks run.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use plugsmith_os::process;

use crate::cargo;

#[derive(clap::Args)]
pub struct Program {
    /// The plugsmith to run [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
}

impl Program {
    /// Its absolute path, after building it if none was given.
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(program) = &self.program {
            return program
                .canonicalize()
                .with_context(|| format!("cannot find {}", program.display()));
        }
        let mut build = cargo();
        build.args([
            "build",
            "--release",
            "--package=plugsmith",
            "--message-format=json-render-diagnostics",
        ]);
        let ended = process::run_attached(build.stdout(Stdio::piped()))?;
        let messages =
            serde_json::Deserializer::from_str(&ended.stdout).into_iter::<serde_json::Value>();
        let programs = messages
            .flatten()
            .filter_map(|it| it["executable"].as_str().map(PathBuf::from));
        programs.last().context("cargo built no program")
    }
}
