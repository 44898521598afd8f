//! The cache's entries. Each is a folder that appears whole or not at all, and never changes:
//! one that has lost a file, or a part of one, is made again.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use plugsmith_os::At;

use crate::folder::{children, descendants, file_name};
use crate::hash::{digest, sha256};
use crate::{Result, Setup, watch};

/// The file in an entry that lists all the others, each after its size.
const INVENTORY: &str = ".inventory";

/// A file's SHA-256, without reading the file again if it has not changed.
pub(crate) fn known_sha256(file: &Path, setup: &Setup) -> Result<String> {
    remembered("sha256", file, setup, || sha256(file))
}

/// A fact about a file that is slow to find out. The cache keeps it, if it can, until the file changes.
pub(crate) fn remembered(
    kind: &str,
    file: &Path,
    setup: &Setup,
    find_out: impl FnOnce() -> Result<String>,
) -> Result<String> {
    let it = file.metadata().at("read", file)?;
    let status = format!(
        "{file:?} {} {} {} {}",
        it.ino(),
        it.len(),
        it.ctime(),
        it.ctime_nsec()
    );
    let Ok(folder) = setup.root().map(|root| root.join("facts")) else {
        return find_out();
    };
    let note = folder.join(digest([kind, &status]));
    // A note that was cut short lacks its line's end.
    if let Some(known) = fs::read_to_string(&note)
        .ok()
        .as_deref()
        .and_then(|it| it.strip_suffix('\n'))
    {
        return Ok(known.to_owned());
    }
    let fact = find_out()?;
    let _ = fs::create_dir_all(&folder).and_then(|()| fs::write(&note, format!("{fact}\n")));
    Ok(fact)
}

/// Holds the lock that guards `path` until it is dropped, or this process dies.
pub(crate) fn lock(path: &Path, setup: &Setup) -> Result<File> {
    let mut name = path.as_os_str().to_owned();
    name.push(".lock");
    let name = PathBuf::from(name);
    if let Some(parent) = name.parent() {
        fs::create_dir_all(parent).at("create", parent)?;
    }
    let file = File::create(&name).at("create", &name)?;
    if file.try_lock().is_err() {
        (setup.progress)(&format!("waiting for another set-up of {}", path.display()));
        file.lock().at("lock", &name)?;
    }
    Ok(file)
}

/// Makes the folder `path` with `fill`, unless it exists and is whole.
pub(crate) fn entry(
    path: PathBuf,
    setup: &Setup,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    if is_whole(&path) {
        return Ok(path);
    }
    let make = || -> Result<()> {
        let _lock = lock(&path, setup)?;
        if is_whole(&path) {
            return Ok(());
        }
        if path.exists() {
            (setup.progress)(&format!("replacing {}, which is damaged", path.display()));
        }
        let draft = draft(&path)?;
        let filled = fill(draft.path()).and_then(|()| write_inventory(draft.path()));
        // While the draft still takes up the room.
        filled.map_err(|error| watch::explain(error, "unpacking", setup))?;
        remove(&path)?;
        Ok(fs::rename(draft.path(), &path).at("rename", &path)?)
    };
    make().map_err(|error| watch::explain(error, "setting up", setup))?;
    Ok(path)
}

/// Removes an entry that was found to be damaged in a way that its inventory does not show.
pub(crate) fn discard(path: &Path, setup: &Setup) -> Result<()> {
    let _lock = lock(path, setup)?;
    (setup.progress)(&format!("replacing {}, which is damaged", path.display()));
    remove(path)
}

/// The inventory goes first, so that what an interruption leaves is not whole.
fn remove(path: &Path) -> Result<()> {
    let _ = fs::remove_file(path.join(INVENTORY));
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() => Ok(fs::remove_dir_all(path).at("remove", path)?),
        Ok(_) => Ok(fs::remove_file(path).at("remove", path)?),
        Err(_) => Ok(()),
    }
}

fn write_inventory(root: &Path) -> Result<()> {
    let mut text = String::new();
    for file in descendants(root) {
        let size = file.symlink_metadata().at("read", &file)?.len();
        let name = file.strip_prefix(root).ok().and_then(Path::to_str);
        text.extend(name.map(|name| format!("{size} {name}\0")));
    }
    let file = root.join(INVENTORY);
    Ok(fs::write(&file, text + "end").at("write", &file)?)
}

/// Whether an entry has all its files at their sizes. A process looks at each entry once.
fn is_whole(root: &Path) -> bool {
    static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let inventory = root.join(INVENTORY);
    if SEEN.lock().is_ok_and(|seen| seen.contains(root)) && inventory.exists() {
        return true;
    }
    let (Ok(text), Ok(folder)) = (fs::read_to_string(inventory), File::open(root)) else {
        return false;
    };
    let is_there = |line: &str| {
        let (size, name) = line.split_once(' ')?;
        let file = rustix::fs::statat(&folder, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
        (size.parse() == Ok(file.st_size)).then_some(())
    };
    let lines = text.strip_suffix("end").map(|it| it.split_terminator('\0'));
    let is_whole = lines.is_some_and(|mut lines| lines.all(|line| is_there(line).is_some()));
    if let (true, Ok(mut seen)) = (is_whole, SEEN.lock()) {
        seen.insert(root.to_owned());
    }
    is_whole
}

/// A temporary folder beside `path`, whose lock the caller holds. Those of interrupted runs are
/// removed; each has a name of its own because such a run's children may still be writing.
pub(crate) fn draft(path: &Path) -> Result<tempfile::TempDir> {
    let parent = path.parent().unwrap_or(path);
    let prefix = format!("{}.draft-", file_name(path));
    for stale in children(parent) {
        if file_name(&stale).starts_with(&prefix) {
            let _ = fs::remove_dir_all(stale);
        }
    }
    let readable = fs::Permissions::from_mode(0o755);
    let mut builder = tempfile::Builder::new();
    Ok(builder
        .prefix(&prefix)
        .permissions(readable)
        .tempdir_in(parent)
        .at("write to", parent)?)
}

/// A folder of small executable files, named after their contents. It takes no lock: whoever
/// loses a race to make it finds the same files there.
pub(crate) fn scripts(files: &[(String, String)], setup: &Setup) -> Result<PathBuf> {
    let parent = setup.root()?.join("bin");
    let path = parent.join(digest(files.iter().flat_map(|(name, text)| [name, text])));
    let is_there = |(name, text): &(String, String)| {
        fs::read_to_string(path.join(name)).is_ok_and(|found| found == *text)
    };
    let existed = path.exists();
    if existed && files.iter().all(is_there) {
        return Ok(path);
    }
    if existed {
        remove(&path)?;
    }
    fs::create_dir_all(&parent).at("create", &parent)?;
    let mut builder = tempfile::Builder::new();
    builder.permissions(fs::Permissions::from_mode(0o755));
    let draft = builder.tempdir_in(&parent).at("write to", &parent)?;
    for (name, text) in files {
        let file = draft.path().join(name);
        fs::write(&file, text).at("write", &file)?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755))
            .at("set the mode of", &file)?;
    }
    match fs::rename(draft.path(), &path) {
        Err(_) if path.is_dir() => {}
        other => other.at("create", &path)?,
    }
    Ok(path)
}

/// A sysroot with nothing in it.
pub(crate) fn empty(setup: &Setup) -> Result<PathBuf> {
    let path = setup.root()?.join("sysroot/empty");
    fs::create_dir_all(&path).at("create", &path)?;
    Ok(path)
}
