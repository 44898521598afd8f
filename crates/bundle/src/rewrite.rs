//! The three edits that are ever made to a binary, and the proof that they did no damage.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection, SectionFlags, SectionKind};
use plugsmith_elf::{Facts, Symbol};
use plugsmith_input::{Bytes, printable};
use plugsmith_os::{At, process};
use sha2::{Digest, Sha256};

use crate::tree::sha256;
use crate::{Error, fallback};

/// The run path that a file in `folder` must be given to reach the folders `wanted`, in order, or
/// `None` if its own does that and nothing harmful. Folders are from the bundle's root.
pub(crate) fn run_path(facts: &Facts, folder: &str, wanted: &[&str]) -> Option<Vec<String>> {
    let reached: Option<Vec<String>> = facts
        .run_path()
        .iter()
        .map(|entry| follow(folder, entry))
        .collect();
    if let Some(reached) = reached {
        let mut reached = reached.iter();
        if wanted
            .iter()
            .all(|wanted| reached.any(|folder| folder == wanted))
        {
            return None;
        }
    }
    let up = "/..".repeat(folder.split('/').count());
    let entry = |wanted: &&str| match *wanted == folder {
        true => "$ORIGIN".to_owned(),
        false => format!("$ORIGIN{up}/{wanted}"),
    };
    Some(wanted.iter().map(entry).collect())
}

/// The folder that an entry names, if it is certain to be in the bundle.
fn follow(folder: &str, entry: &str) -> Option<String> {
    let mut parts = entry.split('/');
    parts
        .next()
        .filter(|first| matches!(*first, "$ORIGIN" | "${ORIGIN}"))?;
    let mut reached: Vec<&str> = folder.split('/').collect();
    let mut descended = false;
    for part in parts.filter(|part| !matches!(*part, "" | ".")) {
        match part {
            // The kernel would not come back out of a folder that is not there.
            ".." if descended => return None,
            ".." => drop(reached.pop()?),
            _ => {
                descended = true;
                reached.push(part);
            }
        }
    }
    Some(reached.join("/"))
}

/// Writes `from` to `to` with another run path.
pub(crate) fn set_run_path(
    patchelf: &Path,
    from: &Path,
    to: &Path,
    entries: &[String],
) -> Result<(), String> {
    let joined = entries.join(":");
    let words = match entries {
        [] => vec!["--remove-rpath"],
        _ => vec!["--set-rpath", &joined],
    };
    let (before, facts) = read(from)?;
    let rewritten = patch(patchelf, &words, &before, &facts, to, &[])?;
    if rewritten.run_path() != entries {
        return Err("patchelf did not set its run path".to_owned());
    }
    Ok(())
}

/// Writes `from` to `to`, needing the stub of the GPU loader `soname` in place of the loader. What
/// it takes from the loader loses its symbol versions, which a vendor's library may not have.
pub(crate) fn need_stub(
    patchelf: &Path,
    from: &Path,
    to: &Path,
    soname: &str,
    loader: &Facts,
) -> Result<(), String> {
    let (before, facts) = read(from)?;
    let (stub, mut wanted) = (fallback::entry(soname), facts.clone());
    let needs = wanted.version_needs.iter_mut().map(|it| &mut it.library);
    for name in needs.chain(&mut wanted.needed).filter(|it| *it == soname) {
        name.clone_from(&stub);
    }
    let mut words = vec!["--replace-needed", soname, &stub];
    if wanted.needed == facts.needed {
        wanted.needed.insert(0, stub.clone());
        words = vec!["--add-needed", &stub];
    }
    let is_loaders = |symbol: &Symbol| {
        let mut definitions = loader.symbols.definitions(symbol.name);
        symbol.version.is_some() && definitions.next().is_some()
    };
    let imports = facts.symbols.imports().filter(is_loaders);
    let unversioned: Vec<&str> = imports.map(|symbol| symbol.name).collect();
    for name in &unversioned {
        words.extend(["--clear-symbol-version", name]);
    }
    patch(patchelf, &words, &before, &wanted, to, &unversioned).map(drop)
}

fn read(path: &Path) -> Result<(Bytes, Facts), String> {
    let bytes = Bytes::map(path).map_err(|error| error.to_string())?;
    let facts = Facts::parse(&bytes).map_err(|error| error.to_string())?;
    Ok((bytes, facts))
}

/// Runs patchelf on a copy of `before`, and holds the result to `wanted`.
fn patch(
    patchelf: &Path,
    words: &[&str],
    before: &[u8],
    wanted: &Facts,
    to: &Path,
    unversioned: &[&str],
) -> Result<Facts, String> {
    fs::write(to, before).map_err(|error| error.to_string())?;
    let mut command = Command::new(patchelf);
    // Left alone, patchelf aligns a new segment for 4 KiB pages on some machines, as broke numpy 1.19.0.
    if let Some(page) = wanted
        .page_size()
        .filter(|page| (4096..=1 << 30).contains(page))
    {
        command.arg("--page-size").arg(page.to_string());
    }
    run(command.args(words).arg(to))?;
    let after = Bytes::map(to).map_err(|error| error.to_string())?;
    intact(before, wanted, &after, unversioned)
        .map_err(|what| format!("patchelf damaged it: {what}"))
}

