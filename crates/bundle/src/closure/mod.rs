//! The libraries that a plugin loads, and where in the bundle each belongs.

mod walk;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use plugsmith_elf::Facts;

use crate::fallback;
use crate::manifest::Need;

pub(crate) use walk::Named;

/// A plugin, first, and everything that it loads, breadth first.
pub(crate) struct Closure {
    pub nodes: Vec<Node>,
    /// The libraries that the policy would bundle, and that are left in the sysroot.
    pub left: Vec<String>,
    /// The GPU loaders that are left to the device, each with the glibc that its copy needs.
    pub too_new: BTreeMap<String, String>,
    pub notes: Vec<String>,
    variant_folder: String,
}

pub(crate) struct Node {
    /// Its file name in the bundle, which is the name that it is asked for by.
    pub name: String,
    /// `None` if it is left to the device, or was not found, which the audit will say.
    pub file: Option<Found>,
    /// The nodes that it asks for.
    pub edges: Vec<usize>,
    /// It is a GPU loader that serves only a device without one.
    pub is_fallback: bool,
    dependency: Dependency,
}

#[derive(Clone)]
pub(crate) struct Found {
    pub source: PathBuf,
    pub facts: Arc<Facts>,
    pub compiled: bool,
    /// It is the project's own, and under the project's licence.
    pub own: bool,
    /// It belongs in the variant's folder rather than in `lib/`.
    pub local: bool,
}

/// What first brought a library in. Each kind is followed to its end before the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dependency {
    Linked,
    Opened,
    Optional,
    /// Nothing asks for it, but it was to be put beside the plugin.
    Beside,
}

impl Closure {
    /// A file in `lib/` could not find one that differs from variant to variant.
    fn localise(&mut self) {
        let is_local = |node: &Node| node.file.as_ref().is_some_and(|file| file.local);
        loop {
            let nodes = &self.nodes;
            let misplaced = |node: &Node| {
                !is_local(node) && node.edges.iter().any(|edge| is_local(&nodes[*edge]))
            };
            let Some(index) = nodes.iter().position(misplaced) else {
                return;
            };
            let Some(file) = &mut self.nodes[index].file else {
                return;
            };
            file.local = true;
        }
    }

    /// The folder of a bundled node; for a fallback, that of its stubs.
    pub fn folder(&self, node: &Node) -> Option<&str> {
        let file = node.file.as_ref()?;
        Some(if file.local {
            &self.variant_folder
        } else {
            "lib"
        })
    }

    pub fn path(&self, node: &Node) -> Option<String> {
        let (folder, name) = (self.folder(node)?, &node.name);
        Some(match node.is_fallback {
            true => format!("{folder}/{}/{name}", fallback::FOLDER),
            false => format!("{folder}/{name}"),
        })
    }

    /// The fallbacks that a node asks for.
    pub fn fallbacks<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let asked = node.edges.iter().map(|edge| &self.nodes[*edge]);
        asked.filter(|node| node.is_fallback)
    }

    /// The folders that a node's own run path must reach: `DT_RUNPATH` does not pass on.
    pub fn folders_wanted(&self, node: &Node) -> Vec<&str> {
        let mut wanted: Vec<&Node> = node.edges.iter().map(|edge| &self.nodes[*edge]).collect();
        // The manifest lists all that the closure opens as if the plugin opened it.
        if std::ptr::eq(node, &self.nodes[0]) {
            let is_opened =
                |node: &&Node| matches!(node.dependency, Dependency::Opened | Dependency::Optional);
            wanted.extend(self.nodes.iter().filter(is_opened));
        }
        let holds = |folder: &&str| wanted.iter().any(|node| self.folder(node) == Some(folder));
        [&self.variant_folder, "lib"]
            .into_iter()
            .filter(holds)
            .collect()
    }

    /// What the manifest lists under `needs`, and under `dlopen`.
    pub fn needs(&self) -> (Vec<Need>, Vec<Need>) {
        let list = |kinds: &[Dependency]| {
            let nodes = self
                .nodes
                .iter()
                .skip(1)
                .filter(|node| kinds.contains(&node.dependency));
            let need = |node: &Node| Need {
                soname: node.name.clone(),
                path: self.path(node),
                optional: node.dependency == Dependency::Optional,
            };
            nodes.map(need).collect()
        };
        let mut needs: Vec<Need> = list(&[Dependency::Linked]);
        let mut opened: Vec<Need> = list(&[Dependency::Opened, Dependency::Optional]);
        for loader in self.nodes.iter().filter(|node| node.is_fallback) {
            let stubs = fallback::names(&loader.name).map(|soname| Need {
                path: self.folder(loader).map(|it| format!("{it}/{soname}")),
                soname,
                optional: loader.dependency == Dependency::Optional,
            });
            match loader.dependency {
                Dependency::Linked => needs.extend(stubs),
                Dependency::Opened | Dependency::Optional => opened.extend(stubs),
                Dependency::Beside => {}
            }
        }
        (needs, opened)
    }

    /// The paths of the files that are there only because they were to be put beside the plugin.
    pub fn beside(&self) -> impl Iterator<Item = String> {
        let nodes = self
            .nodes
            .iter()
            .filter(|node| node.dependency == Dependency::Beside);
        nodes.flat_map(|node| {
            let stubs = node.is_fallback.then(|| fallback::names(&node.name));
            let stubs = stubs.into_iter().flatten();
            let stubs = stubs.filter_map(|name| Some(format!("{}/{name}", self.folder(node)?)));
            stubs.chain(self.path(node))
        })
    }
}
