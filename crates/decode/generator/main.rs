//! Turns the tables in `encodings/` into a lookup trie for each instruction set.

mod rows;
#[expect(dead_code, reason = "only rendering reads the text")]
#[path = "../src/template.rs"]
mod template;
mod trie;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An instruction set.
struct Set {
    name: &'static str,
    /// The module of `plugsmith_cpu` with its features.
    features: &'static str,
    files: &'static [&'static str],
    /// The shift and width of the bits that each level of the trie looks at, opcodes first.
    levels: &'static [(u32, u32)],
}

const SETS: &[Set] = &[
    Set {
        name: "a64",
        features: "aarch64",
        files: &["a64", "a64-simd", "a64-sve", "a64-sme"],
        levels: &[(21, 11), (10, 6), (16, 5), (0, 5), (5, 5)],
    },
    Set {
        name: "a32",
        features: "arm",
        files: &["a32-simd", "a32"],
        levels: &[(20, 12), (8, 4), (4, 4), (16, 4), (12, 4), (0, 4)],
    },
    Set {
        name: "t16",
        features: "arm",
        files: &["t16"],
        levels: &[(8, 8), (0, 8)],
    },
    Set {
        name: "t32",
        features: "arm",
        files: &["t32"],
        levels: &[(20, 12), (12, 4), (4, 4), (8, 4), (16, 4), (0, 4)],
    },
    Set {
        name: "riscv",
        features: "riscv",
        files: &["riscv", "riscv-vector"],
        levels: &[(0, 7), (12, 4), (25, 7), (20, 5), (7, 5), (16, 4)],
    },
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=encodings");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("no OUT_DIR")?);
    for set in SETS {
        let mut text = String::new();
        for file in set.files {
            text += &std::fs::read_to_string(format!("encodings/{file}.txt"))?;
        }
        std::fs::write(
            out.join(set.name).with_extension("rs"),
            generate(set, &text)?,
        )?;
    }
    Ok(())
}

/// The Rust expression for a `Table`.
fn generate(set: &Set, text: &str) -> Result<String> {
    let rows = rows::read(text)?;
    let mut classes = vec![None];
    let mut cubes = Vec::new();
    let mut code = format!("Table {{ levels: &{:?}, rows: &[\n", set.levels);
    for row in &rows {
        for form in row.forms()? {
            let class = row.assembly.as_ref().map(|_| form.features);
            let index = classes.iter().position(|known| *known == class);
            let index = index.unwrap_or_else(|| {
                classes.push(class);
                classes.len() - 1
            });
            cubes.push(trie::Cube {
                mask: form.mask,
                value: form.value,
                class: index as u16,
            });
        }
        if let Some(assembly) = &row.assembly {
            let ((mask, value), bits) = (row.fixed(), &row.bits);
            writeln!(
                code,
                "Row {{ mask: {mask:#x}, value: {value:#x}, bits: {bits:?}, assembly: {assembly:?} }},"
            )?;
        }
    }
    code += "], classes: &[\n";
    for class in classes {
        match class {
            None => code += "Class::Unknown,\n",
            Some(features) if features.is_empty() => code += "Class::Baseline,\n",
            Some(features) => {
                code += "Class::Needs(plugsmith_cpu::FeatureSet::of(&[";
                for feature in features {
                    let constant = feature.to_uppercase().replace('-', "_");
                    write!(code, "plugsmith_cpu::{}::{constant},", set.features)?;
                }
                code += "]).minimal()),\n";
            }
        }
    }
    writeln!(code, "], trie: &{:?} }}", trie::build(&cubes, set.levels)?)?;
    Ok(code)
}
