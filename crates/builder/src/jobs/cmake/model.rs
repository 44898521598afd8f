//! What CMake's file API says of a configured tree; see cmake-file-api(7).

use std::path::{Path, PathBuf};

use plugsmith_os::At;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, folder, pattern};

const API: &str = ".cmake/api/v1";

/// A target of the tree.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    artifacts: Vec<File>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    path: PathBuf,
    #[serde(default)]
    is_generated: bool,
}

impl Target {
    /// The shared library that it builds, if it builds one.
    pub fn library(&self, tree: &Path) -> Option<PathBuf> {
        let is_shared = ["SHARED_LIBRARY", "MODULE_LIBRARY"].contains(&self.kind.as_str());
        self.artifacts
            .first()
            .filter(|_| is_shared)
            .map(|file| tree.join(&file.path))
    }

    /// The static library that it builds, if it builds one.
    pub fn archive(&self, tree: &Path) -> Option<PathBuf> {
        let file = self
            .artifacts
            .first()
            .filter(|_| self.kind == "STATIC_LIBRARY");
        file.map(|file| tree.join(&file.path))
    }
}

/// Asks the next configuration for the replies that [`read`] needs.
pub fn ask(tree: &Path) -> Result<(), Error> {
    folder::remove(&tree.join(API))?;
    let query = |name| folder::write(&tree.join(API).join("query").join(name), "");
    ["codemodel-v2", "cmakeFiles-v1"]
        .into_iter()
        .try_for_each(query)
}

/// The tree's targets, and the files that its configuration read.
pub fn read(tree: &Path, source: &Path) -> Result<(Vec<Target>, Vec<PathBuf>), Error> {
    #[derive(Deserialize)]
    struct Inputs {
        inputs: Vec<File>,
    }
    // `ask` has removed all older replies, so every file belongs to this configuration.
    let replies = tree.join(API).join("reply");
    let inputs = replies_like::<Inputs>(&replies, "cmakeFiles-v1-*.json")?
        .into_iter()
        .flat_map(|reply| reply.inputs);
    let inputs = inputs
        .filter(|file| !file.is_generated)
        .map(|file| source.join(file.path));
    Ok((replies_like(&replies, "target-*.json")?, inputs.collect()))
}

fn replies_like<T: DeserializeOwned>(replies: &Path, name: &str) -> Result<Vec<T>, Error> {
    let read = |name: PathBuf| {
        let path = replies.join(name);
        let text = std::fs::read(&path).at("read", &path)?;
        let reply = serde_json::from_slice(&text).map_err(std::io::Error::from);
        Ok(reply.at("understand", &path)?)
    };
    pattern::matches(replies, name)
        .into_iter()
        .map(read)
        .collect()
}
