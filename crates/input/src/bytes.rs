//! The contents of a file or member, held as cheaply as its size allows.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use crate::{Cause, Error, Location};

/// A larger member is unpacked to a temporary file, whose pages the kernel can take back.
const LARGEST_ON_HEAP: u64 = 128 << 20;

/// The contents of a file.
pub struct Bytes(Storage);

enum Storage {
    Heap(Vec<u8>),
    Mapped(Mmap),
}

impl Bytes {
    /// Maps a regular file. Anything else is refused unopened, since a FIFO would block for ever.
    pub fn map(path: &Path) -> Result<Self, Error> {
        let open = || {
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("not a regular file"));
            }
            Self::map_file(&File::open(path)?)
        };
        open().map_err(|error| Cause::Io(error).at(&Location::of_file(path)))
    }

    pub(crate) fn map_file(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and readers check every offset against its fixed
        // length. Like a linker, we rely on nobody rewriting an input while it is being read.
        Ok(Self(Storage::Mapped(unsafe { Mmap::map(file) }?)))
    }

    /// Unpacks all that a decoder gives, up to `most` bytes and one more, into a temporary file.
    pub(crate) fn unpack_all(decoder: &mut dyn Read, most: u64) -> Result<Self, Cause> {
        let file = tempfile::tempfile().map_err(Cause::Io)?;
        Self::spill(file, &[], &mut decoder.take(most.saturating_add(1)))
    }

    /// Unpacks a member of `size` bytes, whose `head` has been taken from `rest` already.
    pub(crate) fn unpack(head: &[u8], rest: &mut dyn Read, size: u64) -> Result<Self, Cause> {
        // Asking for a byte too many makes the decoder reach its checksum.
        let mut rest = rest.take(size.saturating_sub(head.len() as u64) + 1);
        let spill = (size > LARGEST_ON_HEAP).then(tempfile::tempfile);
        let bytes = match spill {
            Some(Ok(file)) => Self::spill(file, head, &mut rest)?,
            _ => {
                let mut heap = Vec::with_capacity(size.min(LARGEST_ON_HEAP) as usize + 1);
                heap.extend_from_slice(head);
                rest.read_to_end(&mut heap).map_err(Cause::decoding)?;
                Self(Storage::Heap(heap))
            }
        };
        if bytes.len() as u64 != size {
            return Err(Cause::Damaged(format!(
                "its contents are not the {size} bytes that its header states"
            )));
        }
        Ok(bytes)
    }

    fn spill(mut file: File, head: &[u8], rest: &mut dyn Read) -> Result<Self, Cause> {
        let full = |error: io::Error| {
            let folder = std::env::temp_dir();
            let text = format!("cannot unpack it to {}: {error}", folder.display());
            Cause::Io(io::Error::new(error.kind(), text))
        };
        file.write_all(head).map_err(full)?;
        let mut buffer = vec![0; 1 << 20];
        loop {
            match rest.read(&mut buffer).map_err(Cause::decoding)? {
                0 => break,
                // Most of a disk image is empty, and takes no room as a hole.
                count if buffer[..count].iter().all(|&byte| byte == 0) => {
                    file.seek_relative(count as i64).map_err(full)?
                }
                count => file.write_all(&buffer[..count]).map_err(full)?,
            }
        }
        let end = file.stream_position().and_then(|end| file.set_len(end));
        end.and_then(|()| Self::map_file(&file)).map_err(full)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Heap(bytes) => bytes,
            Storage::Mapped(map) => map,
        }
    }
}