/// Parses a rewritten file again, and says what differs that a loader or the CPU would see.
/// The imports in `unversioned` are to have lost their versions.
fn intact(before: &[u8], old: &Facts, after: &[u8], unversioned: &[&str]) -> Result<Facts, String> {
    let new = Facts::parse(after).map_err(|error| error.to_string())?;
    let old_imports = old.symbols.imports().map(|it| {
        let version = it.version.filter(|_| !unversioned.contains(&it.name));
        (it.name, version, it.weak)
    });
    let new_imports = new.symbols.imports();
    let code = |bytes| digest(bytes, |section| section.kind() == SectionKind::Text);
    let checks = [
        ("its code", code(before) == code(after)),
        ("its soname", old.soname == new.soname),
        ("its libraries", old.needed == new.needed),
        (
            "its imports",
            old_imports.eq(new_imports.map(|it| (it.name, it.version, it.weak))),
        ),
        (
            "its exports",
            old.symbols.exports().eq(new.symbols.exports()),
        ),
        (
            "its symbol versions",
            old.version_needs == new.version_needs,
        ),
        (
            "its notes",
            old.build_id == new.build_id && old.dlopen == new.dlopen,
        ),
        ("its stack", old.stack == new.stack),
        // Linkers once aligned to 2 MiB, but no kernel has pages above 64 KiB.
        (
            "its alignment",
            new.page_size() >= old.page_size().min(Some(64 << 10)),
        ),
    ];
    match checks.iter().find(|(_, same)| !same) {
        Some((what, _)) => Err(format!("{what} changed")),
        None => Ok(new),
    }
}

/// A file without its debug information, and that information.
pub(crate) struct Split {
    pub stripped: PathBuf,
    pub debug: PathBuf,
}

pub(crate) fn has_debug_information(bytes: &[u8]) -> bool {
    object::File::parse(bytes).is_ok_and(|file| {
        let mut names = file.sections().filter_map(|section| section.name().ok());
        names.any(|name| {
            name.starts_with(".debug_") && name != ".debug_gdb_scripts"
                || name.starts_with(".zdebug_")
        })
    })
}

/// Splits `from` into two files in the folder `work`. The symbol table stays, so that a backtrace
/// on the device has names, and the audit sees the same functions.
pub(crate) fn split_debug(objcopy: &[OsString], from: &Path, work: &Path) -> Result<Split, String> {
    let Some((program, first)) = objcopy.split_first() else {
        return Err("no objcopy was given".to_owned());
    };
    let split = Split {
        stripped: work.join("stripped"),
        debug: work.join("debug"),
    };
    let from = std::path::absolute(from).map_err(|error| error.to_string())?;
    for (option, to) in [
        ("--only-keep-debug", &split.debug),
        ("--strip-debug", &split.stripped),
    ] {
        run(Command::new(program)
            .args(first)
            .arg(option)
            .arg(&from)
            .arg(to))?;
    }
    let (before, facts) = read(&from)?;
    let after = Bytes::map(&split.stripped).map_err(|error| error.to_string())?;
    intact(&before, &facts, &after, &[]).map_err(|what| format!("objcopy damaged it: {what}"))?;
    Ok(split)
}

/// Equal for two files that behave alike once loaded. Their build IDs may differ, as those cover
/// the debug information, which records the compiler's flags.
pub(crate) fn loaded_digest(file: &Path) -> Result<String, Error> {
    let bytes = fs::read(file).at("read", file)?;
    let loaded = digest(&bytes, |section| {
        let SectionFlags::Elf { sh_flags } = section.flags() else {
            return false;
        };
        sh_flags & u64::from(object::elf::SHF_ALLOC) != 0
            && section.name() != Ok(".note.gnu.build-id")
    });
    let layout = Facts::parse(&bytes).map(|facts| (facts.stack, facts.segments));
    Ok(loaded.map_or_else(|| sha256(&bytes), |loaded| format!("{loaded} {layout:?}")))
}

/// A hash of the chosen sections with their addresses, unless there are none.
fn digest(bytes: &[u8], chosen: impl Fn(&object::Section<'_, '_>) -> bool) -> Option<String> {
    let file = object::File::parse(bytes).ok()?;
    let mut sections: Vec<_> = file.sections().filter(chosen).collect();
    sections.sort_by_key(ObjectSection::address);
    let mut hasher = Sha256::new();
    for section in &sections {
        hasher.update(section.address().to_le_bytes());
        hasher.update(section.size().to_le_bytes());
        hasher.update(section.data().ok()?);
    }
    (!sections.is_empty()).then(|| format!("{:x}", hasher.finalize()))
}

fn run(command: &mut Command) -> Result<(), String> {
    let program = Path::new(command.get_program()).display().to_string();
    process::run(command)
        .map(drop)
        .map_err(|error| match error {
            process::Error::Unstarted(error) => format!("{error}: {}", error.source),
            process::Error::Failed(ended) => {
                let said = printable(ended.stderr.trim());
                format!("{program} ended with {}: {said}", ended.status)
            }
        })
}
