//! The one way in which plugsmith writes and removes files in a user's folder.
//!
//! A file is replaced or removed only if a record shows that plugsmith wrote it and that it is
//! still as written. A finished output carries its own record, such as a manifest or a checksum.
//! While files are changing places, a journal is the record of both the old and the new.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use plugsmith_input::Bytes;
use plugsmith_os::At;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::names::check_path;
use crate::tree::{create_parent, set_mode, sha256};

/// Below the destination, so that a rename is enough. The next run clears what a killed one left.
pub(crate) const PARTIAL: &str = ".plugsmith-partial";
const JOURNAL: &str = ".plugsmith-partial/journal";
const JOURNAL_VERSION: u32 = 1;

/// Lists the files in a folder that plugsmith wrote and that have not changed since.
type Record = Box<dyn Fn(&Path) -> Vec<String> + Send + Sync>;

/// A change to one folder: the files to write, and the earlier output that they replace.
///
/// Nothing is touched before [`commit`](Self::commit). Paths start at the folder and use `/`.
pub struct Destination {
    folder: PathBuf,
    records: Vec<Record>,
    files: Vec<NewFile>,
    inputs: BTreeSet<PathBuf>,
    is_exclusive: bool,
}

struct NewFile {
    path: String,
    contents: Contents,
    executable: bool,
}

enum Contents {
    Given(Vec<u8>),
    Copied(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    /// Each path with a SHA-256 that it may have.
    files: Vec<(String, String)>,
}

impl Destination {
    /// A change that does nothing yet. The folder need not exist.
    pub fn new(folder: &Path) -> Self {
        let is_current = folder.as_os_str().is_empty();
        Self {
            folder: if is_current { Path::new(".") } else { folder }.to_owned(),
            records: vec![Box::new(journalled)],
            files: Vec::new(),
            inputs: BTreeSet::new(),
            is_exclusive: false,
        }
    }

    /// Whether `path` is a regular file, and no link, with this SHA-256.
    pub fn holds(path: &Path, hash: &str) -> bool {
        regular(path).is_some_and(|bytes| sha256(&bytes).eq_ignore_ascii_case(hash))
    }

    /// Removes the files that `record` shows to be plugsmith's. It is given the folder, locked.
    pub fn own(&mut self, record: impl Fn(&Path) -> Vec<String> + Send + Sync + 'static) {
        self.records.push(Box::new(record));
    }

    /// The same for one file that is known by its contents.
    pub fn own_if(&mut self, path: &str, is_ours: impl Fn(&[u8]) -> bool + Send + Sync + 'static) {
        let path = path.to_owned();
        self.own(move |folder| {
            let is_ours = regular(&folder.join(&path)).is_some_and(|old| is_ours(&old));
            Vec::from_iter(is_ours.then(|| path.clone()))
        });
    }

    /// Refuses to change these files, or anything in these folders, even if plugsmith wrote them.
    pub fn protect(&mut self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) {
        let real = inputs.into_iter().flat_map(|it| it.as_ref().canonicalize());
        self.inputs.extend(real);
    }

    /// Refuses a folder that holds anything else.
    pub(crate) fn exclude_others(&mut self) {
        self.is_exclusive = true;
    }

    /// Adds a file. Files get their names in the order in which they were added.
    pub fn add(&mut self, path: &str, contents: impl Into<Vec<u8>>, executable: bool) {
        self.push(path, Contents::Given(contents.into()), executable);
    }

    /// Adds a copy of a file, which must stay until the commit.
    pub fn copy(&mut self, path: &str, from: &Path, executable: bool) {
        self.push(path, Contents::Copied(from.to_owned()), executable);
    }

    fn push(&mut self, path: &str, contents: Contents, executable: bool) {
        self.files.push(NewFile {
            path: path.to_owned(),
            contents,
            executable,
        });
    }

    /// The files that it writes, each with the folder in front.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|file| self.folder.join(&file.path))
    }

    /// Fails with [`Error::Collision`] where a commit would, and writes nothing.
    pub fn check(&self) -> Result<(), Error> {
        let _lock = self.lock();
        self.replaced().map(drop)
    }

    /// Makes the change. If it is cut short, the next commit to the folder removes what is left.
    pub fn commit(self) -> Result<(), Error> {
        if !self.folder.is_dir() {
            self.check()?;
            if self.files.is_empty() {
                return Ok(());
            }
            fs::create_dir_all(&self.folder).at("create", &self.folder)?;
        }
        let _lock = self.lock();
        let replaced = self.replaced()?;
        let done = self.exchange(&replaced);
        let journal = self.folder.join(JOURNAL);
        if done.is_ok() || !journal.exists() {
            // What stays is never taken for a finished file.
            let _ = fs::remove_dir_all(self.folder.join(PARTIAL));
        }
        done
    }

    /// Waits for other runs. The kernel releases the lock however the process ends.
    fn lock(&self) -> Option<File> {
        let folder = File::open(self.folder.join(".")).ok()?;
        // NFS cannot lock a folder. Renames are still atomic there.
        folder.lock().ok().map(|()| folder)
    }

