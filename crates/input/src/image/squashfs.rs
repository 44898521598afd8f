//! squashfs 4.

use std::io::Cursor;
use std::path::Path;

use backhand::{FilesystemReader, InnerNode};

use crate::entries::Each;
use crate::limits::Budget;
use crate::{Cause, Error, Item, Location, names};

pub(super) fn walk(
    bytes: &[u8],
    location: &Location,
    budget: &Budget<'_>,
    each: Each<'_>,
) -> Result<(), Error> {
    let fail = |cause: Cause| cause.at(location);
    let broken = |error| fail(Cause::damaged(error));
    let text = |path: &Path| names::decode(path.as_os_str().as_encoded_bytes());
    if let Some(what) = unsupported(bytes) {
        return Err(fail(Cause::Unsupported(format!(
            "it is a squashfs {what}; only version 4 with gzip, xz, zstd or lz4 is read, so unpack it with unsquashfs"
        ))));
    }
    let system = FilesystemReader::from_reader(Cursor::new(bytes)).map_err(broken)?;
    for node in system.files() {
        let path = names::normalise(&text(&node.fullpath)).map_err(fail)?;
        match &node.inner {
            InnerNode::Dir(_) => {}
            InnerNode::Symlink(link) => {
                let target = text(&link.link);
                budget.count(&path, &target, 0).map_err(fail)?;
                each(&path, Item::Symlink(target))?;
            }
            InnerNode::File(file) => {
                let size = file.file_len() as u64;
                budget.count(&path, "", size).map_err(fail)?;
                let item = Item::File {
                    size,
                    executable: node.header.permissions & 0o100 != 0,
                    contents: &mut system.file(file).reader_checked().map_err(broken)?,
                };
                each(&path, item)?;
            }
            _ => {
                budget.count(&path, "", 0).map_err(fail)?;
                each(&path, Item::Special)?;
            }
        }
    }
    Ok(())
}

/// The superblock has the compressor at 20, and the version at 28.
fn unsupported(bytes: &[u8]) -> Option<&'static str> {
    match (bytes.get(20..22)?, bytes.get(28..30)?) {
        (_, [1..=3, 0]) => Some("of an old version"),
        ([2, 0], _) => Some("with lzma compression"),
        ([3, 0], _) => Some("with lzo compression"),
        _ => None,
    }
}
