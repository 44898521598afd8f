//! From bundles to packages in a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugsmith_audit::Report;
use plugsmith_bundle::Destination;
use plugsmith_input::printable;
use plugsmith_os::At;
use plugsmith_toolchains::Target;
use rayon::prelude::*;

use crate::draft::{Drafts, file_name};
use crate::error::{Result, bail, ensure};
use crate::format::Format;
use crate::request::Request;
use crate::source::Source;
use crate::{aar, names, oci, system, wheel};

/// The packages that were written.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Packaged {
    /// Their files. Each has a `.sha256` beside it.
    pub paths: Vec<PathBuf>,
    /// What their audits found, of which nothing is an error.
    pub reports: Vec<Report>,
    /// What the user should know besides.
    pub warnings: Vec<String>,
}

/// One format's work on the bundles that it puts into one package.
type Job<'a> = (Format, Vec<&'a Source>);

/// Makes packages of bundles in `out`: all of them, or none.
pub fn package(bundles: &[PathBuf], out: &Path, request: &Request<'_>) -> Result<Packaged> {
    let work = tempfile::Builder::new()
        .prefix("plugsmith-package-")
        .tempdir();
    let work = work.at("write to", std::env::temp_dir())?;
    let open = |(index, bundle): (usize, &PathBuf)| {
        Source::open(bundle, work.path().join(index.to_string()), request)
    };
    let sources: Vec<_> = bundles.par_iter().enumerate().map(open).collect();
    let mut sources = sources.into_iter().collect::<Result<Vec<_>>>()?;
    sources.sort_by(|a, b| a.manifest.target.cmp(&b.manifest.target));
    let jobs = plan(&sources, request)?;
    // Here and not on rayon's threads, since set-up may have a question for the user.
    for (_, sources) in jobs.iter().filter(|(format, _)| *format == Format::Wheel) {
        wheel::provide_selector(sources[0], request)?;
    }
    let drafts: Vec<_> = jobs.par_iter().map(|job| draft(job, request)).collect();

    let (mut destination, mut packaged) = (Destination::new(out), Packaged::default());
    destination.protect(bundles.iter().chain(&request.base));
    destination.protect(request.python.iter().map(|data| &data.from));
    packaged
        .reports
        .extend(sources.iter().filter_map(|it| it.report.clone()));
    let mut makers = BTreeMap::new();
    for ((format, sources), drafts) in jobs.iter().zip(drafts) {
        let (drafts, source) = (drafts?, sources[0]);
        for file in &drafts.files {
            let name = file_name(file);
            if let Some(other) = makers.insert(name.clone(), &source.bundle) {
                bail!(
                    "{} and {} would both become {name}\n  \
                     help: package them apart, or give each target its own `formats`",
                    other.display(),
                    source.bundle.display()
                );
            }
            destination.copy_with_checksum(&name, file, request.key)?;
            packaged.paths.push(out.join(name));
        }
        let identity = (
            source.name.as_str(),
            source.manifest.version.as_str(),
            &source.target,
        );
        // A package under another architecture's name stands beside the usual one.
        if request.architecture.is_none() {
            own_packages(&mut destination, &[*format], identity);
        }
        packaged.reports.extend(drafts.reports);
        packaged.warnings.extend(drafts.warnings);
    }
    let names: BTreeSet<_> = makers.into_keys().collect();
    destination.own_listed(move |name| names.contains(name));
    destination.commit()?;
    let mut seen = BTreeSet::new();
    packaged
        .warnings
        .retain(|warning| seen.insert(warning.clone()));
    Ok(packaged)
}

/// Has a change remove the earlier packages of the bundle with this name, version and target.
pub fn own_packages(
    destination: &mut Destination,
    formats: &[Format],
    (name, version, target): (&str, &str, &Target),
) {
    let (formats, target) = (formats.to_vec(), target.clone());
    let (name, version) = (name.to_owned(), version.to_owned());
    destination.own_listed(move |file| {
        let is_of = |&format: &Format| names::is_file_of(file, format, (&name, &version, &target));
        formats.iter().any(is_of)
    });
}

fn plan<'a>(sources: &'a [Source], request: &Request<'_>) -> Result<Vec<Job<'a>>> {
    let mut jobs = Vec::new();
    for &format in Format::ALL {
        let asked: Vec<_> = sources
            .iter()
            .filter(|it| it.settings.formats.contains(&format))
            .collect();
        let (suited, others): (Vec<&Source>, _) =
            asked.into_iter().partition(|it| format.suits(&it.target));
        // Of a whole release and several formats, each format takes the bundles that it can.
        let is_a_mistake = |it: &&&Source| {
            suited.is_empty()
                || !it
                    .settings
                    .formats
                    .iter()
                    .any(|format| format.suits(&it.target))
        };
        if let Some(other) = others.iter().find(is_a_mistake) {
            let system = if format.conventions().is_for_android {
                "Android"
            } else {
                "Linux"
            };
            bail!(
                "the format `{format}` is for {system}, and {} is for {}",
                other.bundle.display(),
                other.target
            );
        }
        if !format.joins_targets() {
            jobs.extend(suited.into_iter().map(|source| (format, vec![source])));
        } else if !suited.is_empty() {
            jobs.push((format, one_release(format, suited)?));
        }
    }
    ensure!(
        !jobs.is_empty(),
        "no bundle names any format; choose one with --as"
    );
    let is_left = |soname: &&String| sources.iter().any(|it| it.needs().contains_key(*soname));
    if let Some(soname) = request.providers.keys().find(|soname| !is_left(soname)) {
        bail!(
            "--provider names `{}`, which no bundle leaves to the device",
            printable(soname)
        );
    }
    Ok(jobs)
}

/// Holds the bundles of an image or an AAR to one name and version, and one for each architecture.
fn one_release(format: Format, sources: Vec<&Source>) -> Result<Vec<&Source>> {
    for (index, source) in sources.iter().enumerate() {
        for other in &sources[..index] {
            let why = if (&source.name, &source.manifest.version)
                != (&other.name, &other.manifest.version)
            {
                "they differ in name or version"
            } else if source.target.arch() == other.target.arch() {
                "they are for the same architecture"
            } else {
                continue;
            };
            let (a, b) = (other.bundle.display(), source.bundle.display());
            bail!("{a} and {b} cannot be in one `{format}`: {why}");
        }
    }
    Ok(sources)
}

fn draft((format, sources): &Job<'_>, request: &Request<'_>) -> Result<Drafts> {
    let work = sources[0].work.join(format.name());
    std::fs::create_dir(&work).at("create", &work)?;
    match format {
        Format::Wheel => wheel::draft(sources[0], request, &work),
        Format::Deb | Format::Ipk | Format::Rpm => {
            system::draft(*format, sources[0], request, &work)
        }
        Format::Oci => oci::draft(sources, request.base.as_deref(), &work),
        Format::Aar => aar::draft(sources, &work),
    }
}
