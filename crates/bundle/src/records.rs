//! How each kind of output shows that plugsmith wrote it. Earlier releases' outputs show it alike.

use std::fs;
use std::path::Path;

use plugsmith_input::Bytes;

use crate::destination::{Destination, regular};
use crate::manifest::{self, Manifest};
use crate::tree::sha256;
use crate::{Error, MANIFEST_SIGNATURE, SigningKey, part, signature, verify};

/// The list of a release's checksums.
pub(crate) const SUMS: &str = "SHA256SUMS";

/// The paths of a bundle's archive and of its debug information.
pub(crate) fn archive_names(stem: &str) -> [String; 2] {
    [
        format!("{stem}.tar.zst"),
        format!("debug/{stem}-debug.tar.zst"),
    ]
}

impl Destination {
    /// A change that removes from `out` the archives of the bundle with this [stem](Manifest::stem).
    pub fn without_archives(out: &Path, stem: &str) -> Self {
        let (mut destination, stem) = (Self::new(out), stem.to_owned());
        destination.own(move |folder| archives(folder, &stem));
        destination
    }

    /// Adds a copy of a file, after its `.sha256` and its signature. It takes the place of an equal file.
    pub fn copy_with_checksum(
        &mut self,
        path: &str,
        file: &Path,
        key: Option<&SigningKey>,
    ) -> Result<(), Error> {
        let (name, contents) = (path.rsplit('/').next().unwrap_or(path), Bytes::map(file)?);
        let line = format!("{}  {name}\n", sha256(&contents));
        self.add(&format!("{path}.sha256"), line, false);
        if let Some(key) = key {
            let signature = key.sign(name, &contents)?;
            self.add(&format!("{path}.minisig"), signature, false);
        }
        self.copy(path, file, false);
        self.own_if(path, move |old| *old == *contents);
        Ok(())
    }

    /// Removes what each `NAME.sha256` in the folder lists, with the list and the signatures, if
    /// `is_meant` takes the `NAME`. A list stays while any of its files has changed.
    pub fn own_listed(&mut self, is_meant: impl Fn(&str) -> bool + Send + Sync + 'static) {
        self.own(move |folder| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let lists = names.filter(|it| it.strip_suffix(".sha256").is_some_and(&is_meant));
            lists.flat_map(|list| listed(folder, list)).collect()
        });
    }

    /// Removes the parts of bundles that lie in the folder's own folders.
    pub fn own_parts(&mut self) {
        self.own(|folder| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let folders = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
            let within = |name: String| {
                let files = part(&folder.join(&name)).into_iter();
                files.map(move |file| format!("{name}/{file}"))
            };
            let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
            names.flat_map(within).collect()
        });
    }
}

/// The hashes and names in a file that `sha256sum -c` reads. Nothing if any line is another kind.
fn sums(file: &Path) -> Vec<(String, String)> {
    let line = |line: &str| {
        let (hash, name) = line.split_once("  ")?;
        let is_hash = hash.len() == 64 && hash.bytes().all(|it| it.is_ascii_hexdigit());
        is_hash.then(|| (hash.to_owned(), name.to_owned()))
    };
    let lines = |text: &[u8]| {
        let text = str::from_utf8(text).ok()?.trim_start_matches('\u{feff}');
        let lines = text.lines().filter(|line| !line.is_empty());
        lines.map(line).collect::<Option<_>>()
    };
    let listed = regular(file).and_then(|text| lines(&text));
    listed.unwrap_or_default()
}

fn our_signature(folder: &Path, path: String) -> Option<String> {
    signature::is_ours(&regular(&folder.join(&path))?).then_some(path)
}

