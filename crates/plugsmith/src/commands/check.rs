//! `plugsmith check`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use plugsmith_audit::{Declarations, Error, Family, Options, Report};
use plugsmith_input::printable;

use crate::outcome::Outcome;
use crate::render::{self, Judged};
use crate::{devices, output};

/// A report on more files shows each cause once.
const MOST_IN_FULL: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// ELF files, folders, root file systems, archives, packages or images
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only these rule families: isa, dep, abi, gpu
    #[arg(long, value_delimiter = ',', value_name = "FAMILIES")]
    only: Vec<Family>,
    /// Accepted findings, each with a reason, and predicates
    #[arg(long, value_name = "FILE")]
    waivers: Vec<PathBuf>,
    /// Warnings and skipped checks fail too
    #[arg(long)]
    strict: bool,
    /// Inputs that hold no binary pass
    #[arg(long)]
    allow_empty: bool,
    /// Show each file's libraries, and why the loader takes them
    #[arg(long)]
    tree: bool,
    /// Show every file and finding, however many there are
    #[arg(long, short)]
    verbose: bool,
    /// List every GPU kernel
    #[arg(long)]
    kernels: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    emulation: crate::emulate::Args,
    #[command(flatten)]
    devices: devices::Args,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// For a pull request or a job's summary
    Markdown,
    /// One page that needs no other file
    Html,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut declared = Declarations::default();
    for file in &args.waivers {
        let more = declarations(file)?;
        declared.waivers.extend(more.waivers);
        declared.predicates.extend(more.predicates);
    }
    let devices = args.devices.resolve()?;
    let common = Options {
        families: args.only.clone(),
        waivers: declared.waivers,
        strict: args.strict,
        list_kernels: args.kernels,
        ..Options::default()
    };
    let alone = |report| Judged {
        name: devices.all[0].name.clone(),
        report,
        plugins: Vec::new(),
    };
    let options = devices.options(&common);
    let mut judged = match devices.audit(&args.paths, &options, &declared.predicates) {
        Ok(judged) => judged,
        Err(Error::NothingToCheck(ignored)) if args.allow_empty => vec![alone(Report {
            ignored,
            ..Report::default()
        })],
        Err(error) => {
            // What was found in the sound files is not lost.
            if let Error::Damaged(report) = &error
                && (args.allow_empty || !report.files.is_empty())
            {
                args.print(&[alone((**report).clone())], false)?;
            }
            return Err(error.into());
        }
    };
    for (device, options) in judged.iter_mut().zip(&options) {
        args.emulation.confirm(&mut device.report, options)?;
        device.update_plugins();
        if !args.verbose && !matches!(args.format, Format::Json | Format::Sarif) {
            device.shorten();
        }
    }
    args.print(&judged, devices.is_fleet)?;
    Ok(if judged.iter().any(|device| device.report.failed()) {
        Outcome::Fail
    } else {
        Outcome::Pass
    })
}

impl Args {
    fn print(&self, devices: &[Judged], is_fleet: bool) -> Result<()> {
        let first = &devices[0].report;
        let in_full = self.verbose || self.tree || self.kernels;
        output::report(&match self.format {
            Format::Text if in_full && is_fleet => {
                let each = |it: &Judged| {
                    format!(
                        "== {}\n\n{}\n",
                        printable(&it.name),
                        render::audit(&it.report, self.tree)
                    )
                };
                devices.iter().map(each).collect()
            }
            Format::Text if in_full || (!is_fleet && first.files.len() <= MOST_IN_FULL) => {
                render::audit(first, self.tree)
            }
            Format::Text => render::condensed(devices, is_fleet),
            Format::Json if is_fleet => render::json(&render::document(devices)?)?,
            Format::Json => render::json(first)?,
            Format::Sarif if is_fleet => {
                render::json(&render::sarif(&render::with_notes(devices)))?
            }
            Format::Sarif => render::json(&render::sarif(first))?,
            Format::Markdown => render::markdown(devices),
            Format::Html => render::html(devices),
        })
    }
}

/// Reads a waiver file.
pub fn declarations(file: &Path) -> Result<Declarations> {
    devices::read(file, "the waivers", Declarations::parse)
}
