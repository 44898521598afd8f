//! `cargo xtask bench`: plugsmith beside its peers, on one machine in one run.

mod build;
mod check;
mod cost;
mod fleet;
mod gpu;
mod int8;
mod isa;
mod package;
mod select;
mod timing;
mod wheel;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::program::Program;
use timing::Bench;

type Benchmark = fn(&Bench) -> Result<()>;

const ALL: &[(&str, Benchmark)] = &[
    ("isa", isa::against_elfx86exts),
    ("isa-scale", isa::scale),
    ("wheel", wheel::against_auditwheel),
    ("wheel-memory", wheel::memory),
    ("check-scale", check::scale),
    ("fleet", fleet::against_one_device),
    ("build", build::against_ninja),
    ("build-scale", build::scale),
    ("package", package::against_compressors),
    ("select", select::twenty_variants),
    ("gpu", gpu::against_cuobjdump),
    ("int8", int8::variants),
];

#[derive(clap::Args)]
pub struct Args {
    /// The benchmarks to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(ALL.iter().map(|(name, _)| name)))]
    names: Vec<String>,
    #[command(flatten)]
    program: Program,
    /// How often to time each command; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

pub fn run(args: Args) -> Result<()> {
    let bench = Bench {
        program: args.program.path()?,
        runs: args.runs,
        setup: crate::download::setup(),
    };
    let cores = std::thread::available_parallelism()?;
    println!("{cores} cores; the median of {} runs", bench.runs);
    for (name, benchmark) in ALL {
        if args.names.is_empty() || args.names.iter().any(|wanted| wanted == name) {
            println!("\n== {name}");
            benchmark(&bench).with_context(|| format!("the benchmark `{name}`"))?;
        }
    }
    Ok(())
}
