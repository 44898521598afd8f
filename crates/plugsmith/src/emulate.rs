//! `check --emulate`: confirms the static verdicts by loading each library under qemu-user.

mod record;
mod unpacked;
mod verdicts;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use plugsmith_audit::{FileReport, Options, Report, Usage};
use plugsmith_cpu::Cpu;
use plugsmith_harness::{Loader, Question, Trial};
use rayon::prelude::*;

use crate::consent::Consent;
use record::{record, skip};
use unpacked::Unpacked;
use verdicts::{device_of, features, suspect_features};

#[derive(clap::Args)]
#[group(id = "emulation")]
pub struct Args {
    /// Confirm by loading each library under qemu-user. This runs its code
    #[arg(long)]
    emulate: bool,
    /// How long one library may take to load
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 30,
        requires = "emulate"
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86400))]
    emulate_timeout: u64,
    #[command(flatten)]
    consent: Consent,
}

impl Args {
    /// Adds what emulation shows to a report, if it was asked for, and concludes the report again.
    pub fn confirm(&self, report: &mut Report, options: &Options) -> Result<()> {
        if !self.emulate {
            return Ok(());
        }
        let unpacked = Unpacked::new(report)?;
        let (limit, setup) = (
            Duration::from_secs(self.emulate_timeout),
            self.consent.setup(),
        );
        let mut loaders = BTreeMap::new();
        for cpu in report.files.iter().flat_map(device_of) {
            let sysroot = options.device.sysroot.as_deref();
            let loader = || Loader::new(cpu.arch(), sysroot, limit, &setup);
            loaders.entry(cpu.arch()).or_insert_with(loader);
        }
        let attempt = |file| {
            let device = device_of(file)?;
            let loader = loaders[&device.arch()]
                .as_ref()
                .map_err(ToString::to_string)?;
            load(loader, file, device, &unpacked)
        };
        let trials: Vec<_> = report.files.par_iter().map(attempt).collect();
        for (file, trial) in report.files.iter_mut().zip(trials) {
            match trial {
                Ok(trial) => record(file, &trial),
                // A bundle's doctor is no reason for a warning.
                Err(_)
                    if device_of(file).is_err()
                        && !loaders.is_empty()
                        && suspect_features(file).is_empty() => {}
                Err(reason) => skip(file, &reason),
            }
        }
        report.conclude(options.strict);
        Ok(())
    }
}

fn load(
    loader: &Loader,
    file: &FileReport,
    device: &Cpu,
    unpacked: &Unpacked,
) -> Result<Trial, String> {
    let library = unpacked
        .locate(file)
        .ok_or("it cannot be taken out of its archive")?;
    let question = Question {
        library: &library,
        dependencies: &unpacked.dependencies(file),
        device,
        required: features(file, device.arch(), Usage::Required),
        used: features(file, device.arch(), Usage::Dispatched),
    };
    let kept = question.required & device.features();
    let trial = loader.load(&question).map_err(|error| error.to_string())?;
    trial.ok_or_else(|| format!("this qemu has no CPU with {kept}"))
}
