//! Android's linker, by API level.

use super::*;

const ABI: &str = "liba.so --only abi";
const BOTH: &str = "-Wl,--hash-style=both";
/// Each has a relative relocation.
const POINTERS: &str = "static int a; int *table[] = { &a, &a, &a, &a };";

/// An error on the level before `since`, and nothing from there on.
#[track_caller]
fn needs(bench: &Bench, since: u32, subject: &str) {
    let error = format!("error abi-android {subject}");
    bench.expect(
        &format!("{ABI} --system android-{}", since - 1),
        1,
        &[&error],
    );
    bench.expect(&format!("{ABI} --system android-{since}"), 0, &[]);
}

#[test]
fn a_part_of_the_format_needs_the_level_that_brought_it() {
    let bench = Bench::new();
    for (since, subject, source, flags) in [
        (23, "gnu-hash", PLAIN, "-Wl,--hash-style=gnu"),
        (
            23,
            "packed-relocations",
            POINTERS,
            "-Wl,--pack-dyn-relocs=android",
        ),
        (
            28,
            "relr",
            POINTERS,
            "-Wl,--pack-dyn-relocs=relr,--use-android-relr-tags",
        ),
        (
            30,
            "relr",
            POINTERS,
            "-Wl,--pack-dyn-relocs=relr,--no-use-android-relr-tags",
        ),
        (
            29,
            "elf-tls",
            "__thread int a; int get(void) { return a; }",
            "-fno-emulated-tls",
        ),
    ] {
        bench.library(ANDROID, "liba.so", source, &format!("{BOTH} {flags}"));
        needs(&bench, since, subject);
    }
}

#[test]
fn a_public_library_or_a_symbol_needs_its_level() {
    let bench = Bench::new();
    bench.library(ANDROID, "stubs/libaaudio.so", PLAIN, "");
    bench.library(
        ANDROID,
        "liba.so",
        USES_PLAIN,
        &format!("{BOTH} stubs/libaaudio.so"),
    );
    needs(&bench, 26, "libaaudio.so");

    bench.write("map", "LIBC { stderr; }; LIBC_V { tzalloc; };");
    bench.library(
        ANDROID,
        "stubs/libc.so",
        "void *stderr, *tzalloc;",
        "-Wl,--version-script=map",
    );
    let uses = |name: &str| {
        let source = format!("extern void *{name}; void *get(void) {{ return {name}; }}");
        bench.library(
            ANDROID,
            "liba.so",
            &source,
            &format!("{BOTH} stubs/libc.so"),
        );
    };
    uses("stderr");
    needs(&bench, 23, "stderr");
    uses("tzalloc");
    bench.expect(
        &format!("{ABI} --system android-34"),
        1,
        &["error abi-version LIBC_V"],
    );
    bench.expect(&format!("{ABI} --system android-35"), 0, &[]);
}

#[test]
fn a_run_path_needs_level_24() {
    let bench = Bench::new();
    bench.library(ANDROID, "sub/libdep.so", PLAIN, BOTH);
    bench.library(
        ANDROID,
        "liba.so",
        USES_PLAIN,
        &format!("{BOTH} sub/libdep.so -Wl,-rpath,$ORIGIN/sub"),
    );
    needs(&bench, 24, "runpath");
}

#[test]
fn a_defect_is_an_error_from_the_level_that_refuses_it() {
    let bench = Bench::new();
    let refused = |since: u32, subject: &str| {
        let [error, warning] = ["error", "warning"].map(|it| format!("{it} abi-android {subject}"));
        bench.expect(&format!("{ABI} --system android-{since}"), 1, &[&error]);
        bench.expect(
            &format!("{ABI} --system android-{}", since - 1),
            0,
            &[&warning],
        );
    };
    let writable = r#"__asm__(".section .both,\"awx\"\n ret");"#;
    bench.library(ANDROID, "liba.so", writable, BOTH);
    refused(26, "writable-code");

    bench.library(ANDROID, "liba.so", PLAIN, BOTH);
    let mut bytes = fs::read(bench.path("liba.so")).unwrap();
    // e_shstrndx, and then e_shnum and e_shoff.
    bytes[62..64].fill(0);
    bench.write("liba.so", &bytes);
    refused(26, "section-headers");
    bytes[60..62].fill(0);
    bytes[40..48].fill(0);
    bench.write("liba.so", &bytes);
    refused(24, "section-headers");
    // glibc reads no section header.
    bench.expect(&format!("{ABI} --system debian-12"), 0, &[]);
}

