//! From all the paths that a job's programs have named to those that are its inputs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::job::SOURCE_FOLDER;
use super::{Job, process};
use crate::language::Language;
use crate::stamp::{Input, Inputs};
use crate::trace::{Trace, Use};
use crate::words;

/// These describe the running system, and differ between two runs that build alike.
const VOLATILE: &[&str] = &[
    "/proc",
    "/sys",
    "/dev",
    "/run",
    "/etc/ld.so.cache",
    "/etc/passwd",
    "/etc/group",
    "/etc/hosts",
    "/etc/resolv.conf",
];

/// The shell sets these anew, or they differ between two runs that build alike.
const TRANSIENT: &[&str] = &[
    "PWD", "OLDPWD", "SHLVL", "SHELL", "TERM", "COLUMNS", "LINES",
];

/// Besides those of C and its relatives, the extensions of what a compiler reads.
const SOURCES: &[&str] = &[
    "asm", "rs", "cl", "comp", "glsl", "wgsl", "ispc", "tcc", "ipp", "def",
];

/// The extensions that count in the manifest's folder even if the job has read no such file there.
const USUAL: &str = "c cc cpp cxx cu hip s S asm h hh hpp inc mk cmake";

/// Links may form a loop.
const MOST_LINKS: usize = 8;

/// A larger file is taken for data, and not searched for the names of variables.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// Whether a file is for a compiler or linker, and says nothing about how to build.
pub fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().and_then(OsStr::to_str);
    Language::of(&name).is_some()
        || words::is_library(&name)
        || extension.is_some_and(|it| SOURCES.contains(&it)) && name != "build.rs"
}

/// A trace's paths in one spelling each.
pub struct Accesses<'a> {
    job: &'a Job<'a>,
    pub trace: &'a Trace,
    /// In the order of the trace's.
    pub paths: Vec<PathBuf>,
    written: HashSet<PathBuf>,
}

impl<'a> Accesses<'a> {
    pub fn new(job: &'a Job<'a>, trace: &'a Trace) -> Self {
        let mut resolver = Resolver::new(job);
        let paths: Vec<_> = trace
            .paths
            .iter()
            .map(|(it, _)| resolver.resolve(it))
            .collect();
        let written = trace.tasks.iter().flat_map(|task| task.writes.keys());
        let written = written.map(|&at| paths[at].clone()).collect();
        Self {
            job,
            trace,
            paths,
            written,
        }
    }

    /// Whether the job has written this, or made a folder that leads to it.
    pub fn is_written(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.written.contains(it))
    }

    /// The paths that the job has written in the project, outside the build folder.
    pub fn written_in_project(&self) -> impl Iterator<Item = &PathBuf> {
        self.written
            .iter()
            .filter(|path| self.job.is_in_project(path))
    }

    pub fn inputs(&self) -> Inputs {
        let mut uses = HashMap::new();
        for (&at, &used) in self.trace.tasks.iter().flat_map(|task| &task.uses) {
            let known = uses.entry(at).or_insert(used);
            *known = used.max(*known);
        }
        let touched: HashSet<_> = self.written.iter().filter_map(|it| it.parent()).collect();
        let program = std::env::current_exe().unwrap_or_default();
        let mut inputs = Inputs::default();
        for (at, used) in uses {
            let (path, existed) = (&self.paths[at], self.trace.paths[at].1);
            if self.job.may_be_input(path, used) && !self.is_written(path) && *path != program {
                let existed = Some(existed).filter(|_| !touched.contains(path.as_path()));
                inputs.add(
                    path.clone(),
                    Input {
                        existed,
                        ..Input::new(used)
                    },
                );
            }
        }
        self.job.narrow(&mut inputs);
        inputs
    }
}

/// Gives each path one spelling, and keeps the links that a user may point elsewhere.
pub struct Resolver {
    out: PathBuf,
    folders: HashMap<PathBuf, Option<PathBuf>>,
}

impl Resolver {
    pub fn new(job: &Job<'_>) -> Self {
        Self {
            out: job.out(),
            folders: HashMap::new(),
        }
    }

    fn real(&mut self, folder: &Path) -> Option<PathBuf> {
        let known = self.folders.entry(folder.to_owned());
        known.or_insert_with(|| folder.canonicalize().ok()).clone()
    }

    pub fn resolve(&mut self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for part in path.components() {
            if part != Component::ParentDir {
                resolved.push(part);
                continue;
            }
            // `..` is the parent of where a link leads.
            resolved = self.real(&resolved).unwrap_or(resolved);
            resolved.pop();
        }
        if !resolved.starts_with(&self.out) {
            return resolved;
        }
        // A link in `{out}` may lead to a source.
        let real = self.follow(&resolved, MOST_LINKS);
        if real.starts_with(&self.out) {
            resolved
        } else {
            real
        }
    }

    /// Where a path leads, even if nothing is there yet.
    fn follow(&mut self, path: &Path, links: usize) -> PathBuf {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return self.real(path).unwrap_or(path.to_owned());
        };
        let folder = self
            .real(parent)
            .unwrap_or_else(|| self.follow(parent, links));
        match std::fs::read_link(folder.join(name)) {
            Ok(target) if links > 0 && folder.starts_with(&self.out) => {
                self.follow(&folder.join(target), links - 1)
            }
            _ => folder.join(name),
        }
    }
}

