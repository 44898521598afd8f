//! Listing device code, against `cuobjdump -symbols`; and what looking costs where there is none.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::timing::{Bench, Entrant};
use crate::gpu::published::{BITSANDBYTES, CURAND, CUSPARSE, Member, cuobjdump, fetch};

const WITHOUT_DEVICE_CODE: Member = ("pyarrow==21.0.0", "aarch64", "pyarrow/libarrow.so.2100");

pub fn against_cuobjdump(bench: &Bench) -> Result<()> {
    let peer = cuobjdump(&bench.setup)?;
    for member in [BITSANDBYTES, CURAND, CUSPARSE] {
        let library = fetch(&bench.setup, member)?;
        let mut symbols = Command::new(&peer);
        symbols.arg("-symbols").arg(&library);
        let mut entrants = [
            check(bench, &library, "--only gpu --kernels"),
            check(bench, &library, "--only gpu"),
            Entrant::new("cuobjdump -symbols", symbols),
        ];
        bench.compare(&title(member, &library)?, &mut entrants)?;
    }
    let library = fetch(&bench.setup, WITHOUT_DEVICE_CODE)?;
    let mut entrants = ["--only gpu", "--only abi"].map(|options| check(bench, &library, options));
    bench.compare(&title(WITHOUT_DEVICE_CODE, &library)?, &mut entrants)?;
    Ok(())
}

fn title((wheel, machine, _): Member, library: &Path) -> Result<String> {
    Ok(format!(
        "{wheel} for {machine}, {:.0} MB",
        library.metadata()?.len() as f64 / 1e6
    ))
}

fn check(bench: &Bench, library: &Path, options: &str) -> Entrant<'static> {
    let mut command = bench.plugsmith();
    command.arg("check").args(options.split(' ')).arg(library);
    Entrant::new(format!("plugsmith check {options}"), command)
}
