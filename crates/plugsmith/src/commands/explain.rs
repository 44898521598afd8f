//! `plugsmith explain`.

use anstyle::Style;
use anyhow::Result;
use plugsmith_audit::{Rule, Severity};

use crate::outcome::Outcome;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    /// A rule, such as isa-required; without one, the rules are listed
    rule: Option<Rule>,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The rules that were asked about.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Listing {
    schema: u32,
    rules: Vec<Entry>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Entry {
    rule: Rule,
    severity: Severity,
    summary: &'static str,
    /// In Markdown.
    explanation: &'static str,
}

pub fn run(args: Args) -> Result<Outcome> {
    const BOLD: Style = Style::new().bold();
    let row = |rule: &Rule| {
        format!(
            "{BOLD}{rule:20}{BOLD:#}{:9}{}\n",
            rule.severity(),
            rule.summary()
        )
    };
    let entry = |&rule: &Rule| Entry {
        rule,
        severity: rule.severity(),
        summary: rule.summary(),
        explanation: rule.explanation(),
    };
    match (args.rule, args.format) {
        (Some(rule), Format::Text) => {
            output::report(&format!("{BOLD}{rule}{BOLD:#}\n\n{}\n", rule.explanation()))?
        }
        (None, Format::Text) => output::report(&Rule::ALL.iter().map(row).collect::<String>())?,
        (rule, Format::Json) => {
            let rules = if rule.is_some() {
                rule.as_slice()
            } else {
                Rule::ALL
            };
            let rules = rules.iter().map(entry).collect();
            output::json(&Listing { schema: 1, rules })?;
        }
    }
    Ok(Outcome::Pass)
}
