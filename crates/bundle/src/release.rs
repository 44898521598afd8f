//! The files of a release, in one flat folder as a forge wants them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_input::{Bytes, Claim, Item, Limits};
use plugsmith_os::At;
use serde::Deserialize;

use crate::error::invalid;
use crate::names::{check_name, file_name};
use crate::records::{self, SUMS};
use crate::tree::sha256;
use crate::{Destination, Error, Manifest, Mismatch, SigningKey, Verified, debug, sbom, verify};

const ARCHIVE: &str = ".tar.zst";

/// How the names of packages end.
const PACKAGES: [&str; 6] = [".whl", ".deb", ".ipk", ".rpm", ".oci.tar", ".aar"];

/// The files in a build's output folder, with its bundles verified.
#[derive(Debug)]
pub struct Release {
    files: BTreeMap<String, PathBuf>,
    bundles: Vec<(PathBuf, Verified)>,
}

impl Release {
    /// Takes the files in `folder` and in its `debug`, less their checksums and signatures.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let (own, debug) = (listed(folder)?, folder.join("debug"));
        let mut bundles = Vec::new();
        for (_, path) in own.iter().filter(|(name, _)| name.ends_with(ARCHIVE)) {
            bundles.push((path.clone(), verify::verify(path, None)?));
        }
        if bundles.is_empty() {
            invalid!("{} holds no bundle", folder.display());
        }
        for (path, verified) in &mut bundles {
            let [_, name] = records::archive_names(&verified.manifest.stem());
            let problem = debug::problem(&folder.join(&name), path)?;
            let mismatch = |problem| Mismatch {
                path: name,
                problem,
            };
            verified.mismatches.extend(problem.map(mismatch));
        }
        let mut orphans = orphans(folder, &bundles);
        // A package without a checksum is somebody else's, and is released as any other file is.
        let is_ours =
            |name: &str| is_package(name) && folder.join(format!("{name}.sha256")).exists();
        for (name, file) in own.iter().filter(|(name, _)| is_ours(name)) {
            let path = name.clone();
            orphans
                .extend(package_problem(file, &bundles)?.map(|problem| Mismatch { path, problem }));
        }
        bundles[0].1.mismatches.extend(orphans);
        let mut files = own;
        if debug.is_dir() {
            for (name, path) in listed(&debug)? {
                add(&mut files, name, path)?;
            }
        }
        Ok(Self { files, bundles })
    }

    /// What [`verify`] found in each bundle, and what is wrong with the archives around it.
    pub fn bundles(&self) -> impl Iterator<Item = &Verified> {
        self.bundles.iter().map(|(_, verified)| verified)
    }

    /// Writes the files, each bundle's SBOM and `SHA256SUMS` into `out`, with a signature beside
    /// each, and returns their names. The folder may hold nothing but a release of the same bundles.
    pub fn write(&self, out: &Path, key: Option<&SigningKey>) -> Result<Vec<String>, Error> {
        let mut destination = Destination::new(out);
        let stems: Vec<_> = self.bundles().map(|it| it.manifest.stem()).collect();
        destination.own(move |folder| records::release(folder, &stems));
        destination.exclude_others();
        destination.protect(self.files.values());
        let (mut hashes, mut names) = (BTreeMap::new(), Vec::new());
        let mut sign = |destination: &mut Destination, name: &str, contents: &[u8]| {
            if let Some(key) = key {
                let signature = format!("{name}.minisig");
                destination.add(&signature, key.sign(name, contents)?, false);
                names.push(signature);
            }
            names.push(name.to_owned());
            Ok::<_, Error>(sha256(contents))
        };
        for (name, path) in &self.files {
            let hash = sign(&mut destination, name, &Bytes::map(path)?)?;
            hashes.insert(name.clone(), hash);
            destination.copy(name, path, false);
        }
        for (path, verified) in &self.bundles {
            let stem = verified.manifest.stem();
            if !verified.passed() {
                invalid!("{stem} did not pass its verification");
            }
            check_name("the bundle", &stem)?;
            let (name, sbom) = (format!("{stem}.cdx.json"), sbom_of(path)?);
            add(
                &mut hashes,
                name.clone(),
                sign(&mut destination, &name, &sbom)?,
            )?;
            destination.add(&name, sbom, false);
        }
        // The list comes last, so a release that was cut short has none.
        let sums: String = hashes
            .iter()
            .map(|(name, hash)| format!("{hash}  {name}\n"))
            .collect();
        sign(&mut destination, SUMS, sums.as_bytes())?;
        destination.add(SUMS, sums, false);
        destination.commit()?;
        names.sort();
        Ok(names)
    }
}

