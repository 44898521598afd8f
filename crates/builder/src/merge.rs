//! Joins the shards of a build into bundles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use plugsmith_bundle::{SigningKey, Staged};
use plugsmith_os::At;

use crate::formats::{Packaging, Subject};
use crate::package::{self, Bundle, Render};
use crate::plan::Shard;
use crate::shard::{INDEX, Index, SCHEMA};
use crate::{Error, Event, Outcome};

/// Joins the shards in and below `folders` into the bundles that one machine would have made.
pub fn merge(
    folders: &[PathBuf],
    out: &Path,
    sign_key: Option<&Path>,
    render: Option<Render>,
) -> Result<Outcome, Error> {
    merge_with(folders, out, sign_key, render, &|_| ())
}

/// The same as [`merge`], with news of the packages that the manifest asked for.
pub fn merge_with(
    folders: &[PathBuf],
    out: &Path,
    sign_key: Option<&Path>,
    render: Option<Render>,
    events: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Outcome, Error> {
    let key = sign_key.map(SigningKey::read).transpose()?;
    let shards = find(folders)?;
    check(&shards)?;
    let targets: BTreeSet<_> = shards
        .iter()
        .flat_map(|(_, index)| index.compilers.keys())
        .collect();
    let mut staged = Vec::new();
    for target in targets {
        let holders = shards
            .iter()
            .filter(|(_, index)| index.compilers.contains_key(target));
        let parts: Vec<_> = holders.map(|(folder, _)| folder.join(target)).collect();
        staged.push(plugsmith_bundle::merge(&parts, None)?);
    }
    if staged.is_empty() {
        return Err(Error::Input(
            "nothing to merge: every backend was skipped".to_owned(),
        ));
    }
    let skipped: BTreeSet<_> = shards
        .into_iter()
        .flat_map(|(_, index)| index.skipped)
        .collect();
    let mut outcome = Outcome {
        passed: staged.iter().all(Staged::passed),
        bundles: staged
            .iter()
            .map(|staged| Bundle::of(staged, staged.report().clone(), true, render))
            .collect(),
        skipped: skipped.into_iter().collect(),
        ..Outcome::default()
    };
    let packaging = Packaging {
        subjects: staged.iter().map(subject).collect::<Result<_, _>>()?,
        out,
        key: key.as_ref(),
        render,
        events,
    };
    if outcome.passed {
        publish(&staged, &packaging, &mut outcome)?;
    }
    if !outcome.passed {
        for manifest in staged.iter().map(Staged::manifest) {
            package::withdraw(out, &manifest.stem(), &manifest.name, &manifest.target)?;
        }
        packaging.withdraw()?;
    }
    Ok(outcome)
}

fn subject(staged: &Staged) -> Result<Subject, Error> {
    let manifest = staged.manifest();
    Ok(Subject {
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        target: manifest.target.parse()?,
        is_packaged: !plugsmith_package::Settings::read(staged.folder())?
            .formats
            .is_empty(),
    })
}

/// Writes the bundles, and then their packages.
fn publish(
    staged: &[Staged],
    packaging: &Packaging<'_>,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let changes = staged.iter().zip(&mut outcome.bundles);
    let changes = changes
        .map(|(staged, bundle)| package::publication(staged, packaging.out, packaging.key, bundle));
    package::commit_all(changes.collect::<Result<_, _>>()?)?;
    match packaging.run()? {
        Ok(made) => outcome.warnings = made.warnings,
        Err(failure) => outcome.fail(failure),
    }
    outcome
        .warnings
        .iter()
        .for_each(|it| (packaging.events)(Event::Warning(it)));
    Ok(())
}

/// Every shard, in order. CI systems put each artifact in a folder of its own, so this looks below.
fn find(folders: &[PathBuf]) -> Result<Vec<(PathBuf, Index)>, Error> {
    let mut paths = BTreeSet::new();
    for folder in folders {
        let entries = walkdir::WalkDir::new(folder.canonicalize().at("read", folder)?).max_depth(4);
        let found: Vec<_> = entries
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_name() == INDEX)
            .collect();
        if found.is_empty() {
            let folder = folder.display();
            return Err(Error::Input(format!(
                "{folder} holds no shard; `plugsmith build --shard I/N --out DIR` writes one"
            )));
        }
        paths.extend(found.into_iter().map(walkdir::DirEntry::into_path));
    }
    let mut shards = paths
        .into_iter()
        .map(|path| Ok((path.with_file_name(""), read(&path)?)))
        .collect::<Result<Vec<_>, Error>>()?;
    shards.sort_by_key(|(_, index)| index.shard.index);
    Ok(shards)
}

