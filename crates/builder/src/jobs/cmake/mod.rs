//! Plugins that are targets of a CMake tree.
//!
//! Ninja decides what to compile, but it goes by modification times and cannot see into our
//! compiler scripts. So stamps stand before it: they remove whatever it would wrongly keep.

mod cache;
mod generated;
mod model;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::accesses::Accesses;
use super::graph::Graph;
use super::observed::{Call, Observed};
use super::process::{Ran, capture};
use super::shim::{self, Shims};
use super::{Done, Job, Product, Stop, prefix, reads};
use crate::manifest::{Recipe, Text, suggest};
use crate::plan::Cell;
use crate::stamp::{PendingStamp, Stamp, Status, digest};
use crate::{Error, folder, words};

pub(super) use cache::toolchain_file;
pub use worker::serve;

/// Starts each of Ninja's lines of progress.
const STATUS: &str = "[plugsmith] ";

/// A CMake tree, for one variant.
struct Tree<'a> {
    job: &'a Job<'a>,
    source: PathBuf,
    /// CMake's binary folder.
    binary: PathBuf,
    shims: Shims,
    defines: Vec<(String, String)>,
    env: Vec<(String, String)>,
}

/// Builds the cells that share one tree.
pub(super) fn make(job: &Job<'_>, folder: &Text, cells: &[&Cell]) -> Done<Vec<Product>> {
    let lists = job.top_file(folder, "CMakeLists.txt")?;
    folder::create(&job.folder)?;
    drop(folder::lock(&worker::lock_file(&job.out()), || {
        job.working("Waiting", "an earlier CMake")
    })?);
    let shims = Shims::write(job, cells[0])?;
    let tree = Tree {
        job,
        source: words::normalise(&lists.with_file_name("")),
        binary: job.out().join("build"),
        defines: cache::defines(job, cells, &shims)?,
        env: job.table(&cells[0].settings.env)?,
        shims,
    };
    tree.remove_stale()?;
    let targets = tree.configure()?;
    let is_library = cells[0].library.is_some();
    let shared = || {
        targets.iter().filter_map(|target| {
            let archive = target.archive(&tree.binary).filter(|_| is_library);
            Some((&target.name, target.library(&tree.binary).or(archive)?))
        })
    };
    let mut wanted = BTreeSet::new();
    let mut find = |text: &Text| {
        let name = job.text(text)?;
        let library = shared()
            .find(|(known, _)| **known == name)
            .map(|(_, library)| library);
        let mistake = match targets.iter().find(|target| target.name == name) {
            Some(target) => text
                .mistake(format!(
                    "the CMake target `{name}` is a {}, not a shared library",
                    target.kind
                ))
                .help(
                    "declare it SHARED or MODULE, or set `options = { BUILD_SHARED_LIBS = true }`",
                ),
            None if shared().next().is_none() => {
                text.mistake(format!("{} builds no shared library", lists.display()))
            }
            None => text
                .mistake(format!(
                    "there is no CMake target `{name}`; `cmake-target` names another"
                ))
                .help(suggest(&name, shared().map(|(name, _)| name))),
        };
        wanted.insert(name);
        library.ok_or_else(|| job.explain(mistake))
    };
    let search: BTreeSet<_> = shared()
        .map(|(_, library)| library.with_file_name(""))
        .collect();
    let mut products = Vec::new();
    for cell in cells {
        if let Recipe::Cmake { cmake_target, .. } = &cell.recipe {
            products.push(Product {
                path: find(cmake_target)?,
                libraries: cell
                    .settings
                    .libraries
                    .iter()
                    .map(&mut find)
                    .collect::<Result<_, _>>()?,
                search: search.iter().cloned().collect(),
            });
        }
    }
    let libraries: Vec<_> = shared().map(|(_, library)| library).collect();
    let installs = is_library && tree.installs();
    wanted.extend(installs.then(|| "all".to_owned()));
    let built = tree.build(&wanted.into_iter().collect::<Vec<_>>(), &libraries)?;
    built.report(job);
    tree.install(installs)?;
    for product in &mut products {
        product.search.retain(|folder| folder.is_dir());
    }
    Ok(products)
}

