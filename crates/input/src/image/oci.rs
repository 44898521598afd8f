//! The platforms and layers of a container image: an OCI layout, or what `docker save` writes.

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::path::Path;

use serde_json::Value;

use super::{Root, Roots};
use crate::limits::Budget;
use crate::sniff::Compression;
use crate::stream::decompress;
use crate::{Bytes, Cause, Error, names, walk};

const LAYOUT: &str = "oci-layout";
/// Registries refuse a larger manifest.
const LARGEST_JSON: usize = 4 << 20;
/// Of manifests and indexes together.
const MOST_MANIFESTS: usize = 256;

/// An image's own files, by path.
type Files<'a> = BTreeMap<String, &'a [u8]>;

/// Whether a tar archive is an image. A compressed one comes with its plain bytes.
pub(crate) fn saved(
    compression: Compression,
    bytes: &[u8],
    budget: &Budget<'_>,
) -> Result<Option<Option<Bytes>>, Cause> {
    if compression == Compression::None {
        return Ok(is_image(&files(bytes)).then_some(None));
    }
    let open = || decompress(compression, bytes).map_err(Cause::decoding);
    if !begins_as_image(&mut open()?) {
        return Ok(None);
    }
    let plain = Bytes::unpack_all(&mut open()?, budget.most_unpacked())?;
    budget.unpack(plain.len() as u64)?;
    Ok(is_image(&files(&plain)).then_some(Some(plain)))
}

/// Whether the first file is one that an image has: nearly all are named for a SHA-256.
fn begins_as_image(plain: &mut dyn std::io::Read) -> bool {
    let mut archive = tar::Archive::new(std::io::Read::take(plain, 1 << 20));
    let entries = archive
        .entries()
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let mut files = entries.filter(|entry| !entry.header().entry_type().is_dir());
    files.next().is_some_and(|first| {
        let path = names::decode(&first.path_bytes());
        let is_digest =
            |part: &str| part.len() == 64 && part.bytes().all(|it| it.is_ascii_hexdigit());
        let own = [LAYOUT, "index.json", "manifest.json", "repositories"];
        own.contains(&path.trim_start_matches("./"))
            || path.ends_with("/layer.tar")
            || path.split(['/', '.']).any(is_digest)
    })
}

/// The files of a plain tar archive, as far as it is sound. One layer may be a link to another.
fn files(bytes: &[u8]) -> Files<'_> {
    let (mut files, mut links) = (Files::new(), Vec::new());
    let mut archive = tar::Archive::new(Cursor::new(bytes));
    for entry in archive
        .entries_with_seek()
        .into_iter()
        .flatten()
        .map_while(Result::ok)
    {
        let Ok(path) = names::normalise(&names::decode(&entry.path_bytes())) else {
            break;
        };
        let start = entry.raw_file_position() as usize;
        match entry.link_name_bytes() {
            Some(target) => links.push((path, names::decode(&target))),
            // An image has no deeper files, and a root file system has very many.
            None if path.matches('/').count() > 2 => {}
            None => files.extend(
                bytes
                    .get(start..)
                    .and_then(|rest| Some((path, rest.get(..entry.size() as usize)?))),
            ),
        }
    }
    for (path, target) in links {
        let contents = files.get(target.trim_start_matches("../")).copied();
        files.extend(contents.map(|contents| (path, contents)));
    }
    files
}

fn is_image(files: &Files<'_>) -> bool {
    files.contains_key(LAYOUT)
        || json(files, "manifest.json").is_ok_and(|it| it[0]["Layers"].is_array())
}

/// The files of a folder that is an OCI layout.
pub(crate) fn layout_folder(path: &Path) -> Result<Option<Vec<(String, Bytes)>>, Error> {
    if !path.join(LAYOUT).is_file() {
        return Ok(None);
    }
    let found = walk::walk(path)?.into_iter();
    let files = found.filter(|it| it.metadata.as_ref().is_ok_and(std::fs::Metadata::is_file));
    files
        .map(|it| Ok((it.path, Bytes::map(&it.file)?)))
        .collect::<Result<_, _>>()
        .map(Some)
}

pub(crate) fn of_layout(files: &[(String, Bytes)]) -> Roots<'_> {
    roots(
        &files
            .iter()
            .map(|(path, bytes)| (path.clone(), &**bytes))
            .collect(),
    )
}

pub(crate) fn of_saved(plain: &[u8]) -> Roots<'_> {
    roots(&files(plain))
}

fn file<'a>(files: &Files<'a>, path: &str) -> Result<&'a [u8], Cause> {
    let found = files.get(path).copied();
    found.ok_or_else(|| Cause::Damaged(format!("the image lacks its file {path}")))
}

fn json(files: &Files<'_>, path: &str) -> Result<Value, Cause> {
    let text = file(files, path)?;
    if text.len() > LARGEST_JSON {
        return Err(Cause::Limit(format!(
            "{path} is larger than the limit of 4 MiB"
        )));
    }
    serde_json::from_slice(text).map_err(|error| Cause::Damaged(format!("{path}: {error}")))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn blob(descriptor: &Value) -> String {
    format!("blobs/{}", text(&descriptor["digest"]).replace(':', "/"))
}

/// The paths of each image's configuration and layers.
fn manifests(files: &Files<'_>) -> Result<Vec<(String, Vec<String>)>, Cause> {
    if !files.contains_key(LAYOUT) {
        let saved = json(files, "manifest.json")?;
        let image = |it: &Value| (text(&it["Config"]), list(&it["Layers"]).map(text).collect());
        return Ok(list(&saved).map(image).collect());
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec!["index.json".to_owned()];
    while let Some(path) = pending.pop() {
        let document = json(files, &path)?;
        // An export of one platform keeps the whole index, without the others' manifests.
        let inner = list(&document["manifests"])
            .map(blob)
            .filter(|it| files.contains_key(it));
        pending.extend(inner.filter(|it| seen.insert(it.clone())));
        if seen.len() > MOST_MANIFESTS {
            return Err(Cause::Limit(format!(
                "it has more than the limit of {MOST_MANIFESTS} manifests"
            )));
        }
        if document["layers"].is_array() {
            found.push((
                blob(&document["config"]),
                list(&document["layers"]).map(blob).collect(),
            ));
        }
    }
    found.reverse();
    Ok(found)
}

fn roots<'a>(files: &Files<'a>) -> Roots<'a> {
    let mut roots: Vec<(String, _)> = Vec::new();
    for (config, layers) in manifests(files)? {
        let config = json(files, &config)?;
        let platform = ["os", "architecture", "variant"].map(|key| text(&config[key]));
        let root = match platform[0].as_str() {
            // An attestation or a signature.
            "" | "unknown" => continue,
            "linux" => Ok(Root::Layers(
                layers
                    .iter()
                    .map(|it| file(files, it))
                    .collect::<Result<_, _>>()?,
            )),
            _ => Err("an image for another operating system than Linux"),
        };
        let mut name = platform.join("-").trim_end_matches('-').replace('/', "-");
        if roots.iter().any(|other| other.0 == name) {
            name = format!("{name}-{}", roots.len() + 1);
        }
        roots.push((name, root));
    }
    match roots.is_empty() {
        true => Err(Cause::damaged("the image's index leads to no image")),
        false => Ok(roots),
    }
}
