//! Plugins that are Cargo `cdylib` crates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::camino::Utf8PathBuf;
use cargo_metadata::{Artifact, Message, Metadata, Package};
use plugsmith_os::shell;
use serde::{Deserialize, Serialize};

use super::accesses::Resolver;
use super::graph::Graph;
use super::observed::Observed;
use super::process::capture_trusting;
use super::rustflags::{home, rustflags};
use super::shim::{self, Shims};
use super::{Done, Job, crates, depfile};
use crate::manifest::Text;
use crate::plan::Cell;
use crate::stamp::{Change, Inputs, PendingStamp, Stamp, digest, is_older};
use crate::words::word;
use crate::{Error, folder};

/// What is known of Cargo's last run.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    /// The files whose modification times Cargo watches.
    watched: BTreeSet<PathBuf>,
    observed: Observed,
}

pub(super) fn make(job: &Job<'_>, cell: &Cell, folder: &Text) -> Done<PathBuf> {
    let session = job.session;
    let manifest = job.top_file(folder, "Cargo.toml")?;
    let crate_folder = manifest.with_file_name("");
    let metadata = crates::workspace(job, &manifest)?;
    let package = package(job, cell, folder, &metadata, &manifest)?;

    let shims = Shims::write(job, cell)?;
    let mut env = job.table(&cell.settings.env)?;
    let rustflags = rustflags(job, cell, &mut env);
    let words = command_line(job, cell, (&manifest, package), &rustflags, &shims)?;

    // Cargo does not see into the linker's script, nor the libraries that it adds.
    let key = digest(&(shims.whole_key(job), &env));
    let stamp = job.folder.join("cargo.stamp");
    let (mut run, mut graph) = last_run(job, &stamp, &key)?;
    Graph::undo_interrupted(job, &stamp)?;

    let slot = session.slots.take()?;
    session.proceed()?;
    let mut command = command(job, &words, &shims);
    command.current_dir(&crate_folder);
    command.envs(env.iter().cloned());
    // The old stamp stays meanwhile, so that an interruption loses only this run's work.
    let begun = PendingStamp::beside(&stamp)?;
    let log = shims.log(job, &mut command)?;
    let mut artifacts = Artifacts::default();
    // Cargo compares its own files and settings by their contents.
    let ran = capture_trusting(command, &["cargo", "rustup"], |line| {
        artifacts.read(line, job, cell, package)
    });
    let ran = ran.map_err(|error| job.cannot_start(&words, &error))?;
    let done = job.conclude(&ran, Some(shell::join(&words)), "Cargo");
    drop(slot);
    // After a leak there is no stamp, so that Cargo cannot take the library for up to date.
    folder::remove(&stamp)?;
    let calls = run.observed.add_log(job, &shims, &log)?;
    graph.add_run(&ran.trace, ran.status.success());
    graph.add_calls(&calls, &shims, &env, &begun)?;
    let mut inputs = graph.save()?;
    if let Some(list) = artifacts
        .library
        .as_ref()
        .map(|path| path.with_extension("d"))
    {
        let mut resolver = Resolver::new(job);
        let listed = depfile::read(list.as_std_path(), &crate_folder).into_iter();
        run.watched = listed.map(|path| resolver.resolve(&path)).collect();
    }
    inputs.read(run.watched.iter().cloned());
    forget_made(job, &mut inputs);
    job.add_mentioned(&mut inputs, &[]);
    let run = session.stamps.finish(begun, key, inputs, [], run)?;
    run.observed.report(job);
    done?;
    crates::record(job, package, &metadata, &artifacts.compiled)?;
    let missing = || {
        job.fail(
            "Cargo wrote no library".to_owned(),
            Some(shell::join(&words)),
            String::new(),
        )
    };
    artifacts.library.map(Into::into).ok_or_else(missing)
}

fn command_line(
    job: &Job<'_>,
    cell: &Cell,
    (manifest, package): (&Path, &Package),
    rustflags: &[String],
    shims: &Shims,
) -> Result<Vec<String>, Error> {
    let triple = job.platform.settings.target.rust_triple();
    let cc = word(&shims.folder.join(shim::CC));
    let mut words = [
        "cargo",
        "build",
        "--release",
        "--lib",
        "--message-format=json-render-diagnostics",
    ]
    .map(String::from)
    .to_vec();
    words.extend([
        format!("--manifest-path={}", manifest.display()),
        format!("--package={}@{}", package.name, package.version),
        format!("--target={triple}"),
        format!("--target-dir={}", job.out().display()),
        format!(
            "--features={}",
            job.words(&cell.settings.features)?.join(",")
        ),
        format!(
            "--config=target.{triple}.rustflags={}",
            serde_json::json!(rustflags)
        ),
        format!("--config=target.{triple}.linker={}", serde_json::json!(cc)),
        "--config=profile.release.debug='line-tables-only'".to_owned(),
        "--config=profile.release.strip=false".to_owned(),
    ]);
    words.extend(job.platform.offline.then(|| "--offline".to_owned()));
    Ok(words)
}

