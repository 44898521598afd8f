//! Compiles one source, unless its object is up to date.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::accesses::Accesses;
use super::flags::named_files;
use super::{Done, Job, database, depfile, note, process, reads};
use crate::folder;
use crate::language::Language;
use crate::plan::Cell;
use crate::stamp::{Inputs, PendingStamp, digest};
use crate::sync::locked;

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
    // It is C, but like assembly it is to have no launcher and no executable stack.
    compiler.compile(job, &source, Language::Assembly).map(Some)
}

/// A compiler with all the flags of one cell and language.
pub(super) struct Compiler {
    pub words: Vec<String>,
    /// The compiler that nvcc runs in its turn, with its flags.
    pub host: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Compiler {
    pub fn compile(&self, job: &Job<'_>, source: &Path, language: Language) -> Done<PathBuf> {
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
        words.extend(naming(language, &name));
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
        inputs.read(reads::dependencies(read, source, &all, job.root()));
        session
            .stamps
            .finish(begun, key, inputs, [object.clone()], ())?;
        Ok(object)
    }
}

/// nvcc names its symbols after the source's real path, and its files after its process. With
/// these it takes `seed` for both.
pub(super) fn repeatable(seed: &str) -> [String; 4] {
    [
        "--objdir-as-tempdir".to_owned(),
        format!("--frandom-seed={seed}"),
        format!("-Xcudafe=--orig_src_path_name={seed}"),
        format!("-Xcicc=--orig_src_path_name={seed}"),
    ]
}

/// The flags that give one source's device code the same names in every folder.
pub(super) fn naming(language: Language, source: &str) -> Vec<String> {
    let seed = format!("s{}", &digest(&source)[..16]);
    match language {
        Language::Cuda => repeatable(&seed).into(),
        Language::Hip => vec![format!("-cuid={seed}")],
        _ => Vec::new(),
    }
}
