//! What a reader wants of a large report: its causes, and which device can run what.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use plugsmith_audit::{
    Choice, CpuSource, FileReport, Finding, Report, Rule, Severity, Unchecked, Verdict, Waiver,
};
use plugsmith_spelling::count;

use super::words;

/// With more errors than this that differ in their subject, those of one rule are one cause.
const MOST_ERRORS: usize = 10;

/// The same for warnings.
const MOST_WARNINGS: usize = 6;

/// In characters.
pub const LONGEST_NAME: usize = 80;
const LONGEST_LINE: usize = 320;

/// One device's share of a report.
pub struct Judged {
    pub name: String,
    pub report: Report,
    pub plugins: Vec<Choice>,
}

impl Judged {
    /// Cuts the middle out of long names and lists.
    pub fn shorten(&mut self) {
        let cut = |line: &mut String| *line = shortened(line, LONGEST_LINE);
        for file in &mut self.report.files {
            file.notes.iter_mut().for_each(cut);
            for finding in &mut file.findings {
                let subject = shortened(&finding.subject, LONGEST_NAME);
                finding.message = finding.message.replace(&finding.subject, &subject);
                cut(&mut finding.message);
                finding.notes.iter_mut().for_each(cut);
            }
        }
    }

    /// Takes in the errors that were found after the audit, for the variants that it chose.
    pub fn update_plugins(&mut self) {
        for choice in self.plugins.iter_mut().filter(|it| it.problem.is_none()) {
            let files = self.report.files.iter();
            let chosen = files.filter(|it| Some(it.full_name()) == choice.file);
            let mut findings = chosen.flat_map(|it| &it.findings);
            let error = findings.find(|it| it.severity == Severity::Error);
            choice.problem = error.map(|it| it.message.clone());
        }
    }

    /// The variant of a plugin that works on this device, or why none does.
    pub fn variant_of(&self, plugin: &str) -> Result<&str, String> {
        let mut problems = BTreeSet::new();
        for choice in self.plugins.iter().filter(|it| it.name == plugin) {
            match &choice.problem {
                Some(problem) => problems.insert(problem.as_str()),
                None => return Ok(choice.variant.as_deref().unwrap_or_default()),
            };
        }
        if problems.is_empty() {
            problems.insert("no bundle for this machine has it");
        }
        Err(Vec::from_iter(problems).join("; "))
    }
}

/// Findings that are alike.
pub struct Cause<'a> {
    /// The first of them in a file that is most likely to be loaded, and that file.
    pub example: (&'a Finding, &'a FileReport),
    likelihood: Likelihood,
    pub subjects: BTreeSet<&'a str>,
    /// By their whole names.
    pub files: BTreeSet<String>,
    pub devices: Vec<&'a str>,
}

/// How likely a device is to load a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    /// It was judged for another CPU than the device's, as a variant that is passed over is.
    Unlikely,
    Possible,
    /// It is the variant that the selector tries first.
    Chosen,
}

impl Cause<'_> {
    /// The lines that say how far it reaches beyond its example.
    pub fn reach(&self, in_fleet: bool) -> Vec<String> {
        let names_files = self.subjects.contains(self.example.1.name());
        let mut lines = Vec::new();
        if self.subjects.len() > 1 && !names_files {
            lines.push(format!("for {}", some(self.subjects.iter().copied(), 8)));
        }
        if self.files.len() > 1 {
            let names = some_files(&self.files, 5);
            lines.push(format!("in {} files: {names}", self.files.len()));
        }
        lines.extend(in_fleet.then(|| format!("on {}", some(self.devices.iter().copied(), 8))));
        lines
    }
}

/// `a, b and 5 more`.
fn some<'a>(names: impl ExactSizeIterator<Item = &'a str>, shown: usize) -> String {
    let all = names.len();
    listed(names.take(shown).map(|name| shortened(name, 48)), all)
}

/// The same for files, each with enough of its path to tell it from the others.
fn some_files(paths: &BTreeSet<String>, shown: usize) -> String {
    let names = paths.iter().take(shown).map(|path| distinct(path, paths));
    listed(names, paths.len())
}

