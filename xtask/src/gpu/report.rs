//! Runs plugsmith's audit of device code, and reads its report.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

/// The `files` of plugsmith's report on the device code in `path`.
pub(super) fn audit(program: &Path, path: &Path, options: &str) -> Result<Vec<Value>> {
    let mut check = Command::new(program);
    check
        .args(["check", "--only=gpu", "--format=json"])
        .args(options.split_whitespace())
        .arg(path);
    let printed = check.stderr(Stdio::inherit()).output()?.stdout;
    let report: Value =
        serde_json::from_slice(&printed).with_context(|| format!("{check:?} gave no report"))?;
    Ok(report["files"]
        .as_array()
        .context("the report has no files")?
        .clone())
}

/// The items of the list `key` in each of `values`.
pub(super) fn items<'a>(values: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<&'a Value> {
    values
        .into_iter()
        .filter_map(|value| value[key].as_array())
        .flatten()
        .collect()
}

pub(super) fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The findings as `rule:subject`, and the skipped checks as `skipped:reason`.
pub(super) fn alarms(files: &[Value]) -> Vec<String> {
    let findings = items(files, "findings")
        .into_iter()
        .map(|f| format!("{}:{}", text(f, "rule"), text(f, "subject")));
    findings
        .chain(
            items(files, "skipped")
                .into_iter()
                .map(|s| format!("skipped:{}", text(s, "reason"))),
        )
        .collect()
}
