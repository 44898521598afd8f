//! Zip archives: wheels, AARs and APKs among them.

use std::io::{Cursor, Read};

use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};
use zip::result::ZipError;

use crate::claim;
use crate::scope::{Scope, in_parallel};
use crate::sniff::Compression;
use crate::{Cause, Container, Entry, Error, Format, names, tarball};

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

struct Listed {
    index: usize,
    path: String,
    size: u64,
    is_symlink: bool,
}

pub(crate) fn read<T: Send>(mut scope: Scope<'_, T>, bytes: &[u8]) -> Result<Container<T>, Error> {
    let mut zip = open(bytes).map_err(|e| scope.fail(e))?;
    let listed = list(&scope, &mut zip).map_err(|e| scope.fail(e))?;
    identify(&mut scope, &mut zip, &listed).map_err(|e| scope.fail(e))?;
    claim_conda(&mut scope, &mut zip, &listed)?;
    let entries = in_parallel(
        listed,
        |member| member.size,
        |member| Ok((member.path.clone(), entry(&scope, zip.clone(), member)?)),
    )?;
    Ok(scope.finish(entries))
}

fn open(bytes: &[u8]) -> Result<Zip<'_>, Cause> {
    // The end record is 22 bytes and a comment (APPNOTE 4.3.16). The zip crate would search the
    // whole of a truncated file, and might settle for the record of an archive stored in it.
    let tail = &bytes[bytes.len().saturating_sub(22 + 0xffff)..];
    if !tail.windows(4).any(|window| window == b"PK\x05\x06") {
        return Err(Cause::damaged("the zip archive has no end record"));
    }
    let config = Config {
        archive_offset: ArchiveOffset::Known(0),
    };
    let zip = ZipArchive::with_config(config, Cursor::new(bytes)).map_err(cause)?;
    if zip.offset() != 0 {
        return Err(Cause::damaged("the zip archive's directory is misplaced"));
    }
    Ok(zip)
}

/// Holds the directory to the limits, before anything is inflated.
fn list<T>(scope: &Scope<'_, T>, zip: &mut Zip<'_>) -> Result<Vec<Listed>, Cause> {
    scope.budget.enter(zip.len() as u64)?;
    let mut listed = Vec::new();
    for index in 0..zip.len() {
        let file = zip.by_index_raw(index).map_err(cause)?;
        // Some Windows archivers write backslashes, and unzip takes them for separators.
        let path = names::normalise(&file.name().replace('\\', "/"))?;
        scope.budget.keep(path.len())?;
        scope.budget.unpack(file.size())?;
        if !file.is_dir() && !path.is_empty() {
            listed.push(Listed {
                index,
                path,
                size: file.size(),
                is_symlink: file.is_symlink(),
            });
        }
    }
    Ok(listed)
}

/// Settles the format and the claims.
fn identify<T: Send>(
    scope: &mut Scope<'_, T>,
    zip: &mut Zip<'_>,
    listed: &[Listed],
) -> Result<(), Cause> {
    let name = scope.name();
    let wheel_metadata = listed.iter().find(|member| {
        let (folder, name) = names::split(&member.path);
        name == "WHEEL" && folder.ends_with(".dist-info") && !folder.contains('/')
    });
    let android = [".aar", ".apk", ".aab"].iter().any(|s| name.ends_with(s))
        || listed.iter().any(|m| m.path == "AndroidManifest.xml");
    scope.format = if name.ends_with(".whl") || wheel_metadata.is_some() {
        Format::Wheel
    } else if android {
        Format::Android
    } else {
        Format::Zip
    };
    // Installers go by the name, so it comes first.
    let mut tags = claim::of_wheel_name(&name);
    if let (None, Some(member)) = (&tags, wheel_metadata) {
        tags = claim::of_wheel_metadata(&names::decode(&start(zip, member, 64 << 10)?));
    }
    if let Some(tags) = tags {
        scope.claims.general = tags;
    }
    for member in listed {
        if claim::is_manifest(&member.path, member.size) {
            let text = start(zip, member, member.size)?;
            if scope.claims.add_manifest(&member.path, &text) {
                scope.budget.keep_parsed(&text)?;
            }
        }
    }
    Ok(())
}

/// A `.conda` file has its index in one tar archive, and its files in another.
fn claim_conda<T: Send>(
    scope: &mut Scope<'_, T>,
    zip: &mut Zip<'_>,
    listed: &[Listed],
) -> Result<(), Error> {
    let is_info = |it: &&Listed| it.path.starts_with("info-") && it.path.ends_with(".tar.zst");
    let is_conda = listed.iter().any(|it| it.path == "metadata.json");
    let Some(member) = listed.iter().find(is_info).filter(|_| is_conda) else {
        return Ok(());
    };
    let mut file = zip
        .by_index(member.index)
        .map_err(|e| scope.fail(cause(e)))?;
    if let (_, Some(info)) = scope.take(&member.path, member.size, &mut file)? {
        let index = [claim::CONDA_INDEX];
        for (path, text) in tarball::collect(scope, Compression::Zstd, &info, &index, 1 << 20)? {
            scope.claims.add_manifest(&path, &text);
        }
    }
    Ok(())
}

fn entry<T: Send>(
    scope: &Scope<'_, T>,
    mut zip: Zip<'_>,
    member: &Listed,
) -> Result<Entry<T>, Error> {
    let fail = |cause: Cause| cause.at(&scope.location.of_member(&member.path));
    if member.is_symlink {
        let target = names::decode(&start(&mut zip, member, 8 << 10).map_err(fail)?);
        names::check_length(&target).map_err(fail)?;
        scope.budget.keep(target.len()).map_err(fail)?;
        return Ok(Entry::Symlink(target));
    }
    if scope.format == Format::Wheel && member.path.ends_with(".dist-info/METADATA") {
        let text = names::decode(&start(&mut zip, member, 256 << 10).map_err(fail)?);
        let requirements = claim::requirements(&text);
        scope.budget.keep(requirements.len()).map_err(fail)?;
        return Ok(Entry::LoaderConfig(requirements));
    }
    let mut file = zip.by_index(member.index).map_err(|e| fail(cause(e)))?;
    let (interest, bytes) = scope.take(&member.path, member.size, &mut file)?;
    scope.member(&member.path, interest, bytes.as_deref().unwrap_or_default())
}

/// At most `length` bytes from the start of a member.
fn start(zip: &mut Zip<'_>, member: &Listed, length: u64) -> Result<Vec<u8>, Cause> {
    let mut text = Vec::new();
    let mut file = zip.by_index(member.index).map_err(cause)?.take(length);
    file.read_to_end(&mut text).map_err(Cause::decoding)?;
    Ok(text)
}

fn cause(error: ZipError) -> Cause {
    match error {
        ZipError::UnsupportedArchive(what) => Cause::Unsupported(format!(
            "only stored and deflated zip members without a password are read ({what})"
        )),
        other => Cause::damaged(other),
    }
}
