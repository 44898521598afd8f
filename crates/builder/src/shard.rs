//! A build that is split between machines: what each of them leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Destination, Staged};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::jobs::Session;
use crate::optional::Skipped;
use crate::plan::{Plan, Shard};
use crate::stamp::digest;

pub(crate) const INDEX: &str = "shard.json";
pub(crate) const SCHEMA: u32 = 1;

/// `shard.json`: what a shard holds, and what it must agree on with the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    pub schema: u32,
    pub shard: Shard,
    /// A hash of the manifest and of the whole plan.
    pub plan: String,
    /// The compiler of each target that it has a part for.
    pub compilers: BTreeMap<String, String>,
    /// A hash of each of the project's files that it knows to matter.
    pub sources: BTreeMap<String, String>,
    /// The targets and backends that it built.
    pub built: BTreeSet<(String, String)>,
    pub skipped: Vec<Skipped>,
}

/// A shard's folder in the output folder. Several can share one.
pub(crate) fn folder(out: &Path, shard: Shard) -> PathBuf {
    out.join(format!("shard-{}-of-{}", shard.index, shard.count))
}

/// A shard that is being put together.
pub(crate) struct ShardOutput {
    shard: Shard,
    destination: Destination,
}

impl ShardOutput {
    /// It takes the place of an earlier build's shard.
    pub fn new(out: &Path, shard: Shard) -> Self {
        let mut destination = Destination::new(&folder(out, shard));
        destination.own_if(INDEX, |old| serde_json::from_slice::<Index>(old).is_ok());
        destination.own_parts();
        Self { shard, destination }
    }

    /// Removes an earlier build's shard.
    pub fn withdraw(out: &Path, shard: Shard) -> Result<(), Error> {
        Self::new(out, shard).destination.commit()?;
        // It stays if it holds other files.
        let _ = std::fs::remove_dir(folder(out, shard));
        Ok(())
    }

    pub fn add(&mut self, staged: &Staged) -> Result<(), Error> {
        let prefix = format!("{}/", staged.manifest().target);
        Ok(staged.add_part(&mut self.destination, &prefix)?)
    }

    /// The index comes last, so a shard that was cut short is missing.
    pub fn finish(
        mut self,
        session: &Session<'_>,
        whole: &Plan,
        skipped: &[Skipped],
    ) -> Destination {
        let manifest = session.manifest;
        // The other shards' sources too, or two that share no file could be of different commits.
        let cells = whole.cells.iter().chain(whole.libraries());
        let listed = cells.flat_map(|cell| &cell.settings.sources);
        let files = listed
            .map(|source| manifest.root.join(&source.value))
            .chain(session.stamps.inputs());
        let source = |path: PathBuf| {
            let name = path.strip_prefix(&manifest.root).ok()?.to_string_lossy();
            // Two checkouts of one commit differ in `.git`.
            let name = Some(name.into_owned()).filter(|name| !name.contains(".git/"))?;
            Some((name, session.stamps.contents(&path)?))
        };
        let compilers = session.platforms.iter().map(|platform| {
            (
                platform.settings.name.clone(),
                platform.toolchain.version().to_owned(),
            )
        });
        let built = session
            .plan
            .cells
            .iter()
            .filter_map(|cell| Some((cell.target.clone(), cell.backend.clone()?)));
        let index = Index {
            schema: SCHEMA,
            shard: self.shard,
            plan: digest(&(&manifest.source.text, serde_json::json!(whole).to_string())),
            compilers: compilers.collect(),
            sources: files.filter_map(source).collect(),
            built: built.collect(),
            skipped: skipped.to_vec(),
        };
        let text = serde_json::to_vec_pretty(&index).unwrap_or_default();
        self.destination.add(INDEX, text, false);
        self.destination
    }
}
