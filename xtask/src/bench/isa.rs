//! The instruction analysis: against `elfx86exts`, and on ever larger libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::timing::{Bench, Entrant};
use crate::download::{Wheel, cached};
use crate::{cargo, execute};

/// A wheel, and a library in it.
type Library = (&'static str, &'static str);

const LITERT: Library = ("ai-edge-litert==2.1.2", "*/libLiteRtWebGpuAccelerator.so");

/// Each architecture, with a CPU that LiteRT's accelerator does not run on.
const MACHINES: [(&str, &str); 2] = [("aarch64", "cortex-a53"), ("x86_64", "x86-64-v2")];

pub fn against_elfx86exts(bench: &Bench) -> Result<()> {
    let root = cached(&bench.setup, "elfx86exts-0.6.2", |root| {
        execute(
            cargo()
                .args(["install", "--locked", "elfx86exts@0.6.2", "--root"])
                .arg(root),
        )
    })?;
    for (machine, cpu) in MACHINES {
        let library = fetch(bench, LITERT, machine)?;
        let mut ours = check(bench, &library);
        ours.args(["--cpu", cpu]);
        let mut peer = Command::new(root.join("bin/elfx86exts"));
        peer.arg(&library);
        bench.compare(
            &format!(
                "LiteRT's accelerator for {machine}, {:.1} MB",
                megabytes(&library)?
            ),
            &mut [
                Entrant {
                    status: 1,
                    ..Entrant::new("plugsmith check", ours)
                },
                Entrant::new("elfx86exts", peer),
            ],
        )?;
    }
    Ok(())
}

/// If the costs are linear in the size of the code, the last two columns stay level.
pub fn scale(bench: &Bench) -> Result<()> {
    const LIBRARIES: [Library; 3] = [
        (
            "onnxruntime==1.20.1",
            "onnxruntime/capi/libonnxruntime.so.*",
        ),
        ("pyarrow==22.0.0", "pyarrow/libarrow.so.2200"),
        ("torch==2.5.1", "torch/lib/libtorch_cpu.so"),
    ];
    println!(
        "{:32}    file     code     wall      CPU  private  CPU/code  private/file",
        ""
    );
    // Each library has kernels that these CPUs cannot run, so the proof has work to do.
    for (machine, cpu) in MACHINES {
        for source in LIBRARIES {
            let library = fetch(bench, source, machine)?;
            let mut command = check(bench, &library);
            command.args(["--cpu", cpu]);
            let cost = bench.measure(&mut [Entrant::new("", command)])?[0];
            let (file, code) = (megabytes(&library)?, code_megabytes(&library)?);
            let private = cost.private / 1e6;
            println!(
                "{machine:8} {:22} {file:5.0} MB {code:5.0} MB {:6.2} s {:6.2} s {private:5.0} MB {:4.0} ms/MB {:12.2}",
                source.0,
                cost.wall,
                cost.cpu,
                cost.cpu * 1e3 / code,
                private / file,
            );
        }
    }
    Ok(())
}

fn fetch(bench: &Bench, (wheel, member): Library, machine: &str) -> Result<PathBuf> {
    Ok(Wheel::fetch(&bench.setup, wheel, machine, "3.11")?
        .members(member)?
        .remove(0))
}

fn check(bench: &Bench, library: &Path) -> Command {
    let mut command = bench.plugsmith();
    command.args(["check", "--only", "isa"]).arg(library);
    command
}

fn megabytes(file: &Path) -> Result<f64> {
    Ok(file.metadata()?.len() as f64 / 1e6)
}

fn code_megabytes(library: &Path) -> Result<f64> {
    use object::{Object, ObjectSection, SectionKind};
    let cache = object::ReadCache::new(std::fs::File::open(library)?);
    let file = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&cache)?;
    let code = file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text);
    Ok(code.map(|section| section.size()).sum::<u64>() as f64 / 1e6)
}