/// As many of the first names as fit on a line, and how many more there are of `all`.
fn listed(names: impl Iterator<Item = String>, all: usize) -> String {
    const WIDEST: usize = 150;
    let (mut first, mut width) = (Vec::new(), 0);
    for name in names {
        width += name.chars().count() + 2;
        if width > WIDEST && first.len() > 1 {
            break;
        }
        first.push(name);
    }
    match all - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// The shortest end of a path that none of the others has, less the folders that all of that name share.
fn distinct(path: &str, paths: &BTreeSet<String>) -> String {
    let parts: Vec<&str> = path.rsplit('/').collect();
    let shared = |other: &String| {
        let pairs = other.rsplit('/').zip(&parts);
        pairs.take_while(|(theirs, own)| theirs == *own).count()
    };
    let namesakes = paths.iter().filter(|other| *other != path).map(shared);
    let namesakes: BTreeSet<usize> = namesakes.filter(|&shared| shared > 0).collect();
    let Some((&least, &most)) = namesakes.first().zip(namesakes.last()) else {
        return shortened(parts[0], 48);
    };
    let mut end: Vec<&str> = parts.iter().copied().take(most + 1).collect();
    if least > 2 {
        end.splice(1..least, ["…"]);
    }
    end.reverse();
    end.join("/")
}

/// A text without its middle, if it has more than `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    let letters: Vec<char> = text.chars().collect();
    match letters.len() > most {
        true => [
            &letters[..most / 2],
            &['…'],
            &letters[letters.len() - most / 2 + 1..],
        ]
        .concat()
        .into_iter()
        .collect(),
        false => text.to_owned(),
    }
}

/// The worst first.
pub fn causes(devices: &[Judged]) -> Vec<Cause<'_>> {
    let by_subject = group(devices, |_| true);
    let are_few = |severity| {
        let own = by_subject.iter().filter(|it| {
            let (finding, file) = it.example;
            finding.severity == severity
                && (severity == Severity::Error || !topic(finding, file).is_empty())
        });
        own.count()
            <= if severity == Severity::Error {
                MOST_ERRORS
            } else {
                MOST_WARNINGS
            }
    };
    match [Severity::Error, Severity::Warning].map(are_few) {
        [true, true] => by_subject,
        [errors, warnings] => group(devices, |it| {
            if it == Severity::Error {
                errors
            } else {
                warnings
            }
        }),
    }
}

/// What makes a finding another cause than the others of its rule. For an error that is its subject.
/// Of warnings, only missing libraries are told apart, and all versions of one are one cause.
fn topic<'a>(finding: &'a Finding, file: &FileReport) -> &'a str {
    let subject = finding.subject.as_str();
    match (finding.severity, finding.rule) {
        (Severity::Error, _) if subject != file.name() => subject,
        (Severity::Warning, Rule::DepMissing) => {
            let mut parts = subject.split(|it: char| it == '.' || it.is_ascii_digit());
            parts.next().unwrap_or_default()
        }
        _ => "",
    }
}

fn group(devices: &[Judged], by_subject: impl Fn(Severity) -> bool) -> Vec<Cause<'_>> {
    let mut causes: BTreeMap<(Severity, Rule, &str), Cause> = BTreeMap::new();
    for device in devices {
        let chosen: BTreeSet<_> = device.plugins.iter().flat_map(|it| &it.file).collect();
        for file in &device.report.files {
            let likelihood = match file.cpu_source {
                _ if chosen.contains(&file.full_name()) => Likelihood::Chosen,
                Some(CpuSource::Claimed) => Likelihood::Unlikely,
                _ => Likelihood::Possible,
            };
            for finding in &file.findings {
                let topic = match by_subject(finding.severity) {
                    true => topic(finding, file),
                    false => "",
                };
                let key = (finding.severity, finding.rule, topic);
                let cause = causes.entry(key).or_insert_with(|| Cause {
                    example: (finding, file),
                    likelihood,
                    subjects: BTreeSet::new(),
                    files: BTreeSet::new(),
                    devices: Vec::new(),
                });
                cause.subjects.insert(&finding.subject);
                cause.files.insert(file.full_name());
                if likelihood > cause.likelihood {
                    (cause.example, cause.likelihood) = ((finding, file), likelihood);
                }
                if cause
                    .devices
                    .last()
                    .is_none_or(|last| !std::ptr::eq(*last, device.name.as_str()))
                {
                    cause.devices.push(&device.name);
                }
            }
        }
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|it| Reverse((it.example.0.severity, it.devices.len(), it.files.len())));
    causes
}

