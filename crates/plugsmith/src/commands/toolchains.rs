//! `plugsmith toolchains`: which toolchains there are, and what each lacks on this machine.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use plugsmith_build::Manifest;
use plugsmith_toolchains::{Kind, Setup, Status, Target, status};
use serde::Serialize;

use crate::outcome::Outcome;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    /// List only the toolchains for this target
    #[arg(long, value_name = "TRIPLE")]
    target: Vec<Target>,
    /// The project whose own toolchains to add [default: the nearest plugsmith.toml, if any]
    #[arg(long, value_name = "FILE")]
    manifest_path: Option<PathBuf>,
    /// The form of the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct Listing<'a> {
    schema: u32,
    toolchains: Vec<Entry<'a>>,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Entry<'a> {
    name: &'a str,
    description: &'a str,
    targets: Vec<Row>,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Row {
    target: String,
    /// `ready`, `fetchable` or `unavailable`.
    status: &'static str,
    compiler: Option<PathBuf>,
    version: Option<String>,
    lacks: Option<String>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut setup = Setup::default();
    let nearest = || Manifest::find(&std::env::current_dir().ok()?).ok();
    if let Some(path) = args.manifest_path.clone().or_else(nearest) {
        Manifest::load(&path)?.extend_setup(&mut setup)?;
    }
    let mut targets = args.target.clone();
    if targets.is_empty() {
        targets.extend(
            Target::KNOWN
                .iter()
                .filter_map(|name| Target::parse(name).ok()),
        );
    }
    let mut toolchains = Vec::new();
    for (name, spec) in setup.catalog.toolchains() {
        let suited = targets.iter().filter(|target| spec.builds_for(target));
        let mut rows: Vec<_> = suited.map(|target| row(target, name, &setup)).collect();
        // An SDK or CC serves one architecture, and the others are not worth a line.
        let is_single = matches!(spec.kind, Kind::Env | Kind::Oe) && args.target.is_empty();
        if is_single {
            let best = rows.iter().position(|row| row.lacks.is_none()).unwrap_or(0);
            rows = rows.into_iter().skip(best).take(1).collect();
        }
        if !rows.is_empty() {
            toolchains.push(Entry {
                name,
                description: &spec.description,
                targets: rows,
            });
        }
    }
    match args.format {
        Format::Json => output::json(&Listing {
            schema: 1,
            toolchains,
        })?,
        Format::Text => output::report(&text(&toolchains))?,
    }
    Ok(Outcome::Pass)
}

fn row(target: &Target, name: &str, setup: &Setup) -> Row {
    let (status, compiler, version, lacks) = match status(target, name, setup) {
        Status::Ready { cc, version } => ("ready", Some(cc), Some(version), None),
        Status::Fetchable(what) => ("fetchable", None, None, Some(what)),
        Status::Unavailable(why) => ("unavailable", None, None, Some(why)),
    };
    Row {
        target: target.to_string(),
        status,
        compiler,
        version,
        lacks,
    }
}

fn text(toolchains: &[Entry]) -> String {
    let rows = toolchains.iter().flat_map(|entry| &entry.targets);
    let width = rows.map(|row| row.target.len()).max().unwrap_or(0);
    let mut text = String::new();
    for entry in toolchains {
        let _ = writeln!(text, "{}  {}", entry.name, entry.description);
        let mut previous = None;
        for row in &entry.targets {
            let detail = match (&row.lacks, &row.version) {
                (Some(_), _) if previous == row.lacks.as_ref() => "the same".to_owned(),
                (Some(what), _) if row.status == "fetchable" => format!("a build fetches {what}"),
                (Some(why), _) => why.replace('\n', &format!("\n{:1$}", "", width + 15)),
                (None, version) => version.clone().unwrap_or_default(),
            };
            previous = row.lacks.as_ref();
            let _ = writeln!(text, "  {:width$}  {:11}  {detail}", row.target, row.status);
        }
    }
    text
}
