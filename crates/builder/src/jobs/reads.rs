//! The files that decide what a compiler writes, as far as the compiler and its command say.
//!
//! A trace knows more. This is all that is known where there is none.

use std::path::{Path, PathBuf};

use super::accesses::Accesses;
use super::{Done, Job, depfile, process};
use crate::language;
use crate::stamp::Inputs;
use crate::words::values;

/// All that decides the compilation of `source` by `words` in `directory`, given the files that
/// the compiler says it has `read`. Some of it may not exist yet.
pub fn dependencies(
    mut read: Vec<PathBuf>,
    source: &Path,
    words: &[String],
    directory: &Path,
) -> Vec<PathBuf> {
    let given = ["-iquote", "-I", "-isystem"].map(|option| values(words, option));
    let given = given.into_iter().flatten().map(|it| directory.join(it));
    let beside = source.parent().map(Path::to_owned);
    let folders: Vec<_> = beside.into_iter().chain(given).collect();
    read.extend(shadowing_paths(&read, &folders));
    read.extend(assembled(source, directory, &folders));
    read.push(source.to_owned());
    read
}

impl Job<'_> {
    /// The [`dependencies`] of a compiler's command that someone else wrote, which has run. The
    /// preprocessor is asked, since the command may list no headers, or only the project's.
    pub(super) fn scan(
        &self,
        words: &[String],
        directory: &Path,
        env: &[(String, String)],
    ) -> Done<Inputs> {
        let sources = words.iter().filter(|word| language::is_cxx(word).is_some());
        let sources: Vec<_> = sources.map(|word| directory.join(word)).collect();
        if sources.is_empty() {
            return Ok(Inputs::default());
        }
        let mut command = self.command(&without_outputs(words));
        command.args(["-M", "-w"]).envs(env.iter().cloned());
        command.current_dir(directory).env("PWD", directory);
        // A source that does not compile is compiled again whatever it read.
        let (listed, mut inputs) = match process::capture(command, |_| true) {
            Ok(ran) if ran.status.success() => {
                (ran.output, Accesses::new(self, &ran.trace).inputs())
            }
            _ => Default::default(),
        };
        let listed = depfile::prerequisites(&listed);
        let read: Vec<_> = listed.iter().map(|path| directory.join(path)).collect();
        self.check_headers(read.iter())?;
        let of = |source: &PathBuf| dependencies(read.clone(), source, words, directory);
        inputs.read(sources.iter().flat_map(of));
        Ok(inputs)
    }
}

/// A compiler's command without the options that make it write files.
fn without_outputs(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" => drop(words.next()),
            "-c" => {}
            _ if ["-o", "-M", "-Wp,-M"].iter().any(|it| word.starts_with(it)) => {}
            _ => kept.push(word.clone()),
        }
    }
    kept
}

/// Where a new header would be found before one that was read.
fn shadowing_paths(read: &[PathBuf], folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut shadowing_paths = Vec::new();
    for header in read {
        let mut is_the_systems = true;
        for (at, folder) in folders.iter().enumerate() {
            if let Ok(name) = header.strip_prefix(folder) {
                shadowing_paths.extend(folders[..at].iter().map(|earlier| earlier.join(name)));
                is_the_systems = false;
            }
        }
        // Such as `CL/cl.h`. The deeper ones are the C and C++ libraries' own.
        let name = header
            .to_str()
            .and_then(|path| Some(path.rsplit_once("/include/")?.1));
        if let Some(name) = name.filter(|name| {
            is_the_systems && name.matches('/').count() < 2 && !name.starts_with("bits/")
        }) {
            shadowing_paths.extend(folders.iter().map(|folder| folder.join(name)));
        }
    }
    shadowing_paths
}

/// The files that `.incbin` and `.include` may read, which no compiler lists.
fn assembled(source: &Path, root: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    let text = std::fs::read(source).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let operands = [".incbin", ".include"]
        .into_iter()
        .flat_map(|directive| text.split(directive).skip(1));
    let names = operands.filter_map(|rest| {
        rest.trim_start_matches([' ', '\t', '\\'])
            .strip_prefix('"')?
            .split(['"', '\\'])
            .next()
    });
    let folders = || folders.iter().map(PathBuf::as_path).chain([root]);
    names
        .flat_map(|name| folders().map(move |folder| folder.join(name)))
        .collect()
}