/// Each check that was not made, with its reasons and the number of its files.
pub fn skipped(devices: &[Judged]) -> Vec<(&str, String)> {
    let mut checks: BTreeMap<&str, (BTreeSet<&str>, BTreeSet<String>)> = BTreeMap::new();
    for file in devices.iter().flat_map(|device| &device.report.files) {
        for skipped in &file.skipped {
            let (reasons, files) = checks.entry(&skipped.check).or_default();
            reasons.insert(&skipped.reason);
            files.insert(file.full_name());
        }
    }
    let line = |(reasons, files): (BTreeSet<&str>, BTreeSet<String>)| {
        let others = if reasons.len() > 1 {
            ", and other reasons"
        } else {
            ""
        };
        format!(
            "{}{others} ({})",
            reasons.first().unwrap_or(&""),
            count(files.len(), "file")
        )
    };
    checks
        .into_iter()
        .map(|(check, found)| (check, line(found)))
        .collect()
}

/// What some device passed over and no device was judged by.
pub fn ignored(devices: &[Judged]) -> Vec<&Unchecked> {
    let files = devices.iter().flat_map(|device| &device.report.files);
    let judged: BTreeSet<String> = files.map(FileReport::full_name).collect();
    let holds_judged = |file: &Unchecked| {
        let name = whole_name(file);
        let has_below = |folder: String| {
            let next = judged.range(folder.clone()..).next();
            next.is_some_and(|it| it.starts_with(&folder))
        };
        judged.contains(&name) || has_below(format!("{name}/")) || has_below(format!("{name}!/"))
    };
    let all = devices.iter().flat_map(|device| &device.report.ignored);
    all.filter(|it| devices.len() == 1 || !holds_judged(it))
        .collect()
}

fn whole_name(file: &Unchecked) -> String {
    match &file.member {
        Some(member) => format!("{}!/{member}", file.path),
        None => file.path.trim_end_matches('/').to_owned(),
    }
}

/// What was not looked at, and the waivers that matched nothing on any device.
pub fn remarks(devices: &[Judged]) -> Vec<String> {
    let mut reasons: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for file in ignored(devices) {
        let kind = if file.reason.starts_with("a link to") {
            "a link that leads out of the input"
        } else {
            &file.reason
        };
        reasons.entry(kind).or_default().insert(whole_name(file));
    }
    let line = |(reason, files)| format!("skipped {}: {reason}", some_files(&files, 2));
    let unused = unused_waivers(devices).into_iter();
    unused
        .map(|it| words::unused(&it))
        .chain(reasons.into_iter().map(line))
        .collect()
}

pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "pass",
        Verdict::Warn => "warn",
        Verdict::Fail => "fail",
    }
}

/// A row for each device after the heading: its name, its verdict, and the variant of each plugin.
pub fn matrix(devices: &[Judged]) -> Vec<Vec<String>> {
    let plugins: BTreeSet<&str> = (devices.iter().flat_map(|it| &it.plugins))
        .map(|it| it.name.as_str())
        .collect();
    let heading = ["device", "verdict"]
        .into_iter()
        .chain(plugins.iter().copied());
    let row = |device: &Judged| {
        let cell = |&name: &&str| match device.variant_of(name) {
            Ok(variant) => variant.to_owned(),
            Err(why) => format!("none: {why}"),
        };
        let first = [device.name.clone(), word(device.report.verdict).to_owned()];
        first.into_iter().chain(plugins.iter().map(cell)).collect()
    };
    [heading.map(str::to_owned).collect()]
        .into_iter()
        .chain(devices.iter().map(row))
        .collect()
}

/// The worst verdict, and what it is made of.
pub fn conclusion(devices: &[Judged]) -> (Verdict, String) {
    let worst = devices
        .iter()
        .map(|it| it.report.verdict)
        .max()
        .unwrap_or(Verdict::Pass);
    let sentence = match devices {
        [one] => words::counts(&one.report),
        _ => {
            let with = |verdict| {
                devices
                    .iter()
                    .filter(|it| it.report.verdict == verdict)
                    .count()
            };
            let [pass, warn, fail] = [Verdict::Pass, Verdict::Warn, Verdict::Fail].map(with);
            format!(
                "of {} devices, {pass} passed, {warn} passed with doubts and {fail} failed",
                devices.len()
            )
        }
    };
    (worst, sentence)
}

/// The waivers that match nothing on any device.
pub fn unused_waivers(devices: &[Judged]) -> Vec<Waiver> {
    let first = devices
        .iter()
        .take(1)
        .flat_map(|it| &it.report.unused_waivers);
    let is_unused = |waiver: &&Waiver| {
        devices
            .iter()
            .all(|it| it.report.unused_waivers.contains(waiver))
    };
    first.filter(is_unused).cloned().collect()
}
