//! The three forms of a report, and `explain`.

use serde_json::json;

use super::*;

fn faulty() -> Bench {
    let bench = Bench::new();
    bench.library(ARM64, "acme/liba.so", USES_DLOPEN, "-Wl,-rpath,/build");
    bench.zip("acme-1.0-py3-none-manylinux_2_28_aarch64.whl", "acme");
    bench
}

const CHECK: &str = "acme-1.0-py3-none-manylinux_2_28_aarch64.whl --only dep,abi";

#[test]
fn text_reads_like_a_compilers_diagnostics() {
    let expected = "\
acme-1.0-py3-none-manylinux_2_28_aarch64.whl!/acme/liba.so: aarch64, against armv8-a
  calls dlopen, and names libmaybe.so.3

error[abi-version]: liba.so needs GLIBC_2.34 of libc.so.6, but the wheel's tag manylinux_2_28_aarch64 has glibc 2.28
  --> acme-1.0-py3-none-manylinux_2_28_aarch64.whl!/acme/liba.so
  for dlopen
  help: link against a sysroot whose glibc is no newer than the device's

warning[dep-runpath]: liba.so has the run path /build, which is absolute
  --> acme-1.0-py3-none-manylinux_2_28_aarch64.whl!/acme/liba.so
  it is searched on every device, whatever lies there
  help: keep only entries that start at $ORIGIN and stay inside what is shipped

skipped[dep-symbol]: no sysroot was given
fail: 1 file, 1 error, 1 warning, 1 skipped check
";
    assert_eq!(faulty().check(CHECK).exits(1).stdout, expected);
}

#[test]
fn json_always_has_the_promised_keys() {
    let bench = faulty();
    let report = bench.expect("acme/liba.so --only abi --glibc 2.36", 0, &[]);
    assert_eq!(
        (&report["schema"], &report["verdict"]),
        (&json!(1), &json!("pass"))
    );
    let promised = json!({ "path": "acme/liba.so", "member": null, "arch": "aarch64", "isa": {}, "device_code": [], "skipped": [], "findings": [] });
    for (key, value) in promised.as_object().unwrap() {
        assert_eq!(report["files"][0].get(key), Some(value), "{key}");
    }
}

#[test]
fn sarif_has_results_suppressions_and_skipped_checks() {
    let bench = faulty();
    bench.write(
        "w.toml",
        "[[waiver]]\nrule = 'dep-runpath'\nreason = 'harmless'\n",
    );
    bench.copy("acme/liba.so", "a b/liba.so");
    let args = [
        "check",
        "a b",
        "--only",
        "dep,abi",
        "--glibc",
        "2.28",
        "--waivers",
        "w.toml",
        "--format",
        "sarif",
    ];
    let log: Value = serde_json::from_str(&bench.plugsmith(args).exits(1).stdout).unwrap();
    assert_eq!(log["version"], "2.1.0");
    let run = &log["runs"][0];
    let [error, waived] = &run["results"].as_array().unwrap()[..] else {
        panic!("{run:#}")
    };
    assert_eq!(
        (&error["ruleId"], &error["level"]),
        (&json!("abi-version"), &json!("error"))
    );
    assert_eq!(
        run["tool"]["driver"]["rules"][error["ruleIndex"].as_u64().unwrap() as usize]["id"],
        "abi-version"
    );
    assert_eq!(
        error["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b/liba.so"
    );
    assert_eq!(waived["suppressions"][0]["justification"], "harmless");
    assert_has(
        &run["invocations"][0]["toolExecutionNotifications"].to_string(),
        "dep-symbol was skipped",
    );
}

#[test]
fn every_rule_is_explained() {
    let bench = Bench::new();
    let listing = bench.plugsmith(["explain"]).exits(0).stdout;
    for rule in plugsmith_audit::Rule::ALL {
        assert_has(&listing, rule.name());
        assert_has(
            &bench.plugsmith(["explain", rule.name()]).exits(0).stdout,
            "To fix it",
        );
    }
    assert_has(
        &bench.plugsmith(["explain", "execstack"]).exits(2).stderr,
        "did you mean `abi-execstack`",
    );
}

#[test]
fn a_source_is_named_from_the_projects_folder() {
    let bench = Bench::new();
    bench.write("src/acme.c", ATOMIC);
    let root = bench.0.path().canonicalize().unwrap();
    let root = root.to_str().unwrap();
    let mapped = vec![
        format!("-ffile-prefix-map={root}=out/build"),
        format!("-ffile-prefix-map={root}/src=./src"),
        format!("{root}/src/acme.c"),
    ];
    for (own, expected) in [
        (mapped, "src/acme.c".to_owned()),
        (
            vec!["./src/acme.c".to_owned()],
            format!("{root}/src/acme.c"),
        ),
    ] {
        let flags = "-g -O1 -march=armv8.1-a -shared -fPIC -o liba.so".split(' ');
        tool(
            bench.0.path(),
            ARM64,
            flags.chain(own.iter().map(String::as_str)),
        );
        let text = bench.check("liba.so --only isa").exits(1).stdout;
        assert_has(&text, &format!(" at {expected}:1"));
    }
}