/// The files of a list of checksums that are as it says, each before its signature, and the list.
fn listed(folder: &Path, list: String) -> Vec<String> {
    let mut lines = sums(&folder.join(&list));
    // The checksum of one file is no record of any other.
    let own = list.trim_end_matches(".sha256");
    if lines.len() > 1 && lines.iter().any(|(_, name)| name == own) {
        lines.clear();
    }
    let (mut owned, mut is_removable) = (Vec::new(), !lines.is_empty());
    for (hash, name) in lines {
        let file = folder.join(&name);
        let is_whole = Destination::holds(&file, &hash);
        if is_whole || file.symlink_metadata().is_err() {
            let signature = our_signature(folder, format!("{name}.minisig"));
            owned.extend(is_whole.then_some(name).into_iter().chain(signature));
        } else {
            is_removable = false;
        }
    }
    owned.extend(is_removable.then_some(list));
    owned
}

/// A bundle's archives, each before its checksum and signature.
fn archives(folder: &Path, stem: &str) -> Vec<String> {
    let mut owned = Vec::new();
    for path in archive_names(stem) {
        let (file, sum) = (folder.join(&path), format!("{path}.sha256"));
        let (is_whole, has_sum) = match &sums(&folder.join(&sum))[..] {
            [(hash, name)] if file.ends_with(name) => (Destination::holds(&file, hash), true),
            // A bundle has the hashes of its files inside too.
            _ => (verify::is_intact(&file, stem), false),
        };
        // The checksum of a file that has changed is the evidence of that.
        if is_whole || file.symlink_metadata().is_err() {
            owned.extend(is_whole.then(|| path.clone()));
            owned.extend(has_sum.then_some(sum));
            owned.extend(our_signature(folder, format!("{path}.minisig")));
        }
    }
    owned
}

/// Those of a manifest's files that are as it says.
pub(crate) fn unchanged(folder: &Path, files: &[manifest::File]) -> Vec<String> {
    let files = files.iter();
    let same = files.filter(|file| Destination::holds(&folder.join(&file.path), &file.sha256));
    same.map(|file| file.path.clone()).collect()
}

/// An unpacked bundle. Its manifest is first, since a folder without it is no bundle to a selector.
pub(crate) fn installed(folder: &Path) -> Vec<String> {
    let text = regular(&folder.join(manifest::FILE_NAME));
    let manifest = text.and_then(|text| Manifest::parse(&text).ok());
    let Some(manifest) = manifest.filter(|it| it.generator.starts_with("plugsmith ")) else {
        return Vec::new();
    };
    let mut owned = vec![manifest::FILE_NAME.to_owned()];
    owned.extend(our_signature(folder, MANIFEST_SIGNATURE.to_owned()));
    owned.extend(unchanged(folder, &manifest.files));
    owned
}

/// A part of a bundle: its index, and the files that are named by their own hashes.
pub(crate) fn part(folder: &Path) -> Vec<String> {
    let index = regular(&folder.join(part::INDEX)).filter(|text| part::is_index(text));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let stored = names.filter(|it| it.len() == 64 && Destination::holds(&folder.join(it), it));
    let index = index.map(|_| part::INDEX.to_owned());
    index.into_iter().chain(stored).collect()
}

/// An earlier release of no other bundles than those of `stems`.
pub(crate) fn release(folder: &Path, stems: &[String]) -> Vec<String> {
    let listed = sums(&folder.join(SUMS));
    let has = |wanted: String| listed.iter().any(|(_, name)| *name == wanted);
    let sboms = listed
        .iter()
        .filter_map(|it| it.1.strip_suffix(".cdx.json"));
    let released: Vec<_> = sboms.filter(|it| has(format!("{it}.tar.zst"))).collect();
    if released.is_empty()
        || !released
            .iter()
            .all(|it| stems.iter().any(|stem| stem == it))
    {
        return Vec::new();
    }
    let same = listed
        .iter()
        .filter(|(hash, name)| Destination::holds(&folder.join(name), hash));
    let names = [SUMS]
        .into_iter()
        .chain(same.map(|(_, name)| name.as_str()));
    let signed = |name: &str| {
        let signature = our_signature(folder, format!("{name}.minisig"));
        [name.to_owned()].into_iter().chain(signature)
    };
    names.flat_map(signed).collect()
}
