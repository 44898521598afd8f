//! Boards by name, several devices at once, and the reports for them.

use serde_json::{Value, json};

use crate::{ARM64, ATOMIC, Bench, PLAIN, USES_DLOPEN, USES_PLAIN, assert_has, list};

const FLEET: &str = "schema = 1\n\n[[device]]\nname = \"kiosk\"\nboard = \"Raspberry Pi 4\"\n
[[device]]\nname = \"robot\"\nboard = \"jetson-orin\"\n\n[[device]]\nname = \"lab\"\ncpu = \"cortex-a53\"\nglibc = \"2.36\"\n";

fn verdicts(report: &Value) -> Vec<String> {
    let word = |it: &Value, key: &str| it[key].as_str().unwrap().to_owned();
    list(&report["devices"])
        .map(|it| format!("{}: {}", word(it, "name"), word(it, "verdict")))
        .collect()
}

fn with_atomics() -> Bench {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", ATOMIC, "-march=armv8.2-a");
    bench.write("fleet.toml", FLEET);
    bench
}

#[test]
fn each_board_is_judged_as_it_would_be_alone() {
    let bench = with_atomics();
    let args =
        "liba.so --only isa --board RaspberryPi4,rk3588 --board raspberry-pi-3 --board graviton4";
    let report = bench.expect(args, 1, &["error isa-required lse"]);
    let expected = [
        "raspberry-pi-4: fail",
        "rk3588: pass",
        "raspberry-pi-3: fail",
        "graviton4: pass",
    ];
    assert_eq!(verdicts(&report), expected);
    let findings = &report["files"][0]["findings"];
    assert_eq!(findings[1]["devices"], json!(["raspberry-pi-3"]));
    let alone = bench.expect(
        "liba.so --only isa --board raspberry-pi-3",
        1,
        &["error isa-required lse"],
    );
    assert_eq!(
        findings[1]["message"],
        alone["files"][0]["findings"][0]["message"]
    );
    assert!(alone.get("devices").is_none());
    assert_has(
        &bench.check("liba.so --board rasberry-pi-4").exits(2).stderr,
        "mean `raspberry-pi-4`",
    );
    assert_has(&bench.plugsmith(["devices"]).exits(0).stdout, "jetpack-5");
}

