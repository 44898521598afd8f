//! One job's view of the build: its folder, its toolchain, and its placeholders' values.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugsmith_os::shell;
use plugsmith_spelling::{did_you_mean, nearest};

use super::{Session, Stop};
use crate::manifest::{Data, Mistake, Text};
use crate::plan::Cell;
use crate::platform::Platform;
use crate::stamp::{Stamp, is_clutter};
use crate::sync::locked;
use crate::words::word;
use crate::{Error, Event, Failure, pattern, template, trace};

/// One step, or the making of one cell.
pub struct Job<'a> {
    pub session: &'a Session<'a>,
    pub platform: &'a Platform,
    /// A step's is the floor.
    pub(super) variant: &'a crate::platform::Variant,
    pub(super) label: String,
    /// Its own folder. Tools write in `out` below it.
    pub(super) folder: PathBuf,
    /// Where its paths start and its programs run: the manifest's folder, or an unpacked archive.
    pub(super) root: PathBuf,
    /// The manifest's libraries that it needs.
    pub(super) links: &'a [Arc<Cell>],
}

impl Job<'_> {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The files that its link or its build system has read, as its stamps have them.
    pub fn files_read(&self) -> impl Iterator<Item = PathBuf> {
        let stamps =
            ["link", "graph", "command", "cargo"].map(|it| self.folder.join(format!("{it}.stamp")));
        let stamps = stamps
            .into_iter()
            .filter_map(|path| Stamp::<serde::de::IgnoredAny>::read(&path));
        stamps.flat_map(Stamp::files_read)
    }

    /// The prefixes of its libraries, in the order of a link.
    pub(super) fn prefixes_linked(&self) -> Vec<PathBuf> {
        let links = self.links.iter().rev();
        links.map(|cell| self.session.job(cell).prefix()).collect()
    }

    pub(super) fn out(&self) -> PathBuf {
        self.folder.join("out")
    }

    pub(super) fn explain(&self, mistake: Mistake) -> Error {
        self.session.manifest.source.explain(mistake)
    }

    /// The path from the manifest's folder where there is one, so that a command is the same in
    /// every checkout and a compiler cache knows it again.
    pub(super) fn relative(&self, path: &Path) -> String {
        let folder = self.session.folder;
        // Whole, it is recorded under the usual build folder's name, so the bytes are the same.
        let is_mapped = path.starts_with(folder)
            && !self.root().starts_with(folder)
            && folder != self.root().join(crate::folder::NAME);
        match path.strip_prefix(self.root()) {
            _ if is_mapped => word(path),
            Ok(rest) if rest.as_os_str().is_empty() => ".".to_owned(),
            Ok(rest) if word(rest).starts_with(['-', '@']) => word(&Path::new(".").join(rest)),
            Ok(rest) => word(rest),
            Err(_) => word(path),
        }
    }

    fn compiler(&self, name: &str) -> Option<Vec<String>> {
        let compiler = match name {
            "cc" => &self.platform.cc,
            "cxx" => &self.platform.cxx,
            _ => return None,
        };
        Some([compiler.as_slice(), &self.variant.flags].concat())
    }

    fn fill(&self, text: &Text) -> Result<String, Mistake> {
        template::finish(text, |name| {
            Ok(match (name, name.split_once('.')) {
                ("root", _) => word(&self.session.manifest.root),
                ("out", _) => word(&self.out()),
                ("sysroot", _) => word(self.platform.sysroot())
                    .trim_end_matches('/')
                    .to_owned(),
                ("jobs", _) => self.session.slots.count().to_string(),
                (_, Some(("step", step))) => word(&self.session.step_folder(step).join("out")),
                (_, Some(("env", variable))) => template::variable(text, variable)?,
                _ => match self.compiler(name) {
                    Some(words) => shell::join(words),
                    None => format!("{{{name}}}"),
                },
            })
        })
    }

    /// A string with its placeholders filled in.
    pub fn text(&self, text: &Text) -> Result<String, Error> {
        self.fill(text).map_err(|mistake| self.explain(mistake))
    }

    /// A list with its placeholders filled in.
    pub fn words(&self, texts: &[Text]) -> Result<Vec<String>, Error> {
        let mut words = Vec::new();
        for text in texts {
            let name = text
                .value
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            match name.and_then(|name| self.compiler(name)) {
                Some(compiler) => {
                    words.extend(compiler);
                    if !texts
                        .iter()
                        .any(|text| ["-c", "-S", "-E"].contains(&text.value.as_str()))
                    {
                        words.extend_from_slice(self.platform.toolchain.ldflags());
                    }
                }
                None => words.push(self.text(text)?),
            }
        }
        Ok(words)
    }

    /// The path of a file or folder that must be there.
    pub fn existing(&self, text: &Text) -> Result<PathBuf, Error> {
        let filled = self.text(text)?;
        let path: PathBuf = self.root().join(&filled).components().collect();
        if path.exists() {
            return Ok(path);
        }
        let siblings =
            pattern::matches(self.root(), &word(&Path::new(&filled).with_file_name("*")));
        let help = did_you_mean(nearest(&filled, siblings.iter().map(|path| word(path))))
            .unwrap_or_else(|| "paths are relative to the manifest's folder".to_owned());
        Err(self.explain(
            text.mistake(format!("`{filled}` does not exist"))
                .help(help),
        ))
    }

    /// A build system's top file, from its folder or its own path.
    pub(super) fn top_file(&self, folder: &Text, file: &str) -> Result<PathBuf, Error> {
        let bare = folder.value.strip_suffix(file).unwrap_or(&folder.value);
        self.existing(&folder.with(word(&Path::new(bare).join(file))))
    }

    /// What the patterns match, as they spell it.
    pub(super) fn list(&self, patterns: &[Text]) -> Result<Vec<Text>, Error> {
        let found = pattern::list(patterns, |pattern| {
            Ok(pattern::spelt(self.root(), &self.fill(pattern)?))
        });
        found.map_err(|mistake| self.explain(mistake))
    }

    /// The files and folders that the patterns match.
    pub fn paths(&self, patterns: &[Text]) -> Result<Vec<PathBuf>, Error> {
        Ok(self
            .list(patterns)?
            .iter()
            .map(|path| self.root().join(&path.value))
            .collect())
    }

    /// The files that the patterns match, and those in the folders that they match, less the
    /// bundles. A hidden file in such a folder counts once it is seen to be read.
    pub(super) fn files(&self, patterns: &[Text]) -> Result<Vec<PathBuf>, Error> {
        let below = |path: &PathBuf| {
            let is_input = |file: &PathBuf| {
                let mut within = file.strip_prefix(path).unwrap_or(file).iter();
                let mut outs = self
                    .session
                    .install
                    .as_deref()
                    .into_iter()
                    .chain([self.session.out]);
                let is_bundle = outs.any(|it| file.starts_with(it) && !path.starts_with(it));
                !(is_bundle || trace::is_on() && within.any(is_clutter))
            };
            let files = pattern::files_below(path).into_iter();
            files.filter(is_input).collect::<Vec<_>>()
        };
        Ok(self.paths(patterns)?.iter().flat_map(below).collect())
    }

    /// What one entry of `data`, `licenses` or `headers` matches, each with its path in that folder.
    pub fn placed(&self, entry: &Data) -> Result<Vec<plugsmith_bundle::Data>, Error> {
        let to = entry.to.as_ref().map(|to| self.text(to)).transpose()?;
        let is_pattern = entry.from.value.contains(['*', '?', '[']);
        let place = |from: PathBuf| {
            let name = from.file_name().unwrap_or_default();
            let to = match &to {
                None => PathBuf::from(name),
                Some(to)
                    if is_pattern
                        || from.is_file() && (to.ends_with('/') || to.is_empty() || to == ".") =>
                {
                    Path::new(to).join(name)
                }
                Some(to) => PathBuf::from(to),
            };
            let to: PathBuf = to.iter().filter(|part| *part != ".").collect();
            plugsmith_bundle::Data {
                to: to.to_string_lossy().into_owned(),
                from,
            }
        };
        Ok(self
            .paths(std::slice::from_ref(&entry.from))?
            .into_iter()
            .map(place)
            .collect())
    }

    pub(super) fn working(&self, verb: &str, object: &str) {
        let object = if object.is_empty() {
            self.label.clone()
        } else {
            format!("{object} for {}", self.label)
        };
        (self.session.events)(Event::Working(verb, &object));
    }

    /// Reports that the job has failed, and stops the build.
    pub(super) fn fail(&self, message: String, command: Option<String>, output: String) -> Stop {
        self.session.stop();
        let failure = Failure {
            job: self.label.clone(),
            message,
            command,
            output,
        };
        (self.session.events)(Event::Failed(&failure));
        locked(&self.session.log.failures).push(failure);
        Stop::Failed
    }
}

/// Where a library's archive is unpacked, in the job's folder. Each variant has its own copy, since
/// a build may write there.
pub const SOURCE_FOLDER: &str = "source";

impl<'a> Session<'a> {
    /// The job that makes a cell.
    pub fn job<'b>(&'b self, cell: &'b Cell) -> Job<'b> {
        let platform = self
            .platforms
            .iter()
            .find(|platform| platform.settings.name == cell.target);
        let platform = platform.unwrap_or(&self.platforms[0]);
        let folder = self
            .folder
            .join(&cell.target)
            .join(&cell.variant)
            .join(&cell.name);
        Job {
            session: self,
            platform,
            variant: platform.variant(&cell.variant),
            label: cell.label(),
            root: match cell.archive() {
                Some(_) => folder.join(SOURCE_FOLDER),
                None => self.manifest.root.clone(),
            },
            folder,
            links: &cell.links,
        }
    }
}
