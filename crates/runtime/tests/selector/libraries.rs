//! A variant that will not open gives way to the next, and names the library at fault.

use std::fs;
use std::process::Command;

use plugsmith_testkit::{tool, write};

use crate::fixture::{Fixture, program};

/// A sound floor, and a variant that needs `lib/libmiddle.so`, which needs `lib/libdeep.so.1`.
fn layered(cc: &str) -> Fixture {
    let mut fixture = Fixture::with(cc);
    fixture.library("lib/libdeep.so.1", &[]);
    fixture.library("lib/libmiddle.so", &["-l:libdeep.so.1"]);
    fixture.variant("floor", &[], &[]);
    fixture.variant("high", &[], &["-lmiddle", "-Wl,-rpath-link,lib"]);
    fixture
}

#[test]
fn a_missing_library_is_named() {
    let musl = program("musl-gcc", "host", "musl", &[]);
    for (cc, host) in [("gcc", &*crate::fixture::HOST), ("musl-gcc", &musl)] {
        let fixture = layered(cc);
        let choose = || fixture.run(&mut Command::new(host), &[]).exits(0).stdout;
        assert_eq!(choose(), "loaded high\n");
        fs::remove_file(fixture.path().join("lib/libdeep.so.1")).unwrap();
        assert_eq!(
            choose(),
            "high|missing|libdeep.so.1|needs libdeep.so.1, which was not found\nloaded floor\n"
        );
    }
}

#[test]
fn a_damaged_file_never_reaches_the_loader() {
    let fixture = layered("gcc");
    let foreign = match cfg!(target_arch = "aarch64") {
        true => Fixture::with("x86_64-linux-gnu-gcc"),
        false => Fixture::with("aarch64-linux-gnu-gcc"),
    };
    foreign.library("lib.so", &[]);
    let foreign = fs::read(foreign.path().join("lib.so")).unwrap();
    for path in ["plugins/high/libacme.so", "lib/libdeep.so.1"] {
        let whole = fs::read(fixture.path().join(path)).unwrap();
        let name = path.rsplit('/').next().unwrap();
        for (bytes, fault) in [
            (&whole[..whole.len() / 2], "the file is cut short"),
            (&[][..], "it is not an ELF file"),
            (&foreign[..], "it was built for another architecture"),
        ] {
            write(fixture.path(), path, bytes);
            let skip = format!("high|broken|{name}|cannot load BUNDLE/{path}: {fault}\n");
            assert_eq!(fixture.choose(&[]), skip.clone() + "loaded floor\n");
            assert_eq!(fixture.choose(&["select"]), skip + "chose floor\n");
        }
        write(fixture.path(), path, whole);
    }
}

#[test]
fn a_file_is_cut_short_until_its_last_segment_is_whole() {
    let mut fixture = Fixture::new();
    fixture.variant("floor", &[], &[]);
    let path = "plugins/floor/libacme.so";
    let whole = fs::read(fixture.path().join(path)).unwrap();
    let listed = tool(fixture.path(), "readelf", ["-lW", path]).stdout;
    // Type, offset, two addresses, and the size in the file.
    let last = listed
        .lines()
        .rfind(|line| line.contains(" LOAD "))
        .unwrap();
    let fields = Vec::from_iter(last.split_whitespace());
    let [offset, size] = [1, 4].map(|at| usize::from_str_radix(&fields[at][2..], 16).unwrap());
    let cut = format!(
        "floor|broken|libacme.so|cannot load BUNDLE/{path}: the file is cut short\nchose none\n"
    );
    for (length, said) in [
        // Within the program headers.
        (100, &cut[..]),
        (offset + size - 1, &cut),
        (offset + size, "loaded floor\n"),
    ] {
        write(fixture.path(), path, &whole[..length]);
        assert_eq!(fixture.choose(&[]), said, "{length} bytes");
    }
}

#[test]
fn a_plugin_that_is_no_file_is_skipped() {
    let mut fixture = Fixture::new();
    tool(fixture.path(), "mkfifo", ["pipe"]);
    fs::create_dir(fixture.path().join("folder")).unwrap();
    for name in ["pipe", "folder", "absent"] {
        fixture.list(name, name, &[]);
    }
    assert_eq!(
        fixture.choose(&[]),
        "absent|missing|absent|BUNDLE/absent is missing\n\
         folder|broken|folder|cannot load BUNDLE/folder: Is a directory\n\
         pipe|broken|pipe|cannot load BUNDLE/pipe: Illegal seek\n\
         chose none\n"
    );
}

#[test]
fn an_undefined_symbol_is_found_at_load_and_blamed_on_its_library() {
    let fixture = layered("gcc");
    fixture.library(
        "lib/libdeep.so.1",
        &["-DON_LOAD=void gone(void); if (!abi) gone(); gone()"],
    );
    assert_eq!(
        fixture.choose(&[]).replace("plugins/high/../../", ""),
        "high|broken|libdeep.so.1|BUNDLE/lib/libdeep.so.1: undefined symbol: gone\nloaded floor\n"
    );
}

#[test]
fn the_host_refuses_for_its_own_reasons() {
    let mut fixture = Fixture::new();
    fixture.variant("floor", &[], &[]);
    fixture.variant("idle", &[], &["-DDEVICES=0"]);
    fixture.variant("newer", &[], &["-DABI=2"]);
    let skips = format!(
        "newer|abi||ABI version 2, not 1\nidle|no-device||{}\n",
        "x".repeat(1023)
    );
    assert_eq!(fixture.choose(&[]), skips.clone() + "loaded floor\n");
    assert_eq!(
        fixture.choose(&["select", "probe=60000"]),
        skips + "chose floor\n"
    );
}

#[test]
fn select_runs_no_code() {
    let mut fixture = Fixture::new();
    fixture.variant("floor", &[], &["-DON_LOAD=abort()"]);
    assert_eq!(fixture.choose(&["select"]), "chose floor\n");
}
