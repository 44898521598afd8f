//! Images of whole systems: container images, file systems, and disks with partitions.

mod disk;
mod ext4;
mod file;
mod layers;
mod oci;
mod squashfs;

use std::collections::BTreeMap;

pub(crate) use file::{of_file, unwrapped};
pub use oci::is_image_folder;
pub(crate) use oci::{is_part_of_image, layout_folder, of_layout};

use crate::entries::{self, Each};
use crate::limits::Budget;
use crate::scope::Scope;
use crate::sniff::{self, Archive};
use crate::{CONTAINER_MARK, Cause, Container, Entry, Error, Format, Item, Location};

/// One tree of files in an image.
#[derive(Clone)]
pub(crate) enum Root<'a> {
    /// Tar archives, the lowest first, and the container's `LD_LIBRARY_PATH`.
    Layers(Vec<&'a [u8]>, String),
    Ext4(&'a [u8]),
    Squashfs(&'a [u8]),
    /// A partition, and the one that is mounted at its `/usr`.
    Split(Box<[Self; 2]>),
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
            Self::Layers(layers, library_path) => {
                layers::walk(layers, location, budget, each)?;
                let mark = Item::File {
                    size: library_path.len() as u64,
                    executable: false,
                    contents: &mut library_path.as_bytes(),
                };
                each(CONTAINER_MARK, mark)
            }
            Self::Ext4(bytes) => ext4::walk(bytes, location, budget, each),
            Self::Squashfs(bytes) => squashfs::walk(bytes, location, budget, each),
            Self::Split(parts) => {
                parts[0].walk(location, budget, each)?;
                parts[1].walk(location, budget, &mut |path, item| match item {
                    Item::Hardlink(to) => {
                        each(&format!("usr/{path}"), Item::Hardlink(format!("usr/{to}")))
                    }
                    item => each(&format!("usr/{path}"), item),
                })
            }
        }
    }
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
