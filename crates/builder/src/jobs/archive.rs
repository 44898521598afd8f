//! A library's sources, out of an archive that is pinned by its SHA-256.

use std::fs::File;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use plugsmith_input::{Bytes, Item, Limits, printable};
use plugsmith_os::At;
use sha2::{Digest, Sha256};

use super::{Done, Job};
use crate::manifest::Archive;
use crate::stamp::PendingStamp;
use crate::{Error, folder};

/// Every file gets the same time, so that Make finds none older than another.
const MODIFIED: Duration = Duration::from_secs(315_532_800);

/// Unpacks the archive as the job's root. Other sources start from an empty job folder.
pub(super) fn unpack(job: &Job<'_>, archive: &Archive) -> Done<()> {
    let file = &job.platform.archives[&archive.location.value];
    let (stamps, stamp) = (&job.session.stamps, job.folder.join("source.stamp"));
    if stamps.fresh::<()>(&stamp, &archive.sha256).is_some() && job.root().is_dir() {
        return Ok(());
    }
    job.working("Unpacking", "the sources");
    folder::remove(&job.folder)?;
    let begun = PendingStamp::new(&stamp)?;
    let refuse = |why: String| {
        Error::Input(format!(
            "the archive `{}` of {} is refused: {why}",
            archive.location, job.label
        ))
    };
    let bytes = Bytes::map(file).map_err(|error| refuse(error.to_string()))?;
    let actual = crate::stamp::hex(&Sha256::digest(&*bytes));
    if actual != archive.sha256 {
        let why = format!("its SHA-256 is {actual}, and not {}", archive.sha256);
        return Err(refuse(why).into());
    }
    let draft = job.folder.join("unpacking");
    folder::create(&draft)?;
    extract(file, &draft).map_err(refuse)?;
    let entries = std::fs::read_dir(&draft).at("read", &draft)?.flatten();
    let top = match &entries.map(|entry| entry.path()).collect::<Vec<_>>()[..] {
        [only] if only.is_dir() && !only.is_symlink() => only.clone(),
        _ => draft.clone(),
    };
    if let Some(link) = escaping_link(&top) {
        let link = link.strip_prefix(&draft).unwrap_or(&link).to_string_lossy();
        let why = format!("the link `{}` leads out of its folder", printable(&link));
        return Err(refuse(why).into());
    }
    std::fs::rename(&top, job.root()).at("write", job.root())?;
    folder::remove(&draft)?;
    Ok(stamps.finish(begun, archive.sha256.clone(), vec![file.clone()], [], ())?)
}

/// Nothing is written or read by way of a link, wherever that leads.
fn extract(file: &Path, root: &Path) -> Result<(), String> {
    let place = |name: &str| {
        let path = root.join(name);
        let mut within = path.ancestors().take_while(|it| *it != root);
        if within.any(Path::is_symlink) {
            let why = format!("`{}` is reached through a link", printable(name));
            return Err(io::Error::other(why));
        }
        std::fs::create_dir_all(path.parent().unwrap_or(root)).map(|()| path)
    };
    let each = |name: &str, item: Item<'_>| {
        let path = place(name)?;
        match item {
            Item::File {
                executable,
                contents,
                ..
            } => {
                let mut file = File::create(path)?;
                io::copy(contents, &mut file)?;
                let mode = if executable { 0o755 } else { 0o644 };
                file.set_permissions(PermissionsExt::from_mode(mode))?;
                file.set_modified(SystemTime::UNIX_EPOCH + MODIFIED)
            }
            // GNU tar writes this for a file that it was given twice.
            Item::Hardlink(target) if target == name => Ok(()),
            Item::Hardlink(target) => std::fs::hard_link(place(&target)?, path),
            Item::Symlink(target) => symlink(target, path),
            Item::Special => Err(io::Error::other("it is neither a file nor a link")),
        }
    };
    plugsmith_input::stream(file, &Limits::default(), each).map_err(|error| error.to_string())
}

/// A link may climb as far as `root` and then only descend: `..` after a name could follow another link.
fn escaping_link(root: &Path) -> Option<PathBuf> {
    let escapes = |entry: &walkdir::DirEntry| {
        std::fs::read_link(entry.path()).is_ok_and(|target| {
            let mut parts = target
                .components()
                .filter(|it| *it != Component::CurDir)
                .peekable();
            let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
            climbs >= entry.depth() || parts.any(|it| !matches!(it, Component::Normal(_)))
        })
    };
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    entries
        .flatten()
        .find(escapes)
        .map(walkdir::DirEntry::into_path)
}
