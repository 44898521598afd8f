//! From a part to the bundle's tree: identical variants once, then the SBOM and the manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use plugsmith_audit::{LibraryOverride, Treatment};
use plugsmith_input::BundleClaim;

use crate::error::invalid;
use crate::manifest::{self, File, Manifest, Plugin};
use crate::part::Part;
use crate::tree::Tree;
use crate::{Error, rewrite, sbom};

pub(crate) struct Assembled {
    pub manifest: Manifest,
    /// All the files, the manifest among them.
    pub tree: Tree,
    /// The debug files of the binaries that were kept.
    pub debug: Vec<File>,
}

pub(crate) fn assemble(part: &Part, work: &Path) -> Result<Assembled, Error> {
    let mut manifest = part.index.manifest.clone();
    if manifest.plugins.is_empty() {
        invalid!("there is no plugin to bundle");
    }
    // As policy, so that `verify` and `check` expect them too.
    let left = part
        .index
        .too_new
        .iter()
        .map(|(soname, glibc)| LibraryOverride {
            soname: soname.clone(),
            action: Treatment::Expect,
            reason: format!("the copy that could be bundled needs glibc {glibc}"),
        });
    manifest.policy.extend(left);
    let absent = |path: &&str| !part.tree.files.contains_key(*path);
    if let Some(path) = manifest
        .references()
        .chain(part.index.beside.iter().map(String::as_str))
        .find(absent)
    {
        invalid!("the parts lack `{path}`");
    }
    manifest
        .plugins
        .sort_by(|a, b| (&a.name, a.rank).cmp(&(&b.name, b.rank)));
    share_identical(part, &mut manifest.plugins)?;
    let used = manifest.plugins.iter().flat_map(Plugin::paths);
    let used: BTreeSet<&str> = used
        .chain(part.index.beside.iter().map(String::as_str))
        .collect();
    let is_kept = |path: &str| !path.starts_with("plugins/") || used.contains(path);

    // A plugin is listed among the libraries only if it has a licence of its own to show.
    let plugins: BTreeSet<&str> = manifest
        .plugins
        .iter()
        .map(|plugin| &*plugin.path)
        .collect();
    let libraries = &mut manifest.libraries;
    libraries
        .retain(|l| is_kept(&l.path) && (!plugins.contains(&*l.path) || !l.licenses.is_empty()));
    libraries.sort_by(|a, b| a.path.cmp(&b.path));
    libraries.dedup_by(|a, b| a.path == b.path);

    let mut tree = Tree::create(work.join(manifest.stem()))?;
    let mut debug = BTreeMap::new();
    for file in part.tree.files.values().filter(|file| is_kept(&file.path)) {
        tree.link(file.clone(), &part.tree.root.join(&file.path))?;
        let name = part.index.debug.get(&file.path);
        debug.extend(name.and_then(|name| part.debug.files.get_key_value(name)));
    }
    manifest.files = tree.files.values().cloned().collect();
    tree.write(
        sbom::FILE_NAME,
        sbom::write(&manifest, &part.index).as_bytes(),
        false,
    )?;
    manifest.files = tree.files.values().cloned().collect();
    let text = crate::json(&manifest::Document {
        manifest: &manifest,
        predicates: &part.index.predicates,
        system: part.index.system.as_deref(),
    });
    if text.len() as u64 > BundleClaim::LARGEST_MANIFEST {
        invalid!(
            "{} files are too many for one manifest; pack the data into an archive",
            manifest.files.len()
        );
    }
    tree.write(manifest::FILE_NAME, text.as_bytes(), false)?;
    let debug = debug.into_values().cloned().collect();
    Ok(Assembled {
        manifest,
        tree,
        debug,
    })
}

/// Points a variant's entry at a lower variant's files, if loading those would be the same.
fn share_identical(part: &Part, plugins: &mut [Plugin]) -> Result<(), Error> {
    let mut loaded_digest = BTreeMap::new();
    for path in part
        .tree
        .files
        .keys()
        .filter(|path| path.starts_with("plugins/"))
    {
        loaded_digest.insert(
            path.as_str(),
            rewrite::loaded_digest(&part.tree.root.join(path))?,
        );
    }
    // A plugin may open what was put beside it, so that must be the same too.
    let loaded = |plugin: &Plugin| -> BTreeSet<(String, Option<&String>)> {
        let folder = format!("plugins/{}/", plugin.variant);
        let beside = part
            .index
            .beside
            .iter()
            .map(String::as_str)
            .filter(|path| path.starts_with(&folder));
        let identify = |path: &str| {
            (
                path.strip_prefix(&folder).unwrap_or(path).to_owned(),
                loaded_digest.get(path),
            )
        };
        plugin.paths().chain(beside).map(identify).collect()
    };
    for variants in plugins.chunk_by_mut(|a, b| a.name == b.name) {
        let loads: Vec<_> = variants.iter().map(loaded).collect();
        for higher in 1..variants.len() {
            // The lower's file is audited against the lower's CPU, which must be within this one.
            let serves = |lower: &usize| {
                let (low, high) = (&variants[*lower], &variants[higher]);
                loads[*lower] == loads[higher]
                    && low
                        .requires
                        .iter()
                        .all(|feature| high.requires.contains(feature))
                    && (&low.gpus, &low.kernels) == (&high.gpus, &high.kernels)
            };
            if let Some(lower) = (0..higher).find(serves) {
                let Plugin {
                    path,
                    needs,
                    dlopen,
                    ..
                } = variants[lower].clone();
                let entry = &mut variants[higher];
                (entry.path, entry.needs, entry.dlopen) = (path, needs, dlopen);
            }
        }
    }
    Ok(())
}
