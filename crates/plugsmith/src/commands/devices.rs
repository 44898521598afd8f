//! `plugsmith devices`.

use anyhow::Result;
use plugsmith_audit::{Board, System};
use schemars::JsonSchema;
use serde::Serialize;

use crate::outcome::Outcome;
use crate::output::{self, Format};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The form of the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    match args.format {
        Format::Text => output::report(&text())?,
        Format::Json => output::json(&Listing::new())?,
    }
    Ok(Outcome::Pass)
}

/// The boards and systems that have a name.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Devices")]
pub struct Listing {
    schema: u32,
    boards: Vec<BoardRow>,
    systems: Vec<SystemRow>,
}

#[derive(Serialize, JsonSchema)]
struct BoardRow {
    name: &'static str,
    /// Its other names.
    also: &'static [String],
    cpu: &'static str,
    gpu: Option<String>,
    /// In bytes, if its maker fixes it.
    page_size: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct SystemRow {
    name: &'static str,
    /// Its other names.
    also: &'static [String],
    /// Its C library, with the version of glibc.
    libc: String,
}

impl Listing {
    fn new() -> Self {
        let board = |it: &'static Board| BoardRow {
            name: it.name(),
            also: it.aliases(),
            cpu: it.cpu(),
            gpu: it.gpu().map(|gpu| gpu.to_string()),
            page_size: it.page_size().map(|size| size.0),
        };
        let system = |it: &'static System| SystemRow {
            name: it.name(),
            also: it.aliases(),
            libc: libc(it),
        };
        Self {
            schema: 1,
            boards: Board::all().iter().map(board).collect(),
            systems: System::all().iter().map(system).collect(),
        }
    }
}

fn libc(system: &System) -> String {
    match system.glibc() {
        Some(version) => format!("glibc {version}"),
        None => system.libc().to_string(),
    }
}

fn text() -> String {
    let board = |it: &Board| {
        let gpu = it.gpu().map(|gpu| gpu.to_string());
        let more: Vec<_> = gpu
            .into_iter()
            .chain(it.page_size().map(|size| format!("{size} pages")))
            .collect();
        vec![it.name().to_owned(), more.join(", "), it.cpu().to_owned()]
    };
    let system = |it: &System| vec![it.name().to_owned(), libc(it), it.aliases().join(", ")];
    let heading = |words: [&str; 3]| words.map(str::to_owned).to_vec();
    let boards = [heading(["--board", "GPU and pages", "CPU"])]
        .into_iter()
        .chain(Board::all().iter().map(board));
    let systems = [heading(["--system", "C library", "also"])]
        .into_iter()
        .chain(System::all().iter().map(system));
    [
        render::table(&boards.collect::<Vec<_>>()),
        render::table(&systems.collect::<Vec<_>>()),
    ]
    .join("\n")
}
