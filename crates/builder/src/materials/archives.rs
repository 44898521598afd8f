//! The static libraries that a link has taken code from, whichever build system ran it.
//!
//! A linker opens more archives than it uses. One counts if the output defines a symbol of its index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use plugsmith_bundle::Origin;
use plugsmith_elf::Facts;
use plugsmith_elf::file::{File, elf};
use plugsmith_input::Bytes;

use super::{Materials, component};
use crate::jobs::{Job, Product, Session};
use crate::pattern;
use crate::plan::{Cell, units};

/// How the names start of what every link takes from the compiler and the C library. The bill of
/// materials has those among its tools.
const COMPILERS: [&str; 9] = [
    "libc.a",
    "libc_nonshared",
    "libclang_rt",
    "libcompiler_rt",
    "libgcc",
    "libm.a",
    "libpthread",
    "libssp_nonshared",
    "libunwind",
];

/// The licences of the C++ libraries, whose toolchains may have no record of them.
const RUNTIMES: [(&str, &str); 3] = [
    ("libstdc++", "GPL-3.0-or-later WITH GCC-exception-3.1"),
    ("libsupc++", "GPL-3.0-or-later WITH GCC-exception-3.1"),
    ("libc++", "Apache-2.0 WITH LLVM-exception"),
];

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// Those that a `[library.NAME]` has built.
pub(super) fn shared_libraries(job: &Job<'_>) -> Vec<PathBuf> {
    let mut files = pattern::files_below(&job.prefix());
    files.retain(|path| name(path).contains(".so"));
    files
}

impl Materials {
    /// The static libraries from outside the build that went into these plugins.
    pub fn of_archives(session: &Session<'_>, plugins: &[&(&Cell, Product)]) -> Self {
        let units = units(&session.plan.cells);
        let mut users: BTreeMap<PathBuf, Vec<&Cell>> = BTreeMap::new();
        for &&(plugin, ref product) in plugins {
            // One job builds all the plugins of a CMake tree.
            let unit = units
                .iter()
                .find(|unit| unit.iter().any(|it| std::ptr::eq(*it, plugin)));
            let beside = product
                .search
                .iter()
                .flat_map(|it| std::fs::read_dir(it).into_iter().flatten().flatten());
            let beside = beside
                .map(|entry| entry.path())
                .filter(|path| name(path).contains(".so"));
            let outputs: Vec<_> = beside
                .chain(product.libraries.clone())
                .chain([product.path.clone()])
                .collect();
            let mut archives = linked(&session.job(unit.map_or(plugin, |unit| unit[0])), &outputs);
            for job in plugin.links.iter().map(|library| session.job(library)) {
                archives.extend(linked(&job, &shared_libraries(&job)));
            }
            for archive in archives {
                users.entry(archive).or_default().push(plugin);
            }
        }
        let mut materials = Self::default();
        for (archive, plugins) in users {
            materials.add_archive(&archive, &plugins, &session.manifest.root);
            materials.archives.push(archive);
        }
        materials
    }

    fn add_archive(&mut self, archive: &Path, plugins: &[&Cell], root: &Path) {
        let packaged = crate::origin::packaged_origin(archive).filter(|it| !it.licenses.is_empty());
        let mut origin = packaged
            .or_else(|| Origin::near(archive))
            .unwrap_or_default();
        // The project's own licence says nothing of a library that was put beside it.
        origin.licenses.retain(|file| file.parent() != Some(root));
        if origin.package.is_empty() {
            name(archive).clone_into(&mut origin.package);
        }
        let package = origin.package.trim_end_matches(".a");
        let runtime = RUNTIMES
            .iter()
            .find(|(start, _)| name(archive).starts_with(start));
        for plugin in plugins {
            let mut component = component(package, plugin);
            (component.version, component.purl) = (origin.version.clone(), origin.purl.clone());
            component.license = runtime.map(|(_, license)| (*license).to_owned());
            self.add(component, package, origin.licenses.clone());
        }
    }
}

/// The archives that a job has read, and whose code is in one of its `outputs`.
fn linked(job: &Job<'_>, outputs: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_candidate = |path: &PathBuf| {
        name(path).ends_with(".a")
            && !path.starts_with(job.session.folder)
            && !COMPILERS.iter().any(|start| name(path).starts_with(start))
    };
    let candidates: BTreeSet<_> = job.files_read().filter(is_candidate).collect();
    let mut linked = BTreeSet::new();
    for output in outputs.iter().filter(|_| !candidates.is_empty()) {
        let Ok(bytes) = Bytes::map(output) else {
            continue;
        };
        let Ok(facts) = Facts::parse(&bytes) else {
            continue;
        };
        let defined = definitions(&bytes);
        let is_in_it = |archive: &&PathBuf| {
            let shared = format!("{}.so", name(archive).trim_end_matches(".a"));
            !facts.needed.iter().any(|it| it.starts_with(&shared))
                && offers(archive, defined.as_ref())
        };
        linked.extend(candidates.iter().filter(is_in_it).cloned());
    }
    linked
}

/// What a file defines, unless it is stripped. A weak symbol may be a template that it has instantiated itself.
fn definitions(bytes: &[u8]) -> Option<HashSet<&[u8]>> {
    let table = File::parse(bytes).ok()?.symbols(elf::SHT_SYMTAB).ok()?;
    let strong = table
        .iter()
        .filter(|it| !it.is_undefined() && it.binding != elf::STB_WEAK);
    let names = strong.filter_map(|symbol| table.name(&symbol).ok());
    (!table.is_empty()).then(|| names.collect())
}

/// Whether an archive defines any of these symbols. With no list, any symbol counts.
fn offers(archive: &Path, symbols: Option<&HashSet<&[u8]>>) -> bool {
    let Ok(bytes) = Bytes::map(archive) else {
        return false;
    };
    let index = ArchiveFile::parse(&*bytes).and_then(|archive| archive.symbols());
    let mut index = index
        .ok()
        .flatten()
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    // Every link of sources is taken to depend on the C++ library, whether or not it opens that.
    let is_runtime = RUNTIMES
        .iter()
        .any(|(start, _)| name(archive).starts_with(start));
    match symbols {
        Some(symbols) => index.any(|symbol| symbols.contains(symbol.name())),
        None => !is_runtime && index.next().is_some(),
    }
}
