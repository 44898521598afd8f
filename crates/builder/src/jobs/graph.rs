//! The dependency graph of another build system's job, as it was seen to be.
//!
//! Make knows only the files that its rules name, Ninja those that a compiler lists, and both go by
//! modification times. So before they run, whatever a changed file went into is removed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::accesses::{Accesses, Resolver};
use super::observed::Call;
use super::shim::Shims;
use super::{Done, Job};
use crate::stamp::{Input, Inputs, Name, PendingStamp, Status};
use crate::trace::{Trace, Use, Write};
use crate::{Error, folder, language, words};

const FILE_NAME: &str = "graph.json";
const VERSION: u32 = 1;

/// Paths, by their places in [`Stored::paths`].
type Nodes = BTreeSet<usize>;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// Each with how it was used, if it is an input of the job.
    paths: Vec<(Name, Option<Use>)>,
    /// The outputs and the inputs of each recipe or compiler that has run.
    rules: Vec<(Nodes, Nodes)>,
    /// What was used outside all rules, and so may have changed any of them.
    configuration: Nodes,
    /// The files of the project that were both read and written.
    rewritten: Nodes,
    /// What our compilers have written outside `{out}`, as they left it.
    strays: BTreeMap<usize, Status>,
}

/// All that a job's runs have used and made since its `{out}` was empty.
pub struct Graph<'a> {
    job: &'a Job<'a>,
    stored: Stored,
    places: HashMap<PathBuf, usize>,
    /// The inputs of the runs since it was loaded.
    recent: Inputs,
    /// Their rules, which take the place of older ones with the same outputs.
    new_rules: BTreeMap<Nodes, Nodes>,
}

impl<'a> Graph<'a> {
    fn around(job: &'a Job<'a>, stored: Stored) -> Self {
        let places = stored.paths.iter().map(|(name, _)| name.0.clone()).zip(0..);
        Self {
            job,
            places: places.collect(),
            stored,
            recent: Inputs::default(),
            new_rules: BTreeMap::new(),
        }
    }

    pub fn empty(job: &'a Job<'a>) -> Self {
        Self::around(
            job,
            Stored {
                version: VERSION,
                ..Stored::default()
            },
        )
    }

    /// `None` if it is absent or damaged, when nothing in `{out}` can be trusted.
    pub fn load(job: &'a Job<'a>) -> Option<Self> {
        let text = std::fs::read(job.folder.join(FILE_NAME)).ok()?;
        let stored: Stored = serde_json::from_slice(&text).ok()?;
        let ruled = stored
            .rules
            .iter()
            .flat_map(|(outputs, inputs)| outputs.iter().chain(inputs));
        let highest = ruled
            .chain(stored.strays.keys())
            .chain(&stored.rewritten)
            .max();
        let is_whole = highest.is_none_or(|it| *it < stored.paths.len());
        (stored.version == VERSION && is_whole).then(|| Self::around(job, stored))
    }

    /// Removes all that the job has made, and what is known of it.
    pub fn clear(job: &'a Job<'a>) -> Result<Self, Error> {
        if let Some(old) = Self::load(job) {
            old.stored
                .strays
                .keys()
                .try_for_each(|&node| old.remove(node).map(drop))?;
        }
        folder::remove(&job.folder.join(FILE_NAME))?;
        folder::remove(&job.out())?;
        Ok(Self::empty(job))
    }

    /// Removes what an interrupted run wrote in `{out}`: it may be torn, and its inputs are unknown.
    pub fn undo_interrupted(job: &Job<'_>, stamp: &Path) -> Result<(), Error> {
        let Some(begun) = PendingStamp::unfinished(stamp) else {
            return Ok(());
        };
        let entries = walkdir::WalkDir::new(job.out()).into_iter().flatten();
        let files = entries.filter(|it| it.file_type().is_file() && !is_ninjas_log(it.path()));
        let mut newer = files.filter(|it| begun.precedes(it.path()));
        newer.try_for_each(|it| folder::remove(it.path()))?;
        folder::remove(&stamp.with_extension("draft"))
    }

    fn path(&self, node: usize) -> &Path {
        &self.stored.paths[node].0.0
    }