impl Tree<'_> {
    /// Has the worker configure the tree, if it has no cache, and then run Ninja.
    fn work(
        &self,
        ninja_arguments: Vec<String>,
        in_slots: bool,
        keep: impl FnMut(&str) -> bool,
    ) -> Done<Ran> {
        let job = self.job;
        let order = worker::Request {
            source: self.source.clone(),
            out: job.out(),
            compiler: self.shims.folder.join(shim::CC),
            triple: job.platform.settings.target.rust_triple(),
            defines: self.defines.clone(),
            ninja_arguments,
        };
        let file = job.folder.join("order.json");
        folder::write(&file, serde_json::to_vec(&order).unwrap_or_default())?;
        let [program, arguments @ ..] = job.session.cmake_worker else {
            return Err(
                Error::Input("CMake plugins need `Options::cmake_worker`".to_owned()).into(),
            );
        };
        let mut command = job.program(program);
        command
            .args(arguments)
            .arg(file)
            .env("NINJA_STATUS", STATUS)
            .env_remove("TARGET");
        command
            .envs(in_slots.then(|| job.session.slots.variable()))
            .envs(self.env.iter().cloned());
        let mut keep = keep;
        let ran = capture(command, |line| !worker::is_cargo_output(line) && keep(line));
        Ok(ran
            .map_err(|error| job.cannot_start(&[program.to_string_lossy().into_owned()], &error))?)
    }

    /// Whether the tree has a rule to install any file.
    fn installs(&self) -> bool {
        let has_rule = |path: &PathBuf| {
            path.ends_with("cmake_install.cmake")
                && std::fs::read_to_string(path).is_ok_and(|text| text.contains("file(INSTALL"))
        };
        crate::pattern::files_below(&self.binary)
            .iter()
            .any(has_rule)
    }

    /// Installs afresh, since CMake neither removes a file nor replaces one of the same time.
    fn install(&self, installs: bool) -> Done<()> {
        let destination = self.job.out().join(prefix::DESTINATION);
        folder::remove(&destination)?;
        if installs {
            let mut cmake = self.job.program("cmake");
            cmake.arg("--install").arg(&self.binary);
            cmake
                .envs(self.env.iter().cloned())
                .env("DESTDIR", destination);
            self.job.ask(cmake, "installing with CMake")?;
        }
        Ok(())
    }

    fn ninja(&self, arguments: &[&str], targets: &[String]) -> Done<String> {
        let mut ninja = self.job.program("ninja");
        ninja
            .current_dir(&self.binary)
            .args(arguments)
            .args(targets);
        self.job.ask(ninja, "Ninja")
    }

    /// Holds what Ninja's runs were seen to use, whether they succeeded or not.
    fn graph_stamp(&self) -> PathBuf {
        self.job.folder.join("graph.stamp")
    }

    /// Removes whatever was made from something that has changed since.
    fn remove_stale(&self) -> Result<(), Error> {
        let job = self.job;
        let (compilers, stamp) = (job.folder.join("compilers.key"), self.graph_stamp());
        let key = digest(&(&self.shims.compile_key, &self.source, &self.env));
        let old = Stamp::<()>::read(&stamp);
        let changed = old.iter().flat_map(|old| job.session.stamps.changed(old));
        let changed: Vec<_> = changed.map(|change| change.path).collect();
        let is_alike = std::fs::read_to_string(&compilers).is_ok_and(|old| old == key);
        let is_sound = match old {
            _ if !is_alike => false,
            None => !stamp.exists(),
            Some(_) if changed.is_empty() => true,
            Some(_) => Graph::load(job)
                .map(|it| it.remove_stale(&changed))
                .transpose()?
                .is_some(),
        };
        if !is_sound {
            folder::remove(&compilers)?;
            Graph::clear(job)?;
            folder::remove(&stamp)?;
            folder::write(&compilers, &key)?;
        }
        Graph::undo_interrupted(job, &stamp)
    }

    /// Configures from an empty cache whenever an option, or anything that CMake read or looked for,
    /// has changed, since a cache keeps options that were removed and defaults that were edited.
    fn configure(&self) -> Done<Vec<model::Target>> {
        let job = self.job;
        let session = job.session;
        let stamp = job.out().join("configure.stamp");
        let key = digest(&self.defines);
        let is_whole = ["CMakeCache.txt", "build.ninja"]
            .iter()
            .all(|name| self.binary.join(name).is_file());
        if let Some(stamp) = session.stamps.fresh(&stamp, &key).filter(|_| is_whole) {
            return Ok(stamp.result);
        }
        let _slot = session.slots.take()?;
        session.proceed()?;
        job.working("Configuring", "");
        let begun = PendingStamp::new(&stamp)?;
        folder::remove(&self.binary.join("CMakeCache.txt"))?;
        let generated = generated::Removed::from(&self.binary)?;
        model::ask(&self.binary)?;
        // The crate always goes on to build, so Ninja is given nothing to do.
        let mut ran = self.work(vec!["--version".to_owned()], false, |_| true)?;
        if ran.status.success() {
            let is_news = |line: &&str| {
                !line.starts_with("-- ")
                    && !line.starts_with("Not searching for unused")
                    && !line.starts_with(|c: char| c.is_ascii_digit())
            };
            ran.output = ran
                .output
                .lines()
                .filter(is_news)
                .flat_map(|line| [line, "\n"])
                .collect();
        }
        let new = generated.restore(&begun)?;
        let graph = Graph::load(job);
        graph
            .iter()
            .try_for_each(|it| it.remove_stale(&new).map(drop))?;
        job.conclude(&ran, None, "configuring with CMake")?;
        if let Some(graph) = graph {
            let listed = self.ninja(&["-t", "targets", "all"], &[])?;
            let names = listed.lines().filter_map(|line| line.rsplit_once(": "));
            graph.remove_unwanted(&names.map(|(name, _)| self.binary.join(name)).collect())?;
        }
        let (targets, listed) = model::read(&self.binary, &self.source)?;
        let mut inputs = Accesses::new(job, &ran.trace).inputs();
        inputs.read(listed);
        job.add_mentioned(&mut inputs, &[]);
        Ok(session.stamps.finish(begun, key, inputs, [], targets)?)
    }

    /// Runs Ninja, and enters what it did in the graph.
    fn run_ninja(&self, targets: &[String], expected: &Observed) -> Done<Ran> {
        let job = self.job;
        let mut arguments = vec![format!("-j{}", job.session.slots.count())];
        arguments.extend(targets.iter().cloned());
        let inside = format!("{}/", self.binary.display());
        let begun = PendingStamp::beside(&self.graph_stamp())?;
        let ran = self.work(arguments, true, |line| match line.strip_prefix(STATUS) {
            Some(status) => {
                report(job, expected, &status.replace(&inside, ""));
                false
            }
            None => !line.starts_with("ninja: no work"),
        })?;
        let mut graph = Graph::load(job).unwrap_or_else(|| Graph::empty(job));
        if !ran.status.success() {
            Graph::remove_unfinished(job, &ran.trace)?;
        }
        graph.add_run(&ran.trace, ran.status.success());
        if !job.session.launcher.is_empty() {
            let calls: Vec<Call> = expected.calls(job, &self.shims, &begun).collect();
            graph.add_calls(&calls, &self.shims, &self.env, &begun)?;
        }
        let mut inputs = graph.save()?;
        job.add_mentioned(&mut inputs, &[]);
        // If Ninja was killed, what it was writing may be torn.
        if ran.status.code().is_some() {
            job.session
                .stamps
                .finish(begun, String::new(), inputs, [], ())?;
        }
        Ok(ran)
    }

    fn build(&self, targets: &[String], libraries: &[PathBuf]) -> Done<Observed> {
        let job = self.job;
        let session = job.session;
        let stamp = job.out().join("build.stamp");
        let key = digest(&(targets, &self.shims.link));
        let old = Stamp::<Observed>::read(&stamp);
        let changed = old.iter().flat_map(|old| session.stamps.changed(old));
        let changed: BTreeSet<_> = changed.map(|change| change.path).collect();
        // The old stamp stays until a build has succeeded, since it knows what is out of date.
        let old = old.filter(|old| old.key == key && PendingStamp::unfinished(&stamp).is_none());
        let is_linked_alike = old.is_some();
        if let Some(old) = old.filter(|_| changed.is_empty())
            && self.ninja(&["-n"], targets)?.contains("no work to do")
        {
            return Ok(old.result);
        }
        let begun = PendingStamp::beside(&stamp)?;
        let (expected, _) = self.inspect(targets)?;
        if !self.remove_stale_objects(changed, &expected)? || !is_linked_alike {
            libraries
                .iter()
                .try_for_each(|path| remove_with_target(path))?;
        }

        let ran = self.run_ninja(targets, &expected)?;
        // Another job's failure closes the slots, which Ninja takes for a failure of its own.
        if !ran.status.success() && !ran.output.contains("error") && session.proceed().is_err() {
            return Err(Stop::Failed);
        }
        job.conclude(&ran, None, "building with CMake")?;

        // Again, because Ninja may have had the tree configured anew.
        let (built, mut inputs) = self.inspect(targets)?;
        inputs.extend(self.dependencies(&built)?.into_values().flatten());
        job.check_headers(inputs.iter())?;
        inputs.retain(|path| !path.starts_with(&self.binary));
        Ok(session
            .stamps
            .finish(begun, key, inputs, libraries.iter().cloned(), built)?)
    }

    /// Removes the objects whose sources or headers have changed, whatever their modification
    /// times say. Tells whether `changed` held nothing else, such as a library.
    fn remove_stale_objects(&self, changed: BTreeSet<PathBuf>, observed: &Observed) -> Done<bool> {
        let mut others = changed.clone();
        let mut times = BTreeMap::new();
        for (object, read) in self.dependencies(observed)? {
            let compiled = Status::of(&object).map(Status::changed);
            let mut is_stale = false;
            for path in read {
                others.remove(&path);
                is_stale |= changed.contains(&path);
                // A build that failed may have compiled it from contents that no stamp knows.
                is_stale |= *times
                    .entry(path)
                    .or_insert_with_key(|path| self.time_of(path))
                    > compiled;
            }
            if is_stale {
                folder::remove(&object)?;
            }
        }
        Ok(others.is_empty())
    }

    /// When a file last changed. One that CMake generates is written anew with its old time.
    fn time_of(&self, path: &Path) -> Option<(i64, i64)> {
        let status = Status::of(path)?;
        let is_generated = words::normalise(path).starts_with(&self.binary);
        Some(if is_generated {
            status.modified()
        } else {
            status.changed()
        })
    }

    /// Checks every compile and link line that the targets need, and lists what the links read.
    fn inspect(&self, targets: &[String]) -> Done<(Observed, Vec<PathBuf>)> {
        let job = self.job;
        let mut observed = Observed::default();
        let mut linked = job.linked_files(&self.shims.link, &self.binary);
        let is_shim = |word: &String| word.ends_with(shim::CC) || word.ends_with(shim::CXX);
        for line in self.ninja(&["-t", "commands"], targets)?.lines() {
            let words = shlex::split(line).unwrap_or_default();
            let commands = words.split(|word| word == "&&");
            for arguments in
                commands.filter_map(|words| Some(&words[words.iter().position(is_shim)? + 1..]))
            {
                if !observed.add(job, &self.shims, &self.binary, arguments)? {
                    linked.extend(job.linked_files(arguments, &self.binary));
                }
            }
        }
        Ok((observed, linked))
    }

    /// Each object, with the files that decided its last compilation.
    fn dependencies(&self, observed: &Observed) -> Done<BTreeMap<PathBuf, Vec<PathBuf>>> {
        let listing = self.ninja(&["-t", "deps"], &[])?;
        let mut objects: Vec<(&str, Vec<PathBuf>)> = Vec::new();
        for line in listing.lines() {
            match (line.strip_prefix("    "), objects.last_mut()) {
                (Some(path), Some((_, read))) => read.push(self.binary.join(path)),
                _ => objects.extend(
                    line.rsplit_once(": #deps")
                        .map(|(object, _)| (object, Vec::new())),
                ),
            }
        }
        let complete = |(object, mut read): (&str, Vec<PathBuf>)| {
            if let Some(entry) = observed.making(object) {
                let source = self.binary.join(&entry.file);
                read = reads::dependencies(read, &source, &entry.arguments, &self.binary);
            }
            (self.binary.join(object), read)
        };
        Ok(objects.into_iter().map(complete).collect())
    }
}

/// Removes a file, and the one that it links to: `libfoo.so` may stand for `libfoo.so.1.2`.
fn remove_with_target(path: &Path) -> Result<(), Error> {
    path.canonicalize()
        .map_or(Ok(()), |target| folder::remove(&target))?;
    folder::remove(path)
}

/// Passes on one of Ninja's lines, such as `Building C object CMakeFiles/a.dir/src/a.c.o`.
fn report(job: &Job<'_>, expected: &Observed, status: &str) {
    match status.split_once(" object ") {
        Some((_, object)) => {
            let source = expected.making(object).map_or(object, |it| &it.file);
            job.working("Compiling", &job.relative(Path::new(source)));
        }
        None if status.starts_with("Linking ") => job.working(
            "Linking",
            status.rsplit([' ', '/']).next().unwrap_or(status),
        ),
        None => job.working("Running", status),
    }
}
