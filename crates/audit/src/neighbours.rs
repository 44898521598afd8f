//! What lies around a file in a larger input, indexed so that no rule need go through all the files.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use plugsmith_elf::{Facts, Kind, Machine};
use plugsmith_input::Format;

use crate::binary::File;
use crate::view::Tree;

/// A library that imports one of these can load modules, and find their entry points.
const OPENERS: [&str; 3] = ["dlopen", "dlsym", "dlvsym"];

pub(crate) struct Neighbours<'a> {
    /// The first program of each folder.
    programs: HashMap<(usize, &'a str, Machine), &'a File>,
    /// How many libraries and programs each container has.
    sizes: HashMap<usize, usize>,
    /// The programs, and the libraries that open others and that no file links to.
    hosts: Vec<(usize, &'a File)>,
    /// For each export of each host: its system, the hash of its name, and the host. It is sorted.
    exports: OnceLock<Vec<(usize, u64, usize)>>,
}

fn address(tree: &Tree) -> usize {
    std::ptr::from_ref(tree).addr()
}

/// The same for the containers that are installed together, as packages are.
fn system(tree: &Tree) -> usize {
    match tree.format {
        Format::Package => 0,
        _ => address(tree),
    }
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl<'a> Neighbours<'a> {
    pub fn new(files: impl Iterator<Item = (&'a Tree, &'a File)>) -> Self {
        let files = files.filter_map(|(tree, file)| Some((tree, file, file.loadable()?)));
        let files: Vec<_> = files.collect();
        let needed = files.iter().flat_map(|(.., facts)| &facts.needed);
        let needed: HashSet<&str> = needed.map(String::as_str).collect();
        let opens_modules = |file: &File, facts: &Facts| {
            !needed.contains(facts.soname.as_deref().unwrap_or(file.name()))
                && facts.symbols.imports().any(|it| OPENERS.contains(&it.name))
        };
        let (mut programs, mut sizes, mut hosts) = (HashMap::new(), HashMap::new(), Vec::new());
        for &(tree, file, facts) in &files {
            *sizes.entry(address(tree)).or_default() += 1;
            if facts.kind == Kind::Program {
                let folder = (address(tree), file.folder(), facts.machine);
                programs.entry(folder).or_insert(file);
            }
            if facts.kind == Kind::Program || opens_modules(file, facts) {
                hosts.push((system(tree), file));
            }
        }
        Self {
            programs,
            sizes,
            hosts,
            exports: OnceLock::new(),
        }
    }

    /// How many libraries and programs a container has.
    pub fn size(&self, tree: &Tree) -> usize {
        self.sizes.get(&address(tree)).copied().unwrap_or_default()
    }

    /// The name of a program that a library is shipped with: in its folder, or in the `bin` beside that.
    pub fn program_with(&self, tree: &Tree, library: &File) -> Option<String> {
        let (own, machine) = (library.folder(), library.loadable()?.machine);
        let bin = format!("{}bin", &own[..own.rfind('/').map_or(0, |at| at + 1)]);
        let program = |folder| self.programs.get(&(address(tree), folder, machine));
        let found = program(own).or_else(|| program(&bin))?;
        Some(found.name().to_owned())
    }

    /// The files of a container's system that could load a plugin, and may export this symbol.
    pub fn hosts_with(&self, tree: &Tree, symbol: &str) -> impl Iterator<Item = &'a File> {
        let exports = self.exports.get_or_init(|| {
            let mut all = Vec::new();
            for (index, &(system, file)) in self.hosts.iter().enumerate() {
                let own = file.facts.iter().flat_map(|facts| facts.symbols.exports());
                all.extend(own.map(|symbol| (system, hash(symbol.name), index)));
            }
            all.sort_unstable();
            all
        });
        let key = (system(tree), hash(symbol));
        let first = exports.partition_point(|it| (it.0, it.1) < key);
        let same = exports[first..].iter();
        same.take_while(move |it| (it.0, it.1) == key)
            .map(|it| self.hosts[it.2].1)
    }
}
