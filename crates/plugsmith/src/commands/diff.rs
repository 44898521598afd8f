//! `plugsmith diff`.

use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use plugsmith_audit::Verdict;
use plugsmith_bundle::{Change, Effect, Topic};
use plugsmith_input::printable;

use crate::Outcome;
use crate::output::{self, ERROR, Format};

/// How many files or symbols a line of text names. JSON has them all.
const NAMES_SHOWN: usize = 3;

/// With more lines about exports than this, their symbols would bury what matters.
const EXPORTS_NAMED: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier release: a bundle, wheel, library, folder, or anything else that `check` reads
    old: PathBuf,
    /// The later release
    new: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// How two releases differ. The verdict is `fail` if the floor rose.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "DiffReport")]
pub struct Report {
    schema: u32,
    verdict: Verdict,
    old: String,
    new: String,
    changes: Vec<Change>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let changes = plugsmith_bundle::diff(&args.old, &args.new)?;
    let rose = changes.iter().any(|change| change.effect == Effect::Raises);
    match args.format {
        Format::Text => output::report(&text(&changes, rose))?,
        Format::Json => output::json(&Report {
            schema: 1,
            verdict: if rose { Verdict::Fail } else { Verdict::Pass },
            old: args.old.to_string_lossy().into_owned(),
            new: args.new.to_string_lossy().into_owned(),
            changes,
        })?,
    }
    Ok(if rose { Outcome::Fail } else { Outcome::Pass })
}

fn text(changes: &[Change], rose: bool) -> String {
    let mut archs = changes.iter().filter_map(|change| change.arch.as_ref());
    let first = archs.next();
    let several = archs.any(|arch| Some(arch) != first);
    let is_export = |change: &Change| change.topic == Topic::Exports;
    let terse = changes.iter().filter(|change| is_export(change)).count() > EXPORTS_NAMED;
    let mut text = String::new();
    for group in changes.chunk_by(|a, b| a.effect == b.effect) {
        let (style, heading) = match group[0].effect {
            Effect::Raises => (ERROR, "raises the floor"),
            Effect::Lowers => (AnsiColor::Green.on_default().bold(), "lowers the floor"),
            Effect::Neutral => (Style::new().bold(), "other changes"),
        };
        text += &format!("{style}{heading}{style:#}\n");
        let (counted, listed): (Vec<_>, Vec<_>) =
            group.iter().partition(|change| terse && is_export(change));
        for change in listed {
            let arch = change.arch.as_ref().filter(|_| several);
            let arch = arch.map(|arch| format!("{arch}: ")).unwrap_or_default();
            text += &format!("  {arch}{}\n", printable(&change.message));
            if !change.names.is_empty() {
                let (shown, rest) = change.names.split_at(change.names.len().min(NAMES_SHOWN));
                let more = if rest.is_empty() {
                    String::new()
                } else {
                    format!(" and {} more", rest.len())
                };
                text += &format!("    {}{more}\n", printable(&shown.join(", ")));
            }
        }
        if !counted.is_empty() {
            let libraries = counted.chunk_by(|a, b| a.subject == b.subject).count();
            let symbols: usize = counted.iter().map(|change| change.names.len()).sum();
            text += &format!(
                "  {symbols} exports came or went, in {libraries} libraries; --format json names them\n"
            );
        }
        text.push('\n');
    }
    text + match (rose, changes.is_empty()) {
        (true, _) => "the floor rose\n",
        (false, false) => "the floor did not rise\n",
        (false, true) => "no change in what it needs or exports\n",
    }
}
