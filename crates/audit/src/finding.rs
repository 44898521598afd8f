//! One thing that is wrong with a file, and the evidence for it.

use serde::{Serialize, Serializer};

use crate::{Rule, Severity};

/// One thing that is wrong with a file. Its strings may come from that file, so whoever prints them
/// must escape them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
pub struct Finding {
    /// The rule that fired.
    pub rule: Rule,
    /// Its weight here.
    pub severity: Severity,
    /// The feature, library, symbol or version that it is about.
    pub subject: String,
    /// One sentence that names the file, what it needs and what the device has.
    pub message: String,
    /// Further lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The code that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

impl Finding {
    /// A finding of the rule's usual severity.
    pub fn new(rule: Rule, subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            subject: subject.into(),
            message: message.into(),
            notes: Vec::new(),
            help: None,
            evidence: None,
        }
    }

    /// Sets the severity.
    #[must_use]
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Adds a line.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the advice.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Sets the evidence.
    #[must_use]
    pub fn evidence(mut self, evidence: Evidence) -> Self {
        self.evidence = Some(evidence);
        self
    }
}

/// Where the code at fault is, and how it comes to run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
pub struct Evidence {
    /// When it runs, if a path is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<When>,
    /// The steps from a constructor or export to the first site.
    pub path: Vec<String>,
    /// The first few sites.
    pub sites: Vec<Site>,
    /// How many sites there are in all.
    pub count: usize,
    /// How many functions they lie in.
    pub functions: usize,
}

/// When code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum When {
    /// While the file loads.
    Load,
    /// When something in it is called.
    Call,
}

/// One instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
pub struct Site {
    /// Its address. JSON has it as a hexadecimal string, since a number may lose bits there.
    #[serde(serialize_with = "hexadecimal")]
    #[schemars(with = "String", pattern("^0x[0-9a-f]+$"))]
    pub address: u64,
    /// Its text.
    pub instruction: String,
    /// The function that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// Its source file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its line there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

fn hexadecimal<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}

/// A check that could not be made. Skipped is not passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct Skipped {
    /// A rule's name, or a family's.
    pub check: String,
    /// What was lacking.
    pub reason: String,
}

impl Skipped {
    /// A rule or family that was skipped, and why.
    pub fn new(check: impl ToString, reason: impl Into<String>) -> Self {
        Self {
            check: check.to_string(),
            reason: reason.into(),
        }
    }
}
