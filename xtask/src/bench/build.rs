//! `plugsmith build` beside CMake and Ninja driven by hand, and as the matrix grows.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use plugsmith_cpu::Cpu;
use plugsmith_toolchains::{Needs, Target};

use super::cost::Cost;
use super::timing::{Bench, Entrant};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const PLUGIN: &str = "ggml-cpu";
const EDITED: &str = "source/ggml/src/ggml-cpu/traits.cpp";

/// The CPU backend of the ggml example. A cold build takes minutes, so each side runs it once.
pub fn against_ninja(bench: &Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let variants = copy_example(root)?;
    let script = script_by_hand(bench, root, &variants)?;
    let by_hand = || {
        let mut shell = Command::new("sh");
        shell.arg("-e").arg(&script).current_dir(root);
        shell
    };
    let plugsmith = || build(bench, root);

    println!("{PLUGIN} for {} variants, cold", variants.len());
    let cold = |name: &str, mut command: Command| {
        let cost = Cost::of(&mut command, 0, false)?;
        println!(
            "  {name:25} {:7.1} s wall {:7.1} s CPU",
            cost.wall, cost.cpu
        );
        anyhow::Ok(cost)
    };
    let theirs = cold("CMake and Ninja by hand", by_hand())?;
    let ours = cold("build, audit and bundle", plugsmith())?;
    println!(
        "  ratio (goal: 1.15)        {:7.2}        {:7.2}",
        ours.wall / theirs.wall,
        ours.cpu / theirs.cpu
    );

    let mut entrants = [
        Entrant::new("ninja", by_hand()),
        Entrant::new("plugsmith", plugsmith()),
    ];
    let unchanged = &bench.compare("nothing changed", &mut entrants)?[1];
    let (wall, cpu) = (
        100.0 * unchanged.wall / ours.wall,
        100.0 * unchanged.cpu / ours.cpu,
    );
    println!("  of the cold build (goal: 2%): {wall:.2}% wall, {cpu:.2}% CPU");

    append(&root.join(EDITED))?;
    let output = plugsmith().output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    let compiled: Vec<_> = log
        .lines()
        .filter(|line| line.trim_start().starts_with("Compiling"))
        .collect();
    println!("one file edited\n{}", compiled.join("\n"));
    let is_exact =
        compiled.len() == variants.len() && compiled.iter().all(|line| line.contains(EDITED));
    ensure!(
        output.status.success() && is_exact,
        "not that file alone, once for each variant:\n{log}"
    );
    Ok(())
}

fn build(bench: &Bench, root: &Path) -> Command {
    let mut command = bench.plugsmith();
    command.args(["build", "--launcher="]).current_dir(root);
    command
}

/// A change that reaches the object file.
fn append(source: &Path) -> Result<()> {
    let mut file = fs::File::options().append(true).open(source)?;
    let size = file.metadata()?.len();
    Ok(writeln!(file, "int edited_{size};")?)
}

/// The example with its sources in place of the step that fetches them, so that one can be edited.
fn copy_example(root: &Path) -> Result<Vec<String>> {
    let example = crate::repository().join("examples/ggml");
    fs::create_dir(root.join("source"))?;
    crate::execute(
        Command::new("sh")
            .arg(example.join("fetch.sh"))
            .arg(root.join("source")),
    )?;
    fs::copy(example.join("CMakeLists.txt"), root.join("CMakeLists.txt"))?;
    let text = fs::read_to_string(example.join("plugsmith.toml"))?;
    let mut manifest: toml::Table = text.replace("{step.source}", "{root}/source").parse()?;
    manifest.remove("step");
    let plugins = manifest
        .get_mut("plugin")
        .and_then(toml::Value::as_table_mut)
        .context("no plugins")?;
    plugins.retain(|name, _| name == PLUGIN);
    plugins
        .get_mut(PLUGIN)
        .and_then(toml::Value::as_table_mut)
        .context("no CPU backend")?
        .remove("test");
    fs::write(root.join("plugsmith.toml"), manifest.to_string())?;
    Ok(manifest["target"][TARGET]["variants"].clone().try_into()?)
}