    fn node(&mut self, path: &Path) -> usize {
        let paths = &mut self.stored.paths;
        *self.places.entry(path.to_owned()).or_insert_with(|| {
            paths.push((Name(path.to_owned()), None));
            paths.len() - 1
        })
    }

    /// The node that stands for a path among a rule's inputs: an absent folder may, or none.
    fn input_node(&mut self, path: &Path, inputs: &Inputs, out: &Path) -> Option<usize> {
        if path.starts_with(out) || self.job.is_in_project(path) {
            return Some(self.node(path));
        }
        let is_absent = |it: &Path| {
            inputs
                .paths
                .get(it)
                .is_some_and(|it| it.existed == Some(false))
        };
        let known = inputs.paths.contains_key(path).then_some(path);
        Some(self.node(known.or_else(|| path.ancestors().find(|it| is_absent(it)))?))
    }

    /// Enters a run. Each of its tasks that wrote a file becomes a rule, with the tasks below it.
    pub fn add_run(&mut self, trace: &Trace, succeeded: bool) {
        let (job, out) = (self.job, self.job.out());
        let accesses = Accesses::new(job, trace);
        let inputs = accesses.inputs();
        let paths = &accesses.paths;
        let nodes: Vec<_> = paths
            .iter()
            .map(|it| self.input_node(it, &inputs, &out))
            .collect();
        let mut rules = rules(job, &accesses, &nodes);
        let mut configuration = rules.remove(&0).unwrap_or_default().1;
        let consumed: Nodes = (rules.values())
            .flat_map(|(outputs, inputs)| inputs.difference(outputs).copied())
            .collect();
        for (mut outputs, inputs) in rules.into_values() {
            outputs
                .retain(|&it| consumed.contains(&it) || self.path(it).symlink_metadata().is_ok());
            match outputs.is_empty() {
                // A test of the compiler, say, whose answer went to the build system.
                true => configuration.extend(inputs),
                false => self.new_rules.entry(outputs).or_default().extend(inputs),
            }
        }
        // A compiler that fails leaves no file either.
        if succeeded {
            self.stored.configuration.extend(configuration);
        }
        let uses = trace.tasks.iter().flat_map(|task| &task.uses);
        let read = uses
            .filter(|it| *it.1 == Use::Read)
            .filter_map(|it| nodes[*it.0]);
        let read: Nodes = read.collect();
        for path in accesses.written_in_project() {
            let node = self.node(path);
            self.stored.paths[node].1 = None;
            self.stored.rewritten.extend(read.get(&node));
        }
        self.recent.merge(inputs);
    }

