//! Unpacks what a dynamic loader would read of an image, so that it can serve as a sysroot.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::entries::Each;
use crate::image::{self, Roots};
use crate::limits::Budget;
use crate::sniff::{self, Archive, Interest};
use crate::stream::{Rooted, stream_tar};
use crate::{Bytes, Cause, Error, Item, Limits, Location, names};

/// Writes the binaries, links and loader configuration of a container image, a file system, a disk
/// image or a tar archive into the empty folder `into`. Nothing is written through a link.
///
/// Of several platforms, the one is taken that has this `architecture`, as OCI spells it.
pub fn unpack_sysroot(
    image: &Path,
    architecture: Option<&str>,
    into: &Path,
    limits: &Limits,
) -> Result<(), Error> {
    let location = Location::of_file(image);
    let (mut links, mut symlinks) = (Vec::new(), Vec::new());
    let folder_for = |path: &str| fs::create_dir_all(into.join(names::split(path).0));
    walk(
        image,
        architecture,
        &Budget::new(limits),
        &mut |path, item| {
            let written = match item {
                Item::File { contents, .. } => write(into, path, contents),
                Item::Hardlink(target) => {
                    folder_for(path).map(|()| links.push((into.join(target), into.join(path))))
                }
                Item::Symlink(target) => {
                    folder_for(path).map(|()| symlinks.push((target, into.join(path))))
                }
                Item::Special => Ok(()),
            };
            written.map_err(|error| Cause::Io(error).at(&location.of_member(path)))
        },
    )?;
    // Every folder exists by now, so no link is followed on the way to another.
    let free = |path: &Path| path.symlink_metadata().is_err();
    let links = links
        .iter()
        .filter(|(target, path)| target.is_file() && free(path));
    let made = links.map(|(target, path)| fs::hard_link(target, path));
    let symlinks = symlinks
        .iter()
        .rev()
        .filter(|(target, path)| !target.is_empty() && free(path));
    let made = made.chain(symlinks.map(|(target, path)| std::os::unix::fs::symlink(target, path)));
    made.collect::<io::Result<()>>()
        .and_then(|()| lift_top(into))
        .map_err(|error| Cause::Io(error).at(&location))
}

/// If the root file system lies in the only folder, makes links at the top to what that holds.
fn lift_top(into: &Path) -> io::Result<()> {
    let found = fs::read_dir(into)?.collect::<io::Result<Vec<_>>>()?;
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir());
    let [top] = &found[..] else { return Ok(()) };
    let (name, top) = (top.file_name(), top.path());
    let is_root = is_folder(&top) && ["usr", "lib"].iter().any(|it| is_folder(&top.join(it)));
    if !is_root || name == "usr" || name == "system" {
        return Ok(());
    }
    for inner in fs::read_dir(top)? {
        let inner = inner?.file_name();
        if inner != name {
            std::os::unix::fs::symlink(Path::new(&name).join(&inner), into.join(inner))?;
        }
    }
    Ok(())
}

fn write(into: &Path, path: &str, contents: &mut dyn Read) -> io::Result<()> {
    let head = sniff::head(contents)?;
    if matches!(
        sniff::interest(path, &head),
        Interest::None | Interest::Archive(_) | Interest::Image
    ) {
        return Ok(());
    }
    fs::create_dir_all(into.join(names::split(path).0))?;
    io::copy(
        &mut head.chain(contents),
        &mut File::create(into.join(path))?,
    )
    .map(drop)
}

fn walk(
    image: &Path,
    architecture: Option<&str>,
    budget: &Budget<'_>,
    each: Each<'_>,
) -> Result<(), Error> {
    let location = Location::of_file(image);
    let fail = |cause: Cause| cause.at(&location);
    if image::is_image_folder(image) {
        let files = image::layout_folder(image)?;
        return walk_root(
            image::of_layout(&files),
            architecture,
            &location,
            budget,
            each,
        );
    }
    let bytes = Bytes::map(image)?;
    let plain = match sniff::archive(&bytes) {
        Some(Archive::Tar(compression)) => {
            match image::unwrapped(compression, &bytes, budget).map_err(fail)? {
                Some(plain) => plain,
                None => {
                    return stream_tar(
                        &location,
                        compression,
                        &bytes,
                        budget,
                        Rooted::Accept,
                        each,
                    );
                }
            }
        }
        Some(Archive::Ext4 | Archive::Squashfs | Archive::Disk) => None,
        _ => {
            let why = "it is not a folder, a tar archive or an image";
            return Err(fail(Cause::Unsupported(why.into())));
        }
    };
    let roots = image::of_file(plain.as_deref().unwrap_or(&bytes), budget);
    walk_root(roots, architecture, &location, budget, each)
}

/// Walks the image's only tree, or the only one for the architecture, or the only one with a C library.
fn walk_root(
    roots: Roots<'_>,
    architecture: Option<&str>,
    location: &Location,
    budget: &Budget<'_>,
    each: Each<'_>,
) -> Result<(), Error> {
    let roots = roots.map_err(|cause| cause.at(location))?.into_iter();
    let mut systems: Vec<_> = roots
        .filter_map(|(name, root)| Some((name, root.ok()?)))
        .collect();
    let suits = |name: &str| architecture.is_some_and(|it| name.split('-').nth(1) == Some(it));
    if systems.iter().any(|it| suits(&it.0)) {
        systems.retain(|it| suits(&it.0));
    }
    if systems.len() > 1 {
        let mut kept = Vec::new();
        for (name, root) in systems {
            let mut has_libc = false;
            root.walk(location, budget, &mut |path, _| {
                let name = names::split(path).1;
                has_libc |= name.starts_with("libc.so") || name.starts_with("ld-musl-");
                Ok(())
            })?;
            kept.extend(has_libc.then_some((name, root)));
        }
        systems = kept;
    }
    let why = match &systems[..] {
        [(_, root)] => return root.walk(location, budget, each),
        [] => "it holds no root file system that can be read".to_owned(),
        several => {
            let names: Vec<_> = several.iter().map(|it| it.0.as_str()).collect();
            format!(
                "it holds several systems ({}); name the device's board or CPU, or export the one that is the device's",
                names.join(", ")
            )
        }
    };
    Err(Cause::Unsupported(why).at(location))
}
