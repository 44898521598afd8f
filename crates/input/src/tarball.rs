//! Tar archives, and the packages that are made of them.

use crate::claim;
use crate::entries::{self, Entries};
use crate::image;
use crate::scope::Scope;
use crate::sniff::{self, Archive, Compression};
use crate::stream::{Rooted, stream_tar};
use crate::{Bytes, Cause, Container, Error, Format, Item, names};

pub(crate) fn read<T: Send>(
    mut scope: Scope<'_, T>,
    compression: Compression,
    bytes: &[u8],
) -> Result<Container<T>, Error> {
    if scope.name().ends_with(".ipk") {
        return read_old_ipk(scope, compression, bytes);
    }
    if let Some(plain) =
        image::unwrapped(compression, bytes, scope.budget).map_err(|e| scope.fail(e))?
    {
        let roots = image::of_file(plain.as_deref().unwrap_or(bytes), scope.budget);
        return image::read(scope, roots);
    }
    scope.format = Format::Tar;
    let entries = entries(&mut scope, compression, bytes)?;
    Ok(scope.finish(entries))
}

/// Reads a `.deb` or `.ipk` from the parts of its outer archive.
pub(crate) fn read_package<T: Send>(
    mut scope: Scope<'_, T>,
    parts: &[(String, &[u8])],
) -> Result<Container<T>, Error> {
    let part = |stem: &str| {
        let Some((name, bytes)) = parts.iter().find(|(name, _)| name.starts_with(stem)) else {
            return Err(Cause::Damaged(format!("the package has no {stem}")));
        };
        match sniff::archive(bytes) {
            Some(Archive::Tar(compression)) => Ok((compression, *bytes)),
            _ => Err(Cause::Unsupported(format!(
                "{name} is not a tar archive that is plain or compressed with gzip, xz or zstd"
            ))),
        }
    };
    let (compression, control) = part("control.tar").map_err(|e| scope.fail(e))?;
    for (_, text) in collect(&scope, compression, control, &["control"], 1 << 20)? {
        if let Some(claim) = claim::of_control(&names::decode(&text)) {
            scope.claims.general = claim;
        }
    }
    scope.format = Format::Package;
    let (compression, data) = part("data.tar").map_err(|e| scope.fail(e))?;
    let entries = entries(&mut scope, compression, data)?;
    Ok(scope.finish(entries))
}

/// OpenWrt's packages have a tar archive where Debian's have `ar`.
fn read_old_ipk<T: Send>(
    scope: Scope<'_, T>,
    compression: Compression,
    bytes: &[u8],
) -> Result<Container<T>, Error> {
    let stems = ["control.tar", "data.tar"];
    let parts = collect(&scope, compression, bytes, &stems, u64::MAX)?;
    let parts = parts.iter().map(|(name, bytes)| (name.clone(), &**bytes));
    read_package(scope, &parts.collect::<Vec<_>>())
}

/// Unpacks, for each stem, the first file whose path begins with it.
pub(crate) fn collect<T: Send>(
    scope: &Scope<'_, T>,
    compression: Compression,
    bytes: &[u8],
    stems: &[&str],
    largest: u64,
) -> Result<Vec<(String, Bytes)>, Error> {
    let mut wanted = stems.to_vec();
    let mut found = Vec::new();
    let mut each = |path: &str, item: Item<'_>| {
        if let Item::File { size, contents, .. } = item
            && size <= largest
            && let Some(index) = wanted.iter().position(|stem| path.starts_with(stem))
        {
            wanted.remove(index);
            scope.budget.hold(size).map_err(|e| scope.fail(e))?;
            let bytes = Bytes::unpack(&[], contents, size).map_err(|e| scope.fail(e))?;
            found.push((path.to_owned(), bytes));
        }
        Ok(())
    };
    let (location, budget) = (&scope.location, scope.budget);
    stream_tar(
        location,
        compression,
        bytes,
        budget,
        Rooted::Accept,
        &mut each,
    )?;
    Ok(found)
}

fn entries<T: Send>(
    scope: &mut Scope<'_, T>,
    compression: Compression,
    bytes: &[u8],
) -> Result<Entries<T>, Error> {
    let (location, budget) = (scope.location.clone(), scope.budget);
    entries::read(scope, &|each| {
        stream_tar(&location, compression, bytes, budget, Rooted::Accept, each)
    })
}
