//! The image that another is built on: an OCI layout in a folder or a tar archive.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use plugsmith_input::{Bytes, Item, Limits, printable};
use plugsmith_os::At;
use serde_json::Value;

use super::blob::{Image, LAYER};
use crate::entry::Entry;
use crate::error::{Error, Result};

/// Registries refuse a larger manifest.
const LARGEST_JSON: usize = 4 << 20;
/// Of manifests and indexes together.
const MOST_MANIFESTS: usize = 256;

pub struct Base {
    given: PathBuf,
    layout: PathBuf,
}

impl Base {
    /// An archive is unpacked in `work`.
    pub fn open(given: &Path, work: &Path) -> Result<Self> {
        let layout = if given.is_dir() {
            given.to_owned()
        } else {
            work.join("base")
        };
        if !given.is_dir() {
            let blobs = layout.join("blobs/sha256");
            fs::create_dir_all(&blobs).at("create", &blobs)?;
            plugsmith_input::stream(given, &Limits::default(), |path, item| {
                let is_blob = path.strip_prefix("blobs/sha256/").is_some_and(is_hash);
                if let (true, Item::File { contents, .. }) = (is_blob || path == "index.json", item)
                {
                    io::copy(contents, &mut fs::File::create(layout.join(path))?)?;
                }
                Ok(())
            })?;
        }
        let base = Self {
            given: given.to_owned(),
            layout,
        };
        match base.layout.join("index.json").is_file() {
            true => Ok(base),
            false => {
                Err(base.fault("is no OCI layout; `skopeo copy` writes one to `oci-archive:FILE`"))
            }
        }
    }

    fn fault(&self, what: &str) -> Error {
        Error::Invalid(format!(
            "the base image {} {}",
            self.given.display(),
            printable(what)
        ))
    }

    fn json(&self, bytes: &[u8]) -> Result<Value> {
        if bytes.len() > LARGEST_JSON {
            return Err(self.fault("has a manifest that is larger than the limit of 4 MiB"));
        }
        serde_json::from_slice(bytes).map_err(|error| self.fault(&format!("is damaged: {error}")))
    }

    /// The blob that a descriptor names, if the layout has it.
    fn blob(&self, descriptor: &Value) -> Result<Option<Entry>> {
        let digest = descriptor["digest"].as_str().unwrap_or_default();
        let Some(hash) = digest.strip_prefix("sha256:").filter(|hash| is_hash(hash)) else {
            return Err(self.fault(&format!("has the digest `{digest}`, which is no SHA-256")));
        };
        let file = self.layout.join("blobs/sha256").join(hash);
        let blob = file
            .exists()
            .then(|| Entry::copied("", &file))
            .transpose()?;
        match blob.as_ref().is_some_and(|blob| blob.sha256 != hash) {
            true => Err(self.fault(&format!("is damaged: {digest} has other contents"))),
            false => Ok(blob),
        }
    }

    fn required(&self, descriptor: &Value) -> Result<Entry> {
        let absent = || self.fault(&format!("lacks its blob {}", descriptor["digest"]));
        self.blob(descriptor)?.ok_or_else(absent)
    }

    fn document(&self, blob: &Entry) -> Result<Value> {
        let mut bytes = Vec::new();
        let read = blob.open().and_then(|it| {
            io::Read::read_to_end(&mut io::Read::take(it, LARGEST_JSON as u64 + 1), &mut bytes)
        });
        read.at("read", &self.given)?;
        self.json(&bytes)
    }

    /// Every manifest that its index leads to. An export of one platform lacks the others'.
    fn manifests(&self) -> Result<Vec<Value>> {
        let mut pending = vec![self.json(&Bytes::map(&self.layout.join("index.json"))?)?];
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        while let Some(document) = pending.pop() {
            for descriptor in
                list(&document["manifests"]).filter(|it| seen.insert(it["digest"].to_string()))
            {
                pending.extend(
                    self.blob(descriptor)?
                        .map(|blob| self.document(&blob))
                        .transpose()?,
                );
            }
            if seen.len() > MOST_MANIFESTS {
                return Err(self.fault(&format!(
                    "has more than the limit of {MOST_MANIFESTS} manifests"
                )));
            }
            found.extend(document["layers"].is_array().then_some(document));
        }
        Ok(found)
    }

    /// Its one image for Linux on an architecture, as Go names those.
    pub fn image(&self, architecture: &str) -> Result<Image> {
        let mut found = Vec::new();
        for manifest in self.manifests()? {
            let config = self.document(&self.required(&manifest["config"])?)?;
            let is_older =
                architecture == "arm" && ["v5", "v6"].iter().any(|it| config["variant"] == *it);
            if config["os"] == "linux" && config["architecture"] == architecture && !is_older {
                found.push((config, manifest));
            }
        }
        let [(config, manifest)] = &found[..] else {
            return Err(self.fault(&format!(
                "has {} images for linux/{architecture}, and must have one",
                found.len()
            )));
        };
        let layers =
            list(&manifest["layers"]).map(|it| Ok((self.layer_type(it)?, self.required(it)?)));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        let is_table = |value: &Value| value.is_null() || value.is_object();
        let is_sound = config["rootfs"].is_object()
            && list(&config["rootfs"]["diff_ids"]).count() == layers.len()
            && is_table(&config["config"])
            && is_table(&config["config"]["Labels"]);
        match is_sound {
            true => Ok(Image {
                config: config.clone(),
                layers,
            }),
            false => Err(self.fault("is damaged: its configuration does not fit its layers")),
        }
    }

    /// OCI's media type for a layer, which may have Docker's.
    fn layer_type(&self, descriptor: &Value) -> Result<String> {
        let kind = descriptor["mediaType"].as_str().unwrap_or_default();
        match kind.strip_prefix("application/vnd.docker.image.rootfs.diff.tar") {
            Some(compression) => Ok(format!("{LAYER}{}", compression.replace('.', "+"))),
            None if kind.starts_with(LAYER) => Ok(kind.to_owned()),
            None => Err(self.fault(&format!("has a layer of the unknown type `{kind}`"))),
        }
    }
}

fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|it| it.is_ascii_hexdigit())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
