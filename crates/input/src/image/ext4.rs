//! ext2, ext3 and ext4.
//!
//! Files are opened by inode. Opening them by path would search a folder once for each of its files.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::Arc;

use fs_ext4::block_io::BlockDevice;
use fs_ext4::dir::{DirEntry, parse_block_verified};
use fs_ext4::file_io::{read_inline, read_with_raw_verified};
use fs_ext4::inode::Inode;
use fs_ext4::superblock::Superblock;
use fs_ext4::{Error as Damage, Filesystem};

use crate::entries::Each;
use crate::limits::Budget;
use crate::{Cause, Error, Item, Location, names};

const ROOT: u32 = 2;
/// The size of the smallest descriptor of a group of blocks.
const DESCRIPTOR: u64 = 32;

struct Blocks {
    bytes: &'static [u8],
    size: u64,
}

impl Blocks {
    /// An image is often cut after the last block that is in use, and the library refuses a short disk.
    fn new(bytes: &'static [u8]) -> Result<Self, Damage> {
        let size = bytes.len() as u64;
        let stated = Superblock::read(&Self { bytes, size })?;
        // The library takes memory for each group before it reads them.
        let has_groups =
            stated.block_group_count() <= size / DESCRIPTOR.max(stated.desc_size.into());
        let whole = stated.filesystem_bytes().filter(|_| has_groups);
        let size = size.max(whole.unwrap_or_default());
        Ok(Self { bytes, size })
    }
}

impl BlockDevice for Blocks {
    fn read_at(&self, start: u64, into: &mut [u8]) -> Result<(), Damage> {
        let rest = usize::try_from(start)
            .ok()
            .and_then(|start| self.bytes.get(start..));
        let bytes = rest.and_then(|rest| rest.get(..into.len()));
        into.copy_from_slice(bytes.ok_or(Damage::Corrupt("a block lies beyond the end"))?);
        Ok(())
    }

    fn size_bytes(&self) -> u64 {
        self.size
    }
}

struct File<'a> {
    system: &'a Filesystem,
    number: u32,
    inode: Inode,
    /// The inode as it is stored. A small file may lie in it.
    raw: Vec<u8>,
    position: u64,
}

impl<'a> File<'a> {
    fn open(system: &'a Filesystem, number: u32) -> Result<Self, Damage> {
        let (inode, raw) = system.read_inode_verified(number)?;
        Ok(Self {
            system,
            number,
            inode,
            raw,
            position: 0,
        })
    }

    fn next_bytes(&mut self, into: &mut [u8]) -> Result<usize, Damage> {
        let (system, most) = (self.system, into.len() as u64);
        let (inode, raw, number) = (&self.inode, &self.raw, self.number);
        let count = read_with_raw_verified(system, inode, raw, number, self.position, most, into)?;
        self.position += count;
        Ok(count as usize)
    }

    fn target(&self) -> Result<Vec<u8>, Damage> {
        match self.inode.has_inline_data() {
            true => read_inline(self.system, &self.inode, &self.raw),
            false => self.system.read_link(self.number),
        }
    }

    fn entries(mut self) -> Result<Vec<DirEntry>, Damage> {
        let system = self.system;
        if self.inode.has_inline_data() {
            return system.read_dir_ino(self.number);
        }
        // For other folders, the library's listing skips the checksums and refuses ext2.
        let (mut entries, mut block) = (Vec::new(), vec![0; system.sb.block_size() as usize]);
        while self.next_bytes(&mut block)? == block.len() {
            let (number, generation) = (self.number, self.inode.generation);
            let found = parse_block_verified(&block, true, number, generation, &system.csum);
            entries.extend(found?);
        }
        Ok(entries)
    }
}

impl Read for File<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.next_bytes(into).map_err(io::Error::other)
    }
}

pub(super) fn walk(
    bytes: &[u8],
    location: &Location,
    budget: &Budget<'_>,
    each: Each<'_>,
) -> Result<(), Error> {
    let fail = |cause: Cause| cause.at(location);
    let broken = |error: Damage| fail(Cause::damaged(error));
    // SAFETY: the library wants to own its reader. `system` and all that is made from it are
    // dropped before this function returns, and `each` only borrows a file for the time of a call.
    let bytes = unsafe { std::mem::transmute::<&[u8], &'static [u8]>(bytes) };
    let blocks = Arc::new(Blocks::new(bytes).map_err(broken)?);
    // The blocks are in memory, so a cache would only copy them.
    let system = Filesystem::mount_with_cache(blocks, 0).map_err(broken)?;
    let (mut folders, mut seen) = (vec![(String::new(), ROOT)], HashSet::new());
    while let Some((folder, number)) = folders.pop() {
        if !seen.insert(number) {
            return Err(broken(Damage::Corrupt("a folder has two names")));
        }
        let entries = File::open(&system, number).and_then(File::entries);
        for entry in entries.map_err(broken)? {
            if matches!(&entry.name[..], b"." | b"..") {
                continue;
            }
            let path = format!("{folder}/{}", names::decode(&entry.name));
            let path = names::normalise(&path).map_err(fail)?;
            let mut file = File::open(&system, entry.inode).map_err(broken)?;
            budget.count(&path, "", file.inode.size).map_err(fail)?;
            if file.inode.is_dir() {
                folders.push((path, entry.inode));
            } else if file.inode.is_symlink() {
                let target = names::decode(&file.target().map_err(broken)?);
                budget.keep(target.len()).map_err(fail)?;
                each(&path, Item::Symlink(target))?;
            } else if file.inode.is_file() {
                let item = Item::File {
                    size: file.inode.size,
                    executable: file.inode.mode & 0o100 != 0,
                    contents: &mut file,
                };
                each(&path, item)?;
            } else {
                each(&path, Item::Special)?;
            }
        }
    }
    Ok(())
}
