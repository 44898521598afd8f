//! `plugsmith test`.

mod subjects;
mod text;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use plugsmith_build::Options;
use plugsmith_bundle::Manifest;
use plugsmith_harness::{Machines, Report, Subject, Suite, Tester, build_doctor};
use plugsmith_toolchains::{Emulator, Libc, Needs, Target, Toolchain, resolve};
use rayon::prelude::*;

use super::build;
use crate::outcome::Outcome;
use crate::output::{self, Format};
use crate::own_file::OwnFile;
use crate::project::Build;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: Build,
    /// Test this bundle, packed or not, and build nothing
    #[arg(long, value_name = "PATH", conflicts_with_all = ["manifest_path", "target"])]
    bundle: Option<PathBuf>,
    /// How long one case may take
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86400))]
    timeout: u64,
    /// Run on this machine's own CPU and drivers, with no emulator
    #[arg(long, conflicts_with = "sysroot")]
    native: bool,
    /// Fail a GPU plugin that finds no GPU, or ends up on a CPU driver
    #[arg(long, requires = "native")]
    require_gpu: bool,
    /// Run in this root file system [default: the SDK's, or Debian's with PoCL and lavapipe]
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// Run each variant on its weakest CPU only, and on none above it
    #[arg(long)]
    weakest_only: bool,
    /// Start a new process for every case, not only after a failure
    #[arg(long)]
    isolate: bool,
    /// A skipped case fails the run
    #[arg(long)]
    strict: bool,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A command to run for each variant, in place of the manifest's `test`
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let junit = args.junit.as_deref().map(prepare_junit).transpose()?;
    if let Some(sysroot) = &args.sysroot {
        anyhow::ensure!(
            sysroot.is_dir(),
            "the sysroot {} is not a folder",
            sysroot.display()
        );
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let options = Options {
        install: Some(scratch.path().join("bundle")),
        unsigned: true,
        ..args.build.options()?
    };
    let suites = match &args.bundle {
        Some(bundle) => args.test_bundle(bundle, scratch.path(), &options)?,
        None => {
            let (manifest, built) = args.build.run(&options)?;
            if !built.passed {
                return build::report(&built, args.format);
            }
            args.test_build(&built, &manifest.root, &options)?
        }
    };
    let mut cases = suites.iter().flat_map(|suite| &suite.cases);
    anyhow::ensure!(
        !args.require_gpu || cases.any(|case| case.name == "gpu"),
        "--require-gpu: none of the plugins that can run here uses OpenCL, Vulkan, CUDA, HIP or Level Zero"
    );
    let report = Report::new(suites, args.strict);
    match args.format {
        Format::Text => output::report(&text::report(&report))?,
        Format::Json => output::json(&report)?,
    }
    if let Some(junit) = junit {
        junit.write(report.junit().as_bytes())?;
    }
    Ok(if report.failed() {
        Outcome::Fail
    } else {
        Outcome::Pass
    })
}

/// Finds a bad path before the long run, and leaves no older results for a pipeline to take for
/// this run's.
fn prepare_junit(path: &Path) -> Result<OwnFile<'_>> {
    let is_ours =
        |old: &[u8]| String::from_utf8_lossy(old).contains("<testsuites name=\"plugsmith\"");
    let file = OwnFile::new(path, is_ours)?;
    file.write(b"")?;
    Ok(file)
}

impl Args {
    fn test_build(
        &self,
        built: &plugsmith_build::Outcome,
        root: &Path,
        options: &Options,
    ) -> Result<Vec<Suite>> {
        let mut suites = Vec::new();
        for (bundle, toolchain) in built.bundles.iter().zip(&built.toolchains) {
            let folder = bundle
                .path
                .as_deref()
                .context("the build wrote no bundle")?;
            let mut subjects = subjects::of(&Manifest::read(folder)?, folder, root)?;
            for subject in &mut subjects {
                let wanted = (&bundle.target, &subject.variant, &subject.plugin);
                let test = built
                    .tests
                    .iter()
                    .find(|t| (&t.target, &t.variant, &t.name) == wanted);
                subject.command = test.map(|test| test.command.clone()).unwrap_or_default();
            }
            suites.extend(self.test_all(subjects, toolchain, options)?);
        }
        let absent = built.skipped.iter();
        suites.extend(absent.map(|s| Suite::skipped(&s.target, &s.backend, "any", &s.to_string())));
        suites.sort_by(|a, b| (&a.target, &a.plugin).cmp(&(&b.target, &b.plugin)));
        Ok(suites)
    }

