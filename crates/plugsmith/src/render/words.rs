//! Sentences that every form of a report shares.

use plugsmith_audit::{FileReport, Report, Severity, Waiver};
use plugsmith_spelling::count;

/// The sentence about a waiver that matched nothing.
pub fn unused(waiver: &Waiver) -> String {
    let keys = [
        ("rule", &waiver.rule),
        ("feature", &waiver.feature),
        ("subject", &waiver.subject),
        ("function", &waiver.function),
        ("file", &waiver.file),
    ];
    let given: Vec<_> = keys
        .iter()
        .filter_map(|(key, value)| Some(format!("{key} {}", value.as_ref()?)))
        .collect();
    format!(
        "the waiver for {} no longer matches anything",
        given.join(", ")
    )
}

/// How many files, errors and so on a report has.
pub fn counts(report: &Report) -> String {
    let findings = |severity| {
        report
            .findings()
            .filter(|finding| finding.severity == severity)
            .count()
    };
    let each = |count: fn(&FileReport) -> usize| report.files.iter().map(count).sum();
    let counts = [
        (report.files.len(), "file"),
        (report.damaged.len(), "damaged file"),
        (findings(Severity::Error), "error"),
        (
            findings(Severity::Warning) + report.unused_waivers.len(),
            "warning",
        ),
        (each(|file| file.skipped.len()), "skipped check"),
        (each(|file| file.waived.len()), "waived finding"),
    ];
    let counted = counts
        .into_iter()
        .filter(|&(count, noun)| count > 0 || noun == "file");
    let words: Vec<_> = counted.map(|(number, noun)| count(number, noun)).collect();
    words.join(", ")
}
