//! The files of a release, in one flat folder as a forge wants them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_input::{Bytes, Item, Limits};

use crate::error::{Doing, invalid};
use crate::publish::Publication;
use crate::tree::{check_name, file_name, sha256};
use crate::{Error, SigningKey, Verified, sbom, verify};

const SUMS: &str = "SHA256SUMS";
const ARCHIVE: &str = ".tar.zst";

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
            bundles.push((path.clone(), verify(path, None)?));
        }
        if bundles.is_empty() {
            invalid!("{} holds no bundle", folder.display());
        }
        let mut files = own;
        if debug.is_dir() {
            for (name, path) in listed(&debug)? {
                add(&mut files, name, path)?;
            }
        }
        Ok(Self { files, bundles })
    }

    /// What [`verify`] found in each bundle.
    pub fn bundles(&self) -> impl Iterator<Item = &Verified> {
        self.bundles.iter().map(|(_, verified)| verified)
    }

    /// Writes the files, each bundle's SBOM and `SHA256SUMS` into the empty folder `out`, with a
    /// signature beside each. Returns their names.
    pub fn write(&self, out: &Path, key: Option<&SigningKey>) -> Result<Vec<String>, Error> {
        if fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some()) {
            invalid!(
                "{} is not empty, and its files would be published too",
                out.display()
            );
        }
        let mapped = self.files.values().map(|path| Bytes::map(path));
        let mapped = mapped.collect::<Result<Vec<_>, _>>()?;
        let contents = mapped.iter().map(|bytes| Cow::Borrowed(&**bytes));
        let mut files: BTreeMap<_, _> = self.files.keys().cloned().zip(contents).collect();
        for (path, verified) in &self.bundles {
            let stem = verified.manifest.stem();
            if !verified.passed() {
                invalid!("{stem} did not pass its verification");
            }
            check_name("the bundle", &stem)?;
            add(
                &mut files,
                format!("{stem}.cdx.json"),
                sbom_of(path)?.into(),
            )?;
        }
        let line =
            |(name, contents): (&String, &Cow<[u8]>)| format!("{}  {name}\n", sha256(contents));
        let sums: String = files.iter().map(line).collect();

        let mut publication = Publication::begin(out)?;
        let mut names = Vec::new();
        // The list comes last, so a release that was cut short has none.
        for (name, contents) in files
            .into_iter()
            .chain([(SUMS.to_owned(), sums.as_bytes().into())])
        {
            if let Some(key) = key {
                let signature = format!("{name}.minisig");
                publication.add(&signature, key.sign(&name, &contents)?.as_bytes(), false)?;
                names.push(signature);
            }
            publication.add(&name, &contents, false)?;
            names.push(name);
        }
        publication.commit([])?;
        names.sort();
        Ok(names)
    }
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
    for entry in fs::read_dir(folder).doing("read", folder)? {
        let path = entry.doing("read", folder)?.path();
        let name = file_name(&path)?;
        let is_derived = name == SUMS || name.ends_with(".sha256") || name.ends_with(".minisig");
        if path.is_file() && !is_derived && !name.starts_with('.') {
            check_name("the file", name)?;
            files.insert(name.to_owned(), path);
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
