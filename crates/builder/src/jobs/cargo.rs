//! Plugins that are Cargo `cdylib` crates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cargo_metadata::{Message, Metadata, Package};
use plugsmith_cpu::Cpu;
use plugsmith_os::shell;
use serde::{Deserialize, Serialize};

use super::accesses::Resolver;
use super::graph::Graph;
use super::observed::Observed;
use super::process::capture_trusting;
use super::shim::{self, Shims};
use super::{Done, Job, crates, depfile};
use crate::manifest::Text;
use crate::plan::Cell;
use crate::stamp::{Change, PendingStamp, Stamp, digest, is_older};
use crate::words::word;
use crate::{Error, folder};

/// Features that stable rustc knows under the compilers' name.
const SAME: &str = "aes bf16 crc dit dotprod f32mm f64mm flagm fp16 i8mm lse rand rcpc rcpc2 rdm sb sha2 \
    sha3 sm4 ssbs sve sve2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 \
    adx avx avx2 avx512bf16 avx512bitalg avx512bw avx512cd avx512dq avx512f avx512fp16 avx512ifma \
    avx512vbmi avx512vbmi2 avx512vl avx512vnni avx512vpopcntdq avxvnni bmi1 bmi2 f16c fma gfni lzcnt \
    movbe popcnt rdseed sha sse3 sse4.1 sse4.2 ssse3 vaes vpclmulqdq xsave xsavec xsaveopt xsaves \
    zba zbb zbc zbs v neon";

/// The others, by the compilers' name and by rustc's.
const RENAMED: &[(&str, &str)] = &[
    ("bmi", "bmi1"),
    ("cx16", "cmpxchg16b"),
    ("pclmul", "pclmulqdq"),
    ("rdrnd", "rdrand"),
    ("fp16fml", "fhm"),
    ("jscvt", "jsconv"),
    ("rng", "rand"),
];

/// What is known of Cargo's last run.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    /// The files whose modification times Cargo watches.
    watched: BTreeSet<PathBuf>,
    observed: Observed,
}

/// The variant as `-C target-feature` takes it. Leaving one out costs speed, never safety.
fn target_features(cpu: &Cpu) -> Vec<String> {
    let above = cpu
        .features()
        .difference(Cpu::baseline(cpu.arch()).features());
    let spelt = above.iter().filter_map(|feature| {
        let renamed = RENAMED.iter().find(|(ours, _)| *ours == feature.name());
        renamed
            .map(|(_, theirs)| *theirs)
            .or_else(|| SAME.split_whitespace().find(|name| *name == feature.name()))
    });
    spelt.map(|name| format!("+{name}")).collect()
}

