//! A report as a SARIF 2.1.0 log. Section numbers are those of the OASIS standard.

use std::collections::HashMap;
use std::fmt::Write;

use plugsmith_audit::{FileReport, Finding, Report, Rule};
use plugsmith_input::printable;
use serde_json::{Value, json};

use super::{diagnostic, words};

/// The log, with one run.
pub fn sarif(report: &Report) -> Value {
    let mut results = Vec::new();
    let mut notifications = Vec::new();
    for file in &report.files {
        results.extend(file.findings.iter().map(|finding| result(file, finding)));
        for waived in &file.waived {
            let mut result = result(file, &waived.finding);
            // GitHub does not read suppressions, and would keep an error open.
            result["level"] = json!("note");
            result["suppressions"] =
                json!([{ "kind": "external", "justification": printable(&waived.reason) }]);
            results.push(result);
        }
        for skipped in &file.skipped {
            let text = format!(
                "{}: {} was skipped: {}",
                file.full_name(),
                skipped.check,
                skipped.reason
            );
            notifications.push(notification("warning", &text));
        }
    }
    tell_apart(&mut results);
    notifications.extend(
        report
            .ignored
            .iter()
            .map(|file| notification("note", &format!("skipped {file}"))),
    );
    notifications.extend(
        report
            .damaged
            .iter()
            .map(|file| notification("error", &file.to_string())),
    );
    notifications.extend(
        report
            .unused_waivers
            .iter()
            .map(|waiver| notification("warning", &words::unused(waiver))),
    );
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "plugsmith",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.iter().copied().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": report.damaged.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
        }],
    })
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule,
        "shortDescription": { "text": rule.summary() },
        "help": { "text": rule.explanation() },
        "defaultConfiguration": { "level": rule.severity() },
    })
}

fn result(file: &FileReport, finding: &Finding) -> Value {
    let mut lines = vec![finding.message.clone()];
    lines.extend(file.member.iter().map(|member| format!("in {member}")));
    lines.extend(diagnostic::details(finding));
    lines.extend(finding.help.iter().map(|help| format!("help: {help}")));
    let lines: Vec<_> = lines.iter().map(|line| plain(line)).collect();

    let site = finding
        .evidence
        .as_ref()
        .and_then(|evidence| evidence.sites.first());
    let mut binary =
        json!({ "physicalLocation": { "artifactLocation": { "uri": uri(&file.path) } } });
    if let Some(site) = site {
        binary["physicalLocation"]["address"] =
            json!({ "absoluteAddress": site.address, "kind": "instruction" });
    }
    if let Some(member) = &file.member {
        binary["logicalLocations"] = json!([{ "name": printable(member), "kind": "module" }]);
    }
    let identity = [
        file.member.as_deref().unwrap_or(file.name()),
        finding.rule.name(),
        &finding.subject,
    ];
    let mut result = json!({
        "ruleId": finding.rule,
        "ruleIndex": Rule::ALL.iter().position(|&rule| rule == finding.rule),
        "level": finding.severity,
        "message": { "text": lines.join("\n") },
        "locations": [binary],
        "partialFingerprints": {
            "plugsmith/v1": printable(&identity.join(":")),
            // The only one that GitHub reads.
            "primaryLocationLineHash": lasting_identity(file, finding),
        },
        "properties": { "subject": printable(&finding.subject) },
    });
    if let Some((source, line)) =
        site.and_then(|site| site.file.as_ref().zip(site.line.filter(|&line| line > 0)))
    {
        let place =
            json!({ "artifactLocation": { "uri": uri(source) }, "region": { "startLine": line } });
        result["relatedLocations"] = json!([{ "physicalLocation": place }]);
    }
    result
}

/// What identifies a finding from one release to the next, whose files have other versions in their names.
fn lasting_identity(file: &FileReport, finding: &Finding) -> String {
    let path = file.member.as_deref().unwrap_or(&file.key);
    let parts = path.split('/').chain([&file.arch, finding.rule.name()]);
    // The subject of some rules is the file's name.
    let subject = if finding.subject == file.name() {
        ""
    } else {
        &finding.subject
    };
    let parts: Vec<_> = parts
        .map(without_version)
        .chain([subject.to_owned()])
        .collect();
    printable(&parts.join(":")).into_owned()
}

/// `acme-v1.2.0-rc1-linux` and `libz-1a2b3c4d.so.1.3` become `acme-linux` and `libz.so`.
fn without_version(name: &str) -> String {
    let (stem, kind) = name
        .split_once(".so")
        .map_or((name, ""), |it| (it.0, ".so"));
    let is_number = |part: &str| {
        let part = part.strip_prefix('v').unwrap_or(part);
        part.starts_with(|it: char| it.is_ascii_digit())
    };
    let is_tag = |part: &str| {
        let stage = part.trim_end_matches(|it: char| it.is_ascii_digit());
        ["alpha", "beta", "dev", "post", "pre", "rc"].contains(&stage)
            || (part.len() == 8 && part.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    let mut kept = Vec::new();
    for word in stem.split(['-', '_', '+', '~']) {
        let parts: Vec<&str> = word.split('.').collect();
        // A single number is more often part of a name, as in `armv8.2` and `x86-64-v3`.
        let is_version = parts
            .iter()
            .filter(|it| is_number(it) || is_tag(it))
            .count()
            > 1;
        kept.extend(
            parts
                .into_iter()
                .filter(|it| !(is_tag(it) || is_version && is_number(it))),
        );
    }
    kept.join("-") + kind
}

/// Numbers the results whose paths differ only in a version, which GitHub would show as one.
fn tell_apart(results: &mut [Value]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for result in results {
        let own = &mut result["partialFingerprints"]["primaryLocationLineHash"];
        let identity = own.as_str().unwrap_or_default();
        let count = seen.entry(identity.to_owned()).or_default();
        *count += 1;
        *own = json!(format!("{identity}:{count}"));
    }
}

fn notification(level: &str, text: &str) -> Value {
    json!({ "level": level, "message": { "text": plain(text) } })
}

/// Text that no viewer takes for a placeholder (3.11.5) or a link (3.11.6).
fn plain(text: &str) -> String {
    printable(text)
        .replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "\\](")
}

/// A path as a URI reference (3.10).
fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~+".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

#[test]
fn a_version_is_left_out_however_it_is_written() {
    for name in [
        "acme-v1.2.0",
        "acme_1.2.0",
        "acme.1.2",
        "acme-1.2.0-rc1",
        "acme-1.2rc1",
        "acme-1.2.dev3",
        "acme-1.2-beta.2",
    ] {
        assert_eq!(without_version(name), "acme", "{name}");
    }
    for names in [["armv8-a", "armv8.2-a"], ["x86-64-v2", "x86-64-v3"]] {
        assert_ne!(without_version(names[0]), without_version(names[1]));
    }
}
