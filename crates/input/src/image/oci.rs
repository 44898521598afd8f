//! The platforms and layers of a container image: an OCI layout, or what `docker save` writes.

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;
use std::path::Path;

use serde_json::Value;

use super::{Root, Roots};
use crate::{Bytes, Cause, Error, names, walk};

const LAYOUT: &str = "oci-layout";
/// Registries refuse a larger manifest.
const LARGEST_JSON: usize = 4 << 20;
/// Of manifests and indexes together.
const MOST_MANIFESTS: usize = 256;

/// An image's own files, by path.
type Files<'a> = BTreeMap<String, &'a [u8]>;

/// Whether a plain tar archive is an image.
pub(super) fn is_saved(plain: &[u8]) -> bool {
    is_image(&files(plain))
}

/// Whether the first file is one that an image has: nearly all are named for a SHA-256.
pub(super) fn begins_as_image(plain: &mut dyn std::io::Read) -> bool {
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

/// Whether a folder is a container image: an OCI layout, or the unpacked output of `docker save`.
pub fn is_image_folder(path: &Path) -> bool {
    let is_saved = |text: Bytes| is_image(&Files::from([("manifest.json".to_owned(), &*text)]));
    let has = |name| {
        path.join(name)
            .symlink_metadata()
            .is_ok_and(|it| it.is_file())
    };
    has(LAYOUT)
        || has("manifest.json") && Bytes::map(&path.join("manifest.json")).is_ok_and(is_saved)
}

/// Whether a path in such a folder is part of the image.
pub(crate) fn is_part_of_image(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or(path);
    [
        LAYOUT,
        "blobs",
        "index.json",
        "manifest.json",
        "repositories",
    ]
    .contains(&top)
        || top.bytes().take_while(u8::is_ascii_hexdigit).count() == 64
}

/// The files of such a folder. One layer may be a link to another.
pub(crate) fn layout_folder(path: &Path) -> Result<Vec<(String, Bytes)>, Error> {
    let found = walk::walk(path, |_| false)?;
    let is_file = |it: &&walk::Found| it.metadata.as_ref().is_ok_and(std::fs::Metadata::is_file);
    let regular = found.iter().filter(is_file);
    let regular: BTreeMap<_, _> = regular.map(|it| (it.path.as_str(), &it.file)).collect();
    let files = found.iter().filter_map(|it| {
        let target = walk::target(&it.file).unwrap_or_else(|_| it.path.clone());
        let file = regular.get(target.trim_start_matches("../"))?;
        Some(Bytes::map(file).map(|bytes| (it.path.clone(), bytes)))
    });
    files.collect()
}

pub(crate) fn of_layout(files: &[(String, Bytes)]) -> Roots<'_> {
    roots(
        &files
            .iter()
            .map(|(path, bytes)| (path.clone(), &**bytes))
            .collect(),
    )
}

pub(super) fn of_saved(plain: &[u8]) -> Roots<'_> {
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

fn library_path(config: &Value) -> String {
    let variables = list(&config["config"]["Env"]).filter_map(Value::as_str);
    let values = variables.filter_map(|it| it.strip_prefix("LD_LIBRARY_PATH="));
    values.last().unwrap_or_default().to_owned()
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
                library_path(&config),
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
