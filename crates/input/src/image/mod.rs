//! Images of whole systems: container images, file systems, and disks with partitions.

mod disk;
mod ext4;
mod layers;
mod oci;
mod squashfs;

use std::collections::BTreeMap;

pub use oci::is_image_folder;
pub(crate) use oci::{layout_folder, of_layout};

use crate::entries::{self, Each};
use crate::limits::Budget;
use crate::scope::Scope;
use crate::sniff::{self, Archive, Compression};
use crate::stream::{decompress, plain_format};
use crate::{Bytes, Cause, Container, Entry, Error, Format, Location};

/// One tree of files in an image.
pub(crate) enum Root<'a> {
    /// Tar archives, the lowest first.
    Layers(Vec<&'a [u8]>),
    Ext4(&'a [u8]),
    Squashfs(&'a [u8]),
}

/// The platforms or partitions of an image by name, each with its tree or the reason why that is not read.
pub(crate) type Roots<'a> = Result<Vec<(String, Result<Root<'a>, &'static str>)>, Cause>;

impl<'a> Root<'a> {
    fn of_partition(bytes: &'a [u8]) -> Result<Self, &'static str> {
        match sniff::archive(bytes) {
            Some(Archive::Ext4) => Ok(Self::Ext4(bytes)),
            Some(Archive::Squashfs) => Ok(Self::Squashfs(bytes)),
            _ => Err("a partition that is neither ext2, ext3, ext4 nor squashfs"),
        }
    }

    pub fn walk(
        &self,
        location: &Location,
        budget: &Budget<'_>,
        each: Each<'_>,
    ) -> Result<(), Error> {
        match self {
            Self::Layers(layers) => layers::walk(layers, location, budget, each),
            Self::Ext4(bytes) => ext4::walk(bytes, location, budget, each),
            Self::Squashfs(bytes) => squashfs::walk(bytes, location, budget, each),
        }
    }
}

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
pub(crate) fn of_file(bytes: &[u8]) -> Roots<'_> {
    let partitions = match sniff::archive(bytes) {
        Some(Archive::Tar(_)) => return oci::of_saved(bytes),
        Some(Archive::Disk) => disk::partitions(bytes)?,
        _ => vec![(1, bytes)],
    };
    let root = |(number, bytes)| (format!("partition-{number}"), Root::of_partition(bytes));
    Ok(partitions.into_iter().map(root).collect())
}

/// An image with one tree is that tree. In any other, each is a container of its own.
pub(crate) fn read<T: Send>(
    mut scope: Scope<'_, T>,
    roots: Roots<'_>,
) -> Result<Container<T>, Error> {
    let roots = roots.map_err(|e| scope.fail(e))?;
    let readable = roots.iter().filter(|root| root.1.is_ok()).count();
    scope.format = Format::Tar;
    let mut all = BTreeMap::new();
    for (name, root) in roots {
        let root = match root {
            Ok(root) => root,
            Err(reason) => {
                all.insert(name, Entry::Skipped(reason));
                continue;
            }
        };
        let mut inner = scope.clone();
        if readable > 1 {
            inner.location = scope.location.of_member(&name);
        }
        let (location, budget) = (inner.location.clone(), inner.budget);
        let entries = entries::read(&mut inner, &|each| root.walk(&location, budget, each))?;
        match readable {
            1 => all.extend(entries),
            _ => drop(all.insert(name, Entry::Nested(Box::new(inner.finish(entries))))),
        }
    }
    Ok(scope.finish(all))
}