fn read(path: &Path) -> Result<Index, Error> {
    let damaged = |why: String| Error::Input(format!("{} is damaged: {why}", path.display()));
    let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path).at("read", path)?)
        .map_err(|error| damaged(error.to_string()))?;
    if json["schema"] != SCHEMA {
        let (path, schema) = (path.display(), &json["schema"]);
        return Err(Error::Input(format!(
            "{path} has schema {schema}; this plugsmith reads schema {SCHEMA}"
        )));
    }
    let index: Index = serde_json::from_value(json).map_err(|error| damaged(error.to_string()))?;
    match index
        .compilers
        .keys()
        .find(|target| !crate::manifest::stays_inside(target))
    {
        Some(target) => Err(damaged(format!("`{target}` is no target"))),
        None => Ok(index),
    }
}

fn check(shards: &[(PathBuf, Index)]) -> Result<(), Error> {
    for (at, (folder, index)) in shards.iter().enumerate() {
        for (other_folder, other) in &shards[..at] {
            if let Some(why) = disagreement(other, index) {
                let (a, b) = (other_folder.display(), folder.display());
                return Err(Error::Input(format!(
                    "the shards in {a} and {b} do not match: {why}"
                )));
            }
        }
    }
    let count = shards.first().map_or(0, |(_, index)| index.shard.count);
    let is_missing = |index: &usize| shards.iter().all(|(_, shard)| shard.shard.index != *index);
    let missing: Vec<_> = (1..=count)
        .filter(is_missing)
        .take(20)
        .map(|index| Shard { index, count }.to_string())
        .collect();
    match missing.as_slice() {
        [] => Ok(()),
        [one] => Err(Error::Input(format!("shard {one} is missing"))),
        several => Err(Error::Input(format!(
            "shards {} are missing",
            several.join(", ")
        ))),
    }
}

fn disagreement(a: &Index, b: &Index) -> Option<String> {
    if a.shard.count != b.shard.count {
        return Some(format!(
            "one is shard {} and the other {}",
            a.shard, b.shard
        ));
    }
    if a.shard == b.shard {
        return Some(format!("both are shard {}", a.shard));
    }
    if a.plan != b.plan {
        return Some(
            "they were built from different manifests, lists of sources or selections".to_owned(),
        );
    }
    if let Some((path, ..)) = differing(&a.sources, &b.sources) {
        return Some(format!("they were built from different versions of {path}"));
    }
    if let Some((target, ours, theirs)) = differing(&a.compilers, &b.compilers) {
        return Some(format!(
            "for {target} one was built with {ours} and the other with {theirs}"
        ));
    }
    let half_built = |a: &'_ Index, b: &Index| {
        let mut skipped = a.skipped.iter();
        skipped
            .find(|skipped| {
                b.built
                    .contains(&(skipped.target.clone(), skipped.backend.clone()))
            })
            .cloned()
    };
    let skipped = half_built(a, b).or_else(|| half_built(b, a))?;
    Some(format!(
        "one built backend `{}` and the other skipped it",
        skipped.backend
    ))
}

/// The first key that both tables have, with different values.
fn differing<'a, K: Ord>(
    a: &'a BTreeMap<K, String>,
    b: &'a BTreeMap<K, String>,
) -> Option<(&'a K, &'a String, &'a String)> {
    let mut shared = a
        .iter()
        .filter_map(|(key, ours)| Some((key, ours, b.get(key)?)));
    shared.find(|(_, ours, theirs)| ours != theirs)
}
