//! From a spec to a part: every file that the bundle needs, in its place and ready to load there.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use plugsmith_audit::{LibraryOverride, Treatment};
use plugsmith_cpu::Cpu;
use plugsmith_input::Bytes;
use plugsmith_os::At;
use rayon::prelude::*;

use crate::closure::{Closure, Named};
use crate::edit::{Placed, add_binaries};
use crate::error::invalid;
use crate::manifest::{self, Library, Manifest};
use crate::names::{file_name, is_name};
use crate::part::Part;
use crate::resolver::Resolver;
use crate::tree::Tree;
use crate::{Component, Error, Extras, Plugin, Spec, fallback, licenses, rewrite};

/// A folder of data is followed through links, so a loop must end somewhere.
const DEEPEST_DATA: usize = 32;

/// The part, and its binaries by path.
pub(crate) fn gather(
    spec: &Spec<'_>,
    extras: &Extras,
    work: &Path,
) -> Result<(Part, BTreeMap<String, Placed>), Error> {
    let mut part = Part::create(&work.join("part"), common_fields(spec))?;
    part.index.system = extras.system.clone();
    part.index.toolchain = extras.toolchain.iter().cloned().collect();
    let (named, resolver) = (Named::read(spec)?, Resolver::new(spec, extras));
    let closures = spec
        .plugins
        .par_iter()
        .map(|plugin| Closure::of(spec, plugin, &named, &resolver));
    let closures = closures
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    for (plugin, closure) in spec.plugins.iter().zip(&closures) {
        let entry = entry(&part.index.manifest, plugin, closure)?;
        part.index.manifest.plugins.push(entry);
        part.index.beside.extend(closure.beside());
        part.index.notes.extend(closure.notes.clone());
        part.index.too_new.extend(closure.too_new.clone());
        add_stubs(&mut part, closure)?;
    }
    for (soname, glibc) in &part.index.too_new {
        part.index.notes.insert(format!(
            "{soname} needs glibc {glibc}, so the bundle has no copy for a device that lacks its own\n  \
             help: accept that with a [[policy]] of action = \"expect\"; or build it from source, as a [library.NAME]"
        ));
    }
    // As policy, so that `verify` and `check` expect them too.
    let left: BTreeSet<_> = closures.iter().flat_map(|closure| &closure.left).collect();
    let expected = left.into_iter().map(|soname| LibraryOverride {
        soname: soname.clone(),
        action: Treatment::Expect,
        reason: "the distribution provides it".to_owned(),
    });
    part.index.manifest.policy.extend(expected);
    let placed = place(&closures)?;
    add_binaries(spec, &mut part, &placed, work)?;
    add_libraries(spec, &mut part, &placed)?;
    for file in &spec.license_files {
        part.tree
            .copy(&format!("licenses/{}", file_name(file)?), file, false)?;
    }
    for (folder, entries) in [("share", &spec.data), ("licenses", &spec.licenses)] {
        for data in entries {
            let to = format!("{folder}/{}", data.to);
            add_data(&mut part.tree, &data.from, to.trim_end_matches('/'), 0)?;
        }
    }
    for data in &extras.files {
        add_data(&mut part.tree, &data.from, &data.to, 0)?;
    }
    add_components(&mut part, &extras.components);
    if let Some(doctor) = &spec.doctor {
        part.tree.copy(crate::DOCTOR, doctor, true)?;
    }
    Ok((part, placed))
}

fn common_fields(spec: &Spec<'_>) -> Manifest {
    let requires = |cpu: &Cpu| {
        let names: BTreeSet<&str> = cpu
            .requires()
            .iter()
            .map(|feature| feature.name())
            .collect();
        names.into_iter().map(str::to_owned).collect()
    };
    let variants = spec
        .variants
        .iter()
        .enumerate()
        .map(|(rank, variant)| manifest::Variant {
            name: variant.name.clone(),
            cpu: variant.cpu.name().to_owned(),
            rank,
            requires: requires(&variant.cpu),
        });
    Manifest {
        schema: manifest::SCHEMA,
        generator: crate::GENERATOR.to_owned(),
        name: spec.name.clone(),
        version: spec.version.clone(),
        license: spec.license.clone(),
        target: spec.target.clone(),
        arch: spec.variants[0].cpu.arch().to_string(),
        glibc: spec.device.glibc.map(|version| version.to_string()),
        page_size: spec.device.page_size,
        gpus: spec.device.gpus.iter().map(ToString::to_string).collect(),
        cuda: spec.device.cuda.map(|version| version.to_string()),
        provided: spec.device.provided.clone(),
        variants: variants.collect(),
        waivers: spec.waivers.clone(),
        policy: spec.policy.clone(),
        ..Manifest::default()
    }
}

fn entry(
    manifest: &Manifest,
    plugin: &Plugin,
    closure: &Closure,
) -> Result<manifest::Plugin, Error> {
    let variant = manifest
        .variants
        .iter()
        .find(|variant| variant.name == plugin.variant);
    let variant = variant.cloned().unwrap_or_default();
    let (needs, dlopen) = closure.needs();
    Ok(manifest::Plugin {
        name: plugin.name.clone(),
        path: format!("plugins/{}/{}", variant.name, plugin.file()),
        variant: variant.name,
        rank: variant.rank,
        backend: plugin.backend.clone(),
        requires: variant.requires,
        needs,
        dlopen,
        serves: plugsmith_gpu::read(&Bytes::map(&plugin.path)?).served(),
        gpus: plugin.gpus.clone(),
        kernels: plugin.kernels.clone(),
    })
}

