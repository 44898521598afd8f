//! What a piece of work has depended on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::trace::Use;

/// Paths, whether or not they exist, and environment variables.
#[derive(Default)]
pub struct Inputs {
    pub paths: BTreeMap<PathBuf, Input>,
    pub variables: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Input {
    pub used: Use,
    /// What the work found, if that was seen and nothing but the user could have changed it since.
    pub existed: Option<bool>,
    /// Of a listed folder, only the files with these extensions count.
    pub extensions: Option<BTreeSet<String>>,
}

impl Input {
    pub fn new(used: Use) -> Self {
        Self {
            used,
            existed: None,
            extensions: None,
        }
    }
}

impl Inputs {
    pub fn add(&mut self, path: PathBuf, input: Input) {
        let known = self.paths.entry(path).or_insert(input.clone());
        known.used = known.used.max(input.used);
        known.existed = known.existed.or(input.existed);
        known.extensions = input.extensions.or(known.extensions.take());
    }

    /// Adds files whose contents count.
    pub fn read(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        for path in files {
            self.add(path, Input::new(Use::Read));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.variables.extend(other.variables);
        for (path, input) in other.paths {
            self.add(path, input);
        }
    }
}

impl From<Vec<PathBuf>> for Inputs {
    fn from(files: Vec<PathBuf>) -> Self {
        let mut inputs = Self::default();
        inputs.read(files);
        inputs
    }
}

/// A path that JSON can hold, UTF-8 or not. Any other is a NUL, and a character for each byte.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub PathBuf);

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = self.0.to_str() {
            return to.serialize_str(text);
        }
        let bytes = [0].iter().chain(self.0.as_os_str().as_encoded_bytes());
        to.serialize_str(&bytes.copied().map(char::from).collect::<String>())
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        Ok(Self(match text.strip_prefix('\0') {
            Some(bytes) => OsString::from_vec(bytes.chars().map(|it| it as u8).collect()).into(),
            None => text.into(),
        }))
    }
}
