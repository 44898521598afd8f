//! Plugins that are compiled from a list of sources.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use super::compile::{Compiler, note_object};
use super::flags::{Flags, Paths};
use super::link::{archive, link};
use super::shim::Shims;
use super::{Done, Job, device};
use crate::Error;
use crate::language::Language;
use crate::plan::Cell;

/// Compiles and links a cell.
pub(super) fn make(job: &Job<'_>, cell: &Cell) -> Done<PathBuf> {
    let mut sources = Vec::new();
    for source in job
        .list(&cell.settings.sources)?
        .into_iter()
        .filter(|source| !source.value.ends_with('/'))
    {
        let language = Language::of_listed(&source).map_err(|mistake| job.explain(mistake))?;
        sources.push((job.root().join(source.value), language));
    }
    for step in job
        .session
        .plan
        .steps
        .iter()
        .filter(|step| cell.listed_steps.contains(&step.name))
    {
        let out = job.session.step_folder(&step.name.value).join("out");
        let outputs = job.words(&step.outputs)?.into_iter();
        let outputs = outputs.filter_map(|name| Some((out.join(&name), Language::of(&name)?)));
        // Device code that a step writes may be there to be embedded.
        sources.extend(outputs.filter(|(_, it)| !matches!(it, Language::Cuda | Language::Hip)));
    }
    let mut seen = HashSet::new();
    sources.retain(|(path, language)| *language != Language::Header && seen.insert(path.clone()));
    if sources.is_empty() {
        return Err(Error::Input(format!("{} has no sources to compile", job.label)).into());
    }
    // An archive serves only the objects before it.
    sources.sort_by_key(|(path, _)| path.extension() == Some(OsStr::new("a")));

    let flags = job.flags(cell, Paths::Relative)?;
    let c = Compiler::new(job, cell, &flags, false)?;
    let mut others = Vec::new();
    for language in [Language::Cxx, Language::Cuda, Language::Hip] {
        if sources.iter().any(|(_, its)| *its == language) {
            others.push((language, Compiler::beyond_c(job, cell, &flags, language)?));
        }
    }
    let is_cxx = !others.is_empty();
    let mut objects = job.session.each(&sources, |(source, language)| {
        match others.iter().find(|(its, _)| its == language) {
            Some((_, compiler)) => compiler.compile(job, source, *language),
            None if *language == Language::Linked => Ok(source.clone()),
            None => c.compile(job, source, *language),
        }
    })?;
    if cell.is_static() {
        return archive(job, cell, &objects);
    }
    objects.extend(note_object(job, cell)?);
    link(job, cell, &flags, is_cxx, &objects)
}

impl Compiler {
    fn beyond_c(job: &Job<'_>, cell: &Cell, flags: &Flags, language: Language) -> Done<Self> {
        let (words, host) = match language {
            Language::Cuda => {
                let shims = Shims::write(job, cell)?;
                (device::nvcc(job, cell, &shims)?, shims.compiler(job, true))
            }
            Language::Hip => (device::hip(job, cell, flags)?, Vec::new()),
            _ => return Ok(Self::new(job, cell, flags, true)?),
        };
        let env = job.table(&cell.settings.env)?;
        Ok(Self { words, host, env })
    }

    fn new(job: &Job<'_>, cell: &Cell, flags: &Flags, is_cxx: bool) -> Result<Self, Error> {
        let (driver, own) = match is_cxx {
            true => (&job.platform.cxx, &flags.cxx),
            false => (&job.platform.cc, &flags.c),
        };
        // The manifest's folders are searched before the toolchain's, and its definitions come last.
        let mut words = vec![driver[0].clone()];
        words.extend(
            flags
                .include
                .iter()
                .flat_map(|it| ["-I".to_owned(), it.clone()]),
        );
        words.push("-O2".to_owned());
        words.extend([&driver[1..], &flags.base, &flags.common, own].concat());
        words.extend(flags.define_options());
        Ok(Self {
            words,
            host: Vec::new(),
            env: job.table(&cell.settings.env)?,
        })
    }
}