    fn test_bundle(&self, bundle: &Path, scratch: &Path, options: &Options) -> Result<Vec<Suite>> {
        let folder = match bundle.is_dir() {
            true => std::path::absolute(bundle)?,
            false => plugsmith_bundle::unpack(bundle, scratch)?,
        };
        let mut manifest = Manifest::read(&folder)?;
        subjects::narrow(&mut manifest, &self.build.matrix)?;
        let subjects = subjects::of(&manifest, &folder, &std::env::current_dir()?)?;
        let target = Target::parse(&manifest.target)?;
        if target.libc() == Libc::Bionic {
            return Ok(unrunnable(&subjects, &target));
        }
        let choice = options.toolchain.as_deref();
        let toolchain = resolve(&target, choice, &Needs::default(), &options.setup)?;
        self.test_all(subjects, &toolchain, options)
    }

    fn test_all(
        &self,
        mut subjects: Vec<Subject>,
        toolchain: &Toolchain,
        options: &Options,
    ) -> Result<Vec<Suite>> {
        if toolchain.target().libc() == Libc::Bionic {
            return Ok(unrunnable(&subjects, toolchain.target()));
        }
        for subject in &mut subjects {
            subjects::complete_command(subject, &self.command);
        }
        let mut tester = Tester::new(toolchain, self.machines(&subjects, toolchain, options)?)?;
        tester.timeout = Duration::from_secs(self.timeout);
        tester.isolate = self.isolate;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let doctor = scratch.path().join("doctor");
        if self.require_gpu {
            build_doctor(toolchain, &doctor)?;
        }
        let test = |subject| {
            // An emulated GPU driver is slow to start, and dispatches on the CPU itself.
            let has_driver = !subjects::drivers(std::slice::from_ref(subject)).is_empty();
            let mut suite = match self.weakest_only {
                true => tester.test(subject)?,
                false => tester.test_ladder(subject, has_driver)?,
            };
            if self.require_gpu && suite.cpu.is_some() && subjects::is_for_gpu(subject)? {
                suite.cases.push(tester.reaches_gpu(subject, &doctor)?);
            }
            output::note(&text::progress(&suite));
            Ok(suite)
        };
        let jobs = options.jobs.map_or(0, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
        pool.install(|| subjects.par_iter().with_max_len(1).map(test).collect())
    }

    fn machines(
        &self,
        subjects: &[Subject],
        toolchain: &Toolchain,
        options: &Options,
    ) -> Result<Machines> {
        let target = toolchain.target();
        if self.native {
            return Ok(Machines::native(target));
        }
        let drivers = subjects::drivers(subjects);
        let emulator = match &self.sysroot {
            Some(root) => Emulator::with_root(target, &root.canonicalize()?, &options.setup)?,
            // Without the drivers the plugins still load, and say that they have no device.
            None => Emulator::for_toolchain(toolchain, &drivers).or_else(|error| {
                let bare = Emulator::for_toolchain(toolchain, &[]);
                bare.inspect(|_| output::note(&crate::progress::warning(&error.to_string())))
            })?,
        };
        Ok(Machines::emulated(target, emulator)?)
    }
}

fn unrunnable(subjects: &[Subject], target: &Target) -> Vec<Suite> {
    let why = "Android's libraries run only on a device";
    let skip =
        |subject: &Subject| Suite::skipped(target.name(), &subject.plugin, &subject.variant, why);
    subjects.iter().map(skip).collect()
}
