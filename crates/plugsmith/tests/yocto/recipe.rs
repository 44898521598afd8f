//! `plugsmith recipe`.

use plugsmith_testkit::Ran;

use crate::{Build, RELEASES, assert_has, assert_lacks};

const ARCHIVE: &str = "dist/acme-1.0-aarch64-unknown-linux-gnu.tar.zst";
const ONE: &str = "int one(void) { return 1; }";

/// Bundles `vendor/libacme.so`, and returns the archive.
fn bundle(build: &Build, name: &str, version: &str, more: &[&str]) -> String {
    let fixed = "bundle vendor/libacme.so --cpu armv8-a --sysroot sysroot --no-doctor --out dist";
    let named = ["--name", name, "--version", version];
    let args = fixed.split(' ').chain(named).chain(more.iter().copied());
    build.plugsmith(args).exits(0);
    format!("dist/{name}-{version}-aarch64-unknown-linux-gnu.tar.zst")
}

fn plain(more: &[&str]) -> Build {
    let build = Build::new();
    build.library("vendor/libacme.so", ONE, "");
    bundle(&build, "acme", "1.0", more);
    build
}

fn recipe(build: &Build, more: &[&str]) -> Ran {
    build.plugsmith(["recipe", ARCHIVE].iter().chain(more).copied())
}

#[test]
fn its_recipe_packages_the_bundle_unchanged() {
    let build = Build::new();
    build.library("sdk/lib/libmaths.so.5", ONE, "");
    build.write("sdk/LICENSE.txt", "the terms of the maths library");
    build.write("COPYING", "the plugin's terms");
    build.library("sysroot/usr/lib/libz.so.1", ONE, "");
    let links = "-Wl,--no-as-needed sdk/lib/libmaths.so.5 sysroot/usr/lib/libz.so.1";
    build.library("vendor/libacme.so", ONE, links);
    let more = "--search sdk/lib --license-file COPYING --policy libz.so.1=expect:everywhere";
    let more: Vec<_> = more
        .split(' ')
        .chain(["--license", "MIT OR Apache-2.0"])
        .collect();
    let archive = bundle(&build, "Acme_GPU", "1.0-rc.1", &more);
    let ran = build.plugsmith(["recipe", &archive, "--out", "."]).exits(0);
    assert_lacks(&ran.stderr, "warning");

    let file = "acme-gpu_1.0~rc.1.bb";
    assert_lacks(&build.read(file), "INSANE_SKIP");
    let steps = [
        "${LICENSE}",
        "NO_GENERIC_LICENSE[LicenseRef-libmaths]",
        "do_package_qa",
    ];
    let ran = build.bake(file, &steps).exits(0);
    assert_eq!(
        ran.stdout,
        "(MIT | Apache-2.0) & LicenseRef-libmaths\nlicenses/libmaths/LICENSE.txt\n"
    );
    assert_has(&ran.stderr, "PRIVATE_LIBS = [libacme.so libmaths.so.5]");
    assert_has(&ran.stderr, "RDEPENDS:acme-gpu = [zlib]");
    build
        .plugsmith(["verify", &Build::packaged("acme-gpu")])
        .exits(0);
    RELEASES
        .iter()
        .for_each(|release| build.lint(release, file));

    for host in [
        "x86_64-oe-linux",
        "aarch64-oe-linux-musl",
        "aarch64_be-oe-linux",
    ] {
        build.configure("wrynose", &format!("HOST_SYS = '{host}'"));
        assert_has(&build.bake(file, &[]).exits(3).stderr, "incompatible");
    }
    build.configure("wrynose", "");
    build.sh("echo >> $(ls files/*.tar.zst)");
    let ran = build.bake(file, &["do_unpack"]).exits(1);
    assert_has(&ran.stderr, "does not have the checksum");
}

#[test]
fn no_text_of_a_bundle_becomes_code() {
    let build = Build::new();
    build.library("vendor/libacme.so", ONE, "");
    let python = "${@open('ran','w')}";
    let hostile = format!("a{python}\" \\ `touch ran` $(touch ran);'%é");
    build.write(&hostile, "terms");
    let more = [
        "--license-file",
        &hostile,
        "--data",
        &format!("source.c={hostile}.a"),
    ];
    let archive = bundle(&build, &hostile, &format!("1{python}\\"), &more);
    let ran = build.plugsmith(["recipe", &archive, "--out", "."]).exits(0);
    assert_has(&ran.stderr, "is given as Proprietary");
    let file = "a-open-ran-w-touch-ran-touch-ran_1.open.ran.w.bb";
    let text = build.read(file);
    for code in ["${@", "$(", "`touch", "'"] {
        assert_lacks(&text, code);
    }
    build.bake(file, &["do_package_qa"]).exits(0);
    assert_eq!(build.sh("find . -name ran"), "");

    // What cannot be spelt another way is refused.
    for license in [
        python,
        "MIT\"\nX = \"1",
        "MIT \\",
        "MIT OR",
        "(MIT",
        "MIT) AND (X",
        "A B",
    ] {
        bundle(&build, "acme", "1.0", &["--license", license]);
        let ran = recipe(&build, &[]).exits(2);
        assert_has(&ran.stderr, "is not an SPDX expression");
        assert_eq!(ran.stdout, "");
    }
    for option in [
        ["--url", "https://host/${@1}"],
        ["--provider", "libz.so.1=a\"b"],
    ] {
        assert_has(&recipe(&build, &option).exits(2).stderr, "invalid value");
    }
    build.library("vendor/libacme.so", ONE, "-Wl,-soname,'lib${@1}.so'");
    bundle(&build, "acme", "1.0", &[]);
    assert_has(
        &recipe(&build, &[]).exits(2).stderr,
        "`lib${@1}.so` cannot stand in a recipe",
    );
}

