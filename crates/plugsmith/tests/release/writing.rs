//! `plugsmith ci` and `plugsmith release`, and what the providers' linters say of the files.

use plugsmith_testkit::{repository, run};

use crate::{Desk, WORKFLOW, says};

const SETTINGS: &str = "[ci]\nimage = 'example.org/sdk@sha256:00ff'\nrunner = 'self-hosted'\n\
    branch = 'release/1.x'\nshards = 1\nsign = false\n";

#[test]
fn the_linters_pass_every_workflow() {
    let desk = Desk::project();
    desk.sh("git init -q; plugsmith ci; plugsmith ci gitlab")
        .exits(0);
    desk.append("plugsmith.toml", SETTINGS);
    desk.edit("plugsmith.toml", "sources =", "test = ['true']\nsources =");
    // A use of the action, whose inputs actionlint then knows.
    desk.write(
        ".github/workflows/check.yml",
        "on: push\njobs:\n  check:\n    runs-on: ubuntu-latest\n    steps:\n\
         \x20   - uses: ./check\n      with: {paths: dist, cpu: cortex-a53}\n",
    );
    let lint = r#"plugsmith ci --out .github/workflows/set.yml; plugsmith ci gitlab --out set.yml
        cp "$0/.github/workflows/release.yml" .github/workflows/own.yml; cp -r "$0/ci/check" .
        command -v shellcheck
        actionlint
        check-jsonschema --builtin-schema vendor.gitlab-ci .gitlab-ci.yml set.yml
        check-jsonschema --builtin-schema vendor.github-actions check/action.yml"#;
    run(desk.command(lint).arg(repository())).exits(0);
    says(&desk.read("set.yml"), "tags: [\"self-hosted\"]");
}

#[test]
fn only_one_job_may_write_and_it_runs_nothing_of_the_project() {
    let desk = Desk::project();
    desk.sh("plugsmith ci").exits(0);
    let workflow: serde_json::Value = serde_norway::from_str(&desk.read(WORKFLOW)).unwrap();
    assert_eq!(workflow["permissions"].to_string(), "{}");
    for (name, job) in workflow["jobs"].as_object().unwrap() {
        let text = job.to_string();
        assert_eq!(text.contains("\"write\""), name == "publish");
        assert_eq!(text.contains("secrets."), name == "sign");
        let is_trusted = name == "publish" || name == "sign";
        assert!(
            !is_trusted || !text.contains("actions/checkout") && !text.contains("actions/cache")
        );
    }
    assert_eq!(
        workflow["jobs"]["sign"]["needs"],
        serde_json::json!(["test", "diff"])
    );
}

#[test]
fn check_fails_for_a_missing_or_stale_file_and_writes_nothing() {
    let desk = Desk::project();
    says(
        &desk.sh("plugsmith ci --check").exits(1).stderr,
        "release.yml is missing",
    );
    desk.sh("test ! -e .github; cd src; plugsmith ci; plugsmith ci --check")
        .exits(0);
    let written = desk.read(WORKFLOW);
    desk.write(WORKFLOW, &written.replace('\n', "\r\n"));
    desk.sh("plugsmith ci --check").exits(0);

    desk.write(WORKFLOW, &written);
    desk.append("plugsmith.toml", SETTINGS);
    says(
        &desk.sh("plugsmith ci --check").exits(1).stderr,
        "is stale from line",
    );
    assert_eq!(desk.read(WORKFLOW), written);
    desk.sh("plugsmith ci && plugsmith ci --check").exits(0);
}

#[test]
fn what_cannot_be_written_safely_is_refused() {
    let desk = Desk::project();
    desk.write(".gitlab-ci.yml", "mine");
    for (command, message) in [
        ("plugsmith ci gitlab", "was not written by plugsmith"),
        (
            "plugsmith ci --out '${{ github.token }}.yml'",
            "because of '$'",
        ),
        ("plugsmith ci --out ../outside.yml", "inside the repository"),
        (
            "plugsmith ci --out new/../../outside.yml",
            "inside the repository",
        ),
    ] {
        says(&desk.sh(command).exits(2).stderr, message);
    }
    assert_eq!(desk.read(".gitlab-ci.yml"), "mine");
    let manifest = desk.read("plugsmith.toml");
    for (setting, message) in [
        ("image = '${{ secrets.KEY }}'", "cannot stand in a pipeline"),
        ("branch = 'a\" || true'", "cannot stand in a pipeline"),
        ("shards = 0", "from 1 to 200"),
    ] {
        desk.write("plugsmith.toml", &format!("{manifest}[ci]\n{setting}"));
        says(&desk.sh("plugsmith ci").exits(2).stderr, message);
    }
}

#[test]
fn a_release_takes_only_sound_bundles_and_an_empty_folder() {
    let desk = Desk::project();
    says(
        &desk.sh("plugsmith release src --out out").exits(2).stderr,
        "holds no bundle",
    );
    desk.sh("plugsmith build --target x86_64 --variant x86-64")
        .exits(0);
    says(
        &desk.sh("plugsmith release dist --out dist").exits(2).stderr,
        "is not empty",
    );
    let clash =
        "touch dist/acme-0.1.0-x86_64-unknown-linux-gnu.cdx.json; plugsmith release dist --out out";
    says(&desk.sh(clash).exits(2).stderr, "two files of the release");
    let damage = "printf '%064d' 0 > dist/*.sha256; plugsmith release dist --out out";
    says(
        &desk.sh(damage).exits(1).stdout,
        "is not this bundle's checksum",
    );
    assert!(!desk.folder.join("out").exists());
}
