//! A root file system is a whole system, in whatever form it comes.

use serde_json::json;

use super::*;

const PLAIN_IS_MISSING: [&str; 1] = ["error dep-missing libplain.so"];

impl Bench {
    #[track_caller]
    fn sh(&self, script: &str) {
        let script = format!("PATH=$PATH:/usr/sbin:/sbin\n{script}");
        tool(self.0.path(), "sh", ["-ec", &script]);
    }

    /// Makes an OCI layout of a folder, or adds a platform to one.
    fn container(&self, image: &str, folder: &str, architecture: &str, config: &str) {
        self.sh(&format!(
            "[ -d {image} ] || umoci init --layout {image}
            it='--image {image}:{architecture}'; umoci new $it; umoci insert --rootless $it {folder} /
            umoci config $it --architecture {architecture} {config}"
        ));
    }

    fn profile(&self, sonames: &[&str]) {
        let libraries = Vec::from_iter(sonames.iter().map(|it| json!({ "soname": it })));
        let profile = json!({
            "schema": 1, "arch": "aarch64", "features": [], "libraries": libraries,
            "libc": { "name": "glibc", "version": "2.28" },
        });
        self.write("board.json", profile.to_string());
    }
}

/// `root` has a program that needs `libplain.so`, which lies outside it.
fn lacking_plain() -> Bench {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "libplain.so", PLAIN, "");
    bench.program("root/usr/bin/app", USES_PLAIN, "libplain.so");
    bench
}

#[test]
fn a_system_without_its_c_library_is_still_one() {
    let bench = Bench::new();
    let libc = "error dep-missing libc.so.6";
    let both = [libc, "error dep-missing /lib/ld-linux-aarch64.so.1"];
    bench.program("bare/app", "", "");
    bench.container("scratch", "bare", "arm64", "");
    bench.expect("scratch --only dep --system debian-12", 1, &both);
    // An add-on leaves the C library to the device.
    bench.sh(
        "mkdir -p addon/usr/bin; cp bare/app addon/usr/bin; mksquashfs addon addon.sqfs -quiet",
    );
    bench.expect("addon.sqfs --only dep", 0, &[]);
    bench.write("addon/etc/fstab", "");
    bench.link("addon/sbin/init", "/usr/bin/app");
    bench.sh("mksquashfs addon boots.sqfs -quiet");
    bench.expect("boots.sqfs --only dep", 1, &both);

    bench.sysroot();
    bench.copy("bare/app", "root/usr/bin/app");
    bench.remove("root/lib/aarch64-linux-gnu/libc.so.6");
    bench.sh("mke2fs -q -t ext4 -d root root.ext4 4M");
    bench.expect("root.ext4 --only dep", 1, &[libc]);

    bench.program("bare/app", "", "-static");
    bench.container("static", "bare", "arm64", "");
    bench.expect("static --only dep", 0, &[]);
}

#[test]
fn a_loader_outside_the_usual_folders_finds_the_libraries_beside_it() {
    let bench = Bench::new();
    for name in ["libc.so.6", "ld-linux-aarch64.so.1"] {
        let from = format!("/usr/aarch64-linux-gnu/lib/{name}");
        bench.copy(&from, &format!("root/store/glibc/{name}"));
    }
    let loader = "-Wl,--dynamic-linker=/store/glibc/ld-linux-aarch64.so.1";
    bench.program("root/store/app", "", loader);
    bench.library(ARM64, "root/store/liba.so", USES_DLOPEN, "");
    bench.container("image", "root", "arm64", "");
    bench.expect("image --only dep", 0, &[]);
}

#[test]
fn a_partition_for_usr_is_part_of_its_system() {
    let bench = lacking_plain();
    let disk = "rm -f 1 2; mke2fs -q -d root 1 4M; mke2fs -q -d usr 2 4M
        truncate -s 1M head; cat head 1 2 >disk.wic; printf '2048,8192\\n10240,8192\\n' | sfdisk -q disk.wic";
    bench.sh("mv root/usr usr; mv root/lib usr; ln -s usr/lib root/lib; mv usr/bin root/opt");
    bench.sh(disk);
    bench.expect("disk.wic --only dep", 1, &PLAIN_IS_MISSING);
    bench.copy("libplain.so", "usr/lib/libplain.so");
    bench.sh(disk);
    bench.expect("disk.wic --only dep --strict", 0, &[]);
    bench.expect(
        "root/opt/app --only dep --strict --sysroot disk.wic",
        0,
        &[],
    );

    bench.sh("rm root/lib; mv usr/lib root; mkdir usr/lib; mv root/lib/libplain.so usr/lib");
    bench.write("root/etc/fstab", "/dev/sda2 /usr ext2 ro 0 2\n");
    bench.sh(disk);
    bench.expect("disk.wic --only dep --strict", 0, &[]);
}

