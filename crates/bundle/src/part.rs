//! The files of some cells of the matrix, each ready for the bundle.
//!
//! One machine makes one part and a sharded build several. A file's bytes depend on nothing but
//! its own closure, so the union of the shards' parts is the part that one machine would have made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugsmith_audit::Predicate;
use plugsmith_input::Bytes;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::destination::Destination;
use crate::error::invalid;
use crate::manifest::{File, Manifest, SCHEMA};
use crate::names::{check_name, check_path};
use crate::tree::Tree;

pub(crate) const INDEX: &str = "part.json";

pub(crate) struct Part {
    pub index: Index,
    pub tree: Tree,
    /// Debug information, under the paths that it has in its own archive.
    pub debug: Tree,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    /// Without `files`, and before identical variants are merged.
    pub manifest: Manifest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub predicates: Vec<Predicate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub toolchain: BTreeSet<crate::Tool>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub components: BTreeSet<crate::Component>,
    /// The GPU loaders that are left to the device, each with the glibc that its copy needs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub too_new: BTreeMap<String, String>,
    /// The files that the build compiled.
    pub compiled: BTreeSet<String>,
    /// The files that nothing is known to load.
    pub beside: BTreeSet<String>,
    /// The debug file of each file that has one.
    pub debug: BTreeMap<String, String>,
    pub notes: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    schema: u64,
    index: Index,
    files: Vec<File>,
    debug_files: Vec<File>,
}

impl Part {
    pub fn create(folder: &Path, manifest: Manifest) -> Result<Self, Error> {
        Ok(Self {
            index: Index {
                manifest,
                ..Index::default()
            },
            tree: Tree::create(folder.join("files"))?,
            debug: Tree::create(folder.join("debug"))?,
        })
    }

    /// The index comes last, so a part that was cut short is no part.
    pub fn save(&self, destination: &mut Destination, prefix: &str) {
        // Stored by hash, because CI systems drop modes and hidden folders from their artifacts.
        let mut stored = BTreeSet::new();
        for tree in [&self.tree, &self.debug] {
            for file in tree.files.values().filter(|it| stored.insert(&it.sha256)) {
                let to = format!("{prefix}{}", file.sha256);
                destination.copy(&to, &tree.root.join(&file.path), false);
            }
        }
        let saved = Saved {
            schema: SCHEMA,
            index: self.index.clone(),
            files: self.tree.files.values().cloned().collect(),
            debug_files: self.debug.files.values().cloned().collect(),
        };
        destination.add(&format!("{prefix}{INDEX}"), crate::json(&saved), false);
    }

    /// Joins saved parts in `work`.
    pub fn union(folders: &[PathBuf], work: &Path) -> Result<Self, Error> {
        let mut union: Option<Self> = None;
        for folder in folders {
            let saved = read(folder)?;
            let common = common_fields(&saved.index.manifest);
            let union = match &mut union {
                Some(union) => union,
                None => {
                    let mut first = Self::create(work, common.clone())?;
                    first.index.predicates = saved.index.predicates.clone();
                    first.index.system = saved.index.system.clone();
                    union.insert(first)
                }
            };
            let declared =
                (saved.index.predicates != union.index.predicates).then(|| "predicates".to_owned());
            let declared = declared
                .or((saved.index.system != union.index.system).then(|| "system".to_owned()));
            if let Some(key) =
                difference(&common, &common_fields(&union.index.manifest)).or(declared)
            {
                invalid!(
                    "{} and {} are not parts of one bundle: `{key}` differs",
                    folders[0].display(),
                    folder.display()
                );
            }
            union.add(folder, saved)?;
        }
        union.ok_or_else(|| Error::Invalid("there is no part to merge".to_owned()))
    }

    fn add(&mut self, folder: &Path, saved: Saved) -> Result<(), Error> {
        for (tree, files) in [
            (&mut self.tree, saved.files),
            (&mut self.debug, saved.debug_files),
        ] {
            for file in files {
                check_name("the hash", &file.sha256)?;
                check_path(&file.path)?;
                tree.copy(&file.path, &folder.join(&file.sha256), file.executable)?;
                if tree.files[&file.path].sha256 != file.sha256 {
                    invalid!("`{}` in {} is damaged", file.path, folder.display());
                }
            }
        }
        let (index, other) = (&mut self.index, saved.index);
        for plugin in other.manifest.plugins {
            let plugins = &mut index.manifest.plugins;
            match plugins
                .iter()
                .find(|p| (&p.name, &p.variant) == (&plugin.name, &plugin.variant))
            {
                Some(present) if *present == plugin => {}
                Some(_) => invalid!(
                    "two parts disagree about `{}` for `{}`",
                    plugin.name,
                    plugin.variant
                ),
                None => plugins.push(plugin),
            }
        }
        index.manifest.libraries.extend(other.manifest.libraries);
        index.compiled.extend(other.compiled);
        index.beside.extend(other.beside);
        index.debug.extend(other.debug);
        index.toolchain.extend(other.toolchain);
        index.components.extend(other.components);
        index.too_new.extend(other.too_new);
        index.notes.extend(other.notes);
        Ok(())
    }
}

/// Whether this is the text of a part's index.
pub(crate) fn is_index(text: &[u8]) -> bool {
    serde_json::from_slice::<Saved>(text).is_ok()
}

fn read(folder: &Path) -> Result<Saved, Error> {
    let index = folder.join(INDEX);
    let saved: Saved = match serde_json::from_slice(&Bytes::map(&index)?) {
        Ok(saved) => saved,
        Err(error) => invalid!("{} is malformed: {error}", index.display()),
    };
    let manifest = &saved.index.manifest;
    if saved.schema != SCHEMA || manifest.generator != crate::GENERATOR {
        invalid!(
            "{} was written by {}, and this is {}",
            index.display(),
            manifest.generator,
            crate::GENERATOR
        );
    }
    check_name("the bundle's name", &manifest.stem())?;
    manifest.check()?;
    Ok(saved)
}

/// What all parts of one bundle have in common.
fn common_fields(manifest: &Manifest) -> Manifest {
    Manifest {
        plugins: Vec::new(),
        libraries: Vec::new(),
        ..manifest.clone()
    }
}

/// The first key in which two manifests differ.
fn difference(a: &Manifest, b: &Manifest) -> Option<String> {
    let (a, b) = (serde_json::json!(a), serde_json::json!(b));
    let mut keys = a.as_object()?.keys().chain(b.as_object()?.keys());
    keys.find(|key| a.get(key) != b.get(key)).cloned()
}
