//! Published libraries: the same architectures and kernels as the vendors' tools list, and no alarm.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use plugsmith_os::process;
use plugsmith_toolchains::Setup;
use serde_json::Value;

use super::report::{alarms, audit, items, text};
use super::tools::debian;
use crate::download::Wheel;

/// A wheel, its machine, and a file in it.
pub type Member = (&'static str, &'static str, &'static str);

pub const BITSANDBYTES: Member = (
    "bitsandbytes==0.45.0",
    "x86_64",
    "*/libbitsandbytes_cuda124.so",
);
pub const CURAND: Member = (
    "nvidia-curand==10.4.0.35",
    "aarch64",
    "nvidia/*/lib/libcurand.so.10",
);
pub const CUSPARSE: Member = (
    "nvidia-cusparse==12.6.3.3",
    "x86_64",
    "nvidia/*/lib/libcusparse.so.12",
);
const CUOBJDUMP: Member = (
    "nvidia-cuda-cuobjdump==13.5.76",
    std::env::consts::ARCH,
    "nvidia/*/bin/cuobjdump",
);

/// Kernels by architecture.
type Listing = BTreeMap<String, BTreeSet<String>>;

pub fn fetch(setup: &Setup, (wheel, machine, pattern): Member) -> Result<PathBuf> {
    Ok(Wheel::fetch(setup, wheel, machine, "3.11")?
        .members(pattern)?
        .remove(0))
}

pub fn cuobjdump(setup: &Setup) -> Result<PathBuf> {
    let program = fetch(setup, CUOBJDUMP)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    Ok(program)
}

pub fn compare(program: &Path, setup: &Setup) -> Result<()> {
    let peer = cuobjdump(setup)?;
    for member in [BITSANDBYTES, CURAND, CUSPARSE] {
        let library = fetch(setup, member)?;
        // cuSPARSE also has fat binaries in `.rodata`, where cuobjdump does not look.
        if member != CUSPARSE {
            same(program, &library, "cubin", &cubins(&peer, &library)?)?;
        } else {
            quiet(program, &library, "")?;
        }
        quiet(
            program,
            &library,
            "--gpu sm_75 --gpu sm_86 --gpu sm_90 --cuda 13.0",
        )?;
    }
    let rocrand = debian(setup, "librocrand1", "usr/lib/*/librocrand.so.*")?;
    same(program, &rocrand, "amdgpu", &code_objects(&rocrand)?)?;
    quiet(program, &rocrand, "--gpu gfx906 --gpu gfx90a --gpu gfx1030")?;
    for wheel in ["dpctl==0.22.1", "dpnp==0.20.0"] {
        quiet(
            program,
            &Wheel::fetch(setup, wheel, "x86_64", "3.11")?.file,
            "",
        )?;
    }
    Ok(())
}

fn name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}

fn quiet(program: &Path, path: &Path, options: &str) -> Result<()> {
    let files = audit(program, path, options)?;
    let images: u64 = items(&files, "device_code")
        .iter()
        .filter_map(|row| row["images"].as_u64())
        .sum();
    let alarms = alarms(&files);
    ensure!(
        images > 0 && alarms.is_empty(),
        "{} has {images} images, and {alarms:#?}",
        name(path)
    );
    println!("{}: no alarm in {images} images {options}", name(path));
    Ok(())
}

fn same(program: &Path, library: &Path, kind: &str, theirs: &Listing) -> Result<()> {
    let files = audit(program, library, "--kernels")?;
    ensure!(
        alarms(&files).is_empty(),
        "{}: {:#?}",
        name(library),
        alarms(&files)
    );
    let symbols = |row: &Value| {
        items([row], "kernel_names")
            .iter()
            .map(|k| text(k, "symbol").to_owned())
            .collect()
    };
    let rows = items(&files, "device_code")
        .into_iter()
        .filter(|row| row["kind"] == kind);
    let ours: Listing = rows
        .map(|row| (text(row, "arch").to_owned(), symbols(row)))
        .collect();
    let counts = |listing: &Listing| {
        listing
            .iter()
            .map(|(a, k)| format!("{a}={}", k.len()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    ensure!(
        !ours.is_empty() && ours == *theirs,
        "{} differs\n  plugsmith: {}\n  the vendor's tool: {}",
        name(library),
        counts(&ours),
        counts(theirs)
    );
    println!("{}: the same kernels: {}", name(library), counts(&ours));
    Ok(())
}

fn cubins(cuobjdump: &Path, library: &Path) -> Result<Listing> {
    let mut listing = Listing::new();
    let printed = process::run(Command::new(cuobjdump).arg("-symbols").arg(library))?.stdout;
    for block in printed
        .split("Fatbin ")
        .filter(|block| block.starts_with("elf code"))
    {
        let arch = block
            .lines()
            .find_map(|line| line.strip_prefix("arch = "))
            .unwrap_or_default();
        let entries = block
            .lines()
            .filter(|line| line.split_whitespace().any(|word| word == "ENTRY"));
        let names = entries.filter_map(|line| line.split_whitespace().last().map(String::from));
        listing.entry(arch.to_owned()).or_default().extend(names);
    }
    Ok(listing)
}

fn code_objects(library: &Path) -> Result<Listing> {
    let scratch = tempfile::tempdir()?;
    let tool = |name: &str| {
        let mut command = Command::new(format!("{name}-22"));
        command.current_dir(scratch.path());
        command
    };
    let bundler = |arguments: &[&str]| {
        process::run(
            tool("clang-offload-bundler")
                .args(["--type=o", "--input=bundle"])
                .args(arguments),
        )
        .map(|it| it.stdout)
    };
    process::run(
        tool("llvm-objcopy")
            .arg("--dump-section=.hip_fatbin=bundle")
            .arg(library)
            .arg("/dev/null"),
    )?;
    // Today's bundler refuses a whole bundle if the triple of its empty host entry has only three fields.
    let (old, new) = (b"host-x86_64-unknown-linux", b"host-x86_64-pc-linux-gnu-");
    let path = scratch.path().join("bundle");
    let mut bundle = fs::read(&path)?;
    if let Some(at) = bundle.windows(old.len()).position(|id| id == old) {
        bundle[at..at + new.len()].copy_from_slice(new);
        fs::write(path, bundle)?;
    }
    let mut listing = Listing::new();
    for id in bundler(&["--list"])?.lines() {
        if let Some((_, arch)) = id.split_once("amdhsa--") {
            bundler(&["--unbundle", &format!("--targets={id}"), "--output=object"])?;
            let symbols =
                process::run(tool("llvm-nm").args(["--dynamic", "--just-symbol-name", "object"]))?
                    .stdout;
            listing.insert(
                arch.to_owned(),
                symbols
                    .lines()
                    .filter_map(|s| s.strip_suffix(".kd").map(String::from))
                    .collect(),
            );
        }
    }
    Ok(listing)
}