#[test]
fn a_system_has_neither_the_libraries_nor_the_limits_of_the_devices_own() {
    let bench = lacking_plain();
    bench.write("root/etc/os-release", "ID=acme\n");
    bench.link("root/bin/sh", "/usr/bin/app");
    bench.sh("cp -a root host; cp libplain.so host/lib; tar -C root -cf root.tar .");
    bench.profile(&["libc.so.6", "ld-linux-aarch64.so.1", "libplain.so"]);
    bench.container("lacking", "root", "arm64", "");
    bench.container("whole", "host", "arm64", "");
    bench.sh("tar -cf top.tar root; tar -cf host.tar host; mkdir in; cp -a lacking in");
    for device in [
        "",
        "--device board.json",
        "--sysroot host",
        "--system jetpack-4",
    ] {
        for input in ["root", "root.tar", "top.tar", "lacking", "in"] {
            bench.expect(
                &format!("{input} --only dep,abi {device}"),
                1,
                &PLAIN_IS_MISSING,
            );
        }
        bench.expect(
            &format!("whole host.tar --only dep,abi --strict {device}"),
            0,
            &[],
        );
    }
    bench.check("whole --only abi --system android-30").exits(1);
    bench.expect(
        "whole --only abi --glibc 2.33",
        1,
        &["error abi-version GLIBC_2.34"],
    );
    let app = "root/usr/bin/app --only dep --strict --sysroot";
    bench.expect(&format!("{app} host.tar"), 0, &[]);
    bench.expect(&format!("{app} top.tar"), 1, &PLAIN_IS_MISSING);

    // An update that brings a C library may still use the device's other libraries.
    bench.remove("root/etc/os-release");
    for device in ["--device board.json", "--sysroot host"] {
        bench.expect(&format!("root --only dep {device}"), 0, &[]);
    }
}

#[test]
fn a_file_beside_a_container_image_is_checked_too() {
    let bench = lacking_plain();
    bench.container("in/out", "root", "arm64", "");
    bench.library(ARM64, "in/out/liba.so", ATOMIC, "-march=armv8.2-a");
    for input in ["in", "in/out"] {
        let findings = ["error isa-required lse", PLAIN_IS_MISSING[0]];
        bench.expect(
            &format!("{input} --only isa,dep --cpu cortex-a53"),
            1,
            &findings,
        );
    }
}

#[test]
fn a_system_in_an_archives_only_folder_needs_no_usr() {
    let bench = lacking_plain();
    bench.write("root/etc/os-release", "ID=acme\n");
    bench.sh("mv root/usr/bin root; rmdir root/usr; ln -s app root/bin/sh; tar -cf top.tar root");
    bench.expect("top.tar --only dep", 1, &PLAIN_IS_MISSING);
}

#[test]
fn a_bundle_does_not_hide_the_system_around_it() {
    let bench = lacking_plain();
    bench.library(ARM64, "root/opt/acme/lib/liba.so", USES_DLOPEN, "");
    let manifest = json!({ "schema": 1, "plugins": [], "files": [] });
    bench.write("root/opt/acme/manifest.json", manifest.to_string());
    bench.container("image", "root", "arm64", "");
    bench.expect("image --only dep,abi", 1, &PLAIN_IS_MISSING);
    bench.container("alone", "root/opt", "arm64", "");
    bench.expect("alone --only dep,abi", 0, &[]);
}

#[test]
fn a_container_gets_nvidias_driver_from_the_device() {
    let bench = Bench::new();
    bench.sysroot();
    bench.sh("cp -a root host");
    bench.write("host/etc/ld.so.conf", "/usr/lib/tegra");
    bench.library(ARM64, "host/usr/lib/tegra/libcuda.so.1", PLAIN, "");
    bench.program(
        "root/usr/bin/app",
        USES_PLAIN,
        "host/usr/lib/tegra/libcuda.so.1",
    );
    bench.write("root/etc/os-release", "ID=acme\n");
    bench.link("root/bin/sh", "/usr/bin/app");
    bench.container("image", "root", "arm64", "");
    let error = ["error dep-missing libcuda.so.1"];
    bench.expect("image --only dep", 0, &["warning dep-missing libcuda.so.1"]);
    bench.profile(&["libcuda.so.1"]);
    for device in ["--gpu sm_87", "--device board.json", "--sysroot host"] {
        bench.expect(&format!("image --only dep {device}"), 0, &[]);
        bench.expect(&format!("root --only dep {device}"), 1, &error);
    }
    bench.profile(&[]);
    for device in ["--device board.json", "--sysroot root"] {
        bench.expect(&format!("image --only dep {device}"), 1, &error);
    }
}

#[test]
fn a_container_has_its_library_path_and_a_sysroot_the_devices_platform() {
    let bench = lacking_plain();
    bench.copy("libplain.so", "root/opt/lib/libplain.so");
    bench.container(
        "image",
        "root",
        "arm64",
        "--config.env LD_LIBRARY_PATH=/absent:/none\\;/opt/lib:",
    );
    let report = bench.expect("image --only dep --strict", 0, &[]);
    assert_has(&report.to_string(), "the image's LD_LIBRARY_PATH");
    bench.container("image", "root", "amd64", "");
    let app = "root/usr/bin/app --only dep --strict --sysroot image";
    assert_has(&bench.check(app).exits(2).stderr, "several systems");
    bench.profile(&["libc.so.6"]);
    bench.expect(&format!("{app} --board rpi4"), 0, &[]);
    bench.expect(&format!("{app} --device board.json"), 0, &[]);
}

#[test]
fn only_what_is_certain_is_held_against_a_systems_own_libraries() {
    let bench = Bench::new();
    bench.sysroot();
    let check = "root --only isa --cpu cortex-a53 --strict";
    bench.expect(check, 0, &[]);
    bench.copy("root/lib/aarch64-linux-gnu/libc.so.6", "root/opt/libc.so.6");
    bench.check(check).exits(1);
    bench.remove("root/opt/libc.so.6");
    bench.library(ARM64, "root/lib/libgcc_s.so.1", ATOMIC, "-march=armv8.2-a");
    bench.expect(check, 1, &["error isa-required lse"]);
}
