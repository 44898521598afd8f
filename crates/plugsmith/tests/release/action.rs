//! The steps of the reusable action.

use std::fs;

use plugsmith_testkit::{repository, scratch};
use serde_json::Value;

use crate::forge::DOWNLOADS;
use crate::pipeline::{forge, variables};
use crate::runner::Run;
use crate::{Desk, NEEDS_LSE, says};

#[test]
fn the_action_uploads_its_findings_before_it_fails() {
    let desk = Desk::new();
    let forge = forge(&desk);
    desk.sh("mkdir -p 'my libs/deep'").exits(0);
    desk.library("my libs/deep/liblse.so", "armv8.1-a", NEEDS_LSE);
    desk.library("-$(touch x).so", "armv8-a", "int plain;");
    let folder = repository().join("ci/check");
    let action = fs::read_to_string(folder.join("action.yml")).unwrap();
    let action: Value = serde_norway::from_str(&action).unwrap();

    let check = |inputs: &[(&str, &str)]| {
        let temporary = scratch();
        let mut run = Run {
            source: &desk.folder,
            caches: temporary.path(),
            machine: forge.variables.iter().cloned().collect(),
            context: variables([]),
            log: String::new(),
            store: scratch(),
        };
        let defaults = action["inputs"].as_object().unwrap().iter();
        let defaults = defaults.filter_map(|(name, it)| Some((&**name, it["default"].as_str()?)));
        let all = defaults
            .chain([("releases", DOWNLOADS)])
            .chain(inputs.iter().copied());
        let mut context = all
            .map(|(name, it)| (format!("inputs.{name}"), it.into()))
            .collect();
        let runner = variables([
            ("GITHUB_ACTION_PATH", folder.to_str().unwrap()),
            ("RUNNER_TEMP", temporary.path().to_str().unwrap()),
        ]);
        let passed = run.steps(&action["runs"]["steps"], &desk.folder, &mut context, runner);
        (
            passed,
            run.log,
            fs::read_to_string(run.store.path().join("uploaded.sarif")).ok(),
        )
    };

    let paths = ("paths", "my libs/**/*.so\n\n  -$(touch x).so\n");
    let (passed, log, sarif) = check(&[paths, ("cpu", "cortex-a53"), ("page-size", "4k")]);
    assert!(!passed);
    says(&log, "error[isa-required]: liblse.so needs `lse`");
    says(&log, "2 files");
    says(&sarif.unwrap(), "my%20libs/deep/liblse.so");

    let (passed, log, sarif) = check(&[
        paths,
        ("cflags", "-mcpu=cortex-a76 -O2"),
        ("upload", "false"),
    ]);
    assert!(passed && sarif.is_none(), "{log}");

    for inputs in [
        [paths, ("cpu", "a53; touch x")],
        [("paths", "*.whl"), ("strict", "true")],
    ] {
        let (passed, log, sarif) = check(&inputs);
        assert!(!passed && sarif.is_none(), "{log}");
    }
    assert!(!desk.folder.join("x").exists());
}
