//! Packaging, against each format's own compressor on the same bytes.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::timing::{Bench, Entrant};
use crate::download::{Wheel, matching};
use crate::execute;

/// A compressor at the level that plugsmith uses, on one thread, and the formats that have it.
const COMPRESSORS: [(&[&str], &[&str]); 2] = [
    (&["gzip", "-6"], &["wheel", "ipk", "oci"]),
    (&["xz", "-6", "-T1"], &["deb", "rpm"]),
];

pub fn against_compressors(bench: &Bench) -> Result<()> {
    let wheel = Wheel::fetch(&bench.setup, "ai-edge-litert==2.1.2", "aarch64", "3.11")?;
    let library = wheel.members("*/libLiteRtWebGpuAccelerator.so")?.remove(0);
    wheel.members("*/libLiteRt*.so")?;
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let mut bundle = bench.plugsmith();
    bundle.current_dir(folder).arg("bundle").arg(library);
    bundle.args("--name litert --version 2.1.2 --cpu cortex-a76+crypto --out dist".split(' '));
    execute(bundle.stdout(std::io::stderr()))?;
    let (archive, plain) = (
        matching(folder, "dist/*.tar.zst")?.remove(0),
        folder.join("plain.tar"),
    );
    execute(
        Command::new("zstd")
            .args(["-qd", "-o"])
            .args([&plain, &archive]),
    )?;
    let megabytes = fs::metadata(&plain)?.len() as f64 / 1e6;

    let package = |format: &str, options: &[&str]| {
        let words = [&["package", "--as", format], options].concat();
        let mut command = bench.plugsmith();
        command
            .args(&words)
            .arg(&archive)
            .arg("--out")
            .arg(folder.join(format));
        Entrant::new(format!("plugsmith {}", words.join(" ")), command)
    };
    for (words, formats) in COMPRESSORS {
        let mut compressor = Command::new(words[0]);
        compressor.args(&words[1..]).arg("-c").arg(&plain);
        let mut entrants = vec![Entrant::new(words.join(" "), compressor)];
        entrants.extend(formats.iter().map(|format| package(format, &["--audited"])));
        // The analysis of instructions takes as long for any format.
        entrants.extend(formats.contains(&"wheel").then(|| package("wheel", &[])));
        bench.compare(
            &format!("a bundle of LiteRT's accelerator for aarch64, {megabytes:.1} MB"),
            &mut entrants,
        )?;
    }
    Ok(())
}
