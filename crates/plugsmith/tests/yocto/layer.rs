//! The layer's own recipes.

use plugsmith_testkit::Ran;

use crate::{Build, PLUGSMITH, RECIPES, RELEASES, assert_has, assert_lacks};

/// A recipe's file is named after the version that it builds.
fn bake(build: &Build, name: &str, steps: &[&str]) -> Ran {
    let version = env!("CARGO_PKG_VERSION");
    build.bake(&format!("{RECIPES}/{name}_{version}.bb"), steps)
}

#[test]
fn oelint_finds_nothing() {
    let build = Build::new();
    for release in RELEASES {
        build.lint(release, "checkout/recipes/*/*.* checkout/recipes/*/*/*.bb");
    }
}

#[test]
fn the_source_recipe_fetches_all_that_cargo_needs() {
    let build = Build::new();
    let steps = ["${S}", "${SRC_URI}", "do_unpack"];
    let printed = bake(&build, "plugsmith-native", &steps).exits(0).stdout;
    let (folder, sources) = printed.split_once('\n').unwrap();
    assert_eq!(build.sh(&format!("find {folder} -xtype l")), "");
    build.sh(&format!(
        "cd {folder}; '{}' metadata --frozen --no-deps --format-version 1",
        env!("CARGO")
    ));
    let locked = build
        .read("checkout/Cargo.lock")
        .matches("\nchecksum = ")
        .count();
    assert_eq!(sources.matches("crate://").count(), locked);

    build.configure("scarthgap", "RUSTVERSION = '1.75%'");
    let ran = bake(&build, "plugsmith-native", &[]).exits(3);
    assert_has(&ran.stderr, "has 1.75: set PLUGSMITH_BIN_URI");
    build.configure("wrynose", "RUSTVERSION = '1.94.1%'");
    bake(&build, "plugsmith-native", &[]).exits(0);
}

#[test]
fn the_prebuilt_recipe_takes_the_archive_that_was_named() {
    let build = Build::new();
    let ran = bake(&build, "plugsmith-bin-native", &[]).exits(3);
    assert_has(
        &ran.stderr,
        "set PLUGSMITH_BIN_URI and PLUGSMITH_BIN_SHA256",
    );

    let pack = |program: &str| {
        build.write("static/bin/plugsmith", &format!("#!/bin/sh\n{program}\n"));
        let sum = build.sh(
            "cp checkout/LICENSE-* static; tar czf static.tar.gz static; sha256sum static.tar.gz",
        );
        sum[..64].to_owned()
    };
    let install = |sum: &str| {
        let uri = "PLUGSMITH_BIN_URI = 'file://${TOPDIR}/static.tar.gz'";
        build.configure(
            "kirkstone",
            &format!("{uri}\nPLUGSMITH_BIN_SHA256 = '{sum}'"),
        );
        let steps = ["${PREFERRED_PROVIDER_plugsmith-native}", "do_install"];
        bake(&build, "plugsmith-bin-native", &steps)
    };
    let sum = pack(&format!("exec '{PLUGSMITH}' \"$@\""));
    assert_eq!(install(&sum).exits(0).stdout, "plugsmith-bin-native\n");
    build.sh("work/plugsmith-bin-native/image/usr/bin/plugsmith explain isa-required");

    let other = pack("echo plugsmith 0.0.1");
    assert_has(&install(&sum).exits(1).stderr, "does not have the checksum");
    assert_has(
        &install(&other).exits(1).stderr,
        "The archive holds plugsmith 0.0.1",
    );
}

#[test]
fn the_selector_and_the_reference_plugins_are_packaged() {
    let build = Build::new();
    build.configure("wrynose", "PLUGSMITH_VARIANTS = 'armv8.2-a+dotprod'");
    for name in ["plugsmith-select", "plugsmith-plugins"] {
        let ran = bake(&build, name, &["do_package_qa"]).exits(0);
        assert_lacks(&ran.stderr, "WARNING");
    }
    build.write(
        "host.c",
        r#"#include <plugsmith_plugin.h>
        #include <plugsmith_select.h>
        #include <stdio.h>
        int main(int count, char **words) {
            char error[256];
            plugsmith_bundle *bundle = plugsmith_bundle_open(words[1], error, sizeof error);
            plugsmith_choice *choice = plugsmith_load(bundle, "ops-cpu", NULL);
            return !choice->library || puts(choice->variant) < 0;
        }"#,
    );
    let loaded = build.sh(&format!(
        "aarch64-linux-gnu-gcc host.c -o host $(printf -- '-I%s ' work/*/packages-split/*-dev/usr/include) \
             work/plugsmith-select/packages-split/*-staticdev/usr/lib/libplugsmith_select.a
         for cpu in cortex-a53 cortex-a76; do qemu-aarch64 -cpu $cpu -L sysroot ./host {}; done",
        Build::packaged("plugsmith-plugins")
    ));
    assert_eq!(loaded, "armv8-a\narmv8.2-a+dotprod\n");
}
