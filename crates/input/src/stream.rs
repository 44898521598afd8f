//! One pass, in order, over every file of a tar archive or folder.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tar::EntryType;

use crate::limits::Budget;
use crate::sniff::{self, Archive, Compression};
use crate::{Bytes, Cause, Error, Limits, Location, names, walk};

/// The tar crate holds long names and pax records in memory, however long they claim to be.
const LARGEST_HEADER: u64 = 1 << 20;
/// The most that a decoder may use for its window, as a power of two: 8 times `xz -9`'s.
const WINDOW_LOG: u32 = 29;

/// What [`stream`] finds under a name. Folders are left out.
pub enum Item<'a> {
    /// A regular file.
    File {
        /// Its length.
        size: u64,
        /// Whether its owner may execute it.
        executable: bool,
        /// Its contents, which need not be read to the end.
        contents: &'a mut dyn Read,
    },
    /// A symbolic link, with its target as written.
    Symlink(String),
    /// Another name for the file at this path.
    Hardlink(String),
    /// A device, FIFO or socket.
    Special,
}

/// Calls `each` with the path and contents of everything in a folder or tar archive. No path is
/// absolute or holds `..`. An archive is only known to be whole once this has returned.
pub fn stream(
    path: &Path,
    limits: &Limits,
    mut each: impl FnMut(&str, Item<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    stream_with_modes(path, limits, |path, _, item| each(path, item))
}

/// As [`stream`], with each item's permission bits.
pub fn stream_with_modes(
    path: &Path,
    limits: &Limits,
    mut each: impl FnMut(&str, u32, Item<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    if path.is_dir() {
        return stream_folder(path, &mut each);
    }
    let location = Location::of_file(path);
    let bytes = Bytes::map(path)?;
    let Some(Archive::Tar(compression)) = sniff::archive(&bytes) else {
        return Err(Cause::Unsupported("not a folder or tar archive".to_owned()).at(&location));
    };
    let budget = Budget::new(limits);
    let mut each = |path: &str, mode: u32, item: Item<'_>| {
        each(path, mode, item).map_err(|error| {
            let cause = match error.raw_os_error() {
                Some(_) => Cause::Io(error),
                None => Cause::decoding(error),
            };
            cause.at(&location.of_member(path))
        })
    };
    stream_tar_with_modes(
        &location,
        compression,
        &bytes,
        &budget,
        Rooted::Refuse,
        &mut each,
    )
}

fn stream_folder(
    root: &Path,
    each: &mut dyn FnMut(&str, u32, Item<'_>) -> io::Result<()>,
) -> Result<(), Error> {
    for found in walk::walk(root, |_| false)? {
        let location = Location::of_file(&found.file);
        let result = found.metadata.and_then(|metadata| {
            let mode = metadata.permissions().mode() & 0o7777;
            if metadata.is_symlink() {
                each(&found.path, mode, Item::Symlink(walk::target(&found.file)?))
            } else if metadata.is_file() {
                let item = Item::File {
                    size: metadata.len(),
                    executable: mode & 0o100 != 0,
                    contents: &mut File::open(&found.file)?,
                };
                each(&found.path, mode, item)
            } else {
                each(&found.path, mode, Item::Special)
            }
        });
        result.map_err(|error| Cause::Io(error).at(&location))?;
    }
    Ok(())
}

/// What to do about a member whose name begins with `/`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rooted {
    /// Start at the archive's root, as `tar -x` does. Root file systems come that way.
    Accept,
    /// The same, in a layer of a container image. umoci leaves out its last padding and its end mark.
    Layer,
    Refuse,
}

pub(crate) fn stream_tar(
    location: &Location,
    compression: Compression,
    bytes: &[u8],
    budget: &Budget<'_>,
    rooted: Rooted,
    each: &mut dyn FnMut(&str, Item<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut each = |path: &str, _mode: u32, item: Item<'_>| each(path, item);
    stream_tar_with_modes(location, compression, bytes, budget, rooted, &mut each)
}

fn stream_tar_with_modes(
    location: &Location,
    compression: Compression,
    bytes: &[u8],
    budget: &Budget<'_>,
    rooted: Rooted,
    each: &mut dyn FnMut(&str, u32, Item<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let fail = |cause: Cause| cause.at(location);
    let broken = |error| fail(Cause::decoding(error));
    let mut decoder = decompress(compression, bytes).map_err(broken)?;
    let head = sniff::head(&mut decoder).map_err(broken)?;
    if !sniff::tar_checksum_holds(&head) && head != [0; 512] {
        let text = "it is compressed, but neither a tar archive nor an image; decompress it first";
        return Err(fail(Cause::Unsupported(text.to_owned())));
    }
    let allowance = Cell::new(None);
    let mut archive = tar::Archive::new(Metered {
        inner: head
            .chain(decoder)
            .chain(&ZEROS[..if rooted == Rooted::Layer { 3 * 512 } else { 0 }]),
        budget,
        allowance: &allowance,
        ended: false,
    });
    let mut entries = archive.entries().map_err(broken)?;
    loop {
        allowance.set(Some(LARGEST_HEADER));
        let Some(entry) = entries.next() else { break };
        let mut entry = entry.map_err(broken)?;
        allowance.set(None);
        let (name, size) = (names::decode(&entry.path_bytes()), entry.size());
        if rooted == Rooted::Refuse && name.starts_with('/') {
            return Err(fail(Cause::Escape(name)));
        }
        let path = names::normalise(&name).map_err(fail)?;
        let target = names::decode(&entry.link_name_bytes().unwrap_or_default());
        names::check_length(&target).map_err(fail)?;
        budget.enter(1).map_err(fail)?;
        budget.keep(path.len() + target.len()).map_err(fail)?;
        budget.unpack(size).map_err(fail)?;
        let kind = entry.header().entry_type();
        let mode = entry.header().mode().unwrap_or_default() & 0o7777;
        let mut contents = Whole(entry.by_ref().take(size));
        let item = match kind {
            _ if path.is_empty() || name.ends_with('/') => None,
            EntryType::Directory | EntryType::XGlobalHeader => None,
            EntryType::Symlink => Some(Item::Symlink(target)),
            EntryType::Link => Some(Item::Hardlink(names::normalise(&target).map_err(fail)?)),
            EntryType::Char | EntryType::Block | EntryType::Fifo => Some(Item::Special),
            // POSIX has a reader take a type that it does not know for a regular file.
            _ => Some(Item::File {
                size,
                executable: mode & 0o100 != 0,
                contents: &mut contents,
            }),
        };
        if let Some(item) = item {
            each(&path, mode, item)?;
        }
        io::copy(&mut contents, &mut io::sink()).map_err(broken)?;
    }
    let mut rest = archive.into_inner();
    if rest.ended {
        return Err(fail(Cause::damaged("the tar archive has no end mark")));
    }
    // The compressor's checksum comes after the padding, which some writers make very long.
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = rest.inner.read(&mut buffer).map_err(broken)?;
        if count == 0 {
            return Ok(());
        }
        budget.unpack(count as u64).map_err(fail)?;
        // `tar -i` would unpack what follows, and we would have passed it unseen.
        if buffer[..count] != ZEROS[..count] {
            return Err(fail(Cause::damaged(
                "data follows the tar archive's end mark",
            )));
        }
    }
}

static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

pub(crate) fn decompress<'a>(
    compression: Compression,
    bytes: &'a [u8],
) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        Compression::None => Box::new(bytes),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(bytes)),
        Compression::Xz => {
            use liblzma::stream::{CONCATENATED, Stream};
            let stream = Stream::new_stream_decoder(1 << WINDOW_LOG, CONCATENATED)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(bytes, stream))
        }
        Compression::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(bytes)?;
            decoder.window_log_max(WINDOW_LOG)?;
            Box::new(decoder)
        }
    })
}