    /// Removes what the tasks of a failed run wrote in `{out}`, if they failed themselves. Make
    /// would take half a file for a whole one. The command's own part has no status to go by.
    pub fn remove_unfinished(job: &Job<'_>, trace: &Trace) -> Result<(), Error> {
        let (mut resolver, out) = (Resolver::new(job), job.out());
        let tasks = trace.tasks.iter().enumerate();
        let unfinished = tasks.filter(|(index, task)| *index == 0 || task.failed);
        for (&at, how) in unfinished.flat_map(|(_, task)| &task.writes) {
            let path = resolver.resolve(&trace.paths[at].0);
            let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
            if *how != Write::Entry && is_file && path.starts_with(&out) && !is_ninjas_log(&path) {
                folder::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Enters the compilers' `calls` since `begun`, by what the preprocessor says of each. A trace
    /// misses those that a launcher has answered or sent away. The caller must hold no slot.
    pub fn add_calls(
        &mut self,
        calls: &[Call],
        shims: &Shims,
        env: &[(String, String)],
        begun: &PendingStamp,
    ) -> Done<()> {
        let job = self.job;
        let calls = calls.par_iter().map(|call| (call, outputs(call)));
        // Not `Session::each`: what a failed build has made must be entered too.
        let scanned = calls
            .filter(|(_, made)| !made.is_empty())
            .map(|(call, made)| {
                let (directory, arguments) = (&call.directory, &call.arguments);
                let _slot = job.session.slots.take()?;
                let is_cxx = arguments
                    .iter()
                    .any(|it| language::is_cxx(it) == Some(true));
                let words = [shims.compiler(job, is_cxx), arguments.clone()].concat();
                let mut inputs = job.scan(&words, directory, env)?;
                if !arguments.iter().any(|word| word == "-c") {
                    // What the build has just made is its own business.
                    let linked = job.linked_files(arguments, directory).into_iter();
                    inputs.read(linked.filter(|path| !begun.precedes(path)));
                }
                Ok((made, inputs))
            });
        let (mut resolver, out) = (Resolver::new(job), job.out());
        for (made, inputs) in scanned.collect::<Done<Vec<_>>>()? {
            let mut rule = (Nodes::new(), Nodes::new());
            for path in made.iter().map(|it| resolver.resolve(it)) {
                let node = self.node(&path);
                rule.0.insert(node);
                let status = Status::of(&path).filter(|_| !path.starts_with(&out));
                self.stored.strays.extend(status.map(|it| (node, it)));
            }
            for (path, input) in inputs.paths {
                let path = resolver.resolve(&path);
                if job.may_be_input(&path, input.used) {
                    rule.1.insert(self.node(&path));
                    self.recent.add(path, input);
                }
            }
            self.new_rules.entry(rule.0).or_default().extend(rule.1);
        }
        Ok(())
    }

    /// Whether a run since it was loaded has opened this.
    pub fn has_just_read(&self, path: &Path) -> bool {
        self.recent
            .paths
            .get(path)
            .is_some_and(|it| it.used == Use::Read)
    }

    /// The files that the rules have written in the project.
    pub fn written_in_project(&self) -> BTreeSet<Name> {
        let old = self.stored.rules.iter().map(|(outputs, _)| outputs);
        let outputs = old
            .chain(self.new_rules.keys())
            .flatten()
            .map(|&it| self.path(it));
        let outputs = outputs.filter(|path| self.job.is_in_project(path));
        outputs.map(|path| Name(path.to_owned())).collect()
    }

    /// Those of them that were also read, and that no compiler made: the user may edit them too.
    pub fn rewritten(&self) -> Vec<PathBuf> {
        let rewritten = self.stored.rewritten.iter();
        let ours = rewritten.filter(|it| !self.stored.strays.contains_key(it));
        let paths = ours.map(|&it| self.path(it));
        // They differ between the variants that share the folder.
        let is_built = |path: &Path| {
            words::is_library(&path.to_string_lossy())
                || path.extension().is_some_and(|it| it == "d" || it == "o")
        };
        paths
            .filter(|it| !is_built(it))
            .map(Path::to_owned)
            .collect()
    }

    /// Stores the graph, and returns the inputs of all its runs.
    pub fn save(mut self) -> Result<Inputs, Error> {
        let mut inputs = std::mem::take(&mut self.recent);
        let written = self.written_in_project();
        inputs
            .paths
            .retain(|path, _| !written.contains(&Name(path.clone())));
        for (path, input) in &inputs.paths {
            let node = self.node(path);
            let used = &mut self.stored.paths[node].1;
            *used = Some(input.used).max(*used);
        }
        for (Name(path), used) in &self.stored.paths {
            used.iter()
                .for_each(|used| inputs.add(path.clone(), Input::new(*used)));
        }
        self.job.narrow(&mut inputs);
        self.stored
            .rules
            .retain(|(outputs, _)| !self.new_rules.contains_key(outputs));
        self.stored.rules.extend(self.new_rules);
        let text = serde_json::to_vec(&self.stored).unwrap_or_default();
        folder::update(&self.job.folder.join(FILE_NAME), text)?;
        Ok(inputs)
    }

    fn find(&self, path: &Path) -> Option<usize> {
        self.places
            .get(&Resolver::new(self.job).resolve(path))
            .copied()
    }

    /// Whether the build system itself, or something that left no file, has used this.
    pub fn is_configured_by(&self, path: &Path) -> bool {
        self.find(path)
            .is_some_and(|it| self.stored.configuration.contains(&it))
    }

    /// Whether any rule has used this.
    pub fn has_rule_for(&self, path: &Path) -> bool {
        let mut rules = self.stored.rules.iter();
        self.find(path)
            .is_some_and(|node| rules.any(|(_, inputs)| inputs.contains(&node)))
    }

    /// Outside `{out}`, only what our compilers wrote and nothing has touched since.
    fn remove(&self, node: usize) -> Result<bool, Error> {
        let path = self.path(node);
        let is_ours = match self.stored.strays.get(&node) {
            Some(status) => Status::of(path) == Some(*status),
            None => path.starts_with(self.job.out()),
        };
        let is_file = path.symlink_metadata().is_ok_and(|it| !it.is_dir());
        (is_ours && is_file)
            .then(|| folder::remove(path))
            .transpose()
            .map(|it| it.is_some())
    }

    /// Removes the files that were made from any of `changed`, also by way of others, and tells
    /// whether there were any.
    pub fn remove_stale<'p>(
        &self,
        changed: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Result<bool, Error> {
        let mut stale: Nodes = changed.into_iter().filter_map(|it| self.find(it)).collect();
        let mut waiting: Vec<_> = self.stored.rules.iter().collect();
        let mut has_removed = false;
        while !stale.is_empty() {
            let found: Vec<_>;
            (found, waiting) = waiting
                .into_iter()
                .partition(|it| !it.1.is_disjoint(&stale));
            stale = found.iter().flat_map(|it| &it.0).copied().collect();
            for &node in &stale {
                has_removed |= self.remove(node)?;
            }
            // Whatever gathers the compilers' lists of headers is part of the build system.
            stale.retain(|&it| self.path(it).extension().is_none_or(|it| it != "d"));
        }
        Ok(has_removed)
    }

    /// Removes the outputs of the rules that make nothing which is `wanted` any longer.
    pub fn remove_unwanted(&self, wanted: &BTreeSet<PathBuf>) -> Result<(), Error> {
        let rules = self.stored.rules.iter().map(|(outputs, _)| outputs);
        let is_wanted = |outputs: &&Nodes| outputs.iter().any(|&it| wanted.contains(self.path(it)));
        let kept: Nodes = rules.clone().filter(is_wanted).flatten().copied().collect();
        let mut unwanted = rules.flatten().filter(|it| !kept.contains(it));
        unwanted.try_for_each(|&node| self.remove(node).map(drop))
    }
}

/// The outputs and inputs of each task that wrote a file, with the tasks below it. All others count
/// with the first, which is the command itself.
fn rules(
    job: &Job<'_>,
    accesses: &Accesses<'_>,
    nodes: &[Option<usize>],
) -> BTreeMap<usize, (Nodes, Nodes)> {
    let (trace, paths, out) = (accesses.trace, &accesses.paths, job.out());
    let is_product = |at: usize| paths[at].starts_with(&out) || job.is_in_project(&paths[at]);
    let mut owners = Vec::new();
    let mut rules: BTreeMap<usize, (Nodes, Nodes)> = BTreeMap::new();
    for (index, task) in trace.tasks.iter().enumerate() {
        let made = task
            .writes
            .iter()
            .filter(|(at, how)| **how == Write::Replace && is_product(**at));
        let made: Nodes = made.filter_map(|(&at, _)| nodes[at]).collect();
        let owner = match owners.get(task.parent) {
            Some(0) if !made.is_empty() => index,
            other => other.copied().unwrap_or(0),
        };
        owners.push(owner);
        // Make looks at the time of every source, and is not configured by them.
        let counts = |&(&at, &used): &(&usize, &Use)| {
            used != Use::Lookup || !trace.paths[at].1 || owner != 0 && !paths[at].starts_with(&out)
        };
        let rule = rules.entry(owner).or_default();
        rule.0.extend(made);
        rule.1.extend(
            task.uses
                .iter()
                .filter(counts)
                .filter_map(|(&at, _)| nodes[at]),
        );
    }
    rules
}

/// These are made to survive an interruption, and tell of the older files too.
fn is_ninjas_log(path: &Path) -> bool {
    path.ends_with(".ninja_log") || path.ends_with(".ninja_deps")
}

/// The objects, libraries and programs that a call has written.
fn outputs(call: &Call) -> Vec<PathBuf> {
    let has = |flag: &str| call.arguments.iter().any(|word| word == flag);
    let object = |word: &String| {
        language::is_cxx(word)?;
        let name = Path::new(word).file_name()?;
        Some(call.directory.join(name).with_extension("o"))
    };
    match words::values(&call.arguments, "-o").last() {
        _ if ["-E", "-M", "-MM"].into_iter().any(has) => Vec::new(),
        Some(output) => vec![call.directory.join(output)],
        None if has("-c") => call.arguments.iter().filter_map(object).collect(),
        None => Vec::new(),
    }
}