#[test]
fn an_apk_says_which_level_it_could_not_check() {
    let bench = Bench::new();
    let relr = "-Wl,--pack-dyn-relocs=relr,--no-use-android-relr-tags";
    bench.library(ANDROID, "lib/arm64-v8a/libb.so.1", POINTERS, relr);
    bench.zip("a.apk", "lib");
    let report = bench.expect("a.apk --only abi", 0, &["warning abi-android file-name"]);
    assert_has(
        report["files"][0]["skipped"][0]["reason"].as_str().unwrap(),
        "API level 30",
    );
}

#[test]
fn a_file_for_a_later_level_gets_a_warning() {
    let bench = Bench::new();
    let note = r#"__asm__(".section .note.android.ident,\"a\",%note\n .balign 4\n .long 8, 4, 1\n .asciz \"Android\"\n .long 29");"#;
    bench.library(ANDROID, "liba.so", note, BOTH);
    bench.expect(
        &format!("{ABI} --system android-28"),
        0,
        &["warning abi-android api-level"],
    );
    bench.expect(&format!("{ABI} --system android-29"), 0, &[]);
}

/// Packs a library that needs `soname` into `a.apk` and `a.aar`.
fn app_that_needs(soname: &str) -> Bench {
    let bench = Bench::new();
    let renamed = format!("-Wl,-soname,{soname}");
    bench.library(ANDROID, "stubs/libdep.so", PLAIN, &renamed);
    let flags = format!("{BOTH} stubs/libdep.so");
    bench.library(ANDROID, "lib/arm64-v8a/liba.so", USES_PLAIN, &flags);
    bench.copy("lib/arm64-v8a/liba.so", "jni/arm64-v8a/liba.so");
    bench.zip("a.apk", "lib");
    bench.zip("a.aar", "jni");
    bench
}

#[test]
fn a_library_that_no_device_gives_to_an_app_is_an_error() {
    for (soname, since, in_aar) in [
        ("libcutils.so", 24, "warning"),
        ("/system/lib64/libcutils.so", 24, "warning"),
        ("libz.so.1", 21, "warning"),
        ("/home/ci/libdep.so", 23, "error"),
        ("../obj/libdep.so", 23, "error"),
        (r"C:\ci\libdep.so", 23, "error"),
    ] {
        let bench = app_that_needs(soname);
        let expect = |args: &str, severity: &str| {
            let finding = format!("{severity} dep-missing {soname}");
            let status = i32::from(severity == "error");
            bench.expect(&format!("{args} --only dep"), status, &[&finding]);
        };
        expect("a.apk", "error");
        expect(&format!("a.apk --system android-{since}"), "error");
        if since > 21 {
            expect(&format!("a.apk --system android-{}", since - 1), "warning");
        }
        expect("a.aar --system android-30", in_aar);
    }
}

#[test]
fn a_library_that_the_app_or_the_vendor_may_have_is_no_error() {
    for soname in ["libvendor.so", "/vendor/lib64/libOpenCL.so"] {
        let warning = format!("warning dep-missing {soname}");
        app_that_needs(soname).expect("a.apk --only dep", 0, &[&warning]);
    }
    app_that_needs("libOpenCL.so").expect("a.apk --only dep", 0, &[]);
    for (soname, file, findings) in [
        ("libcutils.so", "libcutils.so", &[][..]),
        ("libz.so.1", "libz1.so", &["warning dep-missing libz.so.1"]),
    ] {
        let bench = app_that_needs(soname);
        bench.expect(&format!("a.apk --only dep --provided {soname}"), 0, &[]);
        bench.copy("stubs/libdep.so", &format!("lib/arm64-v8a/{file}"));
        bench.zip("a.apk", "lib");
        bench.expect("a.apk --only dep", 0, findings);
    }
}

#[test]
fn a_private_library_is_refused_although_the_device_has_it() {
    let bench = app_that_needs("libcutils.so");
    bench.copy("stubs/libdep.so", "root/system/lib64/libcutils.so");
    let args = "a.apk --only dep --sysroot root";
    bench.expect(args, 1, &["error dep-missing libcutils.so"]);
    bench.expect(&format!("{args} --system android-23"), 0, &[]);
}

#[test]
fn a_version_of_android_is_told_from_its_level() {
    let bench = Bench::new();
    for (version, level) in [("14", 34), ("8.0", 26), ("8.1", 27), ("12L", 32)] {
        let ran = bench.check(&format!("a.apk --system android-{version}"));
        assert_has(&ran.exits(2).stderr, &format!("write `android-{level}`"));
    }
}
