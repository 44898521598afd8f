//! The `.tar.zst`: written so that the same files give the same bytes, and unpacked safely.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use plugsmith_input::{Item, Limits};
use plugsmith_os::At;
use tar::{EntryType, Header};

use crate::Error;
use crate::error::invalid;
use crate::manifest::{self, File};
use crate::tree::{create_parent, mode, set_mode};

/// 2000-01-01. GNU tar warns about the epoch itself, and zip cannot state it.
const MODIFIED: u64 = 946_684_800;
/// The last level before zstd changes to its much slower searches.
const LEVEL: i32 = 12;
/// Wide enough to see the previous variant; a board unpacks it in 32 MiB.
const WINDOW_LOG: u32 = 25;

/// Writes `files`, which lie below `root`, in the order given and below `prefix` in the archive.
pub(crate) fn write<'a>(
    archive: &Path,
    prefix: &str,
    root: &Path,
    files: impl Iterator<Item = &'a File>,
) -> Result<(), Error> {
    let write = || {
        let mut encoder = zstd::Encoder::new(BufWriter::new(fs::File::create(archive)?), LEVEL)?;
        encoder.include_checksum(true)?;
        encoder.long_distance_matching(true)?;
        encoder.window_log(WINDOW_LOG)?;
        let mut tar = tar::Builder::new(encoder);
        let mut folders = BTreeSet::new();
        let mut binaries = BTreeMap::new();
        for file in files {
            let path = format!("{prefix}{}", file.path);
            for (end, _) in path.match_indices('/') {
                if folders.insert(path[..end].to_owned()) {
                    let mut header = header(EntryType::Directory, true, 0);
                    tar.append_data(&mut header, &path[..=end], io::empty())?;
                }
            }
            // A library that several variants have in common is stored once, as a hard link.
            if file.path.starts_with("plugins/") {
                let first = binaries.entry(&file.sha256).or_insert_with(|| path.clone());
                if *first != path {
                    let mut header = header(EntryType::Link, file.executable, 0);
                    tar.append_link(&mut header, &path, first)?;
                    continue;
                }
            }
            let contents = fs::File::open(root.join(&file.path))?;
            let size = contents.metadata()?.len();
            let mut header = header(EntryType::Regular, file.executable, size);
            tar.append_data(&mut header, &path, contents)?;
        }
        tar.into_inner()?.finish()?.flush()
    };
    Ok(write().at("write", archive)?)
}

fn header(kind: EntryType, executable: bool, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode(executable));
    header.set_size(size);
    header.set_mtime(MODIFIED);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// Unpacks a bundle below the folder `into`, and returns the bundle's own folder.
///
/// Only regular files are made, so nothing can lead out of that folder, and it appears whole or
/// not at all. It must not exist yet. The hashes are not checked: that is [`verify`](crate::verify).
pub fn unpack(archive: &Path, into: &Path) -> Result<PathBuf, Error> {
    fs::create_dir_all(into).at("create", into)?;
    let partial = tempfile::Builder::new()
        .prefix(".unpacking")
        .tempdir_in(into);
    let partial = partial.at("write to", into)?;
    let paths = unpack_files(archive, partial.path())?;
    let top = |path: &String| path.split('/').next().unwrap_or(path).to_owned();
    let tops: BTreeSet<_> = paths.iter().map(top).collect();
    let is_bundle = |top: &&String| partial.path().join(top).join(manifest::FILE_NAME).is_file();
    let Some(top) = tops.first().filter(is_bundle).filter(|_| tops.len() == 1) else {
        invalid!(
            "{} is not a bundle: it must hold one folder, with a manifest.json",
            archive.display()
        );
    };
    let folder = into.join(top);
    fs::rename(partial.path().join(top), &folder).at("create", &folder)?;
    Ok(folder)
}

/// Unpacks an archive of regular files into an empty folder, and returns their paths.
pub(crate) fn unpack_files(archive: &Path, into: &Path) -> Result<Vec<String>, Error> {
    let (mut paths, mut refusal) = (Vec::new(), None);
    let streamed = plugsmith_input::stream(archive, &Limits::default(), |path, item| {
        paths.push(path.to_owned());
        unpack_item(into, path, item).map_err(|error| {
            refusal = Some(error);
            io::ErrorKind::Other.into()
        })
    });
    refusal.map_or(Ok(()), Err)?;
    streamed?;
    Ok(paths)
}

fn unpack_item(root: &Path, path: &str, item: Item<'_>) -> Result<(), Error> {
    let to = root.join(path);
    create_parent(&to)?;
    match item {
        Item::File {
            executable,
            contents,
            ..
        } => {
            let mut file = fs::File::create_new(&to).at("unpack", Path::new(path))?;
            io::copy(contents, &mut file).at("unpack", Path::new(path))?;
            set_mode(&to, executable)
        }
        Item::Hardlink(target) => {
            Ok(fs::hard_link(root.join(target), &to).at("unpack", Path::new(path))?)
        }
        Item::Symlink(_) | Item::Special => {
            invalid!("`{path}` is a symbolic link or device, and a bundle has none")
        }
    }
}
