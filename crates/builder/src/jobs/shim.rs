//! Compilers for other build systems: scripts that carry the target's and the variant's flags.
//!
//! Flags in variables are lost to a Makefile that sets `CFLAGS`, to a `CMakeLists.txt` that sets
//! `CMAKE_C_FLAGS`, and to every layer that splits at spaces or expands `$ORIGIN`. In the compiler
//! itself they are not. They come first, so that a build's own flags still win.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use plugsmith_os::{At, shell};

use super::flags::{Flags, Paths};
use super::process::tracked_environment;
use super::{Done, Job, compile};
use crate::folder;
use crate::manifest::Recipe;
use crate::plan::Cell;
use crate::slots::IN_SLOT;
use crate::stamp::digest;
use crate::words::word;

pub const CC: &str = "plugsmith-cc";
pub const CXX: &str = "plugsmith-c++";

/// Names a folder in which each run leaves its working folder and arguments, separated by NULs.
const LOG: &str = "PLUGSMITH_COMPILER_LOG";

/// The `cc` crate names the baseline CPU on every line, which would take the variant away again.
const WITHOUT_BASELINE: &str = r#"for argument; do
    shift
    case $argument in
    -march=x86-64|-march=armv7-a|-mfpu=vfpv3-d16|-march=rv64gc) ;;
    *) set -- "$@" "$argument" ;;
    esac
done
"#;

/// A cell's C and C++ compilers.
pub struct Shims {
    pub folder: PathBuf,
    pub flags: Flags,
    /// Changes with anything that changes what they compile.
    pub compile_key: String,
    /// What they add to the link of a shared library.
    pub link: Vec<String>,
}

impl Shims {
    pub fn write(job: &Job<'_>, cell: &Cell) -> Done<Self> {
        let flags = job.flags(cell, Paths::Absolute)?;
        let note = compile::note_object(job, cell)?;
        let after: Vec<_> = note
            .iter()
            .map(|path| word(path))
            .chain(flags.libraries.iter().cloned())
            .collect();
        let shims = Self {
            folder: job.folder.join("bin"),
            compile_key: digest(&(
                [false, true].map(|is_cxx| compiler(job, &flags, is_cxx)),
                job.platform.toolchain.identity(),
                tracked_environment(),
            )),
            link: [flags.link.as_slice(), &after].concat(),
            flags,
        };
        let filter = match cell.recipe {
            Recipe::Cargo { .. } => WITHOUT_BASELINE,
            _ => "",
        };
        for (name, is_cxx) in [(CC, false), (CXX, true)] {
            let compiler = shell::join(compiler(job, &shims.flags, is_cxx));
            let script = format!(
                r#"#!/bin/sh
# Written by plugsmith for {label}.
{IN_SLOT}{filter}[ -z "${LOG}" ] || printf '%s\0' "$PWD" "$@" >"${LOG}/$$"
action=link
for argument; do
    case $argument in
    -c) action=compile; break ;;
    -E|-S|-M|-MM|-fsyntax-only|--version|-dump*|-print-*|--print-*) action=ask; break ;;
    -shared) action=share ;;
    esac
done
[ "$*" != -v ] || action=ask
case $action in
compile) in_slot {launcher} {compiler} "$@" ;;
share) in_slot {compiler} {link} "$@" {after} ;;
link) in_slot {compiler} {ldflags} "$@" ;;
ask) exec {compiler} "$@" ;;
esac
"#,
                label = job.label,
                launcher = shell::join(&job.session.launcher),
                link = shell::join(&shims.flags.link),
                after = shell::join(&after),
                ldflags = shell::join(&shims.flags.program),
            );
            install(job, &shims.folder.join(name), &script)?;
        }
        Ok(shims)
    }

    /// Changes with anything that changes what they compile or link: for a build system that can
    /// only be made to start afresh.
    pub fn whole_key(&self, job: &Job<'_>) -> String {
        let linked = job.linked_files(&self.link, job.root());
        let contents: Vec<_> = linked
            .iter()
            .map(|path| job.session.stamps.contents(path))
            .collect();
        digest(&(&self.compile_key, &self.link, contents))
    }

    /// Has their runs under `command` logged, and returns the folder of the log.
    pub fn log(&self, job: &Job<'_>, command: &mut std::process::Command) -> Done<PathBuf> {
        let log = job.folder.join("log");
        folder::remove(&log)?;
        folder::create(&log)?;
        command.env(LOG, &log);
        Ok(log)
    }

    /// The command that a shim stands for when it compiles.
    pub fn compiler(&self, job: &Job<'_>, is_cxx: bool) -> Vec<String> {
        compiler(job, &self.flags, is_cxx)
    }
}

fn compiler(job: &Job<'_>, flags: &Flags, is_cxx: bool) -> Vec<String> {
    let program = if is_cxx {
        &job.platform.cxx
    } else {
        &job.platform.cc
    };
    [program.clone(), flags.compile(is_cxx)].concat()
}

fn is_executable(path: &std::path::Path) -> bool {
    std::fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

/// A file that we had open for writing while another thread forked cannot be run until that child
/// has started its program (`ETXTBSY`), so another process makes the copy that is run.
pub fn install(job: &Job<'_>, path: &std::path::Path, script: &str) -> Done<()> {
    if std::fs::read(path).is_ok_and(|old| old == script.as_bytes()) && is_executable(path) {
        return Ok(());
    }
    let draft = path.with_extension("draft");
    folder::write(&draft, script)?;
    folder::remove(path)?;
    let mut copy = job.program("cp");
    copy.arg(&draft).arg(path);
    job.ask(copy, "writing the compiler's script")?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).at("write", path)?;
    Ok(folder::remove(&draft)?)
}
