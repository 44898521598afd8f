//! One small source for each way to guard an instruction, or to fail to.
//!
//! A fixture's first lines give the verdict, and may name the only machines that it is for. Each is
//! built, stripped and analysed, and then run under qemu to see that the verdict is the truth. The
//! verdict must be proved, unless a line `// assumed:` says why it cannot be.

mod files;
mod machines;
mod shapes;
mod stronger;

use std::path::Path;

use machines::{AARCH64, ARM, Compiler, Machine, RISCV64, X86_64, fixtures};
use plugsmith_isa::{Analysis, Assessment, Usage};
use plugsmith_testkit::{scratch, tool};

const SLOW: i32 = 1;
const FAST: i32 = 2;

/// The verdict, as a fixture's first line spells it.
fn verdict(machine: &Machine, analysis: &Analysis) -> &'static str {
    let Some(found) = analysis
        .uses
        .iter()
        .find(|found| found.feature == machine.feature)
    else {
        return "absent";
    };
    match (found.usage, &found.evidence) {
        (Usage::Dispatched, _) => "dispatched",
        (Usage::Unproven, _) => "unproven",
        (Usage::Required, Some(evidence)) if evidence.at_load => "required on load",
        (Usage::Required, _) => "required on call",
    }
}

/// What is wrong with the verdict on `library`, or with `expected` itself.
fn mismatch(
    machine: &Machine,
    host: &Path,
    library: &Path,
    expected: &str,
    must_prove: bool,
) -> Option<String> {
    let weak = machine.emulate(machine.weak, host, library);
    let truth = match (weak.signal, weak.stdout.contains("loaded")) {
        (Some(_), false) => "required on load",
        (Some(_), true) => "required on call",
        _ if weak.code == Some(SLOW) && !expected.starts_with("required") => expected,
        _ => "not required",
    };
    let strong = machine.emulate(machine.strong, host, library);
    if truth != expected || strong.code != Some(FAST) {
        return Some(format!(
            "the fixture is not {expected}: {weak:?}, {strong:?}"
        ));
    }
    let Assessment {
        analysis, proofs, ..
    } = machine.assess(library);
    let found = verdict(machine, &analysis);
    let proof = proofs.iter().find(|it| it.feature == machine.feature);
    if let Some(proof) = proof.filter(|proof| {
        !proof.proved && (must_prove || (found == "dispatched" && proof.doubt.is_none()))
    }) {
        return Some(format!("{found}, but {proof:?}"));
    }
    (found != expected || !analysis.unknown.is_empty())
        .then(|| format!("{found}, not {expected}; unknown: {:?}", analysis.unknown))
}

fn check(machine: &Machine, compiler: Compiler, builds: &[&str]) {
    let folder = scratch();
    let host = machine.host(folder.path());
    let (mut checked, mut problems) = (0, Vec::new());
    for entry in std::fs::read_dir(fixtures()).unwrap() {
        let source = entry.unwrap().path();
        let text = std::fs::read_to_string(&source).unwrap();
        let header = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        let Some(expected) = header("// expect: ") else {
            continue;
        };
        if header("// only: ").is_some_and(|only| !only.split(' ').any(|name| name == machine.name))
        {
            continue;
        }
        for flags in builds {
            let library = machine.compile(
                compiler,
                folder.path(),
                &source,
                &format!("-shared -fPIC -s {flags}"),
            );
            let name = source.file_name().unwrap().display();
            problems.extend(
                mismatch(
                    machine,
                    &host,
                    &library,
                    expected,
                    header("// assumed: ").is_none(),
                )
                .map(|problem| format!("{name} {flags}: {problem}")),
            );
            checked += 1;
        }
    }
    assert!(checked >= 60, "only {checked} builds were checked");
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

const TWO_LEVELS: &[&str] = &["-O0", "-O2"];
const AND_NO_UNWIND_TABLES: &[&str] = &[
    "-O0",
    "-O2",
    "-Os -fno-asynchronous-unwind-tables -fno-unwind-tables",
];

#[test]
fn x86_64_gcc() {
    check(&X86_64, Compiler::Gcc, AND_NO_UNWIND_TABLES);
}

#[test]
fn x86_64_clang() {
    check(&X86_64, Compiler::Clang, TWO_LEVELS);
}

#[test]
fn aarch64_gcc() {
    check(&AARCH64, Compiler::Gcc, AND_NO_UNWIND_TABLES);
}

#[test]
fn aarch64_clang() {
    check(&AARCH64, Compiler::Clang, TWO_LEVELS);
}

#[test]
fn thumb_gcc() {
    check(&ARM, Compiler::Gcc, &["-O0 -mthumb", "-O2 -mthumb"]);
}

#[test]
fn arm_clang() {
    check(&ARM, Compiler::Clang, &["-O0 -marm", "-O2 -marm"]);
}

#[test]
fn riscv64_gcc() {
    check(&RISCV64, Compiler::Gcc, TWO_LEVELS);
}

#[test]
fn riscv64_clang() {
    check(
        &RISCV64,
        Compiler::Clang,
        &["-O0 -march=rv64gc", "-O2 -march=rv64gc"],
    );
}

#[test]
fn rust_feature_detection() {
    let folder = scratch();
    let host = X86_64.host(folder.path());
    let source = fixtures().join("feature_detection.rs");
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        for (cfg, expected) in [
            ("--cfg=checked", "dispatched"),
            ("--cfg=unchecked", "required on call"),
        ] {
            let flags = [
                source.to_str().unwrap(),
                "--edition=2024",
                "--crate-type=cdylib",
                "-Cstrip=symbols",
                "-oout",
                level,
                cfg,
            ];
            tool(folder.path(), "rustc", flags);
            assert_eq!(
                mismatch(&X86_64, &host, &folder.path().join("out"), expected, true),
                None,
                "{level} {cfg}"
            );
        }
    }
}