    /// The files that must go, in order, once it is certain that nothing else is harmed.
    fn replaced(&self) -> Result<Vec<String>, Error> {
        let mut owned = BTreeSet::new();
        let mut ordered: Vec<_> = self
            .records
            .iter()
            .flat_map(|it| it(&self.folder))
            .collect();
        ordered.retain(|path| check_path(path).is_ok() && owned.insert(self.folder.join(path)));
        let collision =
            |path: &Path, why: &str| Err(Error::Collision(format!("{} {why}", path.display())));
        if self.is_exclusive && !holds_only(&self.folder, &owned) {
            let why = "is not empty, and its files would be published too";
            return collision(&self.folder, why);
        }
        for path in self.paths().chain(owned.iter().cloned()) {
            let real = real_path(&path);
            if let Some(input) = real.ancestors().find(|it| self.inputs.contains(*it)) {
                let why = format!("would change the input {}", input.display());
                return collision(&path, &format!("{why}; choose another destination"));
            }
        }
        for file in &self.files {
            check_path(&file.path)?;
            let path = self.folder.join(&file.path);
            let is_no_folder = |it: &&Path| it.symlink_metadata().is_ok() && !it.is_dir();
            let obstacle = match path.symlink_metadata() {
                Ok(found) if found.is_dir() && holds_only(&path, &owned) => None,
                Ok(_) => Some(path.as_path()),
                Err(_) => path.ancestors().find(is_no_folder),
            };
            if let Some(obstacle) = obstacle.filter(|it| !owned.contains(*it)) {
                let why = "is in the way: it was not written by plugsmith, or has changed since; \
                    move it away, or choose another destination";
                return collision(obstacle, why);
            }
        }
        Ok(ordered)
    }

    fn exchange(&self, replaced: &[String]) -> Result<(), Error> {
        let partial = self.folder.join(PARTIAL);
        let draft = |index: usize| partial.join(index.to_string());
        // An earlier output can be withdrawn even from a full disk.
        let tolerate = |result: io::Result<()>| match self.files.is_empty() {
            true => Ok(()),
            false => result.at("write to", &self.folder),
        };
        tolerate(fs::create_dir_all(&partial))?;
        // An interrupted commit may have made the folders for a file that never came.
        for (path, _) in journal(&self.folder) {
            self.remove_empty_folders(&path);
        }
        let mut files = Vec::new();
        for path in replaced {
            files.push((path.clone(), sha256(&Bytes::map(&self.folder.join(path))?)));
        }
        for (index, file) in self.files.iter().enumerate() {
            let write = |bytes: &[u8]| write_synced(&draft(index), bytes).map(|()| sha256(bytes));
            let hash = match &file.contents {
                Contents::Given(bytes) => write(bytes),
                Contents::Copied(from) => write(&Bytes::map(from)?),
            };
            let hash = hash.at("write", self.folder.join(&file.path))?;
            set_mode(&draft(index), file.executable)?;
            files.push((file.path.clone(), hash));
        }
        // One rename needs no journal, and leaves no moment without the file.
        let is_atomic =
            matches!(&self.files[..], [only] if replaced.iter().all(|it| *it == only.path));
        if !is_atomic {
            let (version, draft) = (JOURNAL_VERSION, draft(self.files.len()));
            let written = write_synced(&draft, crate::json(&Journal { version, files }).as_bytes())
                .and_then(|()| fs::rename(&draft, self.folder.join(JOURNAL)));
            tolerate(written)?;
            replaced.iter().try_for_each(|path| self.remove(path))?;
        }
        for (index, path) in self.paths().enumerate() {
            create_parent(&path)?;
            // An empty folder may be in its place.
            let _ = fs::remove_dir(&path);
            fs::rename(draft(index), &path).at("write", &path)?;
        }
        Ok(())
    }

    /// Removes a file, and the folders that this empties.
    fn remove(&self, path: &str) -> Result<(), Error> {
        let file = self.folder.join(path);
        match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            other => other.at("remove", &file)?,
        }
        self.remove_empty_folders(path);
        Ok(())
    }

    fn remove_empty_folders(&self, path: &str) {
        let file = self.folder.join(path);
        let folders = file.ancestors().skip(1).take(path.matches('/').count());
        let _ = folders
            .filter(|it| it.exists())
            .try_for_each(fs::remove_dir);
    }
}

/// The contents of a regular file. A link is never plugsmith's.
pub(crate) fn regular(path: &Path) -> Option<Bytes> {
    Bytes::map(path).ok().filter(|_| !path.is_symlink())
}

/// The paths and hashes in the journal of an interrupted commit.
fn journal(folder: &Path) -> impl Iterator<Item = (String, String)> {
    let journal = regular(&folder.join(JOURNAL))
        .and_then(|text| serde_json::from_slice::<Journal>(&text).ok())
        .filter(|journal| journal.version == JOURNAL_VERSION);
    let files = journal.into_iter().flat_map(|journal| journal.files);
    files.filter(|(path, _)| check_path(path).is_ok())
}

/// What an interrupted commit left.
fn journalled(folder: &Path) -> Vec<String> {
    let files = journal(folder);
    let left = files.filter(|(path, hash)| Destination::holds(&folder.join(path), hash));
    left.map(|(path, _)| path).collect()
}

fn holds_only(folder: &Path, owned: &BTreeSet<PathBuf>) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.all(|entry| {
        let path = entry.path();
        let leads_to_ours = || owned.iter().any(|file| file.starts_with(&path));
        entry.file_name() == PARTIAL
            || owned.contains(&path)
            || !path.is_symlink() && leads_to_ours() && holds_only(&path, owned)
    })
}

/// Where a file would be written, through the links that lead to it.
fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let through = |folder: &Path| {
        let rest = path.strip_prefix(folder).ok()?;
        Some(folder.canonicalize().ok()?.join(rest))
    };
    let real = path.ancestors().skip(1).find_map(through);
    real.unwrap_or(path)
}

fn write_synced(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(contents)?;
    file.sync_data()
}
