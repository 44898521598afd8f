//! Plugins that are compiled from a list of sources, through the `cc` crate.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::accesses::Accesses;
use super::flags::{Flags, Paths, named_files};
use super::shim::Shims;
use super::{Done, Job, database, depfile, device, locked, note, process, reads};
use crate::manifest::{Mistake, Text};
use crate::plan::Cell;
use crate::stamp::{Inputs, PendingStamp, digest};
use crate::{Error, folder};

/// What a file in `sources` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Cuda,
    Hip,
    /// Assembly, with or without the preprocessor.
    Assembly,
    /// An object or a static library.
    Linked,
    Header,
}

impl Language {
    pub(super) fn of(path: &str) -> Option<Self> {
        Some(match Path::new(path).extension()?.to_str()? {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" | "C" => Self::Cxx,
            "cu" => Self::Cuda,
            "hip" => Self::Hip,
            "s" | "S" | "sx" => Self::Assembly,
            "o" | "a" => Self::Linked,
            "h" | "hh" | "hpp" | "hxx" | "cuh" | "inc" | "inl" => Self::Header,
            _ => return None,
        })
    }

    pub(crate) fn of_listed(source: &Text) -> Result<Self, Mistake> {
        let help = match Path::new(&source.value).extension() {
            Some(_) => "shaders and other languages are compiled in a `[step.NAME]`".to_owned(),
            None => format!("a folder's sources are `{source}/*.c`"),
        };
        Self::of(&source.value).ok_or_else(|| {
            source
                .mistake(format!(
                    "`{source}` is not C, C++, CUDA, HIP, assembly, an object or a static library"
                ))
                .help(help)
        })
    }
}

/// Whether a source is C++. `None` for a word that names no source.
pub(super) fn is_cxx(word: &str) -> Option<bool> {
    match Language::of(word)? {
        Language::C | Language::Assembly => Some(false),
        Language::Cxx | Language::Cuda | Language::Hip => Some(true),
        Language::Linked | Language::Header => None,
    }
}

/// Whether an entry of `sources` is C++. `None` for a pattern that leaves it open.
pub fn may_be_cxx(entry: &str) -> Option<bool> {
    Language::of(entry).map(|_| is_cxx(entry) == Some(true))
}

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

/// An object that holds the cell's `.note.dlopen`, if it has any `dlopen` dependencies.
pub(super) fn note_object(job: &Job<'_>, cell: &Cell) -> Done<Option<PathBuf>> {
    if cell.settings.dlopen.is_empty() {
        return Ok(None);
    }
    let source = job.folder.join("dlopen-note.c");
    folder::update(&source, note::source(&cell.settings.dlopen))?;
    let compiler = Compiler {
        words: [
            job.platform.cc.as_slice(),
            &job.variant.flags,
            &["-fPIC".into(), "-g0".into()],
        ]
        .concat(),
        host: Vec::new(),
        env: Vec::new(),
    };
    compiler.compile(job, &source, Language::Assembly).map(Some)
}

/// A compiler with all the flags of one cell and language.
struct Compiler {
    words: Vec<String>,
    /// The compiler that nvcc runs in its turn, with its flags.
    host: Vec<String>,
    env: Vec<(String, String)>,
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
        let words = if is_cxx {
            &job.platform.cxx
        } else {
            &job.platform.cc
        };
        let mut build = job.platform.builder.clone();
        build
            .cpp(is_cxx)
            .compiler(&words[0])
            .flag("-O2")
            .flags(&words[1..])
            .flags(&flags.base);
        build
            .includes(&flags.include)
            .flags(&flags.common)
            .flags(if is_cxx { &flags.cxx } else { &flags.c });
        for (name, value) in &flags.defines {
            build.define(name, value.as_str());
        }
        let tool = build.try_get_compiler();
        let tool =
            tool.map_err(|error| Error::Input(format!("cannot use {}: {error}", words[0])))?;
        let words = [tool.path().as_os_str()]
            .into_iter()
            .chain(tool.args().iter().map(AsRef::as_ref));
        Ok(Self {
            words: words
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
            host: Vec::new(),
            env: job.table(&cell.settings.env)?,
        })
    }

    fn compile(&self, job: &Job<'_>, source: &Path, language: Language) -> Done<PathBuf> {
        let session = job.session;
        let name = job.relative(source);
        // Files of one name in two folders need two objects.
        let file_name = source.file_name().unwrap_or_default().to_string_lossy();
        let stem = job
            .folder
            .join("objects")
            .join(format!("{}-{file_name}", &digest(&name)[..8]));
        let [object, depfile, stamp] =
            ["o", "d", "stamp"].map(|suffix| PathBuf::from(format!("{}.{suffix}", stem.display())));

        let mut words = self.words.clone();
        words.extend(device::naming(language, &name));
        words.extend([
            "-c".into(),
            name.clone(),
            "-o".into(),
            job.relative(&object),
        ]);
        locked(&session.log.compilations).push(database::Entry {
            directory: job.root().to_owned(),
            file: name.clone(),
            output: job.relative(&object),
            arguments: words.clone(),
            rank: job.variant.rank,
            job: job.folder.clone(),
        });
        let key = digest(&(
            &words,
            &self.host,
            &self.env,
            job.platform.toolchain.identity(),
            process::tracked_environment(),
        ));
        if session.stamps.fresh::<()>(&stamp, &key).is_some() {
            return Ok(object);
        }

        let _slot = session.slots.take()?;
        session.proceed()?;
        job.working(
            "Compiling",
            if source.starts_with(&job.folder) {
                &file_name
            } else {
                &name
            },
        );
        let begun = PendingStamp::new(&stamp)?;
        folder::remove(&depfile)?;
        let all = [self.host.as_slice(), &self.words].concat();
        let mut inputs = Inputs::from(named_files(&all[1..], job.root()));
        let unlaunched = words.clone();
        if source.extension() != Some(OsStr::new("s")) {
            words.extend(["-MD".into(), "-MF".into(), job.relative(&depfile)]);
        }
        if language == Language::Assembly {
            // Assembly that says nothing of its stack would ask for an executable one.
            words.push("-Wa,--noexecstack".into());
        } else if language != Language::Cuda {
            // A cache would not see the flags in nvcc's script for the host compiler.
            words.splice(0..0, session.launcher.iter().cloned());
        }
        let mut command = job.command(&words);
        command.envs(self.env.iter().cloned());
        let trace = job.execute(&words, command, &format!("compiling {name}"))?;
        inputs.merge(Accesses::new(job, &trace).inputs());
        // A launcher may have answered from its cache, or had another process compile.
        if !words.starts_with(&unlaunched) {
            inputs.merge(job.scan(&unlaunched, job.root(), &self.env)?);
        }
        let read = depfile::read(&depfile, job.root());
        job.check_headers(read.iter())?;
        inputs.read(reads::inputs(read, source, &all, job.root()));
        session
            .stamps
            .finish(begun, key, inputs, [object.clone()], ())?;
        Ok(object)
    }
}

