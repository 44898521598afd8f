//! Input that is not what it seems, is damaged, or is hostile.

use super::*;

#[test]
fn what_only_looks_like_a_library_is_skipped_with_a_note() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", PLAIN, "-g");
    bench.write(
        "dir/libscript.so",
        "/* GNU ld script */\nGROUP ( liba.so )\n",
    );
    bench.link("dir/libdangling.so", "libgone.so.1");
    bench.tool("llvm-objcopy-22 --only-keep-debug liba.so dir/liba.so.debug");
    let stderr = bench.check("dir").exits(2).stderr;
    for part in [
        "nothing to check",
        "linker script",
        "libgone.so.1",
        "debug information",
    ] {
        assert_has(&stderr, part);
    }
    bench.copy("liba.so", "dir/liba.so");
    let report = bench.expect("dir --only dep", 0, &[]);
    assert_eq!(
        (
            list(&report["files"]).count(),
            list(&report["ignored"]).count()
        ),
        (1, 3)
    );
}

#[test]
fn a_truncated_file_never_passes_and_the_rest_is_still_reported() {
    let bench = Bench::new();
    bench.library(ARM64, "dir/libsound.so", PLAIN, "-Wl,-z,execstack");
    let bytes = fs::read(bench.path("dir/libsound.so")).unwrap();
    for length in [0, 3, 40, 64, 600, bytes.len() / 2, bytes.len() - 1] {
        bench.write("dir/libcut.so", &bytes[..length]);
        for family in ["isa", "dep", "abi", "gpu"] {
            assert_has(
                &bench
                    .check(&format!("dir/libcut.so --only {family}"))
                    .exits(2)
                    .stderr,
                "libcut.so",
            );
        }
    }
    let report = bench.expect("dir --only abi", 2, &["error abi-execstack libsound.so"]);
    assert_eq!(report["verdict"], "fail");
    assert_has(
        report["damaged"][0]["reason"].as_str().unwrap(),
        "truncated",
    );
}

#[test]
fn names_from_a_file_stay_text() {
    let bench = Bench::new();
    let name = "lib\u{1b}[2J\u{202e}{0}](x)\u{9b}\u{7}.so";
    bench.library(ARM64, "liba.so", PLAIN, "");
    bench.tool(&format!("patchelf --add-needed {name} liba.so"));
    tool(
        bench.0.path(),
        "patchelf",
        ["--set-rpath", "/x\nerror[forged]: y", "liba.so"],
    );
    bench.copy("liba.so", &format!("dir/{name}1"));
    bench.write(&format!("dir/{name}"), "\x7fELF");
    for format in ["text", "json", "sarif"] {
        // Styles are forced on, or escapes would be stripped along with them.
        let mut command = Command::new(env!("CARGO_BIN_EXE_plugsmith"));
        command
            .current_dir(bench.0.path())
            .env("CLICOLOR_FORCE", "1")
            .env_remove("NO_COLOR");
        let ran = run(command.args([
            "check", "dir", "--only", "dep", "--tree", "--format", format,
        ]))
        .exits(2);
        assert_has(&ran.stdout, "dep-missing");
        for text in [&ran.stdout, &ran.stderr] {
            for raw in [
                "\u{1b}[2J",
                "\u{202e}",
                "\u{9b}",
                "\u{7}",
                "\nerror[forged]",
            ] {
                assert!(!text.contains(raw), "{raw:?} in {format}:\n{text:?}");
            }
        }
        if format == "json" {
            let report: Value = serde_json::from_str(&ran.stdout).unwrap();
            assert_eq!(report["files"][0]["findings"][0]["subject"], name);
        }
    }
}

#[test]
fn binaries_for_windows_and_macos_are_named_as_such() {
    let bench = Bench::new();
    bench.write("source.c", PLAIN);
    let clang = "clang-22 -fuse-ld=lld -nostdlib -shared source.c";
    bench.tool(&format!(
        "{clang} --target=x86_64-windows-msvc -Wl,-noentry -o a.dll"
    ));
    bench.tool(&format!("{clang} --target=arm64-apple-macos11 -o a.dylib"));
    bench.tool("llvm-lipo-22 -create a.dylib -output universal");
    bench.library(ARM64, "liba.so", PLAIN, "");
    for (folder, from, name, system) in [
        ("1", "a.dll", "A.DLL", "Windows"),
        ("2", "a.dylib", "Acme", "macOS"),
        ("3", "universal", "liba.jnilib", "macOS"),
    ] {
        bench.copy(from, &format!("{folder}/{name}"));
        bench.write(&format!("{folder}/A.class"), b"\xca\xfe\xba\xbe\0\0\0\x34");
        assert_has(&bench.check(folder).exits(2).stderr, system);
        let report = bench.expect(&format!("{folder} liba.so --only dep"), 0, &[]);
        assert_eq!(list(&report["ignored"]).count(), 1);
    }
    let text = bench.check("1 --allow-empty").exits(0).stdout;
    assert_has(&text, "pass: 0 files");
}
