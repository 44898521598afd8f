//! `plugsmith diff`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use plugsmith_audit::{Options, Severity, Verdict};
use plugsmith_bundle::{Change, Effect, Topic};
use plugsmith_input::printable;

use crate::devices;
use crate::outcome::Outcome;
use crate::output::{self, ERROR, Format};
use crate::render::Judged;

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
    /// Name the devices of this fleet that the later release no longer runs on
    #[arg(long, value_name = "FILE")]
    fleet: Option<PathBuf>,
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
    /// The devices of the fleet that only the earlier release runs on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lost: Vec<Lost>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Lost {
    device: String,
    reason: String,
}

fn lost(args: &Args, fleet: &Path) -> Result<Vec<Lost>> {
    let devices = devices::Args::of_fleet(fleet)?;
    let options = devices.options(&Options::default());
    let audit = |path: &PathBuf| devices.audit(std::slice::from_ref(path), &options, &[]);
    let (old, new) = (audit(&args.old)?, audit(&args.new)?);
    let plugins = new.iter().flat_map(|device| &device.plugins);
    let offered: BTreeSet<&str> = plugins.map(|it| it.name.as_str()).collect();
    let lose = |(old, new): (&Judged, &Judged)| {
        let mut errors = new.report.findings();
        let error = errors.find(|it| it.severity == Severity::Error && !old.report.failed());
        let worked = old.plugins.iter().filter(|it| it.problem.is_none());
        // A plugin that no device of the fleet gets any more may have been renamed or withdrawn.
        let mut kept = worked.filter(|it| offered.contains(it.name.as_str()));
        let broken = kept.find_map(|it| {
            let problem = new.variant_of(&it.name).err()?;
            Some(format!("{}: {problem}", it.name))
        });
        Some(Lost {
            reason: broken.or(error.map(|it| it.message.clone()))?,
            device: new.name.clone(),
        })
    };
    Ok(old.iter().zip(&new).filter_map(lose).collect())
}

pub fn run(args: Args) -> Result<Outcome> {
    let changes = plugsmith_bundle::diff(&args.old, &args.new)?;
    let lost = args
        .fleet
        .as_ref()
        .map(|fleet| lost(&args, fleet))
        .transpose()?
        .unwrap_or_default();
    let rose = changes.iter().any(|change| change.effect == Effect::Raises) || !lost.is_empty();
    match args.format {
        Format::Text => output::report(&text(&changes, &lost, rose))?,
        Format::Json => output::json(&Report {
            schema: 1,
            verdict: if rose { Verdict::Fail } else { Verdict::Pass },
            old: args.old.to_string_lossy().into_owned(),
            new: args.new.to_string_lossy().into_owned(),
            changes,
            lost,
        })?,
    }
    Ok(if rose { Outcome::Fail } else { Outcome::Pass })
}

fn text(changes: &[Change], lost: &[Lost], rose: bool) -> String {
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
    for Lost { device, reason } in lost {
        text += &format!(
            "{ERROR}loses {}{ERROR:#}: {}\n",
            printable(device),
            printable(reason)
        );
    }
    text + match (rose, changes.is_empty()) {
        (true, _) => "the floor rose\n",
        (false, false) => "the floor did not rise\n",
        (false, true) => "no change in what it needs or exports\n",
    }
}
