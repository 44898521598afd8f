//! Cache entries that are made of files with known hashes.

use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::lock::{Contents, Pin, Request};
use crate::{Error, Result, Setup, hash, store};

/// Where files come from, and how they become a folder.
pub(crate) trait Source {
    /// The cache's folder for such entries, and the start of their names.
    fn category(&self) -> (&str, &str);

    fn request(&self) -> Request;

    /// What else decides the folder's contents.
    fn layout(&self) -> String {
        String::new()
    }

    /// Whether the files of a larger request serve as well.
    fn may_have_more(&self) -> bool {
        false
    }

    /// Chooses the files, as the source has them today.
    fn resolve(&self, setup: &Setup) -> Result<Vec<Pin>>;

    /// Makes in `draft` what is to lie at `path`. A file with another hash is refused.
    fn fill(&self, pins: &[Pin], draft: &Path, path: &Path, setup: &Setup) -> Result<()>;
}

/// The folder for a source's request, with its files: those of the project's lock, or else the ones
/// that the cache has for that request, or else today's.
pub(crate) fn fetch(source: &dyn Source, setup: &Setup) -> Result<(PathBuf, Vec<Pin>)> {
    let (request, (category, start)) = (source.request(), source.category());
    let (category, layout) = (setup.root()?.join(category), source.layout());
    let path_of = |pins: &[Pin]| {
        let hashes = pins.iter().map(|pin| &pin.sha256);
        category.join(format!("{start}-{}", hash::digest(hashes.chain([&layout]))))
    };
    let lock = setup.catalog.lock();
    let (request, pins) = match lock.and_then(|it| it.pins(&request, source.may_have_more())) {
        Some(locked) => locked,
        None => {
            lock.map_or(Ok(()), |lock| lock.may_add(&request))?;
            let last = category.join(format!(
                "{start}-{}.pins",
                hash::digest([request.to_string()])
            ));
            let remembered = || {
                let mut read = Contents::parse(&fs::read_to_string(&last).ok()?).ok()?;
                let pins = read.fetched.remove(&request)?;
                (path_of(&pins).is_dir() && !lock.is_some_and(|it| it.is_updating()))
                    .then_some(pins)
            };
            let pins = match remembered() {
                Some(pins) => pins,
                None => {
                    // Held to the end, so that a set-up that waits finds the entry made.
                    let guard = (!setup.offline).then(|| store::lock(&last, setup));
                    let _guard = guard.transpose()?;
                    let pins = remembered().map_or_else(|| choose(source, setup), Ok)?;
                    make(source, &pins, path_of(&pins), setup)?;
                    let mut note = Contents::default();
                    note.fetched.insert(request.clone(), pins.clone());
                    fs::write(&last, note.text()).at("write", &last)?;
                    pins
                }
            };
            (request, pins)
        }
    };
    let path = make(source, &pins, path_of(&pins), setup)?;
    if let Some(lock) = lock {
        lock.record(request, pins.clone());
    }
    Ok((path, pins))
}

fn make(source: &dyn Source, pins: &[Pin], path: PathBuf, setup: &Setup) -> Result<PathBuf> {
    store::entry(path.clone(), setup, |draft| {
        source.fill(pins, draft, &path, setup)
    })
}

fn choose(source: &dyn Source, setup: &Setup) -> Result<Vec<Pin>> {
    let mut pins = source.resolve(setup)?;
    pins.iter_mut()
        .try_for_each(Pin::check)
        .map_err(Error::Invalid)?;
    pins.sort();
    Ok(pins)
}

/// The error for a download that is not the file that was pinned.
pub(crate) fn refused(what: &str, actual: &str, pinned: &str) -> Error {
    Error::Invalid(format!(
        "{what} is refused: its SHA-256 is {actual}, and not {pinned}"
    ))
}

/// Holds a downloaded file to its hash, and removes it if it has another.
pub(crate) fn verify(file: &Path, what: &str, pinned: &str) -> Result<()> {
    let actual = hash::sha256(file)?;
    if actual == pinned {
        return Ok(());
    }
    fs::remove_file(file).at("remove", file)?;
    Err(refused(what, &actual, pinned))
}

/// Whether a file is there, with this hash.
pub(crate) fn is_whole(file: &Path, pinned: &str) -> bool {
    hash::sha256(file).is_ok_and(|actual| actual == pinned)
}
