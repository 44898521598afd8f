//! The loader's rules on a wheel: against `auditwheel show`, and on ever more members.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use plugsmith_toolchains::pip;

use super::timing::{Bench, Entrant};
use crate::download::{Wheel, cached};
use crate::execute;

const AUDITWHEEL: &str = "auditwheel==6.8.2";

pub fn against_auditwheel(bench: &Bench) -> Result<()> {
    let wheel = numpy(bench)?.file;
    let installed = cached(&bench.setup, &AUDITWHEEL.replace("==", "-"), |folder| {
        let mut install = pip(&bench.setup)?;
        install.args([
            "install",
            "--quiet",
            "--disable-pip-version-check",
            AUDITWHEEL,
            "--target",
        ]);
        execute(install.arg(folder))
    })?;
    let python = |args: [&str; 2]| {
        let mut command = Command::new("python3");
        command
            .env("PYTHONPATH", &installed)
            .arg("-m")
            .args(args)
            .arg(&wheel);
        command
    };
    bench.compare(
        "numpy 2.2.6 for x86-64",
        &mut [
            Entrant::new("plugsmith check --only dep,abi", check(bench, &wheel)),
            Entrant::new("auditwheel show", python(["auditwheel", "show"])),
            Entrant::new("unzipping alone (zipfile -t)", python(["zipfile", "-t"])),
        ],
    )?;
    Ok(())
}

/// Memory must follow the largest members and the symbol tables, and not the total.
pub fn memory(bench: &Bench) -> Result<()> {
    let mut wheel = zip::ZipArchive::new(File::open(numpy(bench)?.file)?)?;
    let unpacked = wheel.decompressed_size().unwrap_or_default();
    let folder = tempfile::tempdir()?;
    let mut entrants = Vec::new();
    for copies in [2, 8, 32] {
        let path = folder.path().join(format!("{copies}.zip"));
        let mut archive = zip::ZipWriter::new(File::create(&path)?);
        for copy in 0..copies {
            for index in 0..wheel.len() {
                let member = wheel.by_index_raw(index)?;
                let name = format!("{copy}/{}", member.name());
                archive.raw_copy_file_rename(member, name)?;
            }
        }
        archive.finish()?;
        let name = format!(
            "{copies} copies, {} MB unpacked",
            copies * unpacked / 1_000_000
        );
        entrants.push(Entrant::new(name, check(bench, &path)));
    }
    bench.compare("numpy 2.2.6, several times in one archive", &mut entrants)?;
    Ok(())
}

fn numpy(bench: &Bench) -> Result<Wheel> {
    Wheel::fetch(&bench.setup, "numpy==2.2.6", "x86_64", "3.11")
}

fn check(bench: &Bench, archive: &Path) -> Command {
    let mut command = bench.plugsmith();
    command.args(["check", "--only", "dep,abi"]).arg(archive);
    command
}
