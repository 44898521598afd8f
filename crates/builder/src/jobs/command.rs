//! Plugins that are built by any command, with the toolchain in its environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::{At, shell};
use serde::{Deserialize, Serialize};

use super::accesses::is_source;
use super::flags::named_files;
use super::graph::Graph;
use super::observed::Observed;
use super::process::{self, Ran};
use super::shim::{self, Shims};
use super::{Done, Job, cmake, meson};
use crate::manifest::Text;
use crate::plan::Cell;
use crate::stamp::{Change, Name, PendingStamp, Stamp, Status, digest, is_older};
use crate::{Error, folder, pattern, template};

/// What is known of the command's last run.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    succeeded: bool,
    /// A hash of the names of its declared inputs.
    listing: String,
    /// What it has written in the project, which is no input even where a pattern matches it.
    written: BTreeSet<Name>,
    observed: Observed,
}

impl Run {
    fn without_own(&self, mut files: Vec<PathBuf>) -> (Vec<PathBuf>, String) {
        files.retain(|path| !self.written.contains(&Name(path.clone())));
        let listing = digest(&files.iter().map(|it| it.as_os_str()).collect::<Vec<_>>());
        (files, listing)
    }
}

/// One cell's command.
struct CommandBuild<'a> {
    job: &'a Job<'a>,
    cell: &'a Cell,
    shims: Shims,
    words: Vec<String>,
    env: Vec<(String, String)>,
    /// Where it leaves the library.
    output: PathBuf,
    /// Whether it must have all the slots.
    runs_alone: bool,
    stamp: PathBuf,
    /// The files that the manifest names for it.
    declared: Vec<PathBuf>,
}

pub(super) fn make(
    job: &Job<'_>,
    cell: &Cell,
    command: &[Text],
    output: &Text,
    inputs: &[Text],
) -> Done<PathBuf> {
    let session = job.session;
    let (words, output) = (
        words(job, command, "{jobs}")?,
        job.root().join(job.text(output)?),
    );
    let mut declared = job.files(inputs)?;
    declared.extend(named_files(&words, job.root()));
    declared.retain(|path| !path.starts_with(job.out()) && *path != output);
    let steps = cell
        .settings
        .steps
        .iter()
        .map(|step| session.step_folder(&step.value));
    declared.extend(steps.flat_map(|folder| pattern::files_below(&folder.join("out"))));
    let mut names = command.iter().flat_map(|text| template::names(&text.value));
    let foreign = CommandBuild {
        job,
        cell,
        shims: Shims::write(job, cell)?,
        words,
        env: job.table(&cell.settings.env)?,
        runs_alone: names.any(|name| name == "jobs") || !output.starts_with(job.out()),
        output,
        stamp: job.folder.join("command.stamp"),
        declared,
    };
    // The command's own build system knows nothing of these, so it starts afresh when they change.
    let key = digest(&(
        self::words(job, command, "")?,
        (&foreign.env, foreign.output.as_os_str()),
        foreign.shims.whole_key(job),
        meson::definition(job, cell)?,
    ));
    let is_alike = |old: &Stamp<Run>| {
        old.key == key && old.result.without_own(foreign.declared.clone()).1 == old.result.listing
    };
    let old = Stamp::read(&foreign.stamp).filter(is_alike);
    let changed: Vec<_> = old
        .iter()
        .flat_map(|old| session.stamps.changed(old))
        .collect();
    let observed = match old.map(|old| old.result) {
        Some(run) if run.succeeded && changed.is_empty() && !inputs.is_empty() => run.observed,
        old => {
            let graph = Graph::load(job).filter(|it| foreign.can_be_incremental(it, &changed));
            foreign.update(old.zip(graph), &changed, key)?
        }
    };
    observed.report(job);
    Ok(foreign.library())
}

impl<'a> CommandBuild<'a> {
    /// A build that writes outside `{out}` may use one path for every variant, so that is copied.
    fn library(&self) -> PathBuf {
        match self.output.starts_with(self.job.out()) {
            true => self.output.clone(),
            false => self.job.folder.join("copy").join(self.cell.file_name()),
        }
    }

