//! A wheel for any Python 3: the bundle, the selector, and a module that calls it through ctypes.

mod metadata;
mod tag;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use plugsmith_audit::{Device, Family};
use plugsmith_bundle::Data;
use plugsmith_elf::Facts;
use plugsmith_input::printable;
use plugsmith_os::At;

use crate::draft::{self, Drafts};
use crate::entry::{self, Contents, Entry};
use crate::error::{Error, Result, bail, ensure};
use crate::format::Format;
use crate::request::Request;
use crate::settings::Settings;
use crate::source::Source;
use crate::{names, needs, zipfile};

const SELECTOR: &str = "libplugsmith_select.so";

/// A project's own file takes the place of one of these.
const REPLACEABLE: [(&str, &str); 3] = [
    ("__init__.py", include_str!("../../python/__init__.py")),
    ("__main__.py", include_str!("../../python/__main__.py")),
    ("py.typed", ""),
];

fn compiled_selector(source: &Source) -> PathBuf {
    source.work.join(SELECTOR)
}

/// Has the selector compiled, unless the bundle holds it.
pub fn provide_selector(source: &Source, request: &Request<'_>) -> Result<()> {
    if source.file(plugsmith_bundle::SELECTOR).is_some() {
        return Ok(());
    }
    let why = match request.compile_selector {
        Some(compile) => compile(&source.target, &compiled_selector(source)).err(),
        None => Some("there is no toolchain".to_owned()),
    };
    match why {
        Some(why) => bail!(
            "cannot compile the selector, which {} lacks: {why}",
            source.bundle.display()
        ),
        None => Ok(()),
    }
}

pub fn draft(source: &Source, request: &Request<'_>, work: &Path) -> Result<Drafts> {
    let module = names::module(&source.name)?;
    let version = names::python_version(&source.manifest.version)?;
    let mut own = own_files(source, &request.python)?;
    own.push(match source.file(plugsmith_bundle::SELECTOR) {
        Some(selector) => selector.at(SELECTOR),
        None => Entry::copied(SELECTOR, &compiled_selector(source))?,
    });
    let (mut drafts, mut binaries) = (Drafts::default(), source.binaries.clone());
    let is_new = |file: &&Entry| source.files.iter().all(|it| it.sha256 != file.sha256);
    for file in own.iter().filter(is_new) {
        if let (Ok(facts), Contents::Copied(from)) = (Facts::parse(&file.read()?), &file.contents) {
            drafts.audit(
                from,
                &file.path,
                &[Family::Isa, Family::Gpu],
                Device::default(),
            )?;
            binaries.push((file.path.clone(), facts));
        }
    }
    let needs = needs::of(&source.manifest, &binaries, source.libc());
    let tag = tag::lowest(&needs, source.libc(), source.target.arch())?;
    let platforms = tag.platforms(source.architecture(Format::Wheel)?);

    let mut entries = source.moved("", &format!("{module}/bundle/"));
    entries.extend(
        own.iter()
            .map(|file| file.at(format!("{module}/{}", file.path))),
    );
    let info = metadata::Info {
        source,
        module: &module,
        version: &version,
        platforms: &platforms,
    };
    entries.extend(info.files(&mut drafts.warnings));
    entries.push(info.record(&entries));
    entry::check_apart(&entries)?;

    let name = Format::Wheel.file_name(&module, &version, &platforms.join("."));
    let beyond = tag::beyond(&needs, source.libc());
    if !beyond.is_empty() {
        drafts.warnings.push(format!(
            "the tag of {name} does not promise {}; where one is absent, the plugins that need it are skipped",
            printable(&beyond.join(", "))
        ));
    }
    let file = work.join(name);
    draft::create(&file, |to| zipfile::write(to, &entries).map(drop))?;
    drafts.admit(
        file,
        Device {
            glibc: tag.glibc(),
            ..Device::default()
        },
    )?;
    Ok(drafts)
}

/// The Python files, by their paths in the module.
fn own_files(source: &Source, given: &[Data]) -> Result<Vec<Entry>> {
    let mut files = source.moved(&format!("{}/", Settings::PYTHON_FOLDER), "");
    for data in given {
        for file in listed(data)? {
            files.retain(|earlier| earlier.path != file.path);
            files.push(file);
        }
    }
    files.retain(|file| !file.folders().any(|folder| folder.ends_with("__pycache__")));
    for (name, text) in REPLACEABLE {
        if files.iter().all(|file| file.path != name) {
            files.push(Entry::given(name, text));
        }
    }
    files.push(Entry::given(
        "_plugsmith.py",
        include_str!("../../python/_plugsmith.py"),
    ));
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

fn listed(data: &Data) -> Result<Vec<Entry>> {
    let mut files = Vec::new();
    for found in walkdir::WalkDir::new(&data.from).follow_links(true) {
        let found =
            found.map_err(|error| Error::Invalid(printable(&error.to_string()).into_owned()))?;
        let from = found.path();
        if found.file_type().is_dir() {
            continue;
        }
        let below = from.strip_prefix(&data.from).unwrap_or(from);
        let parts = Path::new(&data.to)
            .iter()
            .chain(below)
            .filter(|part| *part != ".");
        let path: PathBuf = parts.collect();
        let text = path.to_string_lossy();
        let is_inside = path.is_relative() && path.iter().all(|part| part != "..");
        ensure!(
            is_inside && !text.is_empty() && path.to_str() == Some(&printable(&text)),
            "`{}` is not a plain path within the module",
            printable(&text)
        );
        let mode = from.metadata().at("read", from)?.permissions().mode();
        files.push(Entry {
            executable: mode & 0o100 != 0,
            ..Entry::copied(text, from)?
        });
    }
    Ok(files)
}
