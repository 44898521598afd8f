//! What the reference plugins' int8 product gains from each CPU variant.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use plugsmith_cpu::{Arch, Cpu};
use plugsmith_toolchains::{Emulator, Needs, Target, resolve};

use super::timing::{Bench, Entrant};
use crate::{execute, repository};

/// The rows, columns and depth of the product.
const SIZE: &str = "128";

pub fn variants(bench: &Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut entrants = Vec::new();
    for variant in ["x86-64-v3", "x86-64"] {
        let mut command = Command::new(compile(bench, Arch::X86_64, variant, folder.path())?);
        command.args([SIZE, "1000"]);
        entrants.push(Entrant::new(variant, command));
    }
    bench.compare(&format!("1000 products of size {SIZE}"), &mut entrants)?;

    // An emulator's time says nothing of a core's, so instructions are counted instead.
    println!("instructions in one product of size {SIZE}, under qemu");
    let emulator = Emulator::new(&Target::linux(Arch::Aarch64), &[], &bench.setup)?;
    let trace = folder.path().join("trace");
    let mut floor = None;
    for variant in ["armv8-a", "armv8.2-a+dotprod", "armv8.2-a+dotprod+i8mm"] {
        let program = compile(bench, Arch::Aarch64, variant, folder.path())?;
        let count = |repeats| -> Result<usize> {
            let mut qemu = emulator.command("max");
            // One line for each instruction. qemu 8.1 renamed the variable.
            qemu.envs([("QEMU_SINGLESTEP", "1"), ("QEMU_ONE_INSN_PER_TB", "1")]);
            qemu.args(["-d", "exec,nochain", "-D"]).arg(&trace);
            execute(qemu.arg(&program).args([SIZE, repeats]))?;
            Ok(fs::read_to_string(&trace)?.lines().count())
        };
        let instructions = count("1")? - count("0")?;
        let gain = *floor.get_or_insert(instructions) as f64 / instructions as f64;
        println!("  {variant:24} {instructions:9} {gain:6.1}x fewer");
    }
    Ok(())
}

fn compile(bench: &Bench, arch: Arch, variant: &str, folder: &Path) -> Result<PathBuf> {
    let toolchain = resolve(&Target::linux(arch), None, &Needs::default(), &bench.setup)?;
    let program = folder.join(variant);
    let mut cc = toolchain.command(&Cpu::parse(variant, Some(arch))?);
    cc.current_dir(repository());
    cc.args(["-O3", "-Wall", "-Wextra", "-Werror", "-Iplugins/core"]);
    cc.args(["plugins/core/int8.c", "xtask/src/bench/int8.c", "-o"]);
    execute(cc.arg(&program).args(toolchain.ldflags()))?;
    Ok(program)
}
