//! Accepted findings.

use super::*;

#[test]
fn a_waiver_accepts_what_it_names_and_warns_when_that_is_gone() {
    let bench = Bench::new();
    for name in ["liba.so", "libb.so"] {
        bench.library(ARM64, &format!("dir/{name}"), PLAIN, "-Wl,-z,execstack");
    }
    let waiver = "\u{feff}schema = 1\r\n[[waiver]]\r\nrule = 'abi-execstack'\r\nfile = 'dir/liba*'\r\nreason = 'old glibc only'\r\n";
    bench.write("w.toml", waiver);
    let report = bench.expect(
        "dir --only abi --waivers w.toml",
        1,
        &["error abi-execstack libb.so"],
    );
    assert_eq!(report["files"][0]["waived"][0]["reason"], "old glibc only");
    bench.expect(
        "dir/liba.so --only abi --glibc 2.36 --waivers w.toml --strict",
        0,
        &[],
    );

    bench.library(ARM64, "dir/liba.so", PLAIN, "");
    assert_has(
        &bench
            .check("dir/liba.so --only abi --waivers w.toml")
            .exits(0)
            .stdout,
        "no longer matches",
    );
    bench.expect(
        "dir/liba.so --only abi --glibc 2.36 --waivers w.toml --strict",
        1,
        &[],
    );
    // A rule that did not run says nothing about its waivers.
    assert!(
        bench.expect("dir/liba.so --only dep --waivers w.toml", 0, &[])["unused_waivers"].is_null()
    );
}

#[test]
fn a_feature_can_be_waived_in_one_function() {
    let bench = Bench::new();
    let atomic = |name| {
        format!("int {name}(int *p) {{ return __atomic_add_fetch(p, 1, __ATOMIC_SEQ_CST); }}\n")
    };
    bench.write(
        "w.toml",
        "[[waiver]]\nfeature = 'lse'\nfunction = 'chosen_*'\nreason = 'the host checks first'\n",
    );
    bench.library(ARM64, "liba.so", &atomic("chosen_add"), "-march=armv8.1-a");
    bench.expect("liba.so --only isa", 1, &["error isa-required lse"]);
    bench.expect("liba.so --only isa --waivers w.toml --strict", 0, &[]);
    bench.library(
        ARM64,
        "liba.so",
        &(atomic("chosen_add") + &atomic("other")),
        "-march=armv8.1-a -fno-ipa-icf",
    );
    bench.expect(
        "liba.so --only isa --waivers w.toml",
        1,
        &["error isa-required lse"],
    );
}

#[test]
fn rules_and_features_are_named_in_any_letter_case() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", ATOMIC, "-march=armv8.1-a");
    for (keys, status, findings) in [
        ("feature = 'LSE'", 0, &[][..]),
        ("rule = 'ISA-Required'\nfeature = 'Lse '", 0, &[]),
        ("rule = 'ISA-UNPROVEN'", 1, &["error isa-required lse"]),
    ] {
        bench.write("w.toml", format!("[[waiver]]\n{keys}\nreason = 'r'\n"));
        let args = "liba.so --only isa --waivers w.toml --strict";
        bench.expect(args, status, findings);
    }
}

#[test]
fn a_faulty_waiver_is_refused_with_its_line() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", PLAIN, "");
    for (table, part) in [
        ("rule = 'dep-missing'", "missing field `reason`"),
        ("rule = 'dep-missing'\nreason = ' '", "needs a reason"),
        (
            "rule = 'dep-mising'\nreason = 'r'",
            "did you mean `dep-missing`",
        ),
        ("reason = 'r'", "needs a `rule` or a `feature`"),
        (
            "feature = 'warp'\nreason = 'r'",
            "no CPU has a feature `warp`",
        ),
        (
            "rule = 'dep-missing'\nfunction = 'f'\nreason = 'r'",
            "only with the isa rules",
        ),
    ] {
        bench.write(
            "w.toml",
            format!("[[waiver]]\nfeature = 'sve'\nreason = 'sound'\n[[waiver]]\n{table}\n"),
        );
        let stderr = bench.check("liba.so --waivers w.toml").exits(2).stderr;
        assert_has(&stderr, part);
        assert_has(&stderr, "line 4");
    }
    for (text, part) in [
        ("schema = 2", "schema 2"),
        ("[[waivers]]", "unknown key `waivers`"),
        ("[[predicates]]", "unknown key `predicates`"),
    ] {
        bench.write("w.toml", text);
        assert_has(
            &bench.check("liba.so --waivers w.toml").exits(2).stderr,
            part,
        );
    }
}

#[test]
fn a_waiver_for_a_doubt_does_not_waive_a_certain_crash() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", ATOMIC, "-march=armv8.1-a");
    let args = "liba.so --only isa --waivers w.toml";
    for place in ["", "function = 'plain'"] {
        let waiver = |rule| format!("[[waiver]]\nrule = '{rule}'\n{place}\nreason = '{rule}'\n");
        for rule in ["isa-unproven", "isa-unverified"] {
            bench.write("w.toml", waiver(rule));
            let report = bench.expect(args, 1, &["error isa-required lse"]);
            assert_eq!(report["unused_waivers"][0]["rule"], rule);
        }
        bench.write("w.toml", waiver("isa-unproven") + &waiver("isa-required"));
        let report = bench.expect(args, 0, &[]);
        assert_eq!(report["files"][0]["waived"][0]["reason"], "isa-required");
    }
}

#[test]
fn a_faulty_predicate_is_refused_with_its_line() {
    let bench = Bench::new();
    bench.library(ARM64, "liba.so", PLAIN, "");
    for (table, part) in [
        ("features = ['sve']", "missing field `function`"),
        (
            "function = ' '\nfeatures = ['sve']",
            "needs the name of a `function`",
        ),
        ("function = 'f'\nfeatures = []", "at least one feature"),
        (
            "function = 'f'\nfeature = 'sve'",
            "unknown field `feature`, expected `function` or `features`",
        ),
        (
            "function = 'f'\nfeatures = ['dotprd']",
            "`dotprd`; did you mean `dotprod`?",
        ),
        (
            "function = 'f'\nfeatures = ['sve', 'avx2']",
            "no architecture has all",
        ),
    ] {
        let sound = "[[predicate]]\nfunction = 'g'\nfeatures = ['AVX2']";
        bench.write("w.toml", format!("{sound}\n[[predicate]]\n{table}\n"));
        let stderr = bench.check("liba.so --waivers w.toml").exits(2).stderr;
        assert_has(&stderr, part);
        assert!(
            stderr.contains("line 4") || stderr.contains("line 6"),
            "{stderr}"
        );
    }
}
