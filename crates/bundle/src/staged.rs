//! A bundle that has been assembled and audited, and does not have its name yet.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_audit::{Report, Usage};
use plugsmith_input::Bytes;
use plugsmith_os::At;
use serde::Serialize;
use tempfile::TempDir;

use crate::assemble::{Assembled, assemble};
use crate::destination::{Destination, PARTIAL};
use crate::error::invalid;
use crate::manifest::{self, Manifest};
use crate::part::Part;
use crate::{Error, Extras, SigningKey, Spec, archive, fallback, gate, gather, records, verify};

/// A bundle in a temporary folder, with the audit's verdict on it.
pub struct Staged {
    work: TempDir,
    part: Part,
    bundle: Assembled,
    report: Report,
    /// The files and folders that it was made from.
    inputs: Vec<PathBuf>,
    /// Those of them that are binaries which the build did not compile.
    prebuilt: Vec<PathBuf>,
}

/// One variant's line in the table that ends a build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct VariantSummary {
    /// The variant.
    pub variant: String,
    /// The features above the baseline that its own files use without a check.
    pub features: Vec<String>,
    /// The bundled libraries that its plugins load.
    pub libraries: Vec<String>,
    /// The bytes that its plugins load from the bundle.
    pub size: u64,
    /// The lower variant that has all its files, if one does.
    pub same_as: Option<String>,
}

/// Gathers what the plugins need, assembles the bundle and audits it.
pub fn stage(spec: &Spec<'_>) -> Result<Staged, Error> {
    stage_with(spec, &Extras::default())
}

/// The same as [`stage`], with all that a bundle can be given.
pub fn stage_with(spec: &Spec<'_>, extras: &Extras) -> Result<Staged, Error> {
    spec.check()?;
    let work = work_folder(spec.scratch.as_deref())?;
    let (mut part, placed) = gather::gather(spec, extras, work.path())?;
    part.index.predicates = extras.predicates.clone();
    let bundle = assemble(&part, work.path())?;
    let mut report = gate::audit(&bundle, &part.index.compiled, &spec.device)?;
    gate::add_source_lines(&mut report, &bundle, &part.index, &placed, work.path())?;
    let binaries = placed.values().map(|placed| &placed.file);
    let data = spec.data.iter().chain(&spec.licenses).chain(&extras.files);
    let data = data.map(|it| &it.from);
    let given = spec.plugins.iter().map(|plugin| &plugin.path);
    let inputs = binaries.clone().map(|file| &file.source).chain(given);
    let inputs = inputs.chain(data).chain(&spec.license_files);
    let prebuilt = binaries.filter(|file| !file.compiled);
    Ok(Staged {
        work,
        part,
        bundle,
        report,
        inputs: inputs.cloned().collect(),
        prebuilt: prebuilt.map(|file| file.source.clone()).collect(),
    })
}

/// Joins what [`Staged::save_part`] wrote into the bundle that one [`stage`] of all the plugins
/// would have made, and audits it against its own manifest.
pub fn merge(parts: &[PathBuf], scratch: Option<&Path>) -> Result<Staged, Error> {
    let work = work_folder(scratch)?;
    let part = Part::union(parts, &work.path().join("part"))?;
    let bundle = assemble(&part, work.path())?;
    let report = gate::audit(&bundle, &part.index.compiled, &Default::default())?;
    Ok(Staged {
        work,
        part,
        bundle,
        report,
        inputs: parts.to_vec(),
        prebuilt: Vec::new(),
    })
}

fn work_folder(scratch: Option<&Path>) -> Result<TempDir, Error> {
    let scratch = scratch.map_or_else(std::env::temp_dir, Path::to_owned);
    std::fs::create_dir_all(&scratch).at("create", &scratch)?;
    let work = tempfile::Builder::new()
        .prefix("plugsmith-stage-")
        .tempdir_in(&scratch);
    Ok(work.at("write to", &scratch)?)
}

impl Staged {
    /// What the audit found.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Whether the audit found nothing at error level. Only then can it be written.
    pub fn passed(&self) -> bool {
        !self.report.failed()
    }