#[test]
fn a_bundle_for_32_bit_arm_is_for_one_calling_convention() {
    let build = Build::new();
    build.write("one.c", ONE);
    build.sh("arm-linux-gnueabihf-gcc -shared -o libacme.so one.c");
    let bundle = "bundle libacme.so --name acme --version 1.0 --cpu armv7-a --out dist";
    build.plugsmith(bundle.split(' ')).exits(0);
    let archive = "dist/acme-1.0-armv7-unknown-linux-gnueabihf.tar.zst";
    build.plugsmith(["recipe", archive, "--out", "."]).exits(0);
    for (features, status) in [("neon callconvention-hard", 0), ("neon", 3)] {
        let machine = format!("HOST_SYS = 'arm-oe-linux-gnueabi'\nTUNE_FEATURES = '{features}'");
        build.configure("wrynose", &machine);
        build.bake("acme_1.0.bb", &[]).exits(status);
    }
    // OE's `32bit-time` check would warn of it.
    let doctor = format!("tar xf {archive}; readelf -W --dyn-syms acme-*/bin/plugsmith-doctor");
    assert_lacks(&build.sh(&doctor), "prctl");
}

#[test]
fn licences_are_spelt_as_oe_spells_them() {
    let build = plain(&[]);
    let ran = recipe(&build, &[]).exits(0);
    assert_has(&ran.stdout, "LICENSE = \"CLOSED\"\n");
    assert_has(&ran.stderr, "states no licence");
    for (spdx, spelt) in [
        ("GPL-2.0+ OR LGPL-2.1", "GPL-2.0-or-later | LGPL-2.1-only"),
        ("Apache-2.0 WITH LLVM-exception", "Apache-2.0"),
        ("(MIT or ISC)AND GPL-3.0-only", "(MIT | ISC) & GPL-3.0-only"),
    ] {
        let text = recipe(&build, &["--license", spdx]).exits(0).stdout;
        assert_has(
            &text,
            &format!("\nLICENSE = \"{spelt}\"\nLIC_FILES_CHKSUM = \"file://"),
        );
    }
}

#[test]
fn a_check_is_skipped_only_for_a_file_that_needs_it() {
    let build = Build::new();
    build.library("vendor/libacme.so", ONE, "-Wl,--hash-style=sysv");
    bundle(&build, "acme", "1.0", &["--dlopen", "libcuda.so.1"]);
    let ran = recipe(&build, &[]).exits(0);
    assert_eq!(ran.stdout.matches("INSANE_SKIP").count(), 1);
    assert_has(
        &ran.stdout,
        "# plugins/armv8-a/libacme.so has no GNU hash table.\nINSANE_SKIP:${PN} += \"ldflags\"\n",
    );
    assert_has(&ran.stderr, "--provider libcuda.so.1=PACKAGE");

    let more = [
        "--provider",
        "libcuda.so.1=cuda",
        "--url",
        "https://example.com/a?b=1",
    ];
    let ran = recipe(&build, &more).exits(0);
    assert_has(&ran.stdout, ":${PN} += \"cuda\"\n");
    assert_has(
        &ran.stdout,
        "SRC_URI = \"https://example.com/a?b=1;downloadfilename=acme-1.0-",
    );
    assert_has(
        &ran.stdout,
        &build.sh(&format!("sha256sum {ARCHIVE}"))[..64],
    );
    assert_lacks(&ran.stderr, "--provider");
}

#[test]
fn bad_input_writes_nothing_and_loses_nothing() {
    let build = plain(&[]);
    let refused = |more: &[&str]| recipe(&build, more).exits(2).stderr;
    assert_has(
        &refused(&["--name", "acme-native"]),
        "another kind of recipe",
    );
    assert_has(
        &refused(&["--provider", "libx.so=x"]),
        "does not leave to the device",
    );
    assert_has(
        &build.plugsmith(["recipe", "dist"]).exits(2).stderr,
        "needs the archive",
    );

    recipe(&build, &["--out", "layer"]).exits(0);
    recipe(&build, &["--out", "layer"]).exits(0);
    build.write("layer/acme_1.0.bb", "edited");
    assert_has(&refused(&["--out", "layer"]), "exists and differs");
    assert_eq!(build.read("layer/acme_1.0.bb"), "edited");

    build.sh(&format!(
        "tar xf {ARCHIVE}; echo >> $(ls acme-*/plugins/*/*); rm dist/*; tar caf {ARCHIVE} acme-*"
    ));
    assert_has(
        &recipe(&build, &["--out", "new"]).exits(1).stderr,
        "libacme.so has changed",
    );
    assert!(!build.path("new").exists());
}
