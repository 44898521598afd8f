//! Fat binaries from nvcc. Where a comment gives a driver's error, xtask/gpu/driver.sh has seen it.

use crate::lab::{Lab, SCALE};

#[test]
fn chooses_among_cubins_and_ptx_as_the_driver_does() {
    let lab = Lab::new();
    lab.nvcc(
        "sm_80 compute_86 sm_90a sm_100f",
        "-shared kernels.cu -o a.so",
    );
    lab.check("a.so --gpu sm_80 --gpu sm_87 --gpu sm_89 --gpu sm_90 --gpu sm_103 --gpu sm_120")
        .has(&[
            "cubin:sm_80:2",
            "cubin:sm_90a:2",
            "cubin:sm_100f:2",
            "ptx:compute_86:2",
        ])
        .serves(&[
            "sm_80:native:sm_80",
            "sm_87:jit:compute_86",
            "sm_89:native:sm_80",
            "sm_90:native:sm_90a",
            "sm_103:native:sm_100f",
            "sm_120:jit:compute_86",
        ])
        .passes();
    assert!(
        lab.text("a.so --gpu sm_120")
            .contains("sm_120 is served only by run-time compilation")
    );
    assert!(
        lab.text("a.so --kernels")
            .contains("kernel void scale<2>(int*)\n")
    );
    // 209
    lab.check("a.so --gpu sm_75")
        .finds(1, &["gpu-no-image:sm_75"]);
    lab.check("a.so --gpu gfx90a")
        .finds(1, &["gpu-no-image:gfx90a"]);

    let listed = lab.check("a.so");
    let cuda = listed.files[0]["device_code"][3]["cuda"].as_str().unwrap();
    let release = lab.run("nvcc --version").stdout;
    assert!(
        release.contains(&format!("release {cuda},")),
        "{cuda} {release}"
    );
    lab.check(&format!("a.so --gpu sm_120 --cuda {cuda}"))
        .passes();
    // 222
    lab.check("a.so --gpu sm_120 --cuda 12.8")
        .finds(1, &["gpu-no-image:sm_120"])
        .says("compute_86 would do, but PTX");
    lab.check("a.so --gpu sm_80 --cuda 13.0").passes();
    lab.check("a.so --gpu sm_80 --cuda 11.8")
        .finds(0, &["gpu-driver:sm_80"]);
}

#[test]
fn finds_the_kernel_that_one_cubin_lacks_in_stripped_code_of_either_host() {
    let lab = Lab::new();
    let missing = format!("gpu-missing-kernel:{SCALE}");
    for host in [
        "-O0",
        "-O2 -Xcompiler -fno-plt",
        "-O2 -ccbin aarch64-linux-gnu-g++",
    ] {
        lab.nvcc(
            "compute_80 sm_90 sm_100",
            &format!("{host} -DABSENT_FROM=900 -shared -Xlinker -s kernels.cu -o a.so"),
        );
        // 500: the PTX has the kernel, but the cubin wins.
        lab.check("a.so --gpu sm_90")
            .finds(1, &[&missing])
            .says("`void scale<2>(int*)`")
            .says("fails on sm_90");
        lab.check("a.so").finds(1, &[&missing]);
        lab.check("a.so --gpu sm_86 --gpu sm_100").passes();
    }
    // In a larger input, it is an error only for a GPU that is named.
    lab.run("tar -cf a.tar a.so");
    lab.check("a.tar").finds(0, &[&missing]);
    lab.check("a.tar --gpu sm_90").finds(1, &[&missing]);
}

#[test]
fn judges_each_module_and_knows_whose_kernel_is_whose() {
    let lab = Lab::new();
    lab.nvcc("sm_80 sm_90", "-c kernels.cu -o kernels.o");
    lab.nvcc("sm_80", "-c second.cu -o second.o");
    lab.run("g++ -shared -s kernels.o second.o -o a.so");
    lab.check("a.so")
        .has(&["cubin:sm_80:4", "cubin:sm_90:2"])
        .passes();
    lab.check("a.so --gpu sm_86").passes();
    lab.check("a.so --gpu sm_90")
        .finds(1, &["gpu-no-image:sm_90"])
        .says("1 module of a.so")
        .says("`count()`");

    // An object's registrations are not linked yet, which is said and not passed.
    lab.check("second.o")
        .has(&["cubin:sm_80:2"])
        .says("no code was found that registers");

    // A kernel that no image has is still known to be registered.
    let mut bytes = lab.read("a.so");
    let name = bytes
        .windows(7)
        .position(|window| window == b"\0clear\0")
        .unwrap();
    bytes[name + 1] = b'b';
    lab.write("b.so", bytes);
    lab.check("b.so")
        .finds(1, &["gpu-missing-kernel:blear"])
        .says("its image for sm_80 lacks");
}

