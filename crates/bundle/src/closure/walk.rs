//! Follows a plugin's dependencies to their files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugsmith_audit::{Libc, Treatment};
use plugsmith_elf::{Facts, Kind, Priority};
use plugsmith_input::Bytes;

use super::{Closure, Dependency, Found, Node};
use crate::error::invalid;
use crate::names::{file_name, is_name};
use crate::resolver::Resolver;
use crate::{Error, Plugin, Spec, fallback};

/// The libraries that a spec names, parsed once.
pub(crate) struct Named(BTreeMap<PathBuf, Arc<Facts>>);

impl Named {
    pub fn read(spec: &Spec<'_>) -> Result<Self, Error> {
        let paths = spec
            .plugins
            .iter()
            .flat_map(|plugin| [&plugin.path].into_iter().chain(&plugin.libraries));
        let parsed = paths.map(|path| Ok((path.clone(), library(path)?)));
        parsed.collect::<Result<_, _>>().map(Self)
    }

    fn found(&self, plugin: &Plugin, path: &Path) -> Found {
        Found {
            source: path.to_owned(),
            facts: self.0[path].clone(),
            compiled: plugin.compiled,
            own: true,
            local: true,
        }
    }
}

fn library(path: &Path) -> Result<Arc<Facts>, Error> {
    match Facts::parse(&Bytes::map(path)?) {
        // glibc's own libraries, and some vendors', can also be run.
        Ok(facts) if facts.kind == Kind::Library || facts.soname.is_some() => Ok(Arc::new(facts)),
        Ok(_) => invalid!("{} is not a shared library", path.display()),
        Err(error) => invalid!("{}: {error}", path.display()),
    }
}

struct Walk<'a> {
    spec: &'a Spec<'a>,
    plugin: &'a Plugin,
    resolver: &'a Resolver<'a>,
    /// The variant's plugins and the plugin's `libraries`, by file name and by soname.
    named: BTreeMap<String, Found>,
    /// What the loader's search has found.
    resolved: BTreeMap<String, PathBuf>,
    left: Vec<String>,
    too_new: BTreeMap<String, String>,
    nodes: Vec<Node>,
}

