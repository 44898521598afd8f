//! The selector's table of CPU features, and its Rust bindings.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail};
use plugsmith_cpu::{Arch, Feature, Probe, Register};

use super::generated::{Generated, bindings};
use crate::repository;

const SOURCE: &str = "crates/runtime/c/plugsmith_select.c";
const BEGIN: &str =
    "/* BEGIN GENERATED: `cargo xtask codegen` writes this from plugsmith's CPU tables. */\n";
const END: &str = "/* END GENERATED */\n";

pub fn files() -> Result<Vec<Generated>> {
    // The table lies inside the source, so that a project has two files to copy and not three.
    let source = fs::read_to_string(repository().join(SOURCE))?;
    let parts = source.split_once(BEGIN).zip(source.split_once(END));
    let ((before, _), (_, after)) = parts.with_context(|| format!("{SOURCE} lost its markers"))?;
    let bindings = bindings("crates/runtime/c/plugsmith_select.h").generate()?;
    Ok(vec![
        Generated {
            path: SOURCE,
            text: [before, BEGIN, &table()?, END, after].concat(),
        },
        Generated {
            path: "crates/runtime/src/generated.rs",
            text: bindings.to_string(),
        },
    ])
}

fn table() -> Result<String> {
    let mut text = String::new();
    for arch in Arch::ALL {
        let directive = if text.is_empty() { "if" } else { "elif" };
        let predefined = match arch {
            Arch::Aarch64 => "__aarch64__",
            Arch::X86_64 => "__x86_64__",
            Arch::Arm => "__arm__",
            Arch::Riscv64 => "__riscv",
        };
        writeln!(text, "#{directive} defined({predefined})")?;
        writeln!(text, "#define ARCHITECTURE \"{arch}\"")?;
        writeln!(text, "static const struct feature FEATURES[] = {{")?;
        for feature in Feature::all(arch) {
            if let Some(probe) = feature.probe() {
                writeln!(text, "    {{\"{feature}\", {}}},", fields(probe)?)?;
            }
        }
        writeln!(text, "}};")?;
    }
    Ok(text + "#endif\n")
}

/// The fields of `struct feature` after the name.
fn fields(probe: Probe) -> Result<String> {
    /// `RISCV_HWPROBE_KEY_IMA_EXT_0`.
    const EXTENSIONS: u8 = 4;
    Ok(match probe {
        Probe::Hwcap { word, bit } => {
            // By number, since older C libraries have no name for AT_HWCAP2 and AT_HWCAP3.
            let kind = match word {
                1 => 16,
                2 => 26,
                3 => 29,
                _ => bail!("AT_HWCAP{word} is not known"),
            };
            format!("HWCAP, {kind}, {bit}, 0, 0, 0")
        }
        Probe::Hwprobe { bit } => format!("HWPROBE, {EXTENSIONS}, {bit}, 0, 0, 0"),
        Probe::Cpuid {
            leaf,
            subleaf,
            register,
            bit,
            xcr0,
        } => {
            let register = match register {
                Register::Eax => 0,
                Register::Ebx => 1,
                Register::Ecx => 2,
                Register::Edx => 3,
            };
            format!("CPUID, {leaf:#x}, {bit}, {subleaf}, {register}, {xcr0:#x}")
        }
    })
}
