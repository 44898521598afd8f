//! Files, folders and archives as a bounded stream of members.
//!
//! [`read`] shows every binary of an input to a visitor, in parallel, and returns a [`Container`]:
//! the input's tree with the visitor's answers in place of the bytes. [`stream`] passes over every
//! file of a tar archive or folder in order.
//!
//! Invariants: but for [`unpack_sysroot`], nothing is written but anonymous temporary files; no link is followed on the host;
//! a member's bytes live only while its visitor runs; no input panics or exceeds its [`Limits`].

mod ar;
mod archive;
mod bytes;
mod claim;
mod container;
mod entries;
mod error;
mod folder;
mod format;
mod image;
mod limits;
mod location;
mod names;
mod printable;
mod rpm;
mod scope;
mod sniff;
mod stream;
mod sysroot;
mod tarball;
mod walk;
mod zip;

use std::path::Path;

use rayon::prelude::*;

pub use bytes::Bytes;
pub use claim::{BundleClaim, Claim};
pub use container::{CONTAINER_MARK, Container, Entry, Member};
pub use error::{Cause, Error};
pub use format::{Format, Kind};
pub use image::is_image_folder;
pub use limits::Limits;
pub use location::Location;
pub use printable::printable;
pub use stream::{Item, stream, stream_with_modes};

pub use sysroot::unpack_sysroot;

/// Reads a file, folder or archive, and calls `visit` on each binary in it, from several threads.
///
/// Damage to the input itself and an exceeded limit are errors. Damage to something that merely
/// lies in it is an [`Entry::Damaged`], so that the rest can still be reported.
pub fn read<T: Send>(
    path: &Path,
    limits: &Limits,
    visit: impl Fn(&Member<'_>) -> T + Sync,
) -> Result<Container<T>, Error> {
    read_together(path, limits, one_by_one(visit))
}

/// As [`read`], but `visit` sees the binaries of a static library together, as a linker does, and
/// any other binary alone. It must give one answer for each, in their order.
pub fn read_together<T: Send>(
    path: &Path,
    limits: &Limits,
    visit: impl Fn(&[Member<'_>]) -> Vec<T> + Sync,
) -> Result<Container<T>, Error> {
    let budget = limits::Budget::new(limits);
    if path.is_dir() {
        return folder::read(path, limits, &visit);
    }
    archive::scope(path, &budget, &visit).whole_file(&Bytes::map(path)?)
}

fn one_by_one<T: Send>(
    visit: impl Fn(&Member<'_>) -> T + Sync,
) -> impl Fn(&[Member<'_>]) -> Vec<T> + Sync {
    move |members| members.par_iter().map(&visit).collect()
}

/// As [`read`], for a file that is in memory already. `path` only names it.
pub fn read_bytes<T: Send>(
    path: &Path,
    bytes: &[u8],
    limits: &Limits,
    visit: impl Fn(&Member<'_>) -> T + Sync,
) -> Result<Container<T>, Error> {
    let budget = limits::Budget::new(limits);
    archive::scope(path, &budget, &one_by_one(visit)).whole_file(bytes)
}
