//! Decides whether work is still up to date.
//!
//! A stamp holds a key for everything that is not a file (the command, the toolchain), and the state
//! of every path that the work read, looked for, listed or wrote. Times only spare the hashing: a
//! file that is touched rebuilds nothing, and one that is replaced by an older one is noticed.

mod inputs;
mod state;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use plugsmith_os::At;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::sync::locked;
use crate::trace::Use;
use state::{Names, State, Time};

pub use inputs::{Input, Inputs, Name};
pub use state::{Status, digest, hex, is_clutter};

const VERSION: u32 = 3;

/// Whether `path` was modified before `other`, so that a build system which goes by times would
/// take `other` for up to date.
pub fn is_older(path: &Path, other: &Path) -> bool {
    let modified = |path| Status::of(path).map(Status::modified);
    modified(path).is_some_and(|time| Some(time) < modified(other))
}

/// A record of finished work.
#[derive(Serialize, Deserialize)]
pub struct Stamp<T> {
    version: u32,
    pub key: String,
    inputs: Vec<(Name, State)>,
    outputs: Vec<(Name, State)>,
    /// The environment variables that the work may have read, and a hash of their values.
    variables: (BTreeSet<String>, String),
    /// What the work found out, for the runs that skip it.
    pub result: T,
}

fn values(variables: &BTreeSet<String>) -> String {
    digest(&variables.iter().map(std::env::var_os).collect::<Vec<_>>())
}

impl<T: DeserializeOwned> Stamp<T> {
    /// `None` if it is absent, damaged, of another version or made in another environment: the
    /// work is then done again.
    pub fn read(path: &Path) -> Option<Self> {
        let stamp: Self = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let (names, hash) = &stamp.variables;
        (stamp.version == VERSION && values(names) == *hash).then_some(stamp)
    }
}

impl<T> Stamp<T> {
    /// The files whose contents the work depended on.
    pub fn files_read(self) -> impl Iterator<Item = PathBuf> {
        let read = self.inputs.into_iter();
        read.filter_map(|(Name(path), state)| matches!(state, State::Contents(..)).then_some(path))
    }
}

/// A path that is not as a stamp has it.
pub struct Change {
    pub path: PathBuf,
    /// It is a file whose contents alone differ.
    pub is_edit: bool,
}

/// The stamp of work that has begun, and is written once it has succeeded.
pub struct PendingStamp {
    path: PathBuf,
    /// Where the stamp goes at the end, if not there.
    destination: Option<PathBuf>,
    started: Time,
}

impl PendingStamp {
    /// Makes the old stamp void, so an interruption leaves the work to be done again.
    pub fn new(path: &Path) -> Result<Self, Error> {
        crate::folder::write(path, "")?;
        Ok(Self {
            path: path.to_owned(),
            destination: None,
            started: Status::of(path).unwrap_or_default().changed(),
        })
    }

    /// Leaves the old stamp until the work has finished.
    pub fn beside(stamp: &Path) -> Result<Self, Error> {
        let destination = Some(stamp.to_owned());
        Ok(Self {
            destination,
            ..Self::new(&stamp.with_extension("draft"))?
        })
    }

    /// Work that was begun [beside](Self::beside) `stamp` and never finished.
    pub fn unfinished(stamp: &Path) -> Option<Self> {
        let path = stamp.with_extension("draft");
        let started = Status::of(&path)?.changed();
        Some(Self {
            path,
            destination: None,
            started,
        })
    }

    /// Whether a file has been written since the work began.
    pub fn precedes(&self, path: &Path) -> bool {
        Status::of(path).is_some_and(|status| status.changed() >= self.started)
    }
}

/// The hashes of the files seen in this run.
pub struct Stamps {
    /// Files in here are written by the build itself, so being new is nothing suspect.
    build_folder: PathBuf,
    hashes: Mutex<HashMap<Status, String>>,
    /// The files outside the build folder whose contents any stamp holds as an input's.
    inputs: Mutex<HashMap<Status, PathBuf>>,
}

impl Stamps {
    pub fn new(build_folder: &Path) -> Self {
        Self {
            build_folder: build_folder.to_owned(),
            hashes: Mutex::default(),
            inputs: Mutex::default(),
        }
    }

    fn hash(&self, path: &Path, status: Status) -> io::Result<String> {
        if let Some(hash) = locked(&self.hashes).get(&status) {
            return Ok(hash.clone());
        }
        let mut hasher = Sha256::new();
        io::copy(
            &mut io::BufReader::with_capacity(1 << 16, fs::File::open(path)?),
            &mut hasher,
        )?;
        let hash = hex(&hasher.finalize()[..16]);
        locked(&self.hashes).insert(status, hash.clone());
        Ok(hash)
    }

