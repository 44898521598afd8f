//! Strips and patches each binary for its place in the bundle.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use plugsmith_elf::Facts;
use plugsmith_input::Bytes;
use plugsmith_os::At;
use rayon::prelude::*;

use crate::closure::Found;
use crate::names::debug_path;
use crate::part::Part;
use crate::{Error, Spec, fallback, rewrite};

/// A binary, and what must be done to it.
pub(crate) struct Placed {
    pub file: Found,
    /// The run path to give it, unless its own will do.
    pub run_path: Option<Vec<String>>,
    /// The fallbacks that it is to reach through their stubs, by name.
    pub fallbacks: BTreeMap<String, Arc<Facts>>,
}

impl Placed {
    fn is_patched(&self) -> bool {
        self.run_path.is_some() || !self.fallbacks.is_empty()
    }
}

/// A binary after its edits.
struct Edited {
    file: PathBuf,
    debug: Option<PathBuf>,
    note: Option<String>,
}

pub(crate) fn add_binaries(
    spec: &Spec<'_>,
    part: &mut Part,
    placed: &BTreeMap<String, Placed>,
    work: &Path,
) -> Result<(), Error> {
    // Asked here and not on rayon's threads, since it may have a question for the user.
    let patchelf = OnceLock::new();
    if let Some((path, placed)) = placed.iter().find(|(_, placed)| placed.is_patched()) {
        let need = match placed.fallbacks.keys().next() {
            Some(loader) => format!("must be edited to prefer the device's {loader}"),
            None => "needs a new run path".to_owned(),
        };
        let found = spec.patchelf.map_or(Ok("patchelf".into()), |find| find());
        let _ = patchelf.set(found.map_err(|why| Error::Tool(format!("`{path}` {need}: {why}")))?);
    }
    let edited = placed.par_iter().map(|(path, placed)| {
        let work = work.join("edit").join(path);
        std::fs::create_dir_all(&work).at("create", &work)?;
        edit(spec, path, placed, patchelf.get(), &work)
    });
    for ((path, placed), edited) in placed.iter().zip(edited.collect::<Vec<_>>()) {
        let edited = edited?;
        part.tree.copy(path, &edited.file, true)?;
        if placed.file.compiled {
            part.index.compiled.insert(path.clone());
        }
        if let Some(debug) = edited.debug {
            let name = debug_path(&placed.file.facts).unwrap_or(format!("{path}.debug"));
            part.debug.copy(&name, &debug, false)?;
            part.index.debug.insert(path.clone(), name);
        }
        part.index.notes.extend(edited.note);
    }
    Ok(())
}

/// Stripping comes first: binutils mislay the segments that patchelf adds.
fn edit(
    spec: &Spec<'_>,
    path: &str,
    placed: &Placed,
    patchelf: Option<&PathBuf>,
    work: &Path,
) -> Result<Edited, Error> {
    let source = &placed.file.source;
    let mut edited = Edited {
        file: source.clone(),
        debug: None,
        note: None,
    };
    if let Some(objcopy) = &spec.objcopy
        && rewrite::has_debug_information(&Bytes::map(source)?)
    {
        match rewrite::split_debug(objcopy, source, work) {
            Ok(split) => (edited.file, edited.debug) = (split.stripped, Some(split.debug)),
            Err(why) => edited.note = Some(format!("`{path}` keeps its debug information: {why}")),
        }
    }
    if let (Some(entries), Some(patchelf)) = (&placed.run_path, patchelf) {
        let patched = work.join("patched");
        rewrite::set_run_path(patchelf, &edited.file, &patched, entries).map_err(|why| {
            Error::Tool(format!(
                "cannot set the run path of {}: {why}",
                source.display()
            ))
        })?;
        edited.file = patched;
    }
    for (soname, loader) in &placed.fallbacks {
        let Some(patchelf) = patchelf else { break };
        let patched = work.join(fallback::entry(soname));
        rewrite::need_stub(patchelf, &edited.file, &patched, soname, loader).map_err(|why| {
            Error::Tool(format!(
                "cannot make {} prefer the device's {soname}: {why}",
                source.display()
            ))
        })?;
        edited.file = patched;
    }
    Ok(edited)
}
