//! What it costs an application to choose among 20 variants, beside opening each for its score.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::timing::Bench;
use crate::{execute, repository};

const WAYS: [(&str, &str); 5] = [
    ("select", "the selector, to the path"),
    ("load", "the selector, and dlopen"),
    ("probe", "the same, with the probe"),
    ("dlopen", "dlopen of a known path"),
    ("scores", "dlopen of each, for its score"),
];

/// Each time is a fraction of a millisecond, so it takes many for a steady median.
const PROCESSES_PER_RUN: usize = 41;

/// Builds a bundle of 20 different variants, and returns their libraries.
fn bundle(bench: &Bench, folder: &Path) -> Result<Vec<PathBuf>> {
    let levels = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"];
    let extras = ["", "+aes", "+pclmul", "+sha", "+gfni"];
    let variants = levels.map(|level| extras.map(|extra| format!("{level}{extra}")));
    let variants = variants.as_flattened();
    let manifest = format!(
        "[package]\nname = 'acme'\nversion = '1'\n\
         [target.x86_64-unknown-linux-gnu]\nvariants = {variants:?}\n\
         [plugin.acme]\nsources = ['acme.c']\ndefines = {{ VARIANT = '\"{{variant}}\"' }}\n"
    );
    fs::write(folder.join("plugsmith.toml"), manifest)?;
    let source = "const char variant[] = VARIANT;\nint score(void) { return sizeof variant; }\n";
    fs::write(folder.join("acme.c"), source)?;
    let mut build = bench.plugsmith();
    build
        .args(["build", "--install", "bundle"])
        .current_dir(folder);
    execute(build.stdout(Stdio::null()).stderr(Stdio::null()))?;
    let library = |variant| folder.join(format!("bundle/plugins/{variant}/libacme.so"));
    Ok(variants.iter().map(library).collect())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Times the first choice that a new process makes, which is the one that an application pays for.
pub fn twenty_variants(bench: &Bench) -> Result<()> {
    ensure!(
        cfg!(target_arch = "x86_64"),
        "its variants are for an x86-64 machine"
    );
    let scratch = tempfile::tempdir()?;
    let libraries = bundle(bench, scratch.path())?;
    let host = scratch.path().join("host");
    let mut compile = Command::new("cc");
    compile.current_dir(repository()).args([
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Icrates/runtime/c",
    ]);
    compile.args([
        "crates/runtime/c/plugsmith_select.c",
        "xtask/src/bench/select.c",
        "-ldl",
        "-o",
    ]);
    execute(compile.arg(&host))?;

    let mut times = WAYS.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..usize::from(bench.runs) * PROCESSES_PER_RUN {
        for ((way, _), (walls, cpus)) in WAYS.iter().zip(&mut times) {
            let mut command = Command::new(&host);
            command.arg(way).arg(scratch.path().join("bundle"));
            let output = command.args(&libraries).output()?;
            ensure!(output.status.success(), "`{way}` found no plugin");
            let text = String::from_utf8(output.stdout)?;
            let (wall, cpu) = text.trim().split_once(' ').context("no times")?;
            walls.push(wall.parse()?);
            cpus.push(cpu.parse()?);
        }
    }
    let times = times.map(|(walls, cpus)| (median(walls), median(cpus)));
    println!(
        "{} variants, in a new process\n{:33}{:>16}{:>16}",
        libraries.len(),
        "",
        "wall",
        "own CPU"
    );
    for ((_, name), (wall, cpu)) in WAYS.iter().zip(times) {
        let ratios = (wall / times[0].0, cpu / times[0].1);
        println!(
            "  {name:31}{wall:6.0} us {:5.1}x{cpu:6.0} us {:5.1}x",
            ratios.0, ratios.1
        );
    }
    Ok(())
}