    /// Remembers a stamp's inputs, and their hashes: those of a compiler's own files take long.
    fn note<T>(&self, stamp: &Stamp<T>) {
        let (mut inputs, mut hashes) = (locked(&self.inputs), locked(&self.hashes));
        for (Name(path), state) in &stamp.inputs {
            if let State::Contents(status, hash) = state
                && !inputs.contains_key(status)
                && !path.starts_with(&self.build_folder)
            {
                inputs.insert(*status, path.clone());
                hashes.extend((!hash.is_empty()).then(|| (*status, hash.clone())));
            }
        }
    }

    /// The files outside the build folder that this build's work has read, now or earlier.
    pub fn inputs(&self) -> BTreeSet<PathBuf> {
        locked(&self.inputs).values().cloned().collect()
    }

    /// A hash of a file's contents.
    pub fn contents(&self, path: &Path) -> Option<String> {
        self.hash(path, Status::of(path)?).ok()
    }

    fn change(&self, path: &Path, then: &State) -> Option<Change> {
        let (is_same, is_edit) = match then {
            State::Contents(then, hash) => match Status::of(path) {
                Some(now) if now.is_executable() == then.is_executable() => {
                    let is_same =
                        || now == *then || self.hash(path, now).is_ok_and(|it| it == *hash);
                    (!hash.is_empty() && is_same(), true)
                }
                _ => (false, false),
            },
            State::Listing(names, hash) => (names.hash(path, None).as_ref() == Some(hash), false),
            presence => (*presence == State::presence(path), false),
        };
        (!is_same).then(|| Change {
            path: path.to_owned(),
            is_edit,
        })
    }

    /// The stamp's paths that are no longer what they were.
    pub fn changed<'a, T>(&'a self, stamp: &'a Stamp<T>) -> impl Iterator<Item = Change> {
        self.note(stamp);
        let paths = stamp.inputs.iter().chain(&stamp.outputs);
        paths.filter_map(|(Name(path), then)| self.change(path, then))
    }

    /// The stamp at `path`, if its work need not be done again.
    pub fn fresh<T: DeserializeOwned>(&self, path: &Path, key: &str) -> Option<Stamp<T>> {
        Stamp::read(path).filter(|stamp| stamp.key == key && self.changed(stamp).next().is_none())
    }

    /// The state to record. `since` is given for a path that the work should have found as it is now.
    fn state(&self, path: &Path, input: &Input, since: Option<Time>) -> State {
        let presence = State::presence(path);
        if since.is_some() && input.existed == Some(presence == State::Absent) {
            return State::Unknown;
        }
        match (input.used, Status::of(path)) {
            (Use::Read, Some(status)) => {
                let is_steady = since.is_none_or(|started| status.changed() < started);
                let hash = is_steady.then(|| self.hash(path, status).ok()).flatten();
                State::Contents(status, hash.unwrap_or_default())
            }
            (Use::List, _) if presence == State::Folder => {
                let names = input.extensions.clone().map_or(Names::All, Names::Ending);
                let hash = names.hash(path, since.filter(|_| input.existed.is_some()));
                hash.map_or(State::Unknown, |hash| State::Listing(names, hash))
            }
            _ => presence,
        }
    }

    /// Records that the work is done.
    pub fn finish<T: Serialize>(
        &self,
        begun: PendingStamp,
        key: String,
        inputs: impl Into<Inputs>,
        outputs: impl IntoIterator<Item = PathBuf>,
        result: T,
    ) -> Result<T, Error> {
        let Inputs { paths, variables } = inputs.into();
        let input = |(path, input): (PathBuf, Input)| {
            let since = Some(begun.started).filter(|_| !path.starts_with(&self.build_folder));
            let state = self.state(&path, &input, since);
            (Name(path), state)
        };
        let output = |path: PathBuf| {
            let state = self.state(&path, &Input::new(Use::Read), None);
            (Name(path), state)
        };
        let hash = values(&variables);
        let stamp = Stamp {
            version: VERSION,
            key,
            inputs: paths.into_iter().map(input).collect(),
            outputs: outputs.into_iter().map(output).collect(),
            variables: (variables, hash),
            result,
        };
        self.note(&stamp);
        // A result that JSON cannot hold leaves the stamp void, which is safe.
        let text = serde_json::to_vec(&stamp).unwrap_or_default();
        fs::write(&begun.path, text).at("write", &begun.path)?;
        if let Some(destination) = &begun.destination {
            fs::rename(&begun.path, destination).at("write", destination)?;
        }
        Ok(stamp.result)
    }
}
