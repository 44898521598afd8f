//! The process in which the `cmake` crate runs.
//!
//! That crate is made for build scripts: it reads the environment, prints to standard output and
//! panics when CMake fails. In a process of its own none of that matters, and the parent gets
//! the compiler's whole output through a pipe.

use std::path::{Path, PathBuf};

use plugsmith_os::At;
use serde::{Deserialize, Serialize};

use crate::{Error, folder};

/// What the parent asks for.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub source: PathBuf,
    /// CMake's own folder is `build` in here.
    pub out: PathBuf,
    pub compiler: PathBuf,
    pub triple: String,
    pub defines: Vec<(String, String)>,
    pub ninja_arguments: Vec<String>,
}

/// A worker outlives a parent that is killed alone, and holds this until its Ninja has stopped.
pub fn lock_file(out: &Path) -> PathBuf {
    out.with_file_name("cmake.lock")
}

/// Whether a line is what the `cmake` crate prints for Cargo, and not CMake's or a compiler's.
pub fn is_cargo_output(line: &str) -> bool {
    let shows_variable = line.split_once(" = ").is_some_and(|(name, value)| {
        name.contains("CMAKE")
            && !name.contains(' ')
            && (value == "None" || value.starts_with("Some("))
    });
    shows_variable
        || ["cargo:", "running: ", "CMake project was already"]
            .iter()
            .any(|start| line.starts_with(start))
}

/// Carries out the request in `file`, and tells whether CMake succeeded.
///
/// This takes over the process: it prints, and silences panics.
pub fn serve(file: &Path) -> Result<bool, Error> {
    let request: Request = serde_json::from_slice(&std::fs::read(file).at("read", file)?)
        .map_err(|error| Error::Input(format!("{}: {error}", file.display())))?;
    let _lock = folder::lock(&lock_file(&request.out), || ())?;
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.to_string();
        // When CMake itself failed it has said why already.
        if !message.contains("did not execute successfully") {
            eprintln!(
                "{}",
                message
                    .lines()
                    .skip(1)
                    .find(|line| !line.is_empty())
                    .unwrap_or(&message)
            );
        }
    }));
    Ok(std::panic::catch_unwind(|| {
        let mut compiler = cc::Build::new();
        compiler
            .compiler(&request.compiler)
            .out_dir(&request.out)
            .cargo_warnings(false);
        let mut config = cmake::Config::new(&request.source);
        config
            .target(&request.triple)
            .host(&request.triple)
            .out_dir(&request.out)
            .generator("Ninja")
            .profile("Release");
        config
            .init_c_cfg(compiler.clone())
            .init_cxx_cfg(compiler)
            .no_default_flags(true);
        config.always_configure(false).no_build_target(true);
        config
            .configure_arg("--no-warn-unused-cli")
            .configure_arg("-Wno-dev");
        for (name, value) in &request.defines {
            config.define(name, value);
        }
        for argument in &request.ninja_arguments {
            config.build_arg(argument);
        }
        config.build();
    })
    .is_ok())
}
