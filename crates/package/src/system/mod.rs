//! Packages for a system's package manager: deb, ipk and rpm.

mod deb;
mod depends;
mod documents;
pub mod layout;
mod package;
mod rpm;

use std::path::Path;

use plugsmith_audit::Device;
use plugsmith_cpu::{Arch, Cpu};
use plugsmith_input::printable;

use crate::draft::{self, Drafts};
use crate::entry::{self, Entry};
use crate::error::{Result, ensure};
use crate::format::Format;
use crate::names;
use crate::request::Request;
use crate::settings::is_package;
use crate::source::Source;
use depends::Relations;
use package::Package;

/// dpkg and opkg insist on one, and RFC 2606 keeps this domain from being anybody's.
const NOBODY: &str = "Unknown maintainer <nobody@example.org>";

/// The bundle's package, and one of its debug information if it has any.
pub fn draft(
    format: Format,
    source: &Source,
    request: &Request<'_>,
    work: &Path,
) -> Result<Drafts> {
    let mut drafts = Drafts::default();
    let mut providers = source
        .settings
        .providers
        .get(&format)
        .cloned()
        .unwrap_or_default();
    providers.extend(request.providers.clone());
    let (name, version) = (
        names::system_name(&source.name)?,
        names::system_version(&source.manifest.version)?,
    );
    names::check_version(format, &source.manifest.version)?;
    let mut maintainer = source.settings.maintainer.as_deref();
    if maintainer.is_none() && format != Format::Rpm {
        maintainer = Some(NOBODY);
        let help = "help: add `maintainer` to [package], or give --maintainer";
        drafts
            .warnings
            .push(format!("{name} names no maintainer\n  {help}"));
    }
    let mut package = Package {
        format,
        name: name.to_string(),
        version,
        architecture: architecture(format, source, request)?,
        summary: source.summary(),
        details: source.details(),
        maintainer,
        homepage: source.settings.homepage.as_deref(),
        license: source.license(),
        relations: depends::of(format, source, &providers, &mut drafts.warnings)?,
        debug_of: None,
        files: layout::files(source, &name, format)?,
    };
    if format == Format::Deb {
        package.files.extend(documents::of(&package, source)?);
    }
    drafts.admit(write(&package, work)?, Device::default())?;

    let debug = layout::debug_files(source, &name, &work.join("debug"))?;
    if let Some(name) = names::debug_name(format, &name).filter(|_| !debug.is_empty()) {
        drafts
            .files
            .push(write(&of_debug(package, name, debug), work)?);
    }
    Ok(drafts)
}

/// The package of another's debug information.
fn of_debug(main: Package<'_>, name: String, mut files: Vec<Entry>) -> Package<'_> {
    if main.format == Format::Deb {
        // Debian Policy 12.5: the other package's copyright file serves for both.
        files.push(Entry::link(
            format!("usr/share/doc/{name}"),
            main.name.clone(),
        ));
    }
    let exact = match main.format {
        Format::Rpm => format!("{} = {}-1", main.name, main.version),
        _ => format!("{} (= {}-1)", main.name, main.version),
    };
    Package {
        files,
        summary: format!("debug symbols for {}", main.name),
        details: "A debugger finds these files by itself.".to_owned(),
        relations: Relations {
            required: [exact].into(),
            ..Relations::default()
        },
        debug_of: Some(main.name),
        name,
        ..main
    }
}

fn write(package: &Package<'_>, work: &Path) -> Result<std::path::PathBuf> {
    entry::check_apart(&package.files)?;
    let (format, version) = (package.format, package.version.as_str());
    let name = format.file_name(&package.name, version, package.architecture);
    let file = work.join(name);
    draft::create(&file, |to| match package.format {
        Format::Rpm => rpm::write(package, to),
        _ => deb::write(package, to),
    })?;
    Ok(file)
}

fn architecture<'a>(format: Format, source: &Source, request: &'a Request<'_>) -> Result<&'a str> {
    let Some(given) = request.architecture.as_deref() else {
        return source.architecture(format);
    };
    ensure!(
        is_package(given),
        "`{}` is not the name of an architecture",
        printable(given)
    );
    let own = source.target.arch();
    let tuned = Cpu::parse(given, Some(own)).or_else(|_| Cpu::parse(given, None));
    let named = Arch::parse(given).or(tuned.ok().map(|cpu| cpu.arch()));
    ensure!(
        named.is_none_or(|it| it == own) && !["all", "any", "noarch"].contains(&given),
        "--arch says `{given}`, and {} is for {own}",
        source.bundle.display()
    );
    Ok(given)
}
