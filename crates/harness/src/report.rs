//! The results of `plugsmith test`. Their JSON form is a public interface.

use serde::{Deserialize, Serialize};

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It ran, and was right.
    Passed,
    /// It was wrong, crashed or hung.
    Failed,
    /// It could not be run.
    Skipped,
}

/// One check of one variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Case {
    /// Such as `load`, `command` or `matmul i8 5x7x37`; above the suite's CPU, `load (on Haswell)`.
    pub name: String,
    /// How it ended.
    pub status: Status,
    /// Why it failed or was skipped; for `open`, the device's name.
    pub message: String,
    /// The end of what a failed case printed.
    pub output: String,
    /// How long it took.
    pub seconds: f64,
}

impl Case {
    pub(crate) fn new(name: &str, status: Status, message: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            status,
            message: message.into(),
            output: String::new(),
            seconds: 0.0,
        }
    }
}

/// The cases of one variant of one plugin.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Suite {
    /// The target's triple.
    pub target: String,
    /// The plugin's name in the bundle.
    pub plugin: String,
    /// The variant's name.
    pub variant: String,
    /// The weakest CPU that it ran on: qemu's model, or `native`; `None` if nothing could run it.
    pub cpu: Option<String>,
    /// Its cases, in the order in which they ran.
    pub cases: Vec<Case>,
}

impl Suite {
    /// A suite of which nothing could be run.
    pub fn skipped(target: &str, plugin: &str, variant: &str, reason: &str) -> Self {
        Self {
            target: target.into(),
            plugin: plugin.into(),
            variant: variant.into(),
            cpu: None,
            cases: vec![Case::new("load", Status::Skipped, reason)],
        }
    }

    /// Adds the cases of a stronger CPU, except skips that the weakest has reported already.
    pub(crate) fn add_cases_on(&mut self, cpu: &str, mut cases: Vec<Case>) {
        let skip = |case: &Case| (case.status == Status::Skipped).then(|| case.name.clone());
        let known: Vec<_> = self.cases.iter().filter_map(skip).collect();
        cases.retain(|case| skip(case).is_none_or(|name| !known.contains(&name)));
        self.cases.extend(cases.into_iter().map(|case| Case {
            name: format!("{} (on {cpu})", case.name),
            ..case
        }));
    }

    /// The CPUs that it ran on, the weakest first.
    pub fn cpus(&self) -> Vec<&str> {
        let names = self.cases.iter().map(|case| &case.name);
        let above = names.filter_map(|name| name.split_once(" (on ")?.1.strip_suffix(')'));
        let mut cpus: Vec<_> = self.cpu.as_deref().into_iter().chain(above).collect();
        cpus.dedup();
        cpus
    }

    /// How many of its cases ended so.
    pub fn count(&self, status: Status) -> usize {
        self.cases
            .iter()
            .filter(|case| case.status == status)
            .count()
    }
}

/// The results of a run.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Report {
    schema: u32,
    /// `pass`; `warn` if a case was skipped; `fail`.
    #[schemars(extend("enum" = ["pass", "warn", "fail"]))]
    pub verdict: &'static str,
    /// One for each target, plugin and variant.
    pub suites: Vec<Suite>,
}

impl Report {
    /// With `strict`, a skipped case fails the run.
    pub fn new(suites: Vec<Suite>, strict: bool) -> Self {
        let any = |status| suites.iter().any(|suite| suite.count(status) > 0);
        let verdict = match (any(Status::Failed), any(Status::Skipped)) {
            (false, false) => "pass",
            (false, true) if !strict => "warn",
            _ => "fail",
        };
        Self {
            schema: 1,
            verdict,
            suites,
        }
    }

    /// Whether the verdict is `fail`.
    pub fn failed(&self) -> bool {
        self.verdict == "fail"
    }

    /// How many cases ended so.
    pub fn count(&self, status: Status) -> usize {
        self.suites.iter().map(|suite| suite.count(status)).sum()
    }
}