impl Walk<'_> {
    /// Follows, from every node, the requests of this kind and of the kinds before it.
    fn follow(&mut self, dependency: Dependency) -> Result<(), Error> {
        let mut index = 0;
        while let Some(node) = self.nodes.get(index) {
            let facts = node.file.as_ref().map(|file| file.facts.clone());
            for name in
                facts.map_or_else(Vec::new, |facts| self.requests(index, &facts, dependency))
            {
                let edge = self.add(&name, dependency)?;
                self.nodes[index].edges.push(edge);
            }
            index += 1;
        }
        Ok(())
    }

    /// `dlopen` searches its caller's run path, and what is declared of a plugin may be opened by
    /// one of its libraries: any that calls `dlopen` and holds the name.
    fn link_openers(&mut self) -> Result<(), Error> {
        let is_declared = |node: &Node| {
            self.plugin
                .dlopen
                .iter()
                .any(|dlopen| dlopen.soname == node.name)
        };
        let nodes = self.nodes.iter().enumerate();
        let opened = nodes.filter(|(_, node)| node.file.is_some() && is_declared(node));
        let opened: Vec<_> = opened
            .map(|(index, node)| (index, node.name.clone()))
            .collect();
        for (index, node) in self.nodes.iter_mut().enumerate().skip(1) {
            let calls_dlopen = |file: &&Found| {
                file.facts
                    .symbols
                    .imports()
                    .any(|symbol| symbol.name == "dlopen")
            };
            let Some(file) = node
                .file
                .as_ref()
                .filter(|_| !opened.is_empty())
                .filter(calls_dlopen)
            else {
                continue;
            };
            let bytes = Bytes::map(&file.source)?;
            for (other, name) in &opened {
                if *other != index && memchr::memmem::find(&bytes, name.as_bytes()).is_some() {
                    node.edges.push(*other);
                }
            }
        }
        Ok(())
    }

    /// Makes the GPU loaders that are asked for yield to the device's, and says where one cannot.
    fn mark_fallbacks(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        for index in 1..self.nodes.len() {
            let Node { name, file, .. } = &self.nodes[index];
            let is_asked_for = self.nodes.iter().any(|node| node.edges.contains(&index));
            let yields = is_asked_for && self.resolver.prefers_the_devices(name);
            let Some(loader) = file.as_ref().filter(|_| yields) else {
                continue;
            };
            if self.resolver.libc() != Libc::Glibc {
                notes.push(format!(
                    "without glibc, the bundled {name} hides the device's own; a policy of `expect` leaves it out"
                ));
            } else if let Some((interposer, symbol)) = self.interposer(name, &loader.facts) {
                notes.push(format!(
                    "{interposer} defines `{symbol}` itself, so it gets {name} from the device alone"
                ));
                let node = &mut self.nodes[index];
                (node.file, node.dependency) = (None, Dependency::Optional);
            } else {
                self.nodes[index].is_fallback = true;
            }
        }
        notes
    }

    /// A file that defines one of the functions of a loader that is only opened, as volk does. A
    /// fallback is loaded with its opener, and would take that definition for its own.
    fn interposer(&self, soname: &str, loader: &Facts) -> Option<(String, String)> {
        let others = self.nodes.iter().filter(|node| node.name != soname);
        let mut others = others.filter_map(|node| Some((&node.name, &node.file.as_ref()?.facts)));
        let links = |facts: &Facts| facts.needed.iter().any(|name| name == soname);
        if others.clone().any(|(_, facts)| links(facts)) {
            return None;
        }
        others.find_map(|(name, facts)| {
            // Linkers export names such as `_init` and `_end` from every file.
            let mut api = loader.symbols.exports().map(|symbol| symbol.name);
            let is_defined = |name: &str| facts.symbols.definitions(name).next().is_some();
            let symbol = api.find(|name| !name.starts_with('_') && is_defined(name))?;
            Some((name.clone(), symbol.to_owned()))
        })
    }

    fn requests(&self, index: usize, facts: &Facts, dependency: Dependency) -> Vec<String> {
        // A file out of another bundle needs a stub, which is written anew.
        let unstubbed = |name: &String| {
            let loader = fallback::behind(name).filter(|it| self.resolver.prefers_the_devices(it));
            loader.unwrap_or(name).to_owned()
        };
        let mut names: Vec<String> = facts.needed.iter().map(unstubbed).collect();
        let wanted = |optional: bool| match dependency {
            Dependency::Linked => false,
            Dependency::Opened => !optional,
            Dependency::Optional | Dependency::Beside => true,
        };
        if index == 0 {
            let declared = self
                .plugin
                .dlopen
                .iter()
                .filter(|dlopen| wanted(dlopen.optional));
            names.extend(declared.map(|dlopen| dlopen.soname.clone()));
        }
        for note in &facts.dlopen {
            // A system library's suggestions would draw in half the sysroot.
            if wanted(note.priority != Priority::Required)
                && (index == 0 || note.priority != Priority::Suggested)
            {
                let is_found = |name: &&String| {
                    self.named.contains_key(*name) || self.resolved.contains_key(*name)
                };
                names.extend(
                    note.sonames
                        .iter()
                        .find(is_found)
                        .or(note.sonames.first())
                        .cloned(),
                );
            }
        }
        names
    }

    fn add(&mut self, name: &str, dependency: Dependency) -> Result<usize, Error> {
        if let Some(index) = self.nodes.iter().position(|node| node.name == name) {
            return Ok(index);
        }
        let file = match self.named.get(name).cloned() {
            // What was named is bundled whatever the policy says; the audit refuses a driver.
            Some(file) => {
                let declared = if self.nodes.is_empty() {
                    &self.plugin.dlopen[..]
                } else {
                    &[]
                };
                for (soname, path) in self.resolver.resolve(self.plugin, &file.source, declared)? {
                    self.resolved.entry(soname).or_insert(path);
                }
                Some(file)
            }
            None => self.search(name)?,
        };
        self.nodes.push(Node {
            name: name.to_owned(),
            file,
            edges: Vec::new(),
            is_fallback: false,
            dependency,
        });
        Ok(self.nodes.len() - 1)
    }

    fn search(&mut self, name: &str) -> Result<Option<Found>, Error> {
        let bundled = is_name(name) && self.resolver.treatment(name) == Treatment::Bundle;
        let Some(source) = self.resolved.get(name).filter(|_| bundled) else {
            return Ok(None);
        };
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let source = real(source);
        let holds = |folders: &[PathBuf]| {
            folders
                .iter()
                .any(|folder| real(&folder.join(name)) == source)
        };
        let compiled = holds(&self.plugin.build_folders);
        let mut sysroot = self.spec.device.sysroot.iter();
        if self.spec.expect_sysroot
            && !compiled
            && sysroot.any(|sysroot| source.starts_with(real(sysroot)))
        {
            self.left.push(name.to_owned());
            return Ok(None);
        }
        let facts = library(&source)?;
        if let Some(glibc) = self.resolver.too_new(name, &facts) {
            self.too_new.insert(name.to_owned(), glibc.to_string());
            return Ok(None);
        }
        let shared = holds(&self.plugin.search) || holds(&self.spec.search);
        // What a prebuilt variant brings with it may well differ from what the next one does.
        let is_brought = real(&self.plugin.path)
            .parent()
            .is_some_and(|folder| source.starts_with(folder));
        let brought = is_brought && !shared && self.spec.variants.len() > 1;
        Ok(Some(Found {
            facts,
            compiled,
            own: compiled,
            local: compiled && !holds(&self.spec.search)
                || brought
                || holds(&self.plugin.variant_search),
            source,
        }))
    }
}

impl Closure {
    pub fn of(
        spec: &Spec<'_>,
        plugin: &Plugin,
        parsed: &Named,
        resolver: &Resolver<'_>,
    ) -> Result<Self, Error> {
        let mut named = BTreeMap::new();
        let mut name = |file: String, found: Found| {
            named.extend(
                found
                    .facts
                    .soname
                    .clone()
                    .map(|soname| (soname, found.clone())),
            );
            named.insert(file, found);
        };
        for sibling in spec
            .plugins
            .iter()
            .filter(|other| other.variant == plugin.variant)
        {
            name(sibling.file(), parsed.found(sibling, &sibling.path));
        }
        let mut beside = Vec::new();
        for path in &plugin.libraries {
            beside.push(file_name(path)?.to_owned());
            name(file_name(path)?.to_owned(), parsed.found(plugin, path));
        }
        let mut walk = Walk {
            spec,
            plugin,
            resolver,
            named,
            resolved: BTreeMap::new(),
            left: Vec::new(),
            too_new: BTreeMap::new(),
            nodes: Vec::new(),
        };
        walk.add(&plugin.file(), Dependency::Linked)?;
        for dependency in [Dependency::Linked, Dependency::Opened, Dependency::Optional] {
            walk.follow(dependency)?;
        }
        for name in beside {
            walk.add(&name, Dependency::Beside)?;
        }
        walk.follow(Dependency::Beside)?;
        walk.link_openers()?;
        let mut closure = Self {
            notes: walk.mark_fallbacks(),
            nodes: walk.nodes,
            left: walk.left,
            too_new: walk.too_new,
            variant_folder: format!("plugins/{}", plugin.variant),
        };
        closure.localise();
        Ok(closure)
    }
}
