//! Folders and root file systems.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use crate::claim::{self, Claims};
use crate::limits::Budget;
use crate::scope::{Scope, Visit, in_parallel, nested_entry};
use crate::sniff::{self, Interest};
use crate::walk::{Found, target, walk};
use crate::{Bytes, Container, Entry, Error, Format, Limits, Location, archive, image};

pub(crate) fn read<T: Send>(
    root: &Path,
    limits: &Limits,
    visit: Visit<'_, T>,
) -> Result<Container<T>, Error> {
    let mut found = walk(root, image::is_image_folder)?;
    let mut image = None;
    if image::is_image_folder(root) {
        let (budget, files) = (Budget::new(limits), image::layout_folder(root)?);
        let scope = archive::scope(root, &budget, visit);
        let read = image::read(scope, image::of_layout(&files));
        // An output folder may hold other files beside the image.
        found.retain(|it| !image::is_part_of_image(&it.path));
        if found.is_empty() {
            return read;
        }
        image = Some(nested_entry(&Location::of_file(root), read)?);
    }
    let mut claims = Claims::default();
    for found in &found {
        if let Ok(metadata) = &found.metadata
            && metadata.is_file()
            && claim::is_manifest(&found.path, metadata.len())
            && let Ok(text) = fs::read(&found.file)
        {
            claims.add_manifest(&found.path, &text);
        }
    }
    let mut entries = in_parallel(
        found,
        |found| found.metadata.as_ref().map_or(0, Metadata::len),
        |found| {
            if found.metadata.as_ref().is_ok_and(Metadata::is_dir) {
                let image = read(&found.file, limits, visit);
                let entry = nested_entry(&Location::of_file(&found.file), image)?;
                return Ok((found.path.clone(), entry));
            }
            let budget = Budget::new(limits);
            let mut scope = archive::scope(root, &budget, visit);
            scope.format = Format::Folder;
            scope.claims = claims.clone();
            Ok((found.path.clone(), entry(&scope, found)?))
        },
    )?;
    entries.extend(image.map(|image| ("blobs".to_owned(), image)));
    Ok(Container {
        location: Location::of_file(root),
        format: Format::Folder,
        entries,
    })
}

fn entry<T: Send>(scope: &Scope<'_, T>, found: &Found) -> Result<Entry<T>, Error> {
    let unreadable = |error: &io::Error| Entry::Damaged(format!("cannot be read: {error}"));
    let metadata = match &found.metadata {
        Ok(metadata) => metadata,
        Err(error) => return Ok(unreadable(error)),
    };
    if metadata.is_symlink() {
        return Ok(target(&found.file).map_or_else(|e| unreadable(&e), Entry::Symlink));
    }
    if !metadata.is_file() {
        return Ok(Entry::Other);
    }
    let open = || {
        let mut file = File::open(&found.file)?;
        let interest = sniff::interest(&found.path, &sniff::head(&mut file)?);
        match interest {
            Interest::None => Ok(None),
            _ => Ok(Some((interest, Bytes::map_file(&file)?))),
        }
    };
    match open() {
        Ok(Some((interest, bytes))) => scope.examine(
            Location::of_file(&found.file),
            &found.path,
            interest,
            &bytes,
        ),
        Ok(None) => Ok(Entry::Other),
        Err(error) => Ok(unreadable(&error)),
    }
}
