//! RPM packages.

use std::collections::HashMap;
use std::path::PathBuf;

use ::rpm::{FileFlags, FileType, IndexTag, Package};

use crate::entries::{self, Each};
use crate::limits::Budget;
use crate::scope::Scope;
use crate::{Cause, Claim, Container, Error, Format, Item, Location, names};

pub(crate) fn read<T: Send>(
    mut scope: Scope<'_, T>,
    mut bytes: &[u8],
) -> Result<Container<T>, Error> {
    let package = Package::parse(&mut bytes).map_err(|e| scope.fail(Cause::damaged(e)))?;
    if let Err(::rpm::Error::UnknownCompressorType(name)) =
        package.metadata.get_payload_compressor()
    {
        return Err(scope.fail(Cause::Unsupported(format!(
            "its payload is compressed with {name}; only gzip, bzip2, xz and zstd are read"
        ))));
    }
    admit(&package, scope.budget).map_err(|e| scope.fail(e))?;
    scope.format = Format::Package;
    if let Ok(architecture) = package.metadata.get_arch() {
        scope.claims.general = Claim::Package(architecture.to_owned());
    }
    let location = scope.location.clone();
    let entries = entries::read(&mut scope, &|each| walk(&package, &location, each))?;
    Ok(scope.finish(entries))
}

/// Holds the list of files to the limits, before anything is unpacked.
fn admit(package: &Package, budget: &Budget<'_>) -> Result<(), Cause> {
    for file in package
        .metadata
        .get_file_entries()
        .map_err(Cause::damaged)?
    {
        let size = file.size() as u64;
        budget.count(
            &file.path().to_string_lossy(),
            file.linkto().unwrap_or_default(),
            size,
        )?;
        budget.hold(size)?;
    }
    Ok(())
}

fn walk(package: &Package, location: &Location, each: Each<'_>) -> Result<(), Error> {
    let broken = |error| Cause::damaged(error).at(location);
    let inodes = inodes(package).map_err(broken)?;
    // Of the names of one inode, only one has the contents.
    let (mut links, mut stored) = (Vec::new(), HashMap::new());
    for file in package.files().map_err(broken)? {
        let file = file.map_err(broken)?;
        let (metadata, size) = (&file.metadata, file.metadata.size() as u64);
        let path =
            names::normalise(&metadata.path().to_string_lossy()).map_err(|e| e.at(location))?;
        let inode = inodes.get(&metadata.path());
        match (metadata.file_type(), file.content()) {
            (FileType::Dir, _) => {}
            (FileType::SymbolicLink, _) => {
                each(
                    &path,
                    Item::Symlink(metadata.linkto().unwrap_or_default().to_owned()),
                )?;
            }
            // The package owns such a file, and does not bring it.
            _ if metadata.flags().contains(FileFlags::GHOST) => {}
            (FileType::Regular, None | Some([])) if size > 0 => links.push((path, inode)),
            (FileType::Regular, Some(mut contents)) => {
                let item = Item::File {
                    size: contents.len() as u64,
                    executable: metadata.permissions() & 0o100 != 0,
                    contents: &mut contents,
                };
                each(&path, item)?;
                stored.extend(inode.map(|inode| (inode, path)));
            }
            _ => each(&path, Item::Special)?,
        }
    }
    for (link, inode) in links {
        let absent = || Cause::Damaged(format!("the contents of {link} are absent")).at(location);
        let target = inode.and_then(|it| stored.get(it)).ok_or_else(absent)?;
        each(&link, Item::Hardlink(target.clone()))?;
    }
    Ok(())
}

/// The device and the inode of each file, which its hard links share.
fn inodes(package: &Package) -> Result<HashMap<PathBuf, (u32, u32)>, ::rpm::Error> {
    let header = &package.metadata.header;
    let [devices, inodes] = [IndexTag::RPMTAG_FILEDEVICES, IndexTag::RPMTAG_FILEINODES]
        .map(|tag| header.get_entry_data_as_u32_array(tag).unwrap_or_default());
    let files = package.metadata.get_file_entries()?;
    let paths = files.iter().map(|file| file.path());
    Ok(paths.zip(devices.into_iter().zip(inodes)).collect())
}