    /// What the user should know, apart from findings: a licence that was not found, say.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.part.index.notes.iter().map(String::as_str)
    }

    /// Whether any plugin of a variant was compiled for this bundle, and not given prebuilt.
    pub fn has_compiled(&self, variant: &str) -> bool {
        let mut plugins = self.manifest().plugins.iter();
        plugins.any(|it| it.variant == variant && self.part.index.compiled.contains(&it.path))
    }

    /// The binaries that it took as they were found, and that the build did not compile.
    pub fn prebuilt(&self) -> &[PathBuf] {
        &self.prebuilt
    }

    /// Its manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.bundle.manifest
    }

    /// The unpacked bundle, to be read only, for as long as `self` lives.
    pub fn folder(&self) -> &Path {
        &self.bundle.tree.root
    }

    /// A line for each variant that has a plugin.
    pub fn summary(&self) -> Vec<VariantSummary> {
        let manifest = self.manifest();
        let summary = manifest.variants.iter().filter_map(|variant| {
            let plugins = || {
                manifest
                    .plugins
                    .iter()
                    .filter(|plugin| plugin.variant == variant.name)
            };
            plugins().next()?;
            let paths: BTreeSet<&str> = plugins().flat_map(manifest::Plugin::paths).collect();
            let needs = plugins().flat_map(|plugin| plugin.needs.iter().chain(&plugin.dlopen));
            let libraries = needs
                .filter(|need| need.path.is_some() && !fallback::is_stub(&need.soname))
                .map(|need| need.soname.clone());
            let homes: BTreeSet<&str> = plugins()
                .filter_map(|plugin| plugin.path.split('/').nth(1))
                .collect();
            let own = self
                .report
                .files
                .iter()
                .filter(|file| file.key.starts_with("plugins/") && paths.contains(&*file.key));
            let used = own
                .flat_map(|file| &file.isa)
                .filter(|(_, usage)| **usage != Usage::Dispatched);
            let features = used.map(|(feature, _)| feature.clone());
            Some(VariantSummary {
                variant: variant.name.clone(),
                features: features.collect::<BTreeSet<_>>().into_iter().collect(),
                libraries: libraries.collect::<BTreeSet<_>>().into_iter().collect(),
                size: paths
                    .iter()
                    .filter_map(|path| self.bundle.tree.files.get(*path)?.size)
                    .sum(),
                same_as: homes
                    .first()
                    .filter(|home| homes.len() == 1 && **home != variant.name)
                    .map(|home| (*home).to_owned()),
            })
        });
        summary.collect()
    }

    /// Writes `<out>/<name>-<version>-<target>.tar.zst` and returns its path. Beside it go its
    /// `.sha256` and `.minisig`, and into `<out>/debug/` its debug information.
    pub fn write(&self, out: &Path, key: Option<&SigningKey>) -> Result<PathBuf, Error> {
        self.as_archives(out, key)?.commit()?;
        let [name, _] = records::archive_names(&self.manifest().stem());
        Ok(out.join(name))
    }

    /// What [`write`](Self::write) does, still to be committed.
    pub fn as_archives(&self, out: &Path, key: Option<&SigningKey>) -> Result<Destination, Error> {
        self.check_passed()?;
        let (stem, tree) = (self.manifest().stem(), &self.bundle.tree);
        let [name, debug_name] = records::archive_names(&stem);
        let archive = self.work.path().join(&name);
        // The manifest comes first, so that a reader knows the claim before it meets a binary.
        let files = tree
            .files
            .get(manifest::FILE_NAME)
            .into_iter()
            .chain(&self.manifest().files);
        archive::write(&archive, &format!("{stem}/"), &tree.root, files)?;
        verify::finished(&archive)?;

        let mut archives = Vec::new();
        if !self.bundle.debug.is_empty() {
            let debug = self.work.path().join("debug.tar.zst");
            archive::write(&debug, "", &self.part.debug.root, self.bundle.debug.iter())?;
            archives.push((debug_name, debug));
        }
        // The old archive goes first and the new one comes last: none lies beside another's checksum.
        archives.push((name, archive));
        let mut destination = Destination::without_archives(out, &stem);
        destination.protect(&self.inputs);
        for (path, file) in archives {
            destination.copy_with_checksum(&path, &file, key)?;
        }
        Ok(destination)
    }

    /// Makes `folder` the unpacked bundle. The files of a bundle that was there before are
    /// removed, and other files are left alone.
    pub fn install(&self, folder: &Path, key: Option<&SigningKey>) -> Result<(), Error> {
        self.as_folder(folder, key)?.commit()
    }

    /// What [`install`](Self::install) does, still to be committed.
    pub fn as_folder(&self, folder: &Path, key: Option<&SigningKey>) -> Result<Destination, Error> {
        self.check_passed()?;
        if folder.join(manifest::FILE_NAME).is_file() && Manifest::read(folder).is_err() {
            return Err(Error::Collision(format!(
                "{} has a manifest.json that is not a bundle's, and would lose it",
                folder.display()
            )));
        }
        let mut destination = Destination::new(folder);
        destination.protect(&self.inputs);
        destination.own(records::installed);
        // 0.1.0 kept no journal, so what it left when interrupted is known by its contents alone.
        let files = self.manifest().files.clone();
        destination.own(move |folder| match folder.join(PARTIAL).exists() {
            true => records::unchanged(folder, &files),
            false => Vec::new(),
        });
        for file in &self.manifest().files {
            destination.copy(&file.path, &self.folder().join(&file.path), file.executable);
        }
        let manifest = self.folder().join(manifest::FILE_NAME);
        if let Some(key) = key {
            let signature = key.sign(manifest::FILE_NAME, &Bytes::map(&manifest)?)?;
            destination.add(crate::MANIFEST_SIGNATURE, signature, false);
        }
        // Last, since a folder without it is no bundle to a selector.
        destination.copy(manifest::FILE_NAME, &manifest, false);
        Ok(destination)
    }

    /// Writes these plugins' share of the bundle into `folder`, for [`merge`].
    pub fn save_part(&self, folder: &Path) -> Result<(), Error> {
        let mut destination = Destination::new(folder);
        destination.own(records::part);
        self.add_part(&mut destination, "")?;
        destination.commit()
    }

    /// Adds the files of [`save_part`](Self::save_part) to a change, with `prefix` before each name.
    pub fn add_part(&self, destination: &mut Destination, prefix: &str) -> Result<(), Error> {
        self.check_passed()?;
        destination.protect(&self.inputs);
        self.part.save(destination, prefix);
        Ok(())
    }

    fn check_passed(&self) -> Result<(), Error> {
        if !self.passed() {
            invalid!("{} did not pass its audit", self.manifest().stem());
        }
        Ok(())
    }
}
