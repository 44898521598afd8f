//! What the other files of a toolkit or a root file system excuse, and what they do not.

use crate::{ARM64, ARMHF, Bench, PLAIN, USES_PLAIN, assert_has, list};

const ON_DEVICE: &str = "--sysroot root --only dep,abi";

fn with_sysroot() -> Bench {
    let bench = Bench::new();
    bench.sysroot();
    bench
}

fn pack(bench: &Bench, folder: &str, package: &str) {
    let control = "Package: a\nVersion: 1\nArchitecture: arm64\nMaintainer: a\nDescription: a\n";
    bench.write(&format!("{folder}/DEBIAN/control"), control);
    bench.write(package, "");
    bench.tool(&format!("dpkg-deb -b {folder} {package}"));
}

#[test]
fn a_file_for_another_machine_is_an_error_unless_its_path_sets_it_apart() {
    let bench = with_sysroot();
    bench.library(ARM64, "kit/libhook.so", PLAIN, "");
    bench.library(ARMHF, "arm.so", PLAIN, "");
    let (error, warning) = (["error abi-arch arm"], ["warning abi-arch arm"]);
    for (path, status, findings) in [
        ("kit/32/libhook.so", 0, &[][..]),
        ("kit/32/libother.so", 0, &warning),
        ("kit/libother-armhf.so", 0, &warning),
        ("kit/libother-x86_64.so", 1, &error),
        ("kit/libother.so", 1, &error),
    ] {
        bench.copy("arm.so", path);
        let report = bench.expect(&format!("kit {ON_DEVICE}"), status, findings);
        assert_eq!(report.get("ignored").is_some(), findings.is_empty());
        bench.expect(&format!("{path} {ON_DEVICE}"), 1, &error);
        bench.remove(path);
    }

    // An input that has nothing for the device, and a wheel whose tag promises it, are no such case.
    bench.copy("arm.so", "kit/32/libhook.so");
    bench.expect(&format!("kit/32 {ON_DEVICE}"), 1, &error);
    let wheel = "a-1-py3-none-manylinux_2_28_aarch64.whl";
    bench.zip(wheel, "kit");
    bench.expect(&format!("{wheel} --only abi"), 1, &error);

    // A root file system says itself what its machine is.
    bench.copy("arm.so", "root/opt/cross/libother.so");
    bench.expect("root --only abi", 0, &warning);
}

#[test]
fn a_library_for_another_machine_does_not_stand_in_for_one_that_was_removed() {
    let bench = with_sysroot();
    bench.library(ARM64, "libplain.so", PLAIN, "");
    bench.library(ARMHF, "kit/32/libplain.so", PLAIN, "");
    bench.library(
        ARM64,
        "kit/libuser.so",
        USES_PLAIN,
        "libplain.so -Wl,-rpath,$ORIGIN/32",
    );
    let findings = ["error dep-missing libplain.so", "warning abi-arch arm"];
    bench.expect(&format!("kit {ON_DEVICE}"), 1, &findings);
}

#[test]
fn a_program_may_set_the_library_path_for_the_libraries_that_come_with_it() {
    let bench = with_sysroot();
    let kit = format!("kit {ON_DEVICE}");
    let (error, warning) = (
        ["error dep-missing libplain.so"],
        ["warning dep-missing libplain.so"],
    );
    bench.library(ARM64, "kit/lib/libplain.so", PLAIN, "");
    bench.library(
        ARM64,
        "kit/lib/libhook.so",
        USES_PLAIN,
        "kit/lib/libplain.so",
    );
    bench.expect(&kit, 1, &error);
    for (path, status, findings) in [
        ("kit/lib/launcher", 0, warning),
        ("kit/bin/launcher", 0, warning),
        ("kit/other/launcher", 1, error),
    ] {
        bench.program(path, "", "");
        let report = bench.expect(&kit, status, &findings).to_string();
        assert_eq!(report.contains("such as launcher"), status == 0);
        bench.remove(path);
    }
    bench.program("kit/lib/launcher", "", "");
    bench.expect(&format!("kit/lib/libhook.so {ON_DEVICE}"), 1, &error);

    // A program that links to the library fails before it can set anything.
    let flags = "kit/lib/libhook.so -Wl,-rpath,$ORIGIN,-rpath-link,kit/lib,--enable-new-dtags";
    bench.program("kit/lib/user", "", flags);
    bench.expect(&kit, 1, &error);
    bench.remove("kit/lib/user");

    bench.remove("kit/lib/libplain.so");
    bench.expect(&kit, 1, &error);
}

#[test]
fn one_of_the_builds_for_versions_of_a_library_must_run() {
    let bench = with_sysroot();
    let kit = format!("kit {ON_DEVICE}");
    for version in ["3.9", "3.10"] {
        let library = format!("libsnake{version}.so.1");
        bench.library(ARM64, &library, PLAIN, "");
        let flags = format!("{library} -Wl,-rpath,$ORIGIN");
        bench.program(&format!("kit/gdb-snake{version}-tui"), "", &flags);
    }
    bench.program("kit/unrelated", "", "");
    let [old, new] = ["3.9", "3.10"].map(|it| format!("dep-missing libsnake{it}.so.1"));
    bench.expect(&kit, 1, &[&format!("error {old}"), &format!("error {new}")]);

    bench.program("kit/gdb-minimal", "", "");
    let report = bench.expect(
        &kit,
        0,
        &[&format!("warning {old}"), &format!("warning {new}")],
    );
    assert_has(&report.to_string(), "gdb-minimal is chosen instead");
    bench.remove("kit/gdb-minimal");

    bench.copy("libsnake3.10.so.1", "root/usr/lib/libsnake3.10.so.1");
    bench.expect(&kit, 0, &[&format!("warning {old}")]);
    bench.expect(
        &format!("kit/gdb-snake3.9-tui {ON_DEVICE}"),
        1,
        &[&format!("error {old}")],
    );

    // An input that ships one version has lost the other.
    bench.copy("libsnake3.10.so.1", "kit/libsnake3.10.so.1");
    bench.expect(&kit, 1, &[&format!("error {old}")]);
}