/// Whether a file is named as a package is. `plugsmith-package` tests its formats against this.
pub fn is_package(name: &str) -> bool {
    PACKAGES.iter().any(|end| name.ends_with(end))
}

/// What is wrong with a package: it has changed, or holds another build of one of the bundles.
fn package_problem(
    package: &Path,
    bundles: &[(PathBuf, Verified)],
) -> Result<Option<String>, Error> {
    if let Some(problem) = verify::checksum_problem(package)? {
        return Ok(Some(problem));
    }
    // It is as its checksum says, so one that cannot be read was never plugsmith's.
    let Ok(claims) = plugsmith_input::read(package, &Limits::default(), |it| it.claim.clone())
    else {
        return Ok(None);
    };
    let held = claims
        .binaries()
        .into_iter()
        .filter_map(|claim| match claim {
            Claim::Bundle(bundle) => Manifest::deserialize(&bundle.manifest).ok(),
            _ => None,
        });
    for held in held {
        let released = bundles.iter().map(|(_, it)| &it.manifest);
        let is_alike = |it: &&Manifest| (&it.name, &it.target) == (&held.name, &held.target);
        // The folder may have several versions, each with its packages.
        let Some(own) = released
            .filter(is_alike)
            .max_by_key(|it| it.version == held.version)
        else {
            continue;
        };
        // By hash alone, since an AAR renames the files.
        let hashes: BTreeSet<_> = own.files.iter().map(|file| &file.sha256).collect();
        if own.version != held.version || held.files.iter().any(|it| !hashes.contains(&it.sha256)) {
            return Ok(Some(format!(
                "was not made of this build of {}; package it again",
                own.stem()
            )));
        }
    }
    Ok(None)
}

/// The archives and packages whose checksum is there without them, and debug archives without their bundle.
fn orphans(folder: &Path, bundles: &[(PathBuf, Verified)]) -> Vec<Mismatch> {
    let has_bundle = |path: &str| {
        let mut stems = bundles.iter().map(|(_, it)| it.manifest.stem());
        stems.any(|stem| records::archive_names(&stem)[1] == path)
    };
    let mut orphans = Vec::new();
    for below in ["", "debug/"] {
        let entries = fs::read_dir(folder.join(below))
            .into_iter()
            .flatten()
            .flatten();
        for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
            let path = format!("{below}{}", name.strip_suffix(".sha256").unwrap_or(&name));
            let problem = if !path.ends_with(ARCHIVE) && !is_package(&path) || name.starts_with('.')
            {
                continue;
            } else if !folder.join(&path).exists() {
                "is missing, though its checksum is there"
            } else if !below.is_empty() && name.ends_with("-debug.tar.zst") && !has_bundle(&path) {
                "belongs to no bundle of this release"
            } else {
                continue;
            };
            orphans.push(Mismatch {
                path,
                problem: problem.to_owned(),
            });
        }
    }
    orphans.sort_by(|a, b| a.path.cmp(&b.path));
    orphans
}

fn add<T>(files: &mut BTreeMap<String, T>, name: String, file: T) -> Result<(), Error> {
    if files.contains_key(&name) {
        invalid!("two files of the release would be called {name}");
    }
    files.insert(name, file);
    Ok(())
}

/// The files in a folder that are neither hidden nor made from the others.
fn listed(folder: &Path) -> Result<BTreeMap<String, PathBuf>, Error> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).at("read", folder)? {
        let path = entry.at("read", folder)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_derived = name == SUMS || name.ends_with(".sha256") || name.ends_with(".minisig");
        if path.is_file() && !is_derived && !name.starts_with('.') {
            check_name("the file", file_name(&path)?)?;
            files.insert(name.into_owned(), path);
        }
    }
    Ok(files)
}

fn sbom_of(archive: &Path) -> Result<Vec<u8>, Error> {
    let mut sbom = Vec::new();
    plugsmith_input::stream(archive, &Limits::default(), |path, item| {
        if let (Some((_, sbom::FILE_NAME)), Item::File { contents, .. }) =
            (path.split_once('/'), item)
        {
            contents.read_to_end(&mut sbom)?;
        }
        Ok(())
    })?;
    if sbom.is_empty() {
        invalid!("{} has no {}", archive.display(), sbom::FILE_NAME);
    }
    Ok(sbom)
}
