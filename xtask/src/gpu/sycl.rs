//! Libraries built by a real DPC++ compiler, sound and broken.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use plugsmith_toolchains::Setup;

use super::report::{alarms, audit, items, text};
use super::tools::debian;
use crate::{execute, repository};

/// DPC++ cannot use the tools of CUDA 13.
const PACKAGES: [&str; 3] = [
    "dpcpp_impl_linux-64=2025.3.2",
    "cuda-nvcc-tools=12",
    "cuda-nvvm-impl",
];

const NO_TWINS: &str = "-mllvm -enable-global-offset=false";
/// Those of the fixture's kernels that `parallel_for` launches. Its other two are single tasks.
const INDEXED: [&str; 4] = [
    "_ZTS4Fill",
    "_ZTS5Scale",
    "_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ6launchEUlNS0_2idILi1EEEE_EE",
    "_ZTSZ6launchEUlN4sycl3_V12idILi1EEEE_",
];

pub fn check(program: &Path, setup: &Setup) -> Result<()> {
    let prefix = install(setup)?;
    let bitcode = debian(setup, "rocm-device-libs", "**/ockl.bc")?;
    let scratch = tempfile::tempdir()?;
    let library = scratch.path().join("libkernels.so");
    let compile = |targets: &str, options: &str| {
        println!("{targets} {options}");
        let mut icpx = Command::new(prefix.join("bin/icpx"));
        icpx.args([
            "--no-default-config",
            "-w",
            "-fsycl",
            "-fPIC",
            "-shared",
            "-s",
        ])
        .arg(format!("-fsycl-targets={targets}"))
        .arg(format!("--cuda-path={}", prefix.display()))
        .arg(format!(
            "--rocm-device-lib-path={}",
            bitcode.with_file_name("").display()
        ))
        .arg("-mcode-object-version=5")
        .args(options.split_whitespace())
        .arg(repository().join("crates/plugsmith/tests/gpu/fixtures/kernels.sycl.cpp"));
        execute(icpx.arg("-o").arg(&library))
    };
    let expect = |options: &str, expected: &[String]| {
        let files = audit(program, &library, options)?;
        let found = alarms(&files);
        let rows = items(&files, "device_code");
        let rows: Vec<_> = rows
            .iter()
            .map(|row| format!("{}={}", text(row, "arch"), row["kernels"]))
            .collect();
        ensure!(
            !rows.is_empty() && found == expected,
            "expected {expected:#?}, found {found:#?} in {rows:?}"
        );
        println!(
            "  check {options}: {} findings, as expected, in {}",
            found.len(),
            rows.join(" ")
        );
        Ok(())
    };
    let twins = INDEXED.map(|kernel| format!("gpu-missing-twin:{kernel}"));

    compile("spir64,nvidia_gpu_sm_80,amd_gpu_gfx90a", "")?;
    expect("", &[])?;
    expect("--gpu sm_90 --gpu gfx90a", &[])?;
    expect(
        "--gpu sm_75 --gpu gfx1030",
        &["gpu-no-image:sm_75".into(), "gpu-no-image:gfx1030".into()],
    )?;

    // The entry tables share their names, which come before the images.
    let mut bytes = fs::read(&library)?;
    let name = bytes
        .windows(11)
        .position(|window| window == b"_ZTS5Scale\0")
        .context("no entry for Scale")?;
    bytes[name + 6] = b't';
    fs::write(&library, bytes)?;
    println!("the same, with one entry renamed");
    expect(
        "--gpu sm_80 --gpu gfx90a",
        &["gpu-missing-kernel:_ZTS5Stale".into()],
    )?;

    compile(
        "spir64,nvidia_gpu_sm_80",
        "-DABSENT_FROM_NVPTX --offload-compress -fsycl-device-code-split=per_kernel",
    )?;
    expect("", &["gpu-missing-kernel:_ZTS5Scale".into()])?;

    compile("nvidia_gpu_sm_80", NO_TWINS)?;
    expect("", &twins)?;
    compile("amd_gpu_gfx90a", &format!("{NO_TWINS} --offload-compress"))?;
    expect("", &twins)
}

/// A conda environment cannot be moved, so it is made in place and marked when whole.
fn install(setup: &Setup) -> Result<PathBuf> {
    let prefix = std::path::absolute(&setup.cache)?.join("dpcpp");
    let mark = prefix.join("installed.txt");
    if fs::read_to_string(&mark).ok() != Some(PACKAGES.join("\n")) {
        let mut create = Command::new("micromamba");
        create
            .args(["create", "--yes", "--channel=conda-forge", "--prefix"])
            .arg(&prefix);
        execute(create.args(PACKAGES))
            .context("DPC++ comes from conda-forge, which takes micromamba on PATH")?;
        fs::write(mark, PACKAGES.join("\n"))?;
    }
    Ok(prefix)
}