/// The same compiler, sysroot and flags, one variant after another on all the processors.
fn script_by_hand(bench: &Bench, root: &Path, variants: &[String]) -> Result<PathBuf> {
    let target = Target::parse(TARGET)?;
    let needs = Needs {
        cxx: true,
        packages: vec!["opencl".into()],
        tools: ["cmake", "ninja", "python"].map(String::from).to_vec(),
        ..Needs::default()
    };
    let toolchain = plugsmith_toolchains::resolve(&target, None, &needs, &bench.setup)?;
    let jobs = std::thread::available_parallelism()?;
    let mut script = "export CFLAGS='-fPIC -g1' CXXFLAGS='-fPIC -g1'\n".to_owned();
    for (name, value) in toolchain.env() {
        script += &format!(
            "export {name}={}\n",
            shlex::try_quote(&value.to_string_lossy())?
        );
    }
    for variant in variants {
        let cpu = Cpu::parse(variant, Some(target.arch()))?;
        fs::write(
            root.join(format!("{variant}.cmake")),
            toolchain.cmake_toolchain_file(&cpu),
        )?;
        script += &format!(
            "[ -d {variant} ] || cmake -B {variant} -G Ninja --toolchain \"$PWD/{variant}.cmake\" \
             -DCMAKE_BUILD_TYPE=Release -DGGML_SOURCE=\"$PWD/source/ggml\" -DGGML_CPU_ARM_ARCH={variant}\n\
             ninja -C {variant} -j{jobs} {PLUGIN}\n"
        );
    }
    let path = root.join("by-hand.sh");
    fs::write(&path, script)?;
    Ok(path)
}

/// Generated projects of 20 and 200 cells. Growth is linear up to a ratio of 10.
pub fn scale(bench: &Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let projects = [20, 200].map(|cells| (cells, folder.path().join(cells.to_string())));
    for (cells, root) in &projects {
        generate(root, cells / 2)?;
        Cost::of(&mut build(bench, root), 0, false)?;
    }
    let entrants = |command: &dyn Fn(&Path) -> Command| {
        projects
            .each_ref()
            .map(|(cells, root)| Entrant::new(format!("{cells} cells"), command(root)))
    };
    let plan = |root: &Path| {
        let mut command = bench.plugsmith();
        command.arg("plan").current_dir(root);
        command
    };
    bench.compare("plan", &mut entrants(&plan))?;
    bench.compare(
        "build, nothing changed",
        &mut entrants(&|root| build(bench, root)),
    )?;
    let mut editing = entrants(&|root| build(bench, root));
    for (entrant, (_, root)) in editing.iter_mut().zip(&projects) {
        entrant.prepare = Box::new(|| append(&root.join("p0/dot.c")));
    }
    bench.compare("build, one file edited", &mut editing)?;
    Ok(())
}

/// A project of `plugins` plugins in two variants.
fn generate(root: &Path, plugins: usize) -> Result<()> {
    let mut manifest = format!(
        "[package]\nname = \"many\"\nversion = \"1\"\n\
         [target.{TARGET}]\nvariants = [\"armv8-a\", \"armv8.2-a+dotprod\"]\n"
    );
    for number in 0..plugins {
        manifest +=
            &format!("[plugin.p{number}]\nsources = [\"p{number}/*.c\"]\ncflags = [\"-O3\"]\n");
        let source = format!(
            "#include <stdint.h>\nint dot(const int8_t *a, const int8_t *b, int n) {{\n\
             int sum = {number};\nwhile (n--) sum += *a++ * *b++;\nreturn sum;\n}}\n"
        );
        fs::create_dir_all(root.join(format!("p{number}")))?;
        fs::write(root.join(format!("p{number}/dot.c")), source)?;
    }
    Ok(fs::write(root.join("plugsmith.toml"), manifest)?)
}