/// What a file is once it is decompressed, if it is compressed at all.
pub(crate) fn plain_format(bytes: &[u8]) -> Option<Archive> {
    let decoder = match sniff::archive(bytes)? {
        Archive::Tar(compression) => decompress(compression, bytes).ok()?,
        other => return Some(other),
    };
    // Damage further on is for the reader to report.
    let mut head = Vec::new();
    let _ = decoder.take(2048).read_to_end(&mut head);
    sniff::archive(&head)
}

/// Holds headers to the limits, and notices the end of the stream.
struct Metered<'a, R> {
    inner: R,
    budget: &'a Budget<'a>,
    /// What is left for the header that is being read. Contents are charged by their stated size.
    allowance: &'a Cell<Option<u64>>,
    ended: bool,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.ended |= count == 0 && !buffer.is_empty();
        if let Some(allowance) = self.allowance.get() {
            let Some(left) = allowance.checked_sub(count as u64) else {
                let text = "a member's header is larger than the limit of 1 MiB";
                return Err(io::Error::other(Cause::Limit(text.to_owned())));
            };
            self.allowance.set(Some(left));
            self.budget.unpack(count as u64).map_err(io::Error::other)?;
        }
        Ok(count)
    }
}

/// A member that fails if it ends early.
struct Whole<R>(io::Take<R>);

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::Error::other("the archive ends within a member"))
            }
            count => Ok(count),
        }
    }
}
