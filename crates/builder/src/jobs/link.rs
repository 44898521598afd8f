//! Makes a shared or a static library of a cell's objects.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::accesses::Accesses;
use super::flags::Flags;
use super::{Done, Job, process};
use crate::plan::Cell;
use crate::stamp::{PendingStamp, digest};
use crate::words::word;
use crate::{Error, folder};

/// The compiler's flags go to the link too, for `-fopenmp`, `-flto` and the like; but not all.
fn for_link(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            // These are for the compiler alone, and so is the word after them.
            "-x" | "-mllvm" | "-Xclang" | "-Xassembler" | "-Xpreprocessor" => drop(flags.next()),
            // These link in a constructor that flushes denormals in the whole host process.
            "-Ofast" | "-ffast-math" | "-funsafe-math-optimizations" => {}
            _ if ["-x", "-Werror", "-Wa,"]
                .iter()
                .any(|start| flag.starts_with(start)) => {}
            _ => kept.push(flag.clone()),
        }
    }
    kept
}

pub(super) fn link(
    job: &Job<'_>,
    cell: &Cell,
    flags: &Flags,
    is_cxx: bool,
    objects: &[PathBuf],
) -> Done<PathBuf> {
    let library = job.out().join(cell.file_name());
    let mut words = if is_cxx {
        job.platform.cxx.clone()
    } else {
        job.platform.cc.clone()
    };
    words.extend(flags.base.iter().cloned());
    words.extend(for_link(&flags.common));
    words.extend(for_link(if is_cxx { &flags.cxx } else { &flags.c }));
    words.extend([
        "-shared".to_owned(),
        format!("-Wl,-soname,{}", cell.file_name()),
    ]);
    words.extend(flags.link.iter().cloned());
    words.extend(objects.iter().map(|object| job.relative(object)));
    words.extend(flags.libraries.iter().cloned());
    let inputs = job.linked_files(&words[1..], job.root());
    words.extend(["-o".to_owned(), job.relative(&library)]);
    write_library(job, cell, &words, inputs)
}

pub(super) fn archive(job: &Job<'_>, cell: &Cell, objects: &[PathBuf]) -> Done<PathBuf> {
    if let Some(inner) = objects
        .iter()
        .find(|it| it.extension() == Some(OsStr::new("a")))
    {
        return Err(Error::Input(format!(
            "the static library {} cannot hold {}\n  help: name that in `link`",
            job.label,
            job.relative(inner)
        ))
        .into());
    }
    let ar = job.platform.toolchain.tool("ar").ok_or_else(|| {
        Error::Input(format!(
            "the toolchain has no `ar`, which {} needs",
            job.label
        ))
    })?;
    let library = job.relative(&job.out().join(cell.file_name()));
    let mut words = vec![word(ar), "qcsD".to_owned(), library];
    words.extend(objects.iter().map(|object| job.relative(object)));
    write_library(job, cell, &words, objects.to_vec())
}

/// Runs the command that writes the cell's library, unless that is up to date.
fn write_library(
    job: &Job<'_>,
    cell: &Cell,
    words: &[String],
    inputs: Vec<PathBuf>,
) -> Done<PathBuf> {
    let session = job.session;
    let library = job.out().join(cell.file_name());
    let stamp = job.folder.join("link.stamp");
    let env = job.table(&cell.settings.env)?;
    let key = digest(&(
        &words,
        &env,
        job.platform.toolchain.identity(),
        process::tracked_environment(),
    ));
    if session.stamps.fresh::<()>(&stamp, &key).is_none() {
        let _slot = session.slots.take()?;
        job.working("Linking", "");
        let begun = PendingStamp::new(&stamp)?;
        folder::remove(&job.out())?;
        folder::create(&job.out())?;
        let mut command = job.command(words);
        command.envs(env);
        let trace = job.execute(words, command, "linking")?;
        let mut seen = Accesses::new(job, &trace).inputs();
        seen.read(inputs);
        session
            .stamps
            .finish(begun, key, seen, [library.clone()], ())?;
    }
    Ok(library)
}
