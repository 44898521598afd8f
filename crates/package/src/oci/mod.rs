//! A container image for all the bundles: an OCI layout in a tar archive.

mod base;
mod blob;

use std::io::{self, Write};
use std::path::Path;

use plugsmith_audit::{Device, Treatment};
use plugsmith_input::Limits;
use plugsmith_os::At;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::draft::{self, Drafts};
use crate::entry::{self, Entry};
use crate::error::Result;
use crate::format::Format;
use crate::source::Source;
use crate::system::layout;
use crate::word::Word;
use crate::{names, tarball};
use base::Base;
use blob::{Blobs, Image, LAYER};

/// The time of the files.
const CREATED: &str = "2000-01-01T00:00:00Z";

pub fn draft(sources: &[&Source], base: Option<&Path>, work: &Path) -> Result<Drafts> {
    let name = names::system_name(&sources[0].name)?;
    let version = names::system_version(&sources[0].manifest.version)?;
    let file_name = Format::Oci.file_name(name.as_str(), version.as_str(), "");
    let base = base.map(|base| Base::open(base, work)).transpose()?;
    let (mut drafts, mut blobs, mut manifests) = (Drafts::default(), Blobs::default(), Vec::new());
    for source in sources {
        let architecture = source.architecture(Format::Oci)?;
        let layer = work.join(format!("{architecture}.tar.gz"));
        let diff_id = write_layer(source, &name, &layer)?;
        let mut image = match &base {
            Some(base) => {
                let image = base.image(architecture)?;
                // The base is the device. What its own files need is not the bundle's to answer for.
                let device = device(source, &image, &work.join(architecture))?;
                drafts.audit(&layer, &file_name, draft::LOADING, device)?;
                image
            }
            None => empty(architecture),
        };
        image
            .layers
            .push((format!("{LAYER}+gzip"), Entry::copied("", &layer)?));
        describe(&mut image.config, source, diff_id);
        manifests.push(blobs.add_image(&image));
    }
    // A tag has neither `~` nor `+`.
    let tag = version.as_str().replace('~', "-").replace('+', "_");
    let file = work.join(file_name);
    write_layout(&file, &blobs.into_layout(&tag, &manifests))?;
    match base {
        Some(_) => drafts.files.push(file),
        None => drafts.admit(file, Device::default())?,
    }
    Ok(drafts)
}

fn write_layout(file: &Path, entries: &[Entry]) -> Result<()> {
    draft::create(file, |to| tarball::write(to, "", entries).map(drop))
}

/// Hashes what passes through it.
struct Hashing<W>(Sha256, W);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.1.write(bytes)?;
        self.0.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

/// Returns the digest of the layer before its compression.
fn write_layer(source: &Source, name: &Word, file: &Path) -> Result<String> {
    let (files, mut digest) = (layout::files(source, name, Format::Oci)?, String::new());
    entry::check_apart(&files)?;
    draft::create(file, |to| {
        let Hashing(hash, gzip) =
            tarball::write(Hashing(Sha256::new(), tarball::gzip(to)), "", &files)?;
        digest = format!("sha256:{:x}", hash.finalize());
        gzip.finish().map(drop)
    })?;
    Ok(digest)
}

fn empty(architecture: &str) -> Image {
    let mut config =
        json!({ "os": "linux", "architecture": architecture, "rootfs": { "type": "layers" } });
    if architecture == "arm" {
        config["variant"] = "v7".into();
    }
    Image {
        config,
        layers: Vec::new(),
    }
}

/// A base image as a device, unpacked in the new folder `root`.
fn device(source: &Source, base: &Image, root: &Path) -> Result<Device> {
    let (mut blobs, alone) = (Blobs::default(), root.with_extension("tar"));
    let manifest = blobs.add_image(base);
    write_layout(&alone, &blobs.into_layout("base", &[manifest]))?;
    std::fs::create_dir(root).at("create", root)?;
    plugsmith_input::unpack_sysroot(&alone, None, root, &Limits::default())?;
    // A container's runtime mounts the drivers of the machine that it runs on.
    let needs = source.needs().into_iter();
    let drivers = needs.filter(|(_, need)| need.treatment == Treatment::Forbid);
    Ok(Device {
        sysroot: Some(root.to_owned()),
        provided: drivers.map(|(soname, _)| soname).collect(),
        ..Device::default()
    })
}

/// Enters the bundle's layer in a configuration. The base's command and environment stay.
fn describe(config: &mut Value, source: &Source, diff_id: String) {
    let push = |list: &mut Value, item: Value| match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    };
    // A history has an item for each layer, or is absent.
    if config["history"]
        .as_array()
        .is_some_and(|items| !items.is_empty())
        || config["rootfs"]["diff_ids"][0].is_null()
    {
        push(
            &mut config["history"],
            json!({ "created": CREATED, "created_by": "plugsmith package" }),
        );
    }
    push(&mut config["rootfs"]["diff_ids"], diff_id.into());
    config["created"] = CREATED.into();
    let labels = &mut config["config"]["Labels"];
    for (key, value) in [
        ("title", Some(source.name.clone())),
        ("version", Some(source.manifest.version.clone())),
        ("description", Some(source.summary())),
        ("licenses", source.license()),
        ("url", source.settings.homepage.clone()),
        ("authors", source.settings.maintainer.clone()),
    ] {
        if let Some(value) = value {
            labels[format!("org.opencontainers.image.{key}")] = value.into();
        }
    }
}