    /// Whether every change is an ordinary edit of a source. Any other, such as a flag in a
    /// Makefile, a new file or an older date, may go unnoticed, and needs an empty `{out}`.
    fn can_be_incremental(&self, graph: &Graph<'_>, changed: &[Change]) -> bool {
        changed.iter().all(|Change { path, is_edit }| {
            let is_in_the_graph = || graph.has_rule_for(path) && !self.declared.contains(path);
            *is_edit
                && is_source(path)
                && *path != self.library()
                && !graph.is_configured_by(path)
                && (!is_older(path, &self.stamp) || is_in_the_graph())
        })
    }

    /// Runs the command, on what the `old` run has left if there is one.
    fn update(
        &self,
        old: Option<(Run, Graph<'a>)>,
        changed: &[Change],
        key: String,
    ) -> Done<Observed> {
        let job = self.job;
        job.session.proceed()?;
        let begun = PendingStamp::new(&self.stamp)?;
        let is_known = old.is_some();
        let (mut run, mut graph) = match old {
            Some(old) => old,
            None => (Run::default(), Graph::clear(job)?),
        };
        let has_removed = graph.remove_stale(changed.iter().map(|it| &it.path))?;
        if has_removed && self.output.starts_with(job.out()) {
            folder::remove(&self.output)?;
        }
        let (ran, missing) = self.run(&mut run, &mut graph, &begun, is_known)?;
        if has_removed && !changed.iter().any(|it| graph.has_just_read(&it.path)) {
            // The command keeps stamp files of its own, and has not made the removed files again.
            return self.update(None, &[], key);
        }
        let command = Some(shell::join(&self.words));
        let done = match self.cell.meson {
            Some(_) => job.conclude(&ran, None, "building with Meson"),
            None => job.conclude(&ran, command.clone(), "the command"),
        };
        if let Some(message) = missing.filter(|_| done.is_ok()) {
            return Err(job.fail(message, command, String::new()));
        }
        // What it built before an error can stay, but not what it was writing when it was killed.
        if ran.status.code().is_some() {
            (run.succeeded, run.written) = (done.is_ok(), graph.written_in_project());
            let (declared, mut inputs);
            (declared, run.listing) = run.without_own(self.declared.clone());
            let mut outputs = graph.rewritten();
            inputs = graph.save()?;
            inputs.read(declared);
            job.add_mentioned(&mut inputs, &self.words);
            outputs.extend(done.is_ok().then(|| self.library()));
            run = job
                .session
                .stamps
                .finish(begun, key, inputs, outputs, run)?;
        }
        done.map(|()| run.observed)
    }

    /// Runs it once and enters that in the graph. Also says why there is no library, if there is none.
    fn run(
        &self,
        run: &mut Run,
        graph: &mut Graph<'_>,
        begun: &PendingStamp,
        is_known: bool,
    ) -> Done<(Ran, Option<String>)> {
        let (job, slots) = (self.job, &self.job.session.slots);
        let taken = if self.runs_alone {
            slots.take_all()?
        } else {
            slots.take()?
        };
        job.session.proceed()?;
        job.working("Building", "");
        folder::create(&job.out())?;
        let before = Status::of(&self.output);
        let mut shell = job.program("/bin/sh");
        slots.serve(&mut shell);
        environment(job, self.cell, &self.shims, &mut shell)?;
        let log = self.shims.log(job, &mut shell)?;
        shell.args(&self.words).envs(self.env.iter().cloned());
        let ran = process::capture(shell, |_| true);
        let ran = ran.map_err(|error| job.cannot_start(&self.words, &error))?;
        let missing = self.collect(before, is_known)?;
        drop(taken);
        let calls = run.observed.add_log(job, &self.shims, &log)?;
        if !ran.status.success() {
            Graph::remove_unfinished(job, &ran.trace)?;
        }
        graph.add_run(&ran.trace, ran.status.success());
        graph.add_calls(&calls, &self.shims, &self.env, begun)?;
        Ok((ran, missing))
    }

    /// Puts the library in its place, or says why it cannot.
    fn collect(&self, before: Option<Status>, is_known: bool) -> Result<Option<String>, Error> {
        let (output, library): (&Path, _) = (&self.output, self.library());
        let shown = output.display();
        if !output.is_file() {
            let help = "help: `output` names the library";
            return Ok(Some(format!("the command did not write {shown}\n  {help}")));
        }
        if library != output {
            let bytes = std::fs::read(output).at("read", output)?;
            let is_ours = is_known && std::fs::read(&library).is_ok_and(|old| old == bytes);
            if before == Status::of(output) && !is_ours {
                return Ok(Some(format!(
                    "the command left {shown} as it was, so it may be another variant's or out of date\n  \
                     help: build in `{{out}}`, or clean first, as `make -B` does"
                )));
            }
            folder::update(&library, bytes)?;
        }
        Ok(None)
    }
}

/// The command's words, in which `{cc}` is the same script as `$CC`, and `{jobs}` is `jobs`.
fn words(job: &Job<'_>, command: &[Text], jobs: &str) -> Result<Vec<String>, Error> {
    let shimmed = |text: &Text| {
        template::substitute(text, |name| {
            Ok(match name {
                "cc" => shim::CC.to_owned(),
                "cxx" => shim::CXX.to_owned(),
                "jobs" => jobs.to_owned(),
                _ => format!("{{{name}}}"),
            })
        })
    };
    let shimmed: Result<Vec<_>, _> = command.iter().map(shimmed).collect();
    let words = job.words(&shimmed.map_err(|mistake| job.explain(mistake))?)?;
    if ![shim::CC, shim::CXX].contains(&words[0].as_str()) {
        job.find_program(&command[0], &words[0])?;
    }
    Ok(words)
}

/// The variables that `docs/building.md` lists.
fn environment(
    job: &Job<'_>,
    cell: &Cell,
    shims: &Shims,
    command: &mut Command,
) -> Result<(), Error> {
    // The toolchain's own: `AR` and the like, which are scripts on its `PATH` with these names.
    let tools = job.platform.toolchain.build_env(&job.variant.cpu)?;
    let theirs = tools
        .get("PATH")
        .into_iter()
        .flat_map(std::env::split_paths);
    let path = std::env::join_paths([shims.folder.clone()].into_iter().chain(theirs));
    let path = path.map_err(|_| {
        Error::Input(format!(
            "{} cannot be on PATH: choose another --build-dir",
            shims.folder.display()
        ))
    })?;
    let mut cflags = job.variant.flags.clone();
    if !shims
        .flags
        .users()
        .iter()
        .chain(&job.platform.cc)
        .any(|flag| flag.starts_with("-O"))
    {
        cflags.push("-O2".to_owned());
    }
    let cflags = cflags.join(" ");
    command
        .envs(&tools)
        .envs(job.pkg_config_path())
        .env("PATH", path)
        .env("CPP", format!("{} -E", shim::CC))
        .env("CC", shim::CC)
        .env("CXX", shim::CXX);
    command
        .env("CFLAGS", &cflags)
        .env("CXXFLAGS", &cflags)
        .env("LDFLAGS", "");
    command.env("CMAKE_TOOLCHAIN_FILE", cmake::toolchain_file(job, shims)?);
    command.env("PLUGSMITH_MESON_CROSS_FILE", meson::cross_file(job)?);
    command
        .env("PLUGSMITH_OUT", job.out())
        .env("PLUGSMITH_SYSROOT", job.platform.sysroot());
    command
        .env("PLUGSMITH_TARGET", &cell.target)
        .env("PLUGSMITH_VARIANT", &cell.variant);
    command.env(
        "PLUGSMITH_BACKEND",
        cell.backend.as_deref().unwrap_or_default(),
    );
    Ok(())
}
