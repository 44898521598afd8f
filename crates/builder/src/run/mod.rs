//! A whole build: set up, compile, audit, and only then write.

mod context;
mod output;
mod set_up;

use std::num::NonZeroUsize;
use std::path::Path;

use plugsmith_bundle::SigningKey;
use plugsmith_os::At;

use crate::folder::{self, SCRATCH};
use crate::jobs::{Done, Log, Session, Stop};
use crate::options::Options;
use crate::outcome::{Outcome, Test};
use crate::package::{self, Bundle};
use crate::plan::{Plan, Selection, plan, plan_with};
use crate::slots::Slots;
use crate::stamp::Stamps;
use crate::{Error, Event, Manifest, built_in, programs, trace};
use context::Build;
use output::Audited;

/// Builds, audits and bundles.
pub fn build(
    manifest: &Manifest,
    options: &Options,
    events: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Outcome, Error> {
    let matches = |pattern: &str| manifest.matches(pattern);
    let mut whole = plan(manifest, &options.selection, &matches)?;
    let mut setup = options.setup.clone();
    manifest.extend_setup(&mut setup)?;
    let key_file = match (&options.sign_key, &manifest.sign_key) {
        _ if options.unsigned || options.system_package || options.shard.is_some() => None,
        (Some(path), _) => Some(path.clone()),
        (None, path) => path.as_ref().map(|path| manifest.path(path)).transpose()?,
    };
    let absolute = |path: &Path| std::path::absolute(path).at("resolve", path);
    let build = Build {
        manifest,
        options,
        targets: options.selection.targets(manifest)?,
        out: absolute(options.out.as_ref().unwrap_or(&manifest.root.join("dist")))?,
        key: key_file.as_deref().map(SigningKey::read).transpose()?,
        key_file: key_file.as_deref().map(absolute).transpose()?,
        setup,
        events,
    };
    let destination = options.install.as_ref().unwrap_or(&build.out);
    if destination.exists() && !destination.is_dir() {
        return Err(Error::Input(format!(
            "{} is not a folder",
            destination.display()
        )));
    }
    let asked = (options.toolchain.as_deref(), options.system_package);
    let installed = built_in::installed(manifest, &whole, &build.targets, asked, &build.setup)?;
    if !installed.is_empty() {
        whole = plan_with(manifest, &options.selection, &matches, &installed)?;
    }
    build.run(&whole)
}

/// A thread that waits for a library's objects takes up another library meanwhile, so its stack
/// grows with the matrix.
const STACK: usize = 64 << 20;

impl Build<'_> {
    fn run(&self, whole: &Plan) -> Result<Outcome, Error> {
        let (manifest, options) = (self.manifest, self.options);
        let folder = folder::prepare(
            options
                .build_folder
                .as_ref()
                .unwrap_or(&manifest.root.join(folder::NAME)),
        )?;
        let managed = self.targets.iter().map(|target| target.name.as_str());
        folder::keep_apart(
            &folder,
            managed,
            options.install.as_ref().unwrap_or(&self.out),
        )?;
        let waiting = || {
            (self.events)(Event::Working(
                "Waiting",
                &format!("for another build in {}", folder.display()),
            ))
        };
        let _lock = folder::lock(&folder.join(folder::LOCK), waiting)?;
        folder::remove(&folder.join(SCRATCH))?;

        // Shards are dealt before anything is skipped, so that every machine deals alike.
        let mut plan = options
            .shard
            .map_or_else(|| whole.clone(), |shard| whole.clone().shard(shard));
        let (platforms, skipped) = self.set_up(&mut plan, whole, &folder)?;
        trace::warning().inspect(|warning| (self.events)(Event::Warning(warning)));
        let jobs = options
            .jobs
            .or_else(|| std::thread::available_parallelism().ok());
        let jobs = jobs.map_or(1, NonZeroUsize::get).min(Slots::MOST);
        let session = Session {
            manifest,
            plan: &plan,
            folder: &folder,
            out: &self.out,
            install: options
                .install
                .as_ref()
                .and_then(|it| it.canonicalize().ok()),
            platforms: &platforms,
            slots: Slots::new(jobs, &folder)?,
            stamps: Stamps::new(&folder),
            launcher: self.launcher()?,
            system_package: options.system_package,
            cmake_worker: &options.cmake_worker,
            events: self.events,
            log: Log::default(),
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(jobs)
            .stack_size(STACK)
            .build();
        let pool =
            pool.map_err(|error| Error::Input(format!("cannot start {jobs} jobs: {error}")))?;
        let mut outcome = Outcome {
            skipped,
            ..Outcome::default()
        };
        let done = pool.install(|| self.make(&session, whole, &mut outcome));
        let is_collision = matches!(
            done,
            Err(Stop::Error(Error::Bundle(
                plugsmith_bundle::Error::Collision(_)
            )))
        );
        if done.is_err() && !is_collision {
            self.withdraw()?;
        }
        outcome.passed = match done {
            Ok(()) => true,
            Err(Stop::Failed) => false,
            Err(Stop::Error(error)) => return Err(error),
        };
        outcome.warnings = session.log.warnings();
        outcome.failures.extend(session.log.failures());
        outcome.toolchains = platforms
            .iter()
            .map(|platform| platform.toolchain.clone())
            .collect();
        Ok(outcome)
    }

    fn make(&self, session: &Session<'_>, whole: &Plan, outcome: &mut Outcome) -> Done<()> {
        let doctors = || {
            session.each(session.platforms, |platform| {
                Ok(programs::doctor(session, platform)?)
            })
        };
        let (products, doctors) = match rayon::join(|| session.run(), doctors) {
            (Ok(products), Ok(doctors)) => (products, doctors),
            (_, Err(Stop::Error(error))) if session.log.failures().is_empty() => {
                return Err(error.into());
            }
            (Err(stop), _) | (_, Err(stop)) => return Err(stop),
        };
        for (cell, _) in products.iter().filter(|(cell, _)| !cell.test.is_empty()) {
            outcome.tests.push(Test {
                target: cell.target.clone(),
                variant: cell.variant.clone(),
                name: cell.name.clone(),
                command: session.job(cell).words(&cell.test)?,
            });
        }
        let platforms: Vec<_> = session.platforms.iter().zip(doctors).collect();
        let audited = session.each(&platforms, |(platform, doctor)| {
            Ok(self.audit(session, platform, &products, doctor.clone())?)
        })?;
        let is_whole = self.options.shard.is_none();
        outcome
            .bundles
            .extend(audited.iter().map(|audited| match audited {
                Audited::Written(bundle) => Bundle {
                    path: None,
                    ..(**bundle).clone()
                },
                Audited::Staged { staged, .. } => Bundle::of(
                    staged,
                    session.explain(staged),
                    is_whole,
                    self.options.render,
                ),
            }));
        if audited
            .iter()
            .any(|audited| matches!(audited, Audited::Staged { staged, .. } if !staged.passed()))
        {
            return Err(Stop::Failed);
        }
        if is_whole && self.options.selection == Selection::default() && outcome.skipped.is_empty()
        {
            package::unused_waivers(&outcome.bundles)
                .into_iter()
                .for_each(|warning| session.warn(warning));
        }
        self.write(session, whole, audited, outcome)?;
        self.make_packages(session, outcome)
    }
}
