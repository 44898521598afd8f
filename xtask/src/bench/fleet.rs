//! Twenty devices in one run, against one of them.

use std::path::Path;

use anyhow::Result;

use super::timing::{Bench, Entrant};
use crate::download::Wheel;

const BOARDS: [&str; 20] = [
    "raspberry-pi-4",
    "raspberry-pi-3",
    "raspberry-pi-5",
    "rk3399",
    "rk3568",
    "rk3588",
    "imx8m",
    "imx93",
    "am62",
    "amlogic-s922x",
    "qrb5165",
    "jetson-nano",
    "jetson-xavier",
    "jetson-orin",
    "grace",
    "graviton2",
    "graviton3",
    "graviton4",
    "ampere-one",
    "a64fx",
];

const WHEELS: [&str; 4] = [
    "numpy==2.2.6",
    "pillow==11.0.0",
    "cryptography==44.0.0",
    "onnxruntime==1.20.1",
];

pub fn against_one_device(bench: &Bench) -> Result<()> {
    for requirement in WHEELS {
        let wheel = Wheel::fetch(&bench.setup, requirement, "aarch64", "3.11")?.file;
        let mut entrants = [1, BOARDS.len()].map(|count| check(bench, &wheel, &BOARDS[..count]));
        bench.compare(&format!("{requirement} for aarch64"), &mut entrants)?;
    }
    Ok(())
}

fn check<'a>(bench: &Bench, wheel: &Path, boards: &[&str]) -> Entrant<'a> {
    let mut command = bench.plugsmith();
    command.arg("check").arg(wheel);
    command.args(boards.iter().flat_map(|board| ["--board", board]));
    Entrant::new(format!("{} of the boards", boards.len()), command)
}
