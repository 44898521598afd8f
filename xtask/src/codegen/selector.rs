//! The selector as the one file that users copy, its table of CPU features, and its Rust bindings.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail};
use plugsmith_cpu::{Arch, Feature, Probe, Register};

use super::generated::{Generated, bindings};
use crate::repository;

const PARTS: &str = "crates/runtime/selector";
const FEATURES: &str = "crates/runtime/selector/features.c";

pub fn files() -> Result<Vec<Generated>> {
    let features = format!(
        "/* Written by `cargo xtask codegen` from the CPU tables. */\n{}",
        table()?
    );
    let read = |name: &str| match format!("{PARTS}/{name}") {
        path if path == FEATURES => Ok(features.clone()),
        path => fs::read_to_string(repository().join(&path)).context(path),
    };
    let whole = amalgamate("main.c", &read)?;
    let bindings = bindings("crates/runtime/c/plugsmith_select.h").generate()?;
    Ok(vec![
        Generated {
            path: FEATURES,
            text: features,
        },
        Generated {
            path: "crates/runtime/c/plugsmith_select.c",
            text: format!(
                "/* Written by `cargo xtask codegen` from plugsmith's {PARTS}. */\n\n{whole}"
            ),
        },
        Generated {
            path: "crates/runtime/src/generated.rs",
            text: bindings.to_string(),
        },
    ])
}

/// A source, with the text of each `.c` file that it includes in the place of the directive.
fn amalgamate(name: &str, read: &dyn Fn(&str) -> Result<String>) -> Result<String> {
    let mut whole = String::new();
    for line in read(name)?.lines() {
        let included = line
            .strip_prefix("#include \"")
            .and_then(|it| it.strip_suffix('"'));
        match included.filter(|part| part.ends_with(".c")) {
            Some(part) => {
                whole.truncate(whole.trim_end().len());
                let title = format!("{part} ");
                write!(
                    whole,
                    "\n\n/* ---- {title:-<84} */\n\n{}",
                    amalgamate(part, read)?
                )?;
            }
            None => writeln!(whole, "{line}")?,
        }
    }
    Ok(whole)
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
