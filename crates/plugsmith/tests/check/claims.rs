//! With no option, what the packaging claims is the device.

use serde_json::json;

use super::*;

#[test]
fn a_wheel_is_held_to_its_oldest_tag() {
    let bench = Bench::new();
    bench.library(ARM64, "acme/liba.so", USES_DLOPEN, "");
    for (tags, status, findings) in [
        ("manylinux_2_34_aarch64", 0, &[][..]),
        (
            "manylinux_2_34_aarch64.manylinux2014_aarch64",
            1,
            &["error abi-version GLIBC_2.34"],
        ),
        ("manylinux_2_34_x86_64", 1, &["error abi-arch aarch64"]),
        ("musllinux_1_2_aarch64", 1, &["error abi-arch aarch64"]),
        ("linux_aarch64", 0, &[]),
    ] {
        let wheel = format!("acme-1.0-py3-none-{tags}.whl");
        bench.zip(&wheel, "acme");
        let report = bench.expect(&format!("{wheel} --only dep,abi"), status, findings);
        assert_eq!(
            (&report["files"][0]["path"], &report["files"][0]["member"]),
            (&json!(wheel), &json!("acme/liba.so"))
        );
    }
    // An option outweighs the claim.
    bench.expect("acme-1.0-py3-none-manylinux_2_34_aarch64.manylinux2014_aarch64.whl --only abi --glibc 2.36", 0, &[]);
}

#[test]
fn a_manylinux_tag_limits_libstdcxx_too() {
    let bench = Bench::new();
    let source = "void _ZSt28__throw_bad_array_new_lengthv(void); void f(void) { _ZSt28__throw_bad_array_new_lengthv(); }";
    bench.library(ARM64, "acme/liba.so", source, "-lstdc++");
    for (minor, status, findings) in [
        (28, 1, &["error abi-version GLIBCXX_3.4.29"][..]),
        (34, 0, &[]),
    ] {
        let wheel = format!("acme-1.0-py3-none-manylinux_2_{minor}_aarch64.whl");
        bench.zip(&wheel, "acme");
        bench.expect(&format!("{wheel} --only abi --strict"), status, findings);
    }
}

#[test]
fn a_driver_must_not_be_packed() {
    let bench = Bench::new();
    bench.library(ARM64, "acme/libcuda-0a1b2c3d.so.1", PLAIN, "");
    bench.library(ARM64, "acme/libcudart.so.12", PLAIN, "");
    bench.library(ARM64, "acme/libOpenCL.so", PLAIN, "");
    bench.expect("acme --only dep", 0, &[]);
    bench.zip("acme-1.0-py3-none-linux_aarch64.whl", "acme");
    bench.expect(
        "acme-1.0-py3-none-linux_aarch64.whl --only dep",
        1,
        &["error dep-driver libcuda.so.1"],
    );

    bench.library(ANDROID, "jni/arm64-v8a/libOpenCL.so", PLAIN, "");
    bench.zip("acme.aar", "jni");
    bench.expect("acme.aar --only dep", 1, &["error dep-driver libOpenCL.so"]);
}

#[test]
fn an_android_folder_names_the_machine_and_the_device_takes_one() {
    let bench = Bench::new();
    bench.library(ANDROID, "jni/arm64-v8a/libdep.so", PLAIN, "");
    bench.library(
        ANDROID,
        "jni/arm64-v8a/liba.so",
        USES_PLAIN,
        "jni/arm64-v8a/libdep.so",
    );
    bench.zip("one.aar", "jni");
    bench.expect("one.aar --only dep,abi", 0, &[]);
    bench.expect(
        "one.aar --only dep,abi --cpu haswell",
        1,
        &["error abi-arch aarch64"],
    );

    bench.library(
        &ANDROID.replace("aarch64", "x86_64"),
        "jni/x86_64/liba.so",
        PLAIN,
        "",
    );
    bench.zip("two.aar", "jni");
    bench.expect("two.aar --only dep,abi --cpu haswell", 0, &[]);

    bench.copy("jni/arm64-v8a/libdep.so", "jni/x86_64/libdep.so");
    bench.library(ARM64, "jni/arm64-v8a/libgnu.so", USES_DLOPEN, "");
    bench.zip("wrong.aar", "jni");
    bench.expect("wrong.aar --only abi", 1, &["error abi-arch aarch64"]);
    let text = bench.check("wrong.aar --only abi").stdout;
    assert_has(
        &text,
        "libgnu.so is for glibc, but the folder arm64-v8a is for bionic",
    );
    assert_has(&text, "but the folder x86_64 is for x86_64");
}