#[test]
fn a_library_may_need_a_driver_that_the_rest_of_its_input_does_without() {
    let bench = with_sysroot();
    let env = format!("env {ON_DEVICE}");
    let (error, warning) = (
        ["error dep-missing libcuda.so.1"],
        ["warning dep-missing libcuda.so.1"],
    );
    bench.library(ARM64, "libcuda.so.1", PLAIN, "");
    bench.library(ARM64, "env/libgpu.so", USES_PLAIN, "libcuda.so.1");
    bench.expect(&env, 1, &error);
    bench.library(ARM64, "env/libcpu.so", PLAIN, "");
    bench.expect(&env, 0, &warning);
    bench.expect(&format!("{env} --gpu gfx90a"), 0, &warning);
    bench.expect(&format!("{env} --gpu sm_87"), 1, &error);
    bench.expect(&format!("env/libgpu.so {ON_DEVICE}"), 1, &error);

    bench.program("env/tool", "", "libcuda.so.1");
    bench.expect(&env, 1, &[error[0], warning[0]]);
    bench.remove("env/tool");

    bench.library(ARM64, "libcudart.so.12", PLAIN, "");
    bench.library(ARM64, "env/libgpu.so", USES_PLAIN, "libcudart.so.12");
    bench.expect(&env, 1, &["error dep-missing libcudart.so.12"]);
}

#[test]
fn a_module_may_have_the_symbols_of_a_library_beside_it_that_opens_others() {
    let bench = with_sysroot();
    let error = ["error dep-symbol plain"];
    let opener = format!(
        "{PLAIN} void *dlsym(void *, const char *); void *find(void) {{ return dlsym(0, \"entry\"); }}"
    );
    bench.library(ARM64, "root/usr/lib/tool/libmodule.so", USES_PLAIN, "");
    bench.library(ARM64, "root/usr/lib/tool/libcore.so", PLAIN, "");
    bench.library(ARM64, "root/usr/lib/libelsewhere.so", &opener, "");
    bench.expect("root --only dep", 1, &error);

    bench.library(ARM64, "root/usr/lib/tool/libcore.so", &opener, "");
    let report = bench.expect("root --only dep", 0, &["warning dep-symbol plain"]);
    assert_has(&report.to_string(), "a module of libcore.so");
    bench.expect(
        "root/usr/lib/tool/libmodule.so --sysroot root --only dep",
        1,
        &error,
    );

    // Where others link to that library, this one should have too.
    let flags = "root/usr/lib/tool/libcore.so -Wl,-rpath,$ORIGIN";
    bench.library(ARM64, "root/usr/lib/tool/libuser.so", USES_PLAIN, flags);
    bench.expect("root --only dep", 1, &error);
}

#[test]
fn a_plugin_has_the_symbols_of_a_program_in_another_package() {
    let bench = with_sysroot();
    bench.library(ARM64, "plugin/usr/lib/plugin.so", USES_PLAIN, "");
    bench.program("host/usr/bin/host", PLAIN, "-rdynamic");
    pack(&bench, "plugin", "plugin.deb");
    pack(&bench, "host", "host.deb");
    bench.expect(
        &format!("plugin.deb {ON_DEVICE}"),
        1,
        &["error dep-symbol plain"],
    );
    bench.expect(&format!("plugin.deb host.deb {ON_DEVICE}"), 0, &[]);
}

#[test]
fn a_package_in_a_root_file_system_is_not_installed_there() {
    let bench = with_sysroot();
    bench.library(ARM64, "a/usr/lib/libplain.so", PLAIN, "");
    bench.library(
        ARM64,
        "a/usr/lib/libbroken.so",
        "int gone(void); int f(void) { return gone(); }",
        "",
    );
    bench.link("a/usr/lib/libdev.so", "libdev.so.1");
    pack(&bench, "a", "root/var/cache/apt/archives/a.deb");
    let report = bench.expect("root --only dep", 0, &[]);
    let ignored: Vec<_> = list(&report["ignored"]).map(|it| &it["path"]).collect();
    assert_eq!(ignored, ["root/var/cache/apt/archives/a.deb"]);

    bench.library(
        ARM64,
        "root/usr/lib/libuser.so",
        USES_PLAIN,
        "a/usr/lib/libplain.so",
    );
    bench.expect("root --only dep", 1, &["error dep-missing libplain.so"]);
}

#[test]
fn a_run_path_may_name_an_absent_folder_of_the_input_whatever_the_sysroot() {
    let bench = Bench::new();
    let flags = "-Wl,-rpath,$ORIGIN/../../other:$ORIGIN/../../../out";
    bench.library("gcc", "env/acme/lib/liba.so", PLAIN, flags);
    for args in ["env --only dep", "env --only dep --sysroot /"] {
        bench.expect(args, 0, &["warning dep-runpath $ORIGIN/../../../out"]);
    }
}