/// The compiler's flags go to the link too, for `-fopenmp`, `-flto` and the like; but not all.
fn for_link(flags: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            // These are for the compiler alone, and so is the word after them.
            "-x" | "-mllvm" | "-Xclang" | "-Xassembler" | "-Xpreprocessor" => drop(flags.next()),
            // These link in a constructor that flushes denormals in the whole host process.
            "-Ofast" | "-ffast-math" | "-funsafe-math-optimizations" => {}
            _ if ["-x", "-Werror", "-Wa,"]
                .iter()
                .any(|start| flag.starts_with(start)) => {}
            _ => kept.push(flag.clone()),
        }
    }
    kept
}

fn link(
    job: &Job<'_>,
    cell: &Cell,
    flags: &Flags,
    is_cxx: bool,
    objects: &[PathBuf],
) -> Done<PathBuf> {
    let library = job.out().join(cell.file_name());
    let mut words = if is_cxx {
        job.platform.cxx.clone()
    } else {
        job.platform.cc.clone()
    };
    words.extend(flags.base.iter().cloned());
    words.extend(for_link(&flags.common));
    words.extend(for_link(if is_cxx { &flags.cxx } else { &flags.c }));
    words.extend([
        "-shared".to_owned(),
        format!("-Wl,-soname,{}", cell.file_name()),
    ]);
    words.extend(flags.link.iter().cloned());
    words.extend(objects.iter().map(|object| job.relative(object)));
    words.extend(flags.libraries.iter().cloned());
    let inputs = job.linked_files(&words[1..], job.root());
    words.extend(["-o".to_owned(), job.relative(&library)]);
    write_library(job, cell, &words, inputs)
}

fn archive(job: &Job<'_>, cell: &Cell, objects: &[PathBuf]) -> Done<PathBuf> {
    if let Some(inner) = objects
        .iter()
        .find(|it| it.extension() == Some(OsStr::new("a")))
    {
        return Err(Error::Input(format!(
            "the static library {} cannot hold {}\n  help: name that in `link`",
            job.label,
            job.relative(inner)
        ))
        .into());
    }
    let ar = job.platform.toolchain.tool("ar").ok_or_else(|| {
        Error::Input(format!(
            "the toolchain has no `ar`, which {} needs",
            job.label
        ))
    })?;
    let library = job.relative(&job.out().join(cell.file_name()));
    let mut words = vec![super::word(ar), "qcsD".to_owned(), library];
    words.extend(objects.iter().map(|object| job.relative(object)));
    write_library(job, cell, &words, objects.to_vec())
}

/// Runs the command that writes the cell's library, unless that is up to date.
fn write_library(
    job: &Job<'_>,
    cell: &Cell,
    words: &[String],
    inputs: Vec<PathBuf>,
) -> Done<PathBuf> {
    let session = job.session;
    let library = job.out().join(cell.file_name());
    let stamp = job.folder.join("link.stamp");
    let env = job.table(&cell.settings.env)?;
    let key = digest(&(
        &words,
        &env,
        job.platform.toolchain.identity(),
        process::tracked_environment(),
    ));
    if session.stamps.fresh::<()>(&stamp, &key).is_none() {
        let _slot = session.slots.take()?;
        job.working("Linking", "");
        let begun = PendingStamp::new(&stamp)?;
        folder::remove(&job.out())?;
        folder::create(&job.out())?;
        let mut command = job.command(words);
        command.envs(env);
        let trace = job.execute(words, command, "linking")?;
        let mut seen = Accesses::new(job, &trace).inputs();
        seen.read(inputs);
        session
            .stamps
            .finish(begun, key, seen, [library.clone()], ())?;
    }
    Ok(library)
}