#[test]
fn a_package_is_laid_over_the_device_and_a_root_file_system_is_one() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "pkg/usr/lib/acme/libdep.so", PLAIN, "");
    bench.library(
        ARM64,
        "pkg/usr/lib/liba.so",
        USES_PLAIN,
        "pkg/usr/lib/acme/libdep.so -Wl,-rpath,/usr/lib/acme",
    );
    bench.write(
        "pkg/DEBIAN/control",
        "Package: acme\nVersion: 1\nArchitecture: arm64\nMaintainer: none\nDescription: test\n",
    );
    bench.tool("chmod 755 pkg/DEBIAN");
    bench.tool("dpkg-deb -Zgzip --build pkg acme.deb");
    bench.expect("acme.deb --only dep,abi --sysroot root --strict", 0, &[]);

    bench.copy("pkg/usr/lib/liba.so", "root/usr/lib/liba.so");
    bench.tool("tar cf root.tar -C root .");
    for input in ["root", "root.tar"] {
        bench.expect(
            &format!("{input} --only dep,abi"),
            1,
            &[
                "error dep-missing libdep.so",
                "warning dep-runpath /usr/lib/acme",
            ],
        );
    }
}

/// A bundle whose higher variant needs LSE, with a library for both.
fn bundle() -> Bench {
    let bench = Bench::new();
    bench.library(ARM64, "acme/lib/libdep.so", PLAIN, "");
    let mut plugins = Vec::new();
    for variant in ["armv8-a", "armv8.2-a"] {
        let path = format!("plugins/{variant}/liba.so");
        let flags = format!(
            "-march={variant} -Wl,--no-as-needed,-rpath,$ORIGIN/../../lib acme/lib/libdep.so"
        );
        bench.library(ARM64, &format!("acme/{path}"), ATOMIC, &flags);
        plugins.push(json!({ "name": "a", "variant": variant, "path": path, "requires": [] }));
    }
    let manifest = json!({ "schema": 1, "target": "aarch64-unknown-linux-gnu", "plugins": plugins, "files": [] });
    bench.write("acme/manifest.json", manifest.to_string());
    bench
}

#[test]
fn a_bundle_must_be_complete() {
    let bench = bundle();
    bench.expect("acme --only dep,abi", 0, &[]);
    // A packed C library does not make it a root file system.
    bench.copy("/usr/aarch64-linux-gnu/lib/libc.so.6", "acme/lib/libc.so.6");
    bench.expect("acme --only dep", 1, &["error dep-driver libc.so.6"]);
    fs::remove_file(bench.path("acme/lib/libc.so.6")).unwrap();

    bench.tool("patchelf --add-needed libcuda.so.1 --add-needed libgone.so acme/lib/libdep.so");
    bench.tool("tar cf acme.tar acme");
    bench.expect(
        "acme.tar --only dep,abi",
        1,
        &["error dep-missing libgone.so"],
    );
}

#[test]
fn each_variant_of_a_bundle_is_held_to_its_own_cpu() {
    let bench = bundle();
    bench.expect("acme", 0, &[]);
    // The selector would pass over the higher variant.
    bench.expect("acme --cpu cortex-a53", 0, &[]);
    bench.library(ARM64, "acme/lib/libdep.so", ATOMIC, "-march=armv8.2-a");
    bench.expect("acme", 1, &["error isa-required lse"]);
    bench.expect("acme --cpu cortex-a76", 0, &[]);
}

#[test]
fn conda_packages_share_a_prefix_and_claim_their_subdir() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "b/lib/libb.so", PLAIN, "");
    bench.library(
        ARM64,
        "a/lib/liba.so",
        USES_PLAIN,
        "b/lib/libb.so -Wl,-rpath,$ORIGIN",
    );
    bench.library(ARM64, "lost/lib/liba.so", USES_PLAIN, "b/lib/libb.so");
    bench.library("gcc", "x86/lib/libb.so", PLAIN, "");
    bench.copy("x86/lib/libb.so", "wrong/lib/libb.so");
    bench.write("metadata.json", r#"{"conda_pkg_format_version": 2}"#);
    for name in ["a", "b", "lost", "x86", "wrong"] {
        let subdir = if name == "x86" {
            "linux-64"
        } else {
            "linux-aarch64"
        };
        bench.write(
            &format!("{name}/info/index.json"),
            json!({ "subdir": subdir }).to_string(),
        );
        bench.tool(&format!("tar -C {name} -caf {name}.tar.bz2 lib info"));
        bench.tool(&format!("tar -C {name} -caf info-{name}.tar.zst info"));
        bench.tool(&format!("tar -C {name} -caf pkg-{name}.tar.zst lib"));
        bench.zip(
            &format!("{name}.conda"),
            &format!("metadata.json pkg-{name}.tar.zst info-{name}.tar.zst"),
        );
    }
    let missing = ["error dep-missing libb.so"];
    for (one, other) in [("conda", "tar.bz2"), ("tar.bz2", "conda")] {
        let check = "--only dep --sysroot root";
        bench.expect(&format!("a.{one} x86.{one} b.{other} {check}"), 0, &[]);
        bench.expect(&format!("a.{one} {check}"), 1, &missing);
        bench.expect(&format!("lost.{one} b.{one} {check}"), 1, &missing);
        bench.expect(&format!("x86.{one} --only abi"), 0, &[]);
        bench.expect(
            &format!("wrong.{one} --only abi"),
            1,
            &["error abi-arch x86_64"],
        );
    }
}