fn place(closures: &[Closure]) -> Result<BTreeMap<String, Placed>, Error> {
    let mut files: BTreeMap<String, (Placed, BTreeSet<&str>)> = BTreeMap::new();
    for closure in closures {
        for node in &closure.nodes {
            let (Some(file), Some(path)) = (&node.file, closure.path(node)) else {
                continue;
            };
            let unedited = Placed {
                file: file.clone(),
                run_path: None,
                fallbacks: BTreeMap::new(),
            };
            let (placed, wanted) = files
                .entry(path.clone())
                .or_insert((unedited, BTreeSet::new()));
            let present = &placed.file;
            if present.source != file.source
                && *Bytes::map(&present.source)? != *Bytes::map(&file.source)?
            {
                invalid!(
                    "{} and {} differ, and would both be `{path}` in the bundle",
                    present.source.display(),
                    file.source.display()
                );
            }
            wanted.extend(closure.folders_wanted(node));
            for loader in closure.fallbacks(node) {
                if let Some(copy) = &loader.file
                    && !file.facts.needed.contains(&fallback::entry(&loader.name))
                {
                    let name = loader.name.clone();
                    placed.fallbacks.insert(name, copy.facts.clone());
                }
            }
        }
    }
    let placed = files.into_iter().map(|(path, (mut placed, wanted))| {
        // Backwards, `plugins/…` comes before `lib`.
        let wanted: Vec<&str> = wanted.into_iter().rev().collect();
        let (folder, _) = path.rsplit_once('/').unwrap_or_default();
        placed.run_path = rewrite::run_path(&placed.file.facts, folder, &wanted);
        (path, placed)
    });
    Ok(placed.collect())
}

fn add_stubs(part: &mut Part, closure: &Closure) -> Result<(), Error> {
    for node in closure.nodes.iter().filter(|node| node.is_fallback) {
        let (Some(file), Some(folder)) = (&node.file, closure.folder(node)) else {
            continue;
        };
        let stubs = fallback::stubs(&node.name, &Bytes::map(&file.source)?, &file.facts);
        for (name, contents) in fallback::names(&node.name).iter().zip(stubs) {
            let path = format!("{folder}/{name}");
            part.tree.write(&path, &contents, true)?;
            part.index.manifest.libraries.push(Library {
                package: Some("plugsmith".to_owned()),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
                ..library(&path)
            });
        }
    }
    Ok(())
}

fn library(path: &str) -> Library {
    let below = path.strip_prefix("plugins/");
    Library {
        soname: path.rsplit('/').next().unwrap_or(path).to_owned(),
        path: path.to_owned(),
        variant: below.and_then(|it| Some(it.split_once('/')?.0.to_owned())),
        ..Library::default()
    }
}

/// Lists the libraries, and adds the licences of those that are not the project's own.
fn add_libraries(
    spec: &Spec<'_>,
    part: &mut Part,
    placed: &BTreeMap<String, Placed>,
) -> Result<(), Error> {
    for (path, Placed { file, .. }) in placed {
        let (_, soname) = path.rsplit_once('/').unwrap_or_default();
        let mut library = library(path);
        if !file.compiled {
            let told = spec.origin.and_then(|find| find(&file.source));
            let told = told.filter(|origin| !origin.licenses.is_empty());
            if let Some(origin) = told.or_else(|| licenses::origin(&file.source)) {
                let package = if is_name(&origin.package) {
                    &origin.package
                } else {
                    soname
                };
                for license in &origin.licenses {
                    let to = format!("licenses/{package}/{}", file_name(license)?);
                    part.tree.copy(&to, license, false)?;
                    library.licenses.push(to);
                }
                library.package = Some(package.to_owned());
                (library.version, library.purl) = (origin.version, origin.purl);
            }
            if library.licenses.is_empty() && !file.own {
                part.index.notes.insert(format!(
                    "no licence was found for {soname}; add it as a licence file"
                ));
            }
        }
        part.index.manifest.libraries.push(library);
    }
    Ok(())
}

/// Lists what is compiled in, with a note on whatever has no licence.
fn add_components(part: &mut Part, components: &[Component]) {
    let paths = || part.tree.files.keys();
    for Component { name, .. } in components
        .iter()
        .filter(|it| it.license.is_none() && it.terms(paths()).is_empty())
    {
        part.index.notes.insert(format!(
            "no licence was found for {name}, which is compiled in\n  \
             help: give its terms with `licenses = [{{ from = \"FILE\", to = \"{name}/\" }}]`, \
             or a `license` in its [library.NAME] or Cargo.toml"
        ));
    }
    part.index.components.extend(components.iter().cloned());
}

fn add_data(tree: &mut Tree, from: &Path, to: &str, depth: usize) -> Result<(), Error> {
    let metadata = from.metadata().at("read", from)?;
    if !metadata.is_dir() {
        return tree.copy(to, from, metadata.permissions().mode() & 0o100 != 0);
    }
    if depth == DEEPEST_DATA {
        invalid!(
            "{} is more than {DEEPEST_DATA} folders deep; do its links form a loop?",
            from.display()
        );
    }
    for child in from.read_dir().at("read", from)? {
        let child = child.at("read", from)?.path();
        add_data(
            tree,
            &child,
            &format!("{to}/{}", file_name(&child)?),
            depth + 1,
        )?;
    }
    Ok(())
}
