//! Offload bundles from Clang.

use crate::lab::{Lab, SCALE};

const LINK: &str = "-shared -fuse-ld=lld kernels.hip -o a.so";

#[test]
fn chooses_by_processor_modes_and_generic_target() {
    let lab = Lab::new();
    lab.hip(
        "gfx906:sramecc+ gfx90a:xnack- gfx90a:xnack+ gfx1100 gfx11-generic",
        LINK,
    );
    lab.check(
        "a.so --gpu gfx906 --gpu gfx90a --gpu gfx90a:sramecc+:xnack+ --gpu gfx1100 --gpu gfx1151",
    )
    .serves(&[
        "gfx906:native:gfx906:sramecc+",
        "gfx90a:native:gfx90a:xnack-,gfx90a:xnack+",
        "gfx90a:sramecc+:xnack+:native:gfx90a:xnack+",
        "gfx1100:native:gfx1100",
        "gfx1151:native:gfx11-generic",
    ])
    .passes();
    lab.check("a.so --gpu gfx11-generic").passes();
    for gpu in ["gfx906:sramecc-", "gfx908", "gfx1030", "gfx1200", "sm_80"] {
        lab.check(&format!("a.so --gpu {gpu}"))
            .finds(1, &[&format!("gpu-no-image:{gpu}")]);
    }
}

#[test]
fn finds_a_missing_kernel_however_the_host_was_compiled_and_linked() {
    let lab = Lab::new();
    let missing = format!("gpu-missing-kernel:{SCALE}");
    for host in ["x86_64", "aarch64"] {
        for options in [
            "-O0",
            "-O2 -Wl,-z,pack-relative-relocs",
            "-Os -fno-plt",
            "-Oz",
            "-O2 -fgpu-rdc",
            "-O2 -fgpu-rdc --offload-new-driver",
        ] {
            lab.hip(
                "gfx906 gfx90a",
                &format!("--target={host}-linux-gnu {options} -DABSENT_FROM_GFX90A {LINK}"),
            );
            eprintln!("{host} {options}");
            lab.run("llvm-objcopy-22 --strip-sections a.so bare.so");
            let files: &[&str] = if options.contains("new-driver") {
                &["a.so"]
            } else {
                &["a.so", "bare.so"]
            };
            for file in files {
                lab.check(file)
                    .has(&["amdgpu:gfx906:2", "amdgpu:gfx90a:1"])
                    .finds(1, &[&missing]);
                lab.check(&format!("{file} --gpu gfx906")).passes();
            }
        }
    }
}

#[test]
fn reads_compressed_bundles_of_each_version() {
    let lab = Lab::new();
    for version in [2, 3] {
        let clang = format!(
            "env COMPRESSED_BUNDLE_FORMAT_VERSION={version} clang++-22 -nogpulib -nogpuinc -no-hip-rt -nostdlib -fPIC"
        );
        lab.run(&format!(
            "{clang} --offload-arch=gfx906,gfx1030 --offload-compress {LINK}"
        ));
        assert!(
            lab.read("a.so")
                .windows(5)
                .any(|window| window == [b'C', b'C', b'O', b'B', version])
        );
        lab.check("a.so --gpu gfx1030")
            .has(&["amdgpu:gfx906:2", "amdgpu:gfx1030:2"])
            .passes();
    }
}

#[test]
fn names_the_target_of_a_bare_code_object_as_llvm_does() {
    let lab = Lab::new();
    lab.write("empty.s", "");
    let help = lab.run("llc-22 -march=amdgcn -mcpu=help").stderr;
    let processors = help.lines().filter(|line| line.contains("Select the gfx"));
    let mut targets: Vec<&str> = processors
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(targets.len() > 40, "{help}");
    targets.extend(["gfx90a:sramecc+:xnack-", "gfx906:sramecc-:xnack+"]);
    for target in targets {
        let (processor, modes) = target.split_once(':').unwrap_or((target, ""));
        let modes = modes
            .split_terminator(':')
            .map(|mode| mode.split_at(mode.len() - 1));
        let modes: String = modes
            .map(|(name, sign)| format!(" -mattr={sign}{name}"))
            .collect();
        lab.run(&format!("llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu={processor} {modes} -filetype=obj empty.s -o a.co"));
        let code = plugsmith_gpu::read(&lab.read("a.co"));
        assert_eq!(
            code.images()
                .map(|image| image.target.to_string())
                .collect::<Vec<_>>(),
            [target]
        );
    }
}

#[test]
fn a_folder_may_hold_a_file_for_each_architecture() {
    let lab = Lab::new();
    for target in ["gfx906", "gfx90a"] {
        lab.hip(
            target,
            "--offload-device-only --no-gpu-bundle-output -c kernels.hip -o a.co",
        );
        lab.write(&format!("kernels/{target}.co"), lab.read("a.co"));
    }
    lab.check("kernels --gpu gfx90a")
        .serves(&["gfx90a:none:", "gfx90a:native:gfx90a"])
        .passes();
    lab.check("kernels --gpu gfx1100")
        .finds(0, &["gpu-no-image:gfx1100"; 2]);
    lab.check("kernels/gfx906.co --gpu gfx90a")
        .finds(1, &["gpu-no-image:gfx90a"]);
}

#[test]
fn names_the_targets_that_are_newer_than_this_llvm() {
    let lab = Lab::new();
    lab.hip(
        "gfx11-generic",
        "--offload-device-only --no-gpu-bundle-output -c kernels.hip -o a.co",
    );
    let mut object = lab.read("a.co");
    for (machine, target, member, other) in [
        (0x54, "gfx11-generic", "gfx1154", "gfx1170"),
        (0x62, "gfx11-7-generic", "gfx1172", "gfx1100"),
        (0x59, "gfx12-generic", "gfx1201", "gfx1250"),
        (0x5b, "gfx12-5-generic", "gfx1251", "gfx1200"),
        (0x63, "gfx13-generic", "gfx1310", "gfx1250"),
    ] {
        // The low byte of `e_flags`.
        object[48] = machine;
        lab.write("b.co", &object);
        lab.check(&format!("b.co --gpu {target} --gpu {member} --gpu {other}"))
            .has(&[&format!("amdgpu:{target}:2")])
            .finds(1, &[&format!("gpu-no-image:{other}")]);
    }
}
