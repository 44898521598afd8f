//! From a file to a [`Manifest`]: its encoding, and its top level.

use std::path::{Path, PathBuf};

use plugsmith_os::At;
use toml::de::DeTable;

use super::backend::backend;
use super::step::step;
use super::table::{Read, Table, Value, entries, file_name, syntax};
use super::target::target;
use super::{Manifest, Mistake, Source, library, packaging, plugin};
use crate::Error;

/// The newest version of the format.
const VERSION: &str = "1";

const KEYS: &[&str] = &[
    "manifest-version",
    "package",
    "target",
    "plugin",
    "library",
    "backend",
    "step",
    "build",
    "ci",
    "policy",
    "waiver",
    "predicate",
    "toolchain",
];

pub(super) fn manifest(source: &Source, root: PathBuf) -> Read<Manifest> {
    let document = DeTable::parse(&source.text).map_err(|error| syntax(&source.text, &error))?;
    let entries = entries(document.get_ref());
    // Before the keys are checked, since a newer format will have others.
    if let Some(value) = entries
        .iter()
        .find(|entry| entry.key.value == "manifest-version")
    {
        let version = value.scalar()?;
        if version.value != VERSION {
            return Err(value
                .mistake(format!(
                    "this plugsmith reads manifest version {VERSION}, not {version}"
                ))
                .help("a newer manifest needs a newer plugsmith"));
        }
    }
    let top = Table::new(entries, 0..0, &[KEYS])?;
    let package = top.required("package", "[package]")?;
    let package = package.table(&[
        &["name", "version", "license", "license-files"],
        packaging::KEYS,
    ])?;
    let name = file_name(package.required("name", "name = \"acme\"")?.text()?)?;
    let version = file_name(package.required("version", "version = \"1.0.0\"")?.text()?)?;
    let build = match top.get("build") {
        Some(value) => value.table(&[&["launcher", "debug-info", "sign-key"]])?,
        None => Table::new(Vec::new(), 0..0, &[])?,
    };
    let targets = top.named("target", target)?;
    if targets.is_empty() {
        return Err(Mistake::new(0..0, "the manifest has no target")
            .help("add `[target.aarch64-unknown-linux-gnu]` with `variants = [\"armv8-a\"]`"));
    }
    let backends = top.named("backend", |value| backend(value, &targets))?;
    let plugins = top.named("plugin", |value| plugin::read(value, &targets, &backends))?;
    if plugins.is_empty() {
        return Err(Mistake::new(0..0, "the manifest has no plugin")
            .help("add `[plugin.NAME]` with `sources = [\"src/*.c\"]`"));
    }
    let libraries = top.named("library", |value| library::read(value, &targets))?;
    let toolchains = top.named("toolchain", |value| {
        Ok((value.key.value.clone(), value.foreign()?))
    })?;
    let packaging = packaging::read(
        &package,
        &Vec::from_iter(targets.iter().map(|it| &it.target)),
    )?;
    let formats = targets.iter().flat_map(|it| it.formats.iter().flatten());
    packaging::check_identity(formats.chain(&packaging.settings.formats), &name, &version)?;
    Ok(Manifest {
        root,
        name: name.value,
        version: version.value,
        license: package
            .optional("license", Value::text)?
            .map(|text| text.value),
        license_files: package.optional("license-files", Value::texts)?,
        packaging,
        targets,
        ci: top.or_default("ci", super::ci::read)?,
        toolchains: toolchains.into_iter().collect(),
        libraries: library::complete(libraries, &plugins)?,
        plugins,
        backends,
        steps: top.named("step", step)?,
        launcher: build
            .optional("launcher", Value::text)?
            .map(|text| text.value),
        debug_info: build.or_default("debug-info", Value::flag)?,
        sign_key: build.optional("sign-key", Value::text)?,
        policy: top.each("policy", Value::foreign)?,
        waivers: top.each("waiver", Value::foreign)?,
        predicates: top.each("predicate", Value::foreign)?,
        source: source.clone(),
    })
}

/// The manifest's file name.
pub const FILE_NAME: &str = "plugsmith.toml";

/// The text without its byte order mark and carriage returns, and where it stops being valid.
fn decode(bytes: &[u8]) -> (String, Option<usize>) {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok()
    };
    let wide = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => None,
    };
    let bytes = wide.as_ref().map_or(bytes, |text| text.as_bytes());
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let undecoded = std::str::from_utf8(bytes)
        .err()
        .and_then(|_| text.find('\u{fffd}'));
    (text, undecoded)
}

impl Manifest {
    /// The nearest manifest at or above `folder`.
    pub fn find(folder: &Path) -> Result<PathBuf, Error> {
        let mut candidates = folder.ancestors().map(|folder| folder.join(FILE_NAME));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            Error::Input(format!(
                "there is no {FILE_NAME} in {} or above it; `plugsmith init` writes one",
                folder.display()
            ))
        })
    }

    /// Reads the manifest at `path`, or in the folder `path`.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.to_owned()
        };
        let bytes = std::fs::read(&path).at("read", &path)?;
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let root = folder
            .unwrap_or(Path::new("."))
            .canonicalize()
            .at("resolve", &path)?;
        if root.to_str().is_none() {
            return Err(Error::Input(format!(
                "the path {} is not UTF-8",
                root.display()
            )));
        }
        Self::parse(&bytes, &path.display().to_string(), root)
    }

    /// Reads a manifest's bytes. `name` is what errors call it.
    pub fn parse(bytes: &[u8], name: &str, root: PathBuf) -> Result<Self, Error> {
        let (text, undecoded) = decode(bytes);
        let source = Source {
            name: name.to_owned(),
            text,
        };
        let read = match undecoded {
            Some(at) => {
                Err(Mistake::new(at..at, "this is not UTF-8").help("save the file as UTF-8"))
            }
            None => manifest(&source, root),
        };
        read.map_err(|mistake| source.explain(mistake))
    }
}
