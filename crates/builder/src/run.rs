//! A whole build: set up, compile, audit, and only then write.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Destination, SigningKey, Staged};
use plugsmith_os::At;
use plugsmith_toolchains::Setup;

use crate::contents::{self, Contents};
use crate::formats::{Packaging, Subject};
use crate::jobs::{Done, Log, Product, Session, Stop};
use crate::manifest::TargetSettings;
use crate::optional::{self, Skipped};
use crate::options::Options;
use crate::outcome::{Outcome, Test};
use crate::package::{self, Bundle};
use crate::plan::{Cell, Plan, Selection, plan, plan_with};
use crate::platform::Platform;
use crate::slots::Slots;
use crate::stamp::{PendingStamp, Stamps, digest};
use crate::surroundings::Surroundings;
use crate::{Error, Event, Manifest, android, built_in, folder, programs, shard, trace};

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

struct Build<'a> {
    manifest: &'a Manifest,
    options: &'a Options,
    targets: Vec<TargetSettings>,
    out: PathBuf,
    key: Option<SigningKey>,
    key_file: Option<PathBuf>,
    setup: Setup,
    events: &'a (dyn Fn(Event<'_>) + Sync),
}

/// A bundle between its audit and its writing.
enum Audited {
    /// It is in the output folder already, and nothing has changed.
    Written(Box<Bundle>),
    Staged {
        staged: Box<Staged>,
        begun: PendingStamp,
        key: String,
        files: Vec<PathBuf>,
        surroundings: Surroundings,
    },
}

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
        folder::remove(&folder.join(contents::SCRATCH))?;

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

    /// Takes the optional backends that lack their SDK out of the plan, and sets up for the rest.
    fn set_up(
        &self,
        plan: &mut Plan,
        whole: &Plan,
        folder: &Path,
    ) -> Result<(Vec<Platform>, Vec<Skipped>), Error> {
        let (mut platforms, mut all_skipped) = (Vec::new(), Vec::new());
        for target in &self.targets {
            let choice = self.manifest.toolchain(
                target,
                self.options.toolchain.as_deref(),
                &self.setup.catalog,
            )?;
            let skipped = optional::skipped(
                self.manifest,
                target,
                choice.as_deref(),
                (&plan.cells, &whole.cells),
                &self.setup,
            )?;
            plan.cells
                .retain(|cell| !skipped.iter().any(|skipped| skipped.covers(cell)));
            all_skipped.extend(skipped);
            let cells: Vec<_> = plan
                .cells
                .iter()
                .filter(|cell| cell.target == target.name)
                .collect();
            let optional = cells.iter().filter(|cell| cell.optional);
            let optional: BTreeSet<_> = optional.filter_map(|it| it.backend.as_ref()).collect();
            for backend in optional {
                let found = format!(
                    "the SDK of the optional backend `{backend}` for {}",
                    target.name
                );
                (self.events)(Event::Working("Found", &found));
            }
            if !cells.is_empty() {
                folder::create(&folder.join(&target.name))?;
                platforms.push(Platform::set_up(
                    self.manifest,
                    target,
                    choice.as_deref(),
                    &cells,
                    &self.setup,
                )?);
            }
        }
        let lacks_sysroot = |platform: &&Platform| platform.toolchain.device_sysroot().is_none();
        if self.options.system_package
            && let Some(platform) = platforms.iter().find(lacks_sysroot)
        {
            return Err(Error::Input(format!(
                "a system package needs the system's sysroot, and the toolchain `{}` has none\n  \
                 help: use an SDK, or `--toolchain env` with --sysroot in CC",
                platform.toolchain.name()
            )));
        }
        plan.drop_idle_steps();
        if platforms.is_empty() && self.options.shard.is_none() {
            let reasons: Vec<_> = all_skipped
                .iter()
                .map(|skipped| format!("\n  {skipped}"))
                .collect();
            return Err(Error::Input(format!(
                "nothing to build: every backend was skipped{}",
                reasons.concat()
            )));
        }
        Ok((platforms, all_skipped))
    }

    fn launcher(&self) -> Result<Vec<String>, Error> {
        let line = self
            .options
            .launcher
            .as_ref()
            .or(self.manifest.launcher.as_ref());
        let line = line.map_or("", String::as_str);
        let words = if Path::new(line).is_file() {
            Some(vec![line.to_owned()])
        } else {
            shlex::split(line)
        };
        let mut words = words
            .ok_or_else(|| Error::Input(format!("the launcher `{line}` has an unclosed quote")))?;
        if let Some(program) = words.first_mut() {
            let path = match (program.contains('/'), &self.options.launcher) {
                (false, _) => plugsmith_toolchains::host_tool(program, &self.setup)?,
                (true, Some(_)) => {
                    std::path::absolute(&*program).at("resolve", Path::new(program))?
                }
                (true, None) => self.manifest.root.join(&*program),
            };
            *program = path.to_string_lossy().into_owned();
        }
        Ok(words)
    }

    fn stem(&self, target: &TargetSettings) -> String {
        format!(
            "{}-{}-{}",
            self.manifest.name, self.manifest.version, target.name
        )
    }

    fn withdraw(&self) -> Result<(), Error> {
        if let Some(shard) = self.options.shard {
            return shard::ShardOutput::withdraw(&self.out, shard);
        }
        for target in self
            .targets
            .iter()
            .filter(|_| self.options.install.is_none())
        {
            package::withdraw(
                &self.out,
                &self.stem(target),
                &self.manifest.name,
                &target.name,
            )?;
        }
        self.packaging(self.targets.iter()).withdraw()
    }

    /// Only a build that writes archives makes packages.
    fn packaging<'t>(&self, targets: impl Iterator<Item = &'t TargetSettings>) -> Packaging<'_> {
        let is_archive = self.options.install.is_none() && self.options.shard.is_none();
        let subject = |target: &TargetSettings| Subject {
            name: self.manifest.name.clone(),
            version: self.manifest.version.clone(),
            target: target.target.clone(),
            is_packaged: is_archive && !self.manifest.packages(target).formats.is_empty(),
        };
        Packaging {
            subjects: targets.map(subject).collect(),
            out: &self.out,
            key: self.key.as_ref(),
            render: self.options.render,
            events: self.events,
        }
    }

    fn make_packages(&self, session: &Session<'_>, outcome: &mut Outcome) -> Done<()> {
        let packaging = self.packaging(session.platforms.iter().map(|platform| &platform.settings));
        let stamp = session.folder.join("packages.stamp");
        match packaging.update(&session.stamps, &stamp, self.key_file.as_deref())? {
            Ok(made) => made.warnings.into_iter().for_each(|it| session.warn(it)),
            Err(failure) => {
                outcome.fail(failure);
                return Err(Stop::Failed);
            }
        }
        Ok(())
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

    /// Writes the bundles, which have all passed.
    fn write(
        &self,
        session: &Session<'_>,
        whole: &Plan,
        audited: Vec<Audited>,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let mut share = (self.options.shard).map(|shard| shard::ShardOutput::new(&self.out, shard));
        let (mut changes, mut written) = (Vec::new(), Vec::new());
        for ((audited, bundle), platform) in audited
            .iter()
            .zip(&mut outcome.bundles)
            .zip(session.platforms)
        {
            match (audited, share.as_mut().zip(self.options.shard)) {
                (Audited::Written(old), _) => *bundle = (**old).clone(),
                (Audited::Staged { staged, .. }, Some((share, shard))) => {
                    share.add(staged)?;
                    bundle.path = Some(shard::folder(&self.out, shard));
                }
                (Audited::Staged { staged, .. }, None) => {
                    let mut change = self.change(staged, &platform.settings, bundle)?;
                    change.protect(session.stamps.inputs());
                    let archives = package::archives(&self.out, &self.stem(&platform.settings));
                    written.push(change.paths().chain(archives).collect::<Vec<_>>());
                    changes.push(change);
                }
            }
        }
        changes.extend(share.map(|share| share.finish(session, whole, &outcome.skipped)));
        package::commit_all(changes)?;
        let mut written = written
            .into_iter()
            .filter(|_| self.options.install.is_none());
        for (audited, bundle) in audited.into_iter().zip(&outcome.bundles) {
            if let Audited::Staged {
                begun,
                key,
                files,
                surroundings,
                ..
            } = audited
                && let Some(written) = written.next()
            {
                session
                    .stamps
                    .finish(begun, key, files, written, (bundle, surroundings))?;
            }
            for warning in
                android::warnings(&self.out, &self.manifest.name, bundle.jni_libs.as_deref())
            {
                session.warn(warning);
            }
        }
        Ok(())
    }

    fn audit(
        &self,
        session: &Session<'_>,
        platform: &Platform,
        products: &[(&Cell, Product)],
        doctor: Option<PathBuf>,
    ) -> Result<Audited, Error> {
        let target = &platform.settings;
        let variants = target
            .variants
            .iter()
            .filter(|variant| self.options.selection.wants_variant(variant));
        let mut contents = Contents::gather(
            session,
            platform,
            &variants.collect::<Vec<_>>(),
            products,
            doctor,
        )?;
        let stamp = session.folder.join(&target.name).join("bundle.stamp");
        let key_file = self.key_file.as_ref().map(|it| it.as_os_str());
        let key = digest(&(contents.key(session), self.out.as_os_str(), key_file));
        let is_archive = self.options.install.is_none() && self.options.shard.is_none();
        let old = session.stamps.fresh::<(Bundle, Surroundings)>(&stamp, &key);
        if let Some(old) = old.filter(|old| is_archive && old.result.1.are_unchanged()) {
            return Ok(Audited::Written(Box::new(old.result.0)));
        }
        (self.events)(Event::Working("Auditing", &target.name));
        let begun = PendingStamp::new(&stamp)?;
        let archives = contents.add_archives(session, products);
        let mut files = contents.files();
        let (staged, licenses) = contents.stage(&self.setup)?;
        files.extend(
            staged
                .prebuilt()
                .iter()
                .cloned()
                .chain(licenses)
                .chain(self.key_file.clone()),
        );
        Ok(Audited::Staged {
            surroundings: Surroundings::of(&[staged.prebuilt(), &archives].concat()),
            staged: Box::new(staged),
            begun,
            key,
            files,
        })
    }

    /// The change to the output folder that writes one bundle.
    fn change(
        &self,
        staged: &Staged,
        target: &TargetSettings,
        bundle: &mut Bundle,
    ) -> Result<Destination, Error> {
        if let Some(install) = &self.options.install {
            let folder = if self.targets.len() > 1 {
                install.join(self.stem(target))
            } else {
                install.clone()
            };
            let change = staged.as_folder(&folder, self.key.as_ref())?;
            bundle.path = Some(folder);
            return Ok(change);
        }
        (self.events)(Event::Working("Bundling", &target.name));
        package::publication(staged, &self.out, self.key.as_ref(), bundle)
    }
}
