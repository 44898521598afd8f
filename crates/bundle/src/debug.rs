//! Holding an archive of debug information to the bundle that it belongs to.

use std::collections::BTreeSet;
use std::path::Path;

use plugsmith_elf::Facts;
use plugsmith_input::{Item, Limits};

use crate::error::invalid;
use crate::names::debug_path;
use crate::{Error, archive, records, verify};

/// Calls `each` with the path of everything in an archive, and the facts of those that are ELF.
fn each_file(archive: &Path, mut each: impl FnMut(&str, Option<Facts>)) -> Result<(), Error> {
    let limits = Limits::default();
    Ok(plugsmith_input::stream(archive, &limits, |path, item| {
        let mut bytes = Vec::new();
        if let Item::File { contents, .. } = item {
            std::io::Read::read_to_end(&mut std::io::Read::take(&mut *contents, 4), &mut bytes)?;
            if bytes == object::elf::ELFMAG {
                contents.read_to_end(&mut bytes)?;
            }
        }
        each(path, Facts::parse(&bytes).ok());
        Ok(())
    })?)
}

/// Unpacks the debug information of a bundle's archive into an empty folder, and returns its paths.
/// It is looked for where a build and a release put it, and refused if it is of another build.
pub fn unpack_debug(bundle: &Path, stem: &str, into: &Path) -> Result<Vec<String>, Error> {
    let [_, built] = records::archive_names(stem);
    let places = [built.as_str(), built.trim_start_matches("debug/")];
    let places = places.map(|it| bundle.with_file_name(it));
    let Some(debug) = places.iter().find(|it| it.is_file() && bundle.is_file()) else {
        return Ok(Vec::new());
    };
    if let Some(problem) = problem(debug, bundle)? {
        invalid!("{} {problem}", debug.display());
    }
    archive::unpack_files(debug, into)
}

/// Why `debug`, if it exists, is not the debug information of `bundle`.
pub(crate) fn problem(debug: &Path, bundle: &Path) -> Result<Option<String>, Error> {
    if !debug.exists() {
        return Ok(None);
    }
    if let Some(problem) = verify::checksum_problem(debug)? {
        return Ok(Some(problem));
    }
    let mut places = BTreeSet::new();
    each_file(bundle, |path, facts| {
        let within = path.split_once('/').map_or(path, |(_, rest)| rest);
        places.extend(facts.map(|facts| debug_path(&facts).unwrap_or(format!("{within}.debug"))));
    })?;
    let (mut problem, mut is_empty) = (None, true);
    let read = each_file(debug, |path, facts| {
        is_empty = false;
        let is_its_own = facts.is_some_and(|facts| debug_path(&facts).is_none_or(|it| it == path));
        if !is_its_own || !places.contains(path) {
            problem = Some(format!(
                "holds `{path}`, which describes no file of the bundle"
            ));
        }
    });
    Ok(match read {
        Err(error) => Some(format!("cannot be read: {error}")),
        Ok(()) if is_empty => Some("is empty".to_owned()),
        Ok(()) => problem,
    })
}