/// Cargo, with the toolchain in its environment.
fn command(job: &Job<'_>, words: &[String], shims: &Shims) -> Command {
    let mut command = job.program("/bin/sh");
    job.session.slots.serve(&mut command);
    let suffix = job.platform.settings.target.rust_triple().replace('-', "_");
    command.args(words);
    command.envs(
        job.platform
            .toolchain
            .tool("rustc")
            .map(|rustc| ("RUSTC", rustc)),
    );
    // For build scripts that use the `cc` crate.
    command
        .env(format!("CC_{suffix}"), shims.folder.join(shim::CC))
        .env(format!("CXX_{suffix}"), shims.folder.join(shim::CXX));
    command.envs(
        job.platform
            .toolchain
            .tool("ar")
            .map(|ar| (format!("AR_{suffix}"), ar)),
    );
    command
        .env("PKG_CONFIG_ALLOW_CROSS", "1")
        .env("CARGO_TERM_COLOR", "never");
    if let Some(launcher) = job.session.sccache() {
        command.env("RUSTC_WRAPPER", launcher);
    }
    command
}

/// What is known of the last run, unless something has changed that Cargo would not notice. Its
/// output is then removed.
fn last_run<'a>(job: &'a Job<'a>, stamp: &Path, key: &str) -> Result<(Run, Graph<'a>), Error> {
    let is_sound = |old: &Stamp<Run>| {
        let is_noticed = |Change { path, .. }| {
            path.ancestors().any(|it| old.result.watched.contains(it)) && !is_older(&path, stamp)
        };
        old.key == key && job.session.stamps.changed(old).all(is_noticed)
    };
    let old = Stamp::read(stamp).filter(is_sound).zip(Graph::load(job));
    Ok(match old {
        Some((old, graph)) => (old.result, graph),
        None => {
            folder::remove(stamp)?;
            (Run::default(), Graph::clear(job)?)
        }
    })
}

/// Takes what Cargo has written itself out of its inputs.
fn forget_made(job: &Job<'_>, inputs: &mut Inputs) {
    // Cargo's downloads never change, and some were unpacked just now.
    let downloads = home()
        .into_iter()
        .flat_map(|it| [it.join("registry"), it.join("git")]);
    let made: Vec<_> = downloads.chain([job.out()]).collect();
    inputs
        .paths
        .retain(|path, _| !made.iter().any(|folder| path.starts_with(folder)));
}

/// What Cargo says that it has built.
#[derive(Default)]
struct Artifacts {
    library: Option<Utf8PathBuf>,
    /// All the others.
    compiled: Vec<Artifact>,
}

impl Artifacts {
    /// Takes note of a line of Cargo's, and says whether it is for the user.
    fn read(&mut self, line: &str, job: &Job<'_>, cell: &Cell, package: &Package) -> bool {
        if let Some(name) = line.trim_start().strip_prefix("Compiling ") {
            job.working("Compiling", name.split(" (").next().unwrap_or(name));
            return false;
        }
        match serde_json::from_str(line) {
            Ok(Message::CompilerArtifact(artifact))
                if artifact.package_id == package.id && is_wanted(cell, &artifact.target) =>
            {
                self.library = artifact
                    .filenames
                    .into_iter()
                    .find(|file| file.extension() == cell.file_name().rsplit('.').next());
                false
            }
            Ok(Message::CompilerArtifact(artifact)) => {
                self.compiled.push(artifact);
                false
            }
            Ok(_) => false,
            Err(_) => !["Finished ", "Blocking "]
                .iter()
                .any(|status| line.trim_start().starts_with(status)),
        }
    }
}

fn is_wanted(cell: &Cell, target: &cargo_metadata::Target) -> bool {
    if cell.is_static() {
        target.is_staticlib()
    } else {
        target.is_cdylib()
    }
}

/// The package in `manifest` itself, or else the workspace's only or like-named `cdylib`.
fn package<'a>(
    job: &Job<'_>,
    cell: &Cell,
    folder: &Text,
    metadata: &'a Metadata,
    manifest: &Path,
) -> Result<&'a Package, Error> {
    let library = |package: &'a Package| package.targets.iter().find(|it| is_wanted(cell, it));
    let candidates: Vec<_> = metadata
        .packages
        .iter()
        .filter(|package| library(package).is_some())
        .collect();
    let is_named = |package: &&&'a Package| {
        let names = [package.name.as_str()]
            .into_iter()
            .chain(library(package).map(|target| target.name.as_str()));
        names
            .map(|name| name.replace('-', "_"))
            .any(|name| name == cell.plugin.replace('-', "_"))
    };
    let is_here = |package: &&&Package| {
        package.manifest_path.canonicalize().ok() == manifest.canonicalize().ok()
    };
    let only = candidates.first().filter(|_| candidates.len() == 1);
    let chosen = candidates
        .iter()
        .find(is_named)
        .or_else(|| candidates.iter().find(is_here))
        .or(only);
    chosen.copied().ok_or_else(|| {
        let names: Vec<_> = candidates
            .iter()
            .map(|package| package.name.as_str())
            .collect();
        let kind = if cell.is_static() {
            "staticlib"
        } else {
            "cdylib"
        };
        job.explain(if names.is_empty() {
            folder
                .mistake(format!("this crate builds no `{kind}`"))
                .help(format!("add `crate-type = [\"{kind}\"]` to its `[lib]`"))
        } else {
            folder
                .mistake(format!(
                    "several crates here build a `{kind}`: `{}`",
                    names.join("`, `")
                ))
                .help("name the plugin after one, or give that crate's own folder")
        })
    })
}
