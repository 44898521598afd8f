//! The dynamic symbol table, in little more memory than its names take.

use std::sync::OnceLock;

/// A file's global dynamic symbols.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    names: String,
    /// Version names, by the index that `DT_VERSYM` gives.
    pub(crate) versions: Vec<Option<String>>,
    // These two belong in `Facts`. A new field there would break callers that use a struct literal.
    pub(crate) auxiliaries: Vec<String>,
    pub(crate) structure: crate::Structure,
    imports: Vec<Entry>,
    exports: Vec<Entry>,
    /// `exports` in the order of their names. Most files are never searched, so it is made late.
    sorted: OnceLock<Vec<Entry>>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    start: usize,
    length: u32,
    versym: u16,
    weak: bool,
}

/// A symbol that a file imports or exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name, as the linker spells it.
    pub name: &'a str,
    /// Its version.
    pub version: Option<&'a str>,
    /// As an import, it may stay undefined.
    pub weak: bool,
    /// As an export, it is `name@version` and not the default `name@@version`.
    pub hidden: bool,
    pub(crate) version_index: u16,
}

impl Symbols {
    pub(crate) fn push(&mut self, name: &str, versym: u16, weak: bool, import: bool) {
        let length = u32::try_from(name.len()).unwrap_or(0);
        let entry = Entry {
            start: self.names.len(),
            length,
            versym,
            weak,
        };
        self.names.push_str(name);
        if import {
            &mut self.imports
        } else {
            &mut self.exports
        }
        .push(entry);
    }

    pub(crate) fn footprint(&self) -> usize {
        let entries = self.imports.len() + 2 * self.exports.len();
        self.names.len() + entries * size_of::<Entry>() + size_of_val(self.versions.as_slice())
    }

    /// The symbols that the loader must find elsewhere, because a relocation names them.
    pub fn imports(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.imports.iter().map(|entry| self.symbol(entry))
    }

    /// The symbols that it defines for others.
    pub fn exports(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.exports.iter().map(|entry| self.symbol(entry))
    }

    /// `DT_AUXILIARY`: libraries whose definitions come before its own, if glibc finds them.
    pub fn auxiliaries(&self) -> &[String] {
        &self.auxiliaries
    }

    /// Every exported version of one name.
    pub fn definitions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Symbol<'a>> {
        let sorted = self.sorted.get_or_init(|| {
            let mut sorted = self.exports.clone();
            sorted.sort_unstable_by_key(|entry| self.name(entry));
            sorted
        });
        let first = sorted.partition_point(|entry| self.name(entry) < name);
        let from_first = sorted[first..].iter().map(|entry| self.symbol(entry));
        from_first.take_while(move |symbol| symbol.name == name)
    }

    fn name(&self, entry: &Entry) -> &str {
        &self.names[entry.start..][..entry.length as usize]
    }

    fn symbol(&self, entry: &Entry) -> Symbol<'_> {
        let version_index = entry.versym & object::elf::VERSYM_VERSION;
        Symbol {
            name: self.name(entry),
            version: self
                .versions
                .get(usize::from(version_index))
                .and_then(Option::as_deref),
            weak: entry.weak,
            hidden: entry.versym & object::elf::VERSYM_HIDDEN != 0,
            version_index,
        }
    }
}