impl Job<'_> {
    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        path.starts_with(&self.session.manifest.root) && !path.starts_with(self.session.folder)
    }

    pub(super) fn may_be_input(&self, path: &Path, used: Use) -> bool {
        let root = &self.session.manifest.root;
        if let Ok(within) = path.strip_prefix(self.session.folder) {
            // Of other jobs' files, only those that they have finished before this one began.
            let part = |at| within.iter().nth(at).unwrap_or_default();
            let is_offered = part(0) == "steps" && part(2) == "out"
                || part(3) == "prefix"
                || part(3) == SOURCE_FOLDER && used == Use::Read;
            return is_offered && !path.starts_with(&self.folder);
        }
        let mut parts = path
            .iter()
            .skip_while(|it| *it != ".git" && *it != "__pycache__");
        match (parts.next(), parts.next()) {
            // Which commit is checked out may count, but not how Git stores it.
            (Some(git), Some(file)) if git == ".git" => {
                used == Use::Read && ["HEAD", "refs", "packed-refs"].iter().any(|it| file == *it)
            }
            (Some(_), _) => false,
            _ if path.starts_with(root) => true,
            _ if root.starts_with(path) || path == std::env::temp_dir() => false,
            _ => !VOLATILE.iter().any(|it| path.starts_with(it)),
        }
    }

    /// Leaves out the inputs that change for no reason to build again, and those that others cover.
    pub(super) fn narrow(&self, inputs: &mut Inputs) {
        let (root, out) = (&self.session.manifest.root, self.session.out);
        let read: Vec<_> = inputs
            .paths
            .iter()
            .filter(|it| it.1.used == Use::Read)
            .collect();
        let is_for_bundles = !root.starts_with(out)
            && !self.session.folder.starts_with(out)
            && !read.iter().any(|it| it.0.starts_with(out));
        // Logs, notes and installed trees come and go in the manifest's folder, and Make lists it.
        let files = read
            .iter()
            .filter(|(path, _)| self.is_in_project(path) && path.is_file());
        let extensions = files.filter_map(|(path, _)| path.extension()?.to_str());
        let extensions = extensions
            .chain(USUAL.split(' '))
            .map(str::to_owned)
            .collect();
        if let Some(input) = inputs.paths.get_mut(root) {
            input.extensions = Some(extensions);
        }
        inputs
            .paths
            .retain(|path, _| !is_for_bundles || !path.starts_with(out));

        // Outside the project, one absent folder stands for all that was looked for below it.
        let is_far =
            |path: &Path| !path.starts_with(root) && !path.starts_with(self.session.folder);
        let mut exists = HashMap::new();
        for (path, input) in std::mem::take(&mut inputs.paths) {
            let is_absent = |it: &&Path| {
                !*exists
                    .entry(it.to_path_buf())
                    .or_insert_with(|| it.exists())
            };
            let folders = path.ancestors().skip(1);
            let top = (input.existed == Some(false) && is_far(&path))
                .then(|| folders.take_while(is_absent).last());
            inputs.add(top.flatten().unwrap_or(&path).to_owned(), input);
        }
    }

    /// Adds what `words` and the project's scripts among the inputs mention, and no system call
    /// shows: environment variables, and the extensions of patterns such as `*.txt`.
    pub(super) fn add_mentioned(&self, inputs: &mut Inputs, words: &[String]) {
        let is_script = |(path, input): &(&PathBuf, &Input)| {
            let is_small = || {
                path.metadata()
                    .is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT)
            };
            input.used == Use::Read && self.is_in_project(path) && !is_source(path) && is_small()
        };
        let scripts = inputs.paths.iter().filter(is_script);
        let texts = scripts.filter_map(|(path, _)| std::fs::read(path).ok());
        let texts = texts.filter(|text| !text.contains(&0));
        let texts = texts.map(|text| String::from_utf8_lossy(&text).into_owned());
        let texts: Vec<_> = texts.chain(words.iter().cloned()).collect();
        inputs
            .variables
            .extend(texts.iter().flat_map(|text| variables(text)));
        let after_stars = texts.iter().flat_map(|text| text.split("*.").skip(1));
        let extensions =
            after_stars.filter_map(|it| it.split(|c: char| !c.is_alphanumeric()).next());
        let root = inputs.paths.get_mut(&self.session.manifest.root);
        if let Some(known) = root.and_then(|it| it.extensions.as_mut()) {
            known.extend(extensions.map(str::to_owned));
        }
    }
}

/// The words in capitals, and any word that is expanded as in a shell, a Makefile or CMake.
fn variables(text: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let (mut rest, is_word) = (text, |it: char| it.is_ascii_alphanumeric() || it == '_');
    while let Some(start) = rest.find(is_word) {
        let before = &text[..text.len() - rest.len() + start];
        let length = rest[start..].find(|it| !is_word(it));
        let word;
        (word, rest) = rest[start..].split_at(length.unwrap_or(rest.len() - start));
        let is_expanded = ["$", "$(", "${", "$ENV{"]
            .iter()
            .any(|it| before.ends_with(it));
        let is_capitals = !word.contains(|it: char| it.is_ascii_lowercase());
        if (is_expanded || is_capitals)
            && word.starts_with(|it: char| it.is_ascii_alphabetic())
            && !TRANSIENT.contains(&word)
            && !process::WITHHELD.contains(&word)
        {
            found.insert(word.to_owned());
        }
    }
    found
}