#[test]
fn relocatable_code_falls_back_on_its_objects_ptx() {
    let lab = Lab::new();
    lab.write(
        "unused.cu",
        "__global__ void never_launched(int *out) { *out = 1; }",
    );
    lab.nvcc("sm_80 compute_80", "-dc kernels.cu -o kernels.o");
    lab.nvcc("sm_80 compute_86", "-dc second.cu -o second.o");
    lab.nvcc("sm_80", "-dc unused.cu -o unused.o");
    let link = |objects: &str| {
        lab.nvcc("sm_80", &format!("-dlink {objects} -o link.o"));
        lab.run(&format!("g++ -shared -s {objects} link.o -o a.so"));
    };
    link("kernels.o second.o");
    lab.check("a.so --gpu sm_80 --gpu sm_90")
        .has(&["cubin:sm_80:4", "ptx:compute_80:4", "ptx:compute_86:4"])
        .serves(&["sm_80:native:sm_80", "sm_90:jit:compute_86"])
        .passes();

    // The linker drops a kernel that is never launched, and its object has no PTX.
    link("kernels.o unused.o");
    lab.check("a.so").has(&["cubin:sm_80:2"]).passes();
    lab.check("a.so --gpu sm_90")
        .finds(1, &["gpu-no-image:sm_90"]);
}

#[test]
fn reads_every_packing_as_a_file_and_as_data() {
    let lab = Lab::new();
    lab.nvcc("compute_80", "-ptx kernels.cu -o a.ptx");
    lab.nvcc("sm_80", "-cubin a.ptx -o 80.cubin");
    lab.nvcc("sm_90a", "-cubin a.ptx -o 90a.cubin");
    let pack = |options: &str| {
        let images =
            "--image3=kind=elf,sm=80,file=80.cubin --image3=kind=elf,sm=90a,file=90a.cubin";
        lab.run(&format!(
            "fatbinary -64 {options} {images} --image3=kind=ptx,sm=80,file=a.ptx --create=a.fatbin"
        ));
        lab.embed("a.so", &["a.fatbin"]);
        for file in ["a.fatbin", "a.so"] {
            lab.check(file)
                .has(&["cubin:sm_80:2", "cubin:sm_90a:2", "ptx:compute_80:2"])
                .passes();
        }
    };
    pack("--compress=false");
    pack("--compress-all --compress-mode=speed");
    lab.check("a.so --gpu sm_80 --cuda 12.2")
        .finds(0, &["gpu-driver:sm_80"]);
    pack("--compress-all --compress-mode=size");
    lab.check("a.so --gpu sm_80 --cuda 12.2")
        .finds(1, &["gpu-no-image:sm_80"]);
    lab.check("a.so --gpu sm_80 --cuda 13.0").passes();
    pack("--compress-all --concat");
    // 209
    lab.check("a.so --gpu sm_90 --cuda 13.0")
        .finds(1, &["gpu-no-image:sm_90"])
        .says("its compression needs");

    lab.check("90a.cubin").has(&["cubin:sm_90a:2"]);
    lab.check("a.ptx").has(&["ptx:compute_80:2"]);
    lab.embed("bare.so", &["80.cubin", "90a.cubin", "a.ptx"]);
    lab.check("bare.so --gpu sm_90")
        .has(&["cubin:sm_80:2", "cubin:sm_90a:2", "ptx:compute_80:2"])
        .serves(&["sm_90:native:sm_90a"])
        .passes();
}

#[test]
fn a_jetpack_gives_the_version_of_its_driver() {
    let lab = Lab::new();
    let ptx = ".version 8.5\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n";
    lab.write("k.ptx", ptx.as_bytes());
    lab.run("nvcc -fatbin -gencode arch=compute_75,code=compute_75 k.ptx -o a.fatbin");
    let check = |options: &str| lab.check(&format!("a.fatbin --board jetson-orin {options}"));
    for old in ["jetpack-5", "jetpack-6", "jetpack-7 --cuda 12.4"] {
        check(&format!("--system {old}"))
            .finds(1, &["gpu-no-image:sm_87"])
            .says("needs a driver for CUDA 12.5");
    }
    for new in ["jetpack-6.2", "jetpack-5 --cuda 12.5", "ubuntu-20.04"] {
        check(&format!("--system {new}")).passes();
    }
}

#[test]
fn an_orin_takes_desktop_cubins_only_with_the_driver_of_arm_servers() {
    let lab = Lab::new();
    lab.nvcc(
        "sm_80 sm_86 sm_89 sm_100",
        "-DABSENT_FROM=860 -shared kernels.cu -o a.so",
    );
    for driver in ["", "--cuda 12.6", "--cuda 13.1"] {
        lab.check(&format!("a.so --gpu sm_87 {driver}"))
            .finds(1, &["gpu-no-image:sm_87"])
            .says("sm_86 only with a driver for CUDA 13.2");
    }
    lab.check("a.so --gpu sm_87 --cuda 13.2")
        .serves(&["sm_87:native:sm_86"])
        .finds(1, &[&format!("gpu-missing-kernel:{SCALE}")])
        .says("fails on sm_87");
    lab.check("a.so --gpu sm_101 --gpu sm_110 --cuda 13.2")
        .finds(1, &["gpu-no-image:sm_101", "gpu-no-image:sm_110"]);
}