pub(super) fn make(job: &Job<'_>, cell: &Cell, folder: &Text) -> Done<PathBuf> {
    let session = job.session;
    let manifest = job.top_file(folder, "Cargo.toml")?;
    let crate_folder = manifest.with_file_name("");
    let metadata = crates::workspace(job, &manifest)?;
    let package = package(job, cell, folder, &metadata, &manifest)?;

    let shims = Shims::write(job, cell)?;
    let mut env = job.table(&cell.settings.env)?;
    let mut rustflags = vec![format!("-Clink-arg=-Wl,-soname,{}", cell.file_name())];
    let features = target_features(&job.variant.cpu);
    rustflags
        .extend((!features.is_empty()).then(|| format!("-Ctarget-feature={}", features.join(","))));
    if job.platform.settings.target.libc() == plugsmith_toolchains::Libc::Musl {
        rustflags.push("-Ctarget-feature=-crt-static".to_owned());
    }
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let prefixes = job
        .prefixes()
        .into_iter()
        .chain(home.iter().map(|home| (word(home), "/cargo")));
    rustflags.extend(prefixes.map(|(folder, name)| format!("--remap-path-prefix={folder}={name}")));
    // Cargo would take this variable instead of our flags, not besides them.
    if let Some(at) = env.iter().position(|(name, _)| name == "RUSTFLAGS") {
        rustflags.extend(env.remove(at).1.split_whitespace().map(str::to_owned));
    }

    let triple = job.platform.settings.target.rust_triple();
    let (cc, cxx) = (
        word(&shims.folder.join(shim::CC)),
        word(&shims.folder.join(shim::CXX)),
    );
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

    // Cargo does not see into the linker's script, nor the libraries that it adds.
    let key = digest(&(shims.whole_key(job), &env));
    let stamp = job.folder.join("cargo.stamp");
    let is_sound = |old: &Stamp<Run>| {
        let is_noticed = |Change { path, .. }| {
            path.ancestors().any(|it| old.result.watched.contains(it)) && !is_older(&path, &stamp)
        };
        old.key == key && session.stamps.changed(old).all(is_noticed)
    };
    let old = Stamp::read(&stamp).filter(is_sound).zip(Graph::load(job));
    let (mut run, mut graph) = match old {
        Some((old, graph)) => (old.result, graph),
        None => {
            folder::remove(&stamp)?;
            (Run::default(), Graph::clear(job)?)
        }
    };
    Graph::undo_interrupted(job, &stamp)?;

    let slot = session.slots.take()?;
    session.proceed()?;
    let mut command = job.program("/bin/sh");
    session.slots.serve(&mut command);
    let suffix = triple.replace('-', "_");
    command.args(&words).current_dir(&crate_folder);
    command.envs(
        job.platform
            .toolchain
            .tool("rustc")
            .map(|rustc| ("RUSTC", rustc)),
    );
    // For build scripts that use the `cc` crate.
    command
        .env(format!("CC_{suffix}"), cc)
        .env(format!("CXX_{suffix}"), cxx);
    command.envs(
        job.platform
            .toolchain
            .tool("ar")
            .map(|ar| (format!("AR_{suffix}"), ar)),
    );
    command
        .env("PKG_CONFIG_ALLOW_CROSS", "1")
        .env("CARGO_TERM_COLOR", "never");
    if let Some(launcher) = session
        .launcher
        .first()
        .filter(|launcher| launcher.ends_with("sccache"))
    {
        command.env("RUSTC_WRAPPER", launcher);
    }
    command.envs(env.iter().cloned());
    // The old stamp stays meanwhile, so that an interruption loses only this run's work.
    let begun = PendingStamp::beside(&stamp)?;
    let log = shims.log(job, &mut command)?;
    let (mut library, mut compiled) = (None, Vec::new());
    // Cargo compares its own files and settings by their contents.
    let ran = capture_trusting(command, &["cargo", "rustup"], |line| {
        if let Some(name) = line.trim_start().strip_prefix("Compiling ") {
            job.working("Compiling", name.split(" (").next().unwrap_or(name));
            return false;
        }
        match serde_json::from_str(line) {
            Ok(Message::CompilerArtifact(artifact))
                if artifact.package_id == package.id && is_wanted(cell, &artifact.target) =>
            {
                library = artifact
                    .filenames
                    .into_iter()
                    .find(|file| file.extension() == cell.file_name().rsplit('.').next());
                false
            }
            Ok(Message::CompilerArtifact(artifact)) => {
                compiled.push(artifact);
                false
            }
            Ok(_) => false,
            Err(_) => !["Finished ", "Blocking "]
                .iter()
                .any(|status| line.trim_start().starts_with(status)),
        }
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
    if let Some(list) = library.as_ref().map(|path| path.with_extension("d")) {
        let mut resolver = Resolver::new(job);
        let listed = depfile::read(list.as_std_path(), &crate_folder).into_iter();
        run.watched = listed.map(|path| resolver.resolve(&path)).collect();
    }
    inputs.read(run.watched.iter().cloned());
    // Cargo's downloads never change, and some were unpacked just now.
    let downloads = home
        .iter()
        .flat_map(|it| [it.join("registry"), it.join("git")]);
    let made: Vec<_> = downloads.chain([job.out()]).collect();
    inputs
        .paths
        .retain(|path, _| !made.iter().any(|folder| path.starts_with(folder)));
    job.add_mentioned(&mut inputs, &[]);
    let run = session.stamps.finish(begun, key, inputs, [], run)?;
    run.observed.report(job);
    done?;
    crates::record(job, package, &metadata, &compiled)?;
    let missing = || {
        job.fail(
            "Cargo wrote no library".to_owned(),
            Some(shell::join(&words)),
            String::new(),
        )
    };
    library.map(Into::into).ok_or_else(missing)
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
