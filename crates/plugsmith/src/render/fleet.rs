//! The reports of several devices as one, for programs.

use std::collections::{HashMap, HashSet};

use plugsmith_audit::{Certainty, FileReport, Report};
use serde_json::{Value, json};

use super::summary::{Judged, ignored, unused_waivers};

/// One report with all findings, and for each file the names of the devices of each of its findings.
fn merged(devices: &[Judged]) -> (Report, Vec<Vec<Vec<&str>>>) {
    let (mut merged, mut names) = (Report::default(), Vec::<Vec<Vec<&str>>>::new());
    let mut places: HashMap<String, usize> = HashMap::new();
    let mut positions = HashMap::new();
    for device in devices {
        merged.verdict = merged.verdict.max(device.report.verdict);
        for file in &device.report.files {
            let place = *places.entry(file.full_name()).or_insert_with(|| {
                merged.files.push(FileReport {
                    findings: Vec::new(),
                    ..file.clone()
                });
                names.push(Vec::new());
                names.len() - 1
            });
            let (all, names) = (&mut merged.files[place], &mut names[place]);
            add(all, file);
            for finding in &file.findings {
                let known = *positions.entry((place, finding)).or_insert_with(|| {
                    all.findings.push(finding.clone());
                    names.push(Vec::new());
                    names.len() - 1
                });
                names[known].push(&device.name);
            }
        }
    }
    let mut ignored: Vec<_> = ignored(devices).into_iter().cloned().collect();
    ignored.sort_by(|a, b| (&a.path, &a.member, &a.reason).cmp(&(&b.path, &b.member, &b.reason)));
    ignored.dedup();
    (merged.ignored, merged.unused_waivers) = (ignored, unused_waivers(devices));
    (merged, names)
}

/// Adds all that one more device says of a file, but for its findings.
fn add(all: &mut FileReport, own: &FileReport) {
    fn unite<T: Clone>(all: &mut Vec<T>, own: &[T], same: impl Fn(&T, &T) -> bool) {
        let new: Vec<T> = own
            .iter()
            .filter(|it| !all.iter().any(|old| same(old, it)))
            .cloned()
            .collect();
        all.extend(new);
    }
    if all.cpu != own.cpu {
        (all.cpu, all.cpu_source) = (None, None);
    }
    for (feature, &usage) in &own.isa {
        let worst = all.isa.entry(feature.clone()).or_insert(usage);
        *worst = usage.max(*worst);
    }
    if let Some((all, own)) = all.isa_summary.as_mut().zip(own.isa_summary.as_ref()) {
        for (feature, &proof) in &own.proof {
            if proof == Certainty::Assumed || !all.proof.contains_key(feature) {
                all.proof.insert(feature.clone(), proof);
            }
        }
    }
    unite(&mut all.notes, &own.notes, PartialEq::eq);
    unite(&mut all.skipped, &own.skipped, PartialEq::eq);
    unite(&mut all.gpus, &own.gpus, |a, b| {
        (&a.gpu, a.served) == (&b.gpu, b.served)
    });
    let known: HashSet<_> = all.waived.iter().map(|it| &it.finding).collect();
    let new = own.waived.iter().filter(|it| !known.contains(&it.finding));
    all.waived.extend(Vec::from_iter(new.cloned()));
}

/// One report with all findings, each with a note that names its devices.
pub fn with_notes(devices: &[Judged]) -> Report {
    let (mut report, names) = merged(devices);
    for (file, names) in report.files.iter_mut().zip(names) {
        for (finding, names) in file.findings.iter_mut().zip(names) {
            finding.notes.push(format!("on {}", names.join(", ")));
        }
    }
    report
}

/// The report's JSON, with `devices` at the top and in each finding.
pub fn document(devices: &[Judged]) -> serde_json::Result<Value> {
    let (report, names) = merged(devices);
    let mut document = serde_json::to_value(report)?;
    for (file, names) in names.iter().enumerate() {
        for (finding, names) in names.iter().enumerate() {
            document["files"][file]["findings"][finding]["devices"] = json!(names);
        }
    }
    let device = |it: &Judged| json!({ "name": it.name, "verdict": it.report.verdict, "plugins": it.plugins });
    document["devices"] = devices.iter().map(device).collect();
    Ok(document)
}

/// The JSON Schema of a report, with the keys that [`document`] adds.
pub fn with_devices(mut schema: Value) -> Value {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let text = json!({ "type": "string" });
    let plugin = json!({
        "type": "object",
        "required": ["name", "variant"],
        "properties": { "name": text, "variant": { "type": ["string", "null"] }, "problem": text },
    });
    let device = json!({
        "type": "object",
        "required": ["name", "verdict", "plugins"],
        "properties": { "name": text, "verdict": schema["properties"]["verdict"], "plugins": list(plugin) },
    });
    schema["properties"]["devices"] = list(device);
    schema["definitions"]["Finding"]["properties"]["devices"] = list(text);
    schema
}
