//! The build folder, and the few ways in which the build touches files.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::Error;

/// The build folder's name, beside the manifest.
pub const NAME: &str = ".plugsmith";

/// The file that a build locks.
pub const LOCK: &str = "plugsmith.lock";

/// The files that mark a build folder, in the order in which they are written. The last two make
/// Git and backup programs pass over it.
const MARKS: [(&str, &str); 3] = [
    (LOCK, ""),
    (".gitignore", "*\n"),
    (
        "CACHEDIR.TAG",
        "Signature: 8a477f597d28d172789f06886806bc55\n",
    ),
];

/// Whether a folder has the marks, or nothing but the beginnings of them.
fn is_ours(folder: &Path) -> Result<bool, Error> {
    let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
    let [lock, _, tag] = MARKS.map(|(name, text)| read(name).is_some_and(|it| it == text));
    let is_begun = |entry: fs::DirEntry| {
        let mark = MARKS.iter().find(|(name, _)| entry.file_name() == *name);
        lock && mark.is_some_and(|(name, text)| read(name).is_some_and(|it| text.starts_with(&it)))
    };
    let mut entries = fs::read_dir(folder).at("read", folder)?.flatten();
    Ok(lock && tag || entries.all(is_begun))
}

/// Creates the build folder. A build removes things in it, so a folder that holds someone else's
/// files gets one of ours inside.
pub fn prepare(folder: &Path) -> Result<PathBuf, Error> {
    create(folder)?;
    // Another build may be marking it at this moment, and filling it the next.
    if !is_ours(folder)? && !is_ours(folder)? {
        return prepare(&folder.join(NAME));
    }
    let folder = folder.canonicalize().at("resolve", folder)?;
    if folder.to_str().is_none() {
        return Err(Error::Input(format!(
            "the path {} is not UTF-8",
            folder.display()
        )));
    }
    for (name, text) in MARKS {
        let path = folder.join(name);
        if fs::read(&path)
            .ok()
            .is_none_or(|old| old.len() < text.len())
        {
            write(&path, text)?;
        }
    }
    Ok(folder)
}

/// Refuses a destination in a part of the build folder that builds empty.
pub fn keep_apart<'a>(
    folder: &Path,
    targets: impl Iterator<Item = &'a str>,
    destination: &Path,
) -> Result<(), Error> {
    let absolute = std::path::absolute(destination).at("resolve", destination)?;
    let real = absolute.ancestors().find_map(|existing| {
        let rest = absolute.strip_prefix(existing).ok()?;
        Some(existing.canonicalize().ok()?.join(rest))
    });
    let mut parts = targets.chain([SCRATCH, "steps", "pipes"]);
    if parts.any(|part| {
        real.as_ref()
            .is_some_and(|it| it.starts_with(folder.join(part)))
    }) {
        return Err(Error::Input(format!(
            "{} lies among the intermediate files; choose another destination",
            destination.display()
        )));
    }
    Ok(())
}

/// Locks `path` until the file is closed, which the kernel sees to however the process ends.
pub fn lock(path: &Path, before_waiting: impl FnOnce()) -> Result<File, Error> {
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .at("create", path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            before_waiting();
            file.lock().at("lock", path)?;
        }
        Err(TryLockError::Error(error)) => Err(error).at("lock", path)?,
    }
    Ok(file)
}

pub fn create(folder: &Path) -> Result<(), Error> {
    Ok(fs::create_dir_all(folder).at("create", folder)?)
}

/// Writes a file, and the folders that lead to it.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    path.parent().map_or(Ok(()), create)?;
    Ok(fs::write(path, contents).at("write", path)?)
}

/// Writes a file unless it holds this already, since other build systems go by its time.
pub fn update(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        return Ok(());
    }
    write(path, contents)
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<(), Error> {
    let is_folder = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    match if is_folder {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => Ok(other.at("remove", path)?),
    }
}

/// Where bundles are staged, in the build folder.
pub(crate) const SCRATCH: &str = "staging";
