//! An image that is one file, compressed or not.

use std::io::{self, Read};
use std::path::Path;

use super::{Root, Roots, disk, oci};
use crate::limits::Budget;
use crate::sniff::{self, Archive, Compression};
use crate::stream::{decompress, plain_format};
use crate::{Bytes, Cause, Item, Location};

/// Whether a tar archive or a compressed file is an image. A compressed one comes with its plain bytes.
pub(crate) fn unwrapped(
    compression: Compression,
    bytes: &[u8],
    budget: &Budget<'_>,
) -> Result<Option<Option<Bytes>>, Cause> {
    if compression == Compression::None {
        return Ok(oci::is_saved(bytes).then_some(None));
    }
    let open = || decompress(compression, bytes).map_err(Cause::decoding);
    let is_disk = matches!(
        plain_format(bytes),
        Some(Archive::Ext4 | Archive::Squashfs | Archive::Disk)
    );
    if !is_disk && !oci::begins_as_image(&mut open()?) {
        return Ok(None);
    }
    let plain = Bytes::unpack_all(&mut open()?, budget.most_unpacked())?;
    budget.unpack(plain.len() as u64)?;
    Ok((is_disk || oci::is_saved(&plain)).then_some(Some(plain)))
}

/// The trees of an image that is one plain file.
pub(crate) fn of_file<'a>(bytes: &'a [u8], budget: &Budget<'_>) -> Roots<'a> {
    let partitions = match sniff::archive(bytes) {
        Some(Archive::Tar(_)) => return oci::of_saved(bytes),
        Some(Archive::Disk) => disk::partitions(bytes)?,
        _ => vec![(1, bytes)],
    };
    let root = |(number, bytes)| (format!("partition-{number}"), Root::of_partition(bytes));
    let mut roots: Vec<_> = partitions.into_iter().map(root).collect();
    if let Some((top, usr)) = split_system(&roots, &budget.renewed())
        && let (Ok(first), Ok(second)) = (&roots[top].1, &roots[usr].1)
    {
        roots[top].1 = Ok(Root::Split(Box::new([first.clone(), second.clone()])));
        let _ = roots.remove(usr);
    }
    Ok(roots)
}

/// The only partition that lacks its `/usr`, and the only one that looks like that folder.
fn split_system(
    roots: &[(String, Result<Root<'_>, &str>)],
    budget: &Budget<'_>,
) -> Option<(usize, usize)> {
    let readable = roots.iter().enumerate();
    let readable: Vec<_> = readable
        .filter_map(|(index, it)| Some((index, it.1.as_ref().ok()?)))
        .collect();
    let (mut tops, mut usrs) = (Vec::new(), Vec::new());
    for (index, root) in readable.iter().filter(|_| readable.len() > 1) {
        let (mut has_usr, mut needs_usr, mut has_library) = (false, false, false);
        let mut look = |path: &str, item: Item<'_>| {
            has_usr |= path.starts_with("usr/");
            has_library |=
                path.starts_with("lib") && path.contains(".so") && path.matches('/').count() <= 2;
            needs_usr |= match item {
                Item::Symlink(target) => {
                    !path.contains('/') && target.trim_start_matches('/').starts_with("usr/")
                }
                Item::File { contents, .. } if path == "etc/fstab" => {
                    let table = io::read_to_string(contents.take(64 << 10)).unwrap_or_default();
                    let mut rows = table.lines().filter(|row| !row.starts_with('#'));
                    rows.any(|row| row.split_whitespace().nth(1) == Some("/usr"))
                }
                _ => false,
            };
            Ok(())
        };
        // Damage is reported when the partition is read.
        root.walk(&Location::of_file(Path::new("")), budget, &mut look)
            .ok()?;
        match (has_usr, needs_usr) {
            (false, true) => tops.push(*index),
            (false, false) if has_library => usrs.push(*index),
            _ => {}
        }
    }
    (tops.len() == 1 && usrs.len() == 1).then(|| (tops[0], usrs[0]))
}
