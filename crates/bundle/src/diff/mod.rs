//! What a new release needs that the old one did not.

mod change;
mod compare;
mod release;

use std::collections::BTreeSet;
use std::path::Path;

use crate::Error;
use compare::{Changes, join, paired};
use release::{Release, unversioned_name};

pub use change::{Change, Effect, Topic};

/// Compares two files, folders, archives or bundles. What raises the floor comes first.
pub fn diff(old: &Path, new: &Path) -> Result<Vec<Change>, Error> {
    let (old_release, new_release) = rayon::join(|| Release::read(old), || Release::read(new));
    let ((mut old, old_is_file), (mut new_release, new_is_file)) = (old_release?, new_release?);
    if old_is_file && new_is_file {
        let name = unversioned_name(&new.file_name().unwrap_or_default().to_string_lossy());
        old.rename(&name);
        new_release.rename(&name);
    }
    let new = new_release;
    let mut changes = Changes::default();
    for (machine, old, new) in paired(&old.machines, &new.machines) {
        changes.arch = Some(machine.clone());
        match (old, new) {
            (Some(old), Some(new)) => changes.machine(machine, old, new),
            (Some(_), None) => changes.push(
                Effect::Raises,
                Topic::Arch,
                machine,
                format!("has no files for {machine} any more"),
                [],
            ),
            _ => changes.push(
                Effect::Lowers,
                Topic::Arch,
                machine,
                format!("now has files for {machine}"),
                [],
            ),
        }
    }
    changes.arch = None;
    changes.gpus(&old.gpus, &new.gpus);
    if old.tags != new.tags && !old.tags.is_empty() && !new.tags.is_empty() {
        let message = format!("is tagged {}, was {}", join(&new.tags), join(&old.tags));
        changes.push(
            tag_effect(&old.tags, &new.tags),
            Topic::Contents,
            "tags",
            message,
            [],
        );
    }
    changes
        .list
        .sort_by_key(|change| (change.effect, change.topic));
    Ok(changes.list)
}

/// pip refuses a wheel whose tag names a newer C library, whatever its files need.
fn tag_effect(old: &BTreeSet<String>, new: &BTreeSet<String>) -> Effect {
    let version = |tag: &String| -> Option<(u32, u32)> {
        let mut parts = tag.split('_');
        match parts.next()? {
            "manylinux1" => Some((2, 5)),
            "manylinux2010" => Some((2, 12)),
            "manylinux2014" => Some((2, 17)),
            "manylinux" | "musllinux" => {
                Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
            }
            _ => None,
        }
    };
    match (
        old.iter().filter_map(version).min(),
        new.iter().filter_map(version).min(),
    ) {
        (Some(old), Some(new)) if new > old => Effect::Raises,
        (Some(old), Some(new)) if new < old => Effect::Lowers,
        _ => Effect::Neutral,
    }
}
