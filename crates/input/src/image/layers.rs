//! The file system that a container image's layers add up to (OCI Image Format, "Image Layer
//! Filesystem Changeset"). They are read from the top, so that nothing hidden is unpacked.

use std::collections::{HashMap, HashSet};

use crate::entries::Each;
use crate::limits::Budget;
use crate::sniff::{self, Archive};
use crate::stream::{Rooted, stream_tar};
use crate::{Cause, Error, Item, Location, names};

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// What some layers hide of those below them.
#[derive(Default)]
struct Whiteouts {
    /// These paths, with all that lies in them.
    gone: HashSet<String>,
    /// What lies in these folders.
    emptied: HashSet<String>,
    /// A file in the place of one of these.
    folders: HashSet<String>,
}

impl Whiteouts {
    fn hides(&self, path: &str) -> bool {
        let mut above = ancestors(path);
        self.gone.contains(path)
            || self.folders.contains(path)
            || above.any(|folder| self.gone.contains(folder) || self.emptied.contains(folder))
    }

    /// Says whether the name is a whiteout, and so no file.
    fn add(&mut self, path: &str) -> bool {
        let (folder, name) = names::split(path);
        for folder in ancestors(path) {
            if !self.folders.contains(folder) {
                self.folders.insert(folder.to_owned());
            }
        }
        match name.strip_prefix(WHITEOUT) {
            Some(_) if name == OPAQUE => self.emptied.insert(folder.to_owned()),
            Some(hidden) => self
                .gone
                .insert(format!("{}{hidden}", &path[..path.len() - name.len()])),
            None => self.gone.insert(path.to_owned()),
        };
        name.starts_with(WHITEOUT)
    }

    fn extend(&mut self, other: Self) {
        self.gone.extend(other.gone);
        self.emptied.extend(other.emptied);
        self.folders.extend(other.folders);
    }
}

/// The folders above a path, up to the root.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let above = |path: &&'_ str| (!path.is_empty()).then(|| path.rfind('/').unwrap_or(0));
    std::iter::successors(Some(path), move |path| above(path).map(|end| &path[..end])).skip(1)
}

pub(super) fn walk(
    layers: &[&[u8]],
    location: &Location,
    budget: &Budget<'_>,
    each: Each<'_>,
) -> Result<(), Error> {
    let mut whiteouts = Whiteouts::default();
    for &bytes in layers.iter().rev() {
        // A layer that changes nothing is only a tar archive's end mark.
        if bytes.iter().all(|&byte| byte == 0) {
            continue;
        }
        let Some(Archive::Tar(compression)) = sniff::archive(bytes) else {
            return Err(Cause::damaged("a layer is not a tar archive").at(location));
        };
        let stream =
            |each: Each<'_>| stream_tar(location, compression, bytes, budget, Rooted::Layer, each);
        let mut own = Whiteouts::default();
        // The visible names of files whose first name is hidden.
        let mut survivors: HashMap<String, Vec<String>> = HashMap::new();
        stream(&mut |path, item| match item {
            _ if own.add(path) || whiteouts.hides(path) => Ok(()),
            Item::Hardlink(target) if whiteouts.hides(&target) => {
                survivors.entry(target).or_default().push(path.to_owned());
                Ok(())
            }
            item => each(path, item),
        })?;
        if !survivors.is_empty() {
            stream(&mut |path, item| {
                let Some((first, others)) = survivors.get(path).and_then(|it| it.split_first())
                else {
                    return Ok(());
                };
                each(first, item)?;
                (others.iter()).try_for_each(|other| each(other, Item::Hardlink(first.clone())))
            })?;
        }
        whiteouts.extend(own);
    }
    Ok(())
}