#[test]
fn devices_that_lack_the_same_features_can_still_differ_in_a_check() {
    let bench = Bench::new();
    let source = "#include <sys/auxv.h>
        void run(void) { if (getauxval(AT_HWCAP) & HWCAP_ATOMICS) __asm__ volatile(\".inst 0x6e809400\"); }";
    bench.library(ARM64, "liba.so", source, "");
    bench.write("fleet.toml", "[[device]]\nname = \"old\"\ncpu = \"armv8-a\"\n[[device]]\nname = \"new\"\ncpu = \"armv8.1-a\"");
    let report = bench.expect(
        "liba.so --only isa --fleet fleet.toml",
        1,
        &["error isa-required dotprod"],
    );
    assert_eq!(verdicts(&report), ["old: pass", "new: fail"]);
}

#[test]
fn a_read_of_an_id_register_is_found_on_the_one_device_that_comes_to_it() {
    let bench = Bench::new();
    let source = r#"#include <sys/auxv.h>
        long id(void) { long it = 0; if (getauxval(AT_HWCAP) & HWCAP_AES) __asm__ volatile("mrs %0, midr_el1" : "=r"(it)); return it; }"#;
    bench.library(ARM64, "liba.so", source, "");
    let entry = |cpu| format!("[[device]]\nname = \"{cpu}\"\ncpu = \"armv8-a+{cpu}\"\n");
    bench.write("fleet.toml", ["nocrc", "crc", "aes"].map(entry).concat());
    let command = "liba.so --only isa --fleet fleet.toml";
    let report = bench.expect(command, 0, &["warning isa-id-register cpuid"]);
    let devices = &report["files"][0]["findings"][0]["devices"];
    assert_eq!(devices, &serde_json::json!(["aes"]));
}

#[test]
fn each_system_is_tried_on_each_board() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", USES_DLOPEN, "");
    let args = "liba.so --only abi --board rk3588,graviton4 --system ubuntu-20.04,ubuntu-22.04";
    let found = verdicts(&bench.expect(args, 1, &["error abi-version GLIBC_2.34"]));
    assert_eq!(
        found[..2],
        [
            "rk3588 with ubuntu-20.04: fail",
            "rk3588 with ubuntu-22.04: pass"
        ]
    );
    assert_eq!(found.len(), 4);
}

#[test]
fn a_fleet_file_is_read_however_it_was_saved_and_its_mistakes_are_named() {
    let bench = with_atomics();
    for text in [
        FLEET.to_owned(),
        format!("\u{feff}{}", FLEET.replace('\n', "\r\n")),
    ] {
        bench.write("fleet.toml", text);
        let report = bench.expect(
            "liba.so --only isa --fleet fleet.toml",
            1,
            &["error isa-required lse"],
        );
        assert_eq!(
            verdicts(&report),
            ["kiosk: fail", "robot: pass", "lab: fail"]
        );
    }
    for (old, new, cause) in [
        ("schema = 1", "schema = 2", "schema 2"),
        ("\"2.36\"", "2.30", "`glibc` must be in quotes"),
        ("cpu =", "core =", "unknown key `core`"),
        ("jetson-orin", "jetson-oren", "mean `jetson-orin`"),
        ("robot", "kiosk", "two devices are named `kiosk`"),
    ] {
        bench.write("fleet.toml", FLEET.replace(old, new));
        assert_has(
            &bench.check("liba.so --fleet fleet.toml").exits(2).stderr,
            cause,
        );
    }
}

#[test]
fn the_matrix_has_the_variant_of_each_device_and_diff_those_that_are_lost() {
    let bench = with_atomics();
    bench.write("a.c", ATOMIC);
    for (out, variants) in [
        ("old", "\"armv8-a\", \"armv8.2-a\""),
        ("new", "\"armv8.2-a\""),
    ] {
        let manifest = format!(
            "[package]\nname = \"acme\"\nversion = \"1.0.0\"\n[target.aarch64-unknown-linux-gnu]
            variants = [{variants}]\n[plugin.fast]\nsources = [\"a.c\"]"
        );
        bench.write("plugsmith.toml", manifest);
        bench.plugsmith(["build", "--install", out]).exits(0);
    }
    let report = bench.expect("old --only isa --fleet fleet.toml", 0, &[]);
    let chosen: Vec<_> = list(&report["devices"])
        .map(|it| it["plugins"][0]["variant"].clone())
        .collect();
    assert_eq!(chosen, ["armv8-a", "armv8.2-a", "armv8-a"]);
    assert_has(
        &bench
            .check("new --only isa --fleet fleet.toml")
            .exits(1)
            .stdout,
        "none: the CPU lacks",
    );
    let lost = bench
        .plugsmith(["diff", "old", "new", "--fleet", "fleet.toml"])
        .exits(1)
        .stdout;
    assert!(
        lost.contains("loses kiosk") && lost.contains("loses lab") && !lost.contains("robot"),
        "{lost}"
    );
}

#[test]
fn the_matrix_has_no_variant_that_died_under_emulation() {
    let bench = Bench::new();
    // The analysis does not follow a feature through text.
    let source = "#include <stdio.h>\n#include <stdlib.h>\n#include <sys/auxv.h>
        __attribute__((constructor)) static void start(void) {
            char text[32]; sprintf(text, \"%lu\", getauxval(AT_HWCAP));
            if (!(atol(text) & HWCAP_ATOMICS)) exit(0); }";
    bench.write("a.c", source);
    let manifest =
        "[package]\nname = \"acme\"\nversion = \"1.0.0\"\n[plugin.fast]\nsources = [\"a.c\"]
        [target.aarch64-unknown-linux-gnu]\nvariants = [\"armv8-a\"]";
    bench.write("plugsmith.toml", manifest);
    bench.plugsmith(["build", "--install", "out"]).exits(0);
    let check = "out --only isa --board rpi4 --board rk3588";
    bench.check(check).exits(0);
    let table = bench.check(&format!("{check} --emulate")).exits(1).stdout;
    assert_has(&table, "raspberry-pi-4  fail     none: ");
    assert_has(&table, "rk3588          pass     armv8-a");
}

#[test]
fn diff_names_a_device_whose_bundle_no_longer_has_a_plugin() {
    let bench = Bench::new();
    bench.write("a.c", PLAIN);
    bench.write(
        "fleet.toml",
        "[[device]]\nname = 'kiosk'\ncpu = 'cortex-a53'\n[[device]]\nname = 'desk'\ncpu = 'haswell'",
    );
    for (out, limit) in [("old", ""), ("new", "targets = ['x86_64-*']")] {
        let manifest = format!(
            "[package]\nname = 'acme'\nversion = '1.0.0'
            [target.aarch64-unknown-linux-gnu]\nvariants = ['armv8-a']
            [target.x86_64-unknown-linux-gnu]\nvariants = ['x86-64']
            [plugin.base]\nsources = ['a.c']\n[plugin.fast]\nsources = ['a.c']\n{limit}"
        );
        bench.write("plugsmith.toml", manifest);
        bench.plugsmith(["build", "--install", out]).exits(0);
    }
    let diff = |old, new| bench.plugsmith(["diff", old, new, "--fleet", "fleet.toml"]);
    let lost = diff("old", "new").exits(1).stdout;
    assert_has(
        &lost,
        "loses kiosk: fast: no bundle for this machine has it",
    );
    assert!(!lost.contains("desk"), "{lost}");
    assert!(!diff("new", "old").stdout.contains("loses"));
}

#[test]
fn a_large_report_has_each_cause_once() {
    let bench = Bench::new();
    bench.sysroot();
    bench.library(ARM64, "libplain.so", PLAIN, "");
    bench.library(ARM64, "libuser.so", USES_PLAIN, "libplain.so");
    (0..40)
        .for_each(|number| bench.copy("libuser.so", &format!("root/usr/lib/libuser{number}.so")));
    let text = bench.check("root --only dep").exits(1).stdout;
    assert_eq!(text.matches("error[dep-missing]").count(), 1, "{text}");
    assert_has(&text, "in 40 files");
    assert!(text.lines().count() < 16, "{text}");
    let all = bench.check("root --only dep --verbose").exits(1).stdout;
    assert_eq!(all.matches("error[dep-missing]").count(), 40);
}

#[test]
fn each_library_that_may_be_missing_is_a_cause_until_there_are_many() {
    let bench = with_atomics();
    for (needed, causes) in [
        ("libsnake3.9.so libsnake3.10.so libgone.so", 2),
        ("b c d e f", 1),
    ] {
        for name in needed.split(' ') {
            bench.tool(&format!("patchelf --add-needed {name} liba.so"));
        }
        let text = bench
            .check("liba.so --only dep --fleet fleet.toml")
            .exits(0)
            .stdout;
        assert_eq!(
            text.matches("warning[dep-missing]").count(),
            causes,
            "{text}"
        );
    }
}

#[test]
fn names_stay_text_in_markdown_and_html() {
    let bench = with_atomics();
    bench.copy("liba.so", "in/<script>|[x](y)@all.so");
    bench.write("fleet.toml", FLEET.replace("kiosk", "<b>|`kiosk`"));
    for format in ["markdown", "html"] {
        let page = bench
            .check(&format!("in --fleet fleet.toml --format {format}"))
            .exits(1)
            .stdout;
        assert!(
            page.contains("kiosk") && !page.contains("<script") && !page.contains("<b>"),
            "{page}"
        );
        if format == "markdown" {
            assert!(!page.contains("[x]") && !page.contains("@all"), "{page}");
            let mut rows = page.lines().filter(|line| line.starts_with('|'));
            assert!(rows.all(|row| row.matches('|').count() == 3), "{page}");
        }
    }
}

#[test]
fn a_fingerprint_outlives_the_versions_in_a_path() {
    let bench = with_atomics();
    let fingerprint = |archive: &str, path: &str| {
        bench.copy("liba.so", path);
        bench.zip(archive, path.split('/').next().unwrap());
        let log = bench
            .check(&format!(
                "{archive} --cpu cortex-a53 --only isa --format sarif"
            ))
            .exits(1);
        let log: Value = serde_json::from_str(&log.stdout).unwrap();
        log["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"].clone()
    };
    let first = fingerprint("a.zip", "acme-1.0.0-linux/liba-0123abcd.so.1.0");
    assert_eq!(
        first,
        fingerprint("b.zip", "acme-1.1.0-linux/liba-4567cdef.so.1.1")
    );
    assert_ne!(first, fingerprint("c.zip", "acme-1.2.0-linux/libb.so"));
}

#[test]
fn sarif_names_the_devices_and_tells_two_versions_of_a_file_apart() {
    let bench = with_atomics();
    bench.copy("liba.so", "in/sdk-1.0/liba.so");
    bench.copy("liba.so", "in/sdk-2.0/liba.so");
    let log = bench.check("in --board rpi4 --board rk3588 --only isa --format sarif");
    let log: Value = serde_json::from_str(&log.exits(1).stdout).unwrap();
    let results = &log["runs"][0]["results"];
    let text = results[0]["message"]["text"].as_str().unwrap();
    assert!(text.contains("\non raspberry-pi-4\n"), "{text}");
    let [first, second] =
        [0, 1].map(|it| &results[it]["partialFingerprints"]["primaryLocationLineHash"]);
    assert!(second.is_string() && first != second, "{first}");
}

#[test]
fn a_long_name_is_shortened_for_people_and_whole_for_programs() {
    let (bench, name) = (Bench::new(), "long".repeat(200));
    let source = format!("void {name}(int); void run() {{ {name}(1); }}");
    bench.library("g++", "liba.so", &source, "");
    for (format, is_whole) in [
        ("text", false),
        ("markdown", false),
        ("html", false),
        ("text --verbose", true),
        ("json", true),
    ] {
        let run = bench.check(&format!("liba.so --sysroot / --only dep --format {format}"));
        let page = run.exits(1).stdout;
        assert!(page.contains("longlong"), "{page}");
        assert_eq!(page.contains(&name), is_whole, "{page}");
    }
}

#[test]
fn a_name_in_the_wrong_option_is_sent_to_the_right_one() {
    let bench = with_atomics();
    for (option, hint) in [
        ("--cpu graviton3", "name it with --board"),
        ("--cpu asimddp", "did you mean `armv8-a+dotprod`?"),
        ("--board cortex-a53", "name it with --cpu"),
        ("--board sm_90", "name it with --gpu"),
    ] {
        let said = bench.check(&format!("liba.so {option}")).exits(2).stderr;
        assert!(said.contains(hint), "{said}");
    }
}

#[test]
fn a_report_on_two_machines_names_what_each_device_would_load() {
    let bench = Bench::new();
    bench.write(
        "a.c",
        USES_DLOPEN.to_owned() + "int half(unsigned a, int b) { return a >> b; }",
    );
    let manifest =
        "[package]\nname = \"acme\"\nversion = \"1.0.0\"\n[plugin.fast]\nsources = [\"a.c\"]
        [target.aarch64-unknown-linux-gnu]\nvariants = [\"armv8-a\"]
        [target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\", \"x86-64-v3\"]";
    bench.write("plugsmith.toml", manifest);
    bench.plugsmith(["build"]).exits(0);
    let check = |cpus: [&str; 2], format: &str| {
        let device = |cpu| format!("[[device]]\nname = \"{cpu}\"\ncpu = \"{cpu}\"\n");
        bench.write(
            "fleet.toml",
            device(cpus[0]) + "glibc = \"2.28\"\n" + &device(cpus[1]),
        );
        let bundles = ["aarch64", "x86_64"]
            .map(|it| format!("dist/acme-1.0.0-{it}-unknown-linux-gnu.tar.zst"));
        let args = format!(
            "{} --only abi --fleet fleet.toml --format {format}",
            bundles.join(" ")
        );
        bench.check(&args).exits(1).stdout
    };
    let text = check(["nehalem", "cortex-a53"], "text");
    assert_has(&text, "plugins/x86-64/libfast.so\n");
    assert_has(&text, "x86-64-v3/libfast.so, x86-64/libfast.so");
    assert!(!text.contains("another machine"), "{text}");
    assert!(!check(["nehalem", "cortex-a53"], "json").contains("another machine"));

    let text = check(["haswell", "nehalem"], "text");
    assert_has(&text, "plugins/x86-64-v3/libfast.so\n");
    assert_has(
        &text,
        "skipped acme-1.0.0-aarch64-unknown-linux-gnu: it is for another machine",
    );
}

#[test]
fn files_of_one_name_are_told_apart() {
    let bench = with_atomics();
    for (paths, expected) in [
        (
            ["a/x/y/liba.so", "b/x/y/liba.so", "c/libb.so"],
            "a/…/liba.so, b/…/liba.so, libb.so",
        ),
        (
            ["a/x/liba.so", "a/y/liba.so", "b/x/liba.so"],
            "a/x/liba.so, y/liba.so, b/x/liba.so",
        ),
    ] {
        paths.iter().for_each(|path| bench.copy("liba.so", path));
        let args = format!("{} --only isa --fleet fleet.toml", paths.join(" "));
        assert_has(
            &bench.check(&args).exits(1).stdout,
            &format!("in 3 files: {expected}\n"),
        );
        let page = bench
            .check(&format!("{args} --format html"))
            .exits(1)
            .stdout;
        assert_has(&page, &paths.join("\n"));
    }
}
