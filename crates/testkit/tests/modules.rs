//! No modules of a crate use each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use plugsmith_testkit::{repository, scratch, write};
use proc_macro2::{TokenStream, TokenTree};

/// A path from the crate's root. The root itself is empty.
type Name = Vec<String>;

#[test]
fn the_crates_have_no_circle() {
    let folders = [repository().to_owned(), repository().join("crates")];
    let entries = folders.iter().flat_map(|it| it.read_dir().unwrap());
    let sources = entries.map(|entry| entry.unwrap().path().join("src"));
    let sources = Vec::from_iter(sources.filter(|source| source.is_dir()));
    assert!(sources.contains(&repository().join("xtask/src")));
    let circles = sources.iter().filter_map(|source| {
        let circle = Modules::read(source).circle()?;
        Some(format!("{}: {circle}", source.display()))
    });
    assert_eq!(Vec::from_iter(circles), [""; 0]);
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let root = "mod a; mod b; pub use a::{inner::Deep, Thing}; pub use std::fmt; pub fn top() { b::run() }";
    for (b, circle) in [
        (
            "// crate::a\nconst TEXT: &str = \"crate::a\"; pub(crate) fn run() {}",
            None,
        ),
        ("#[cfg(test)] mod tests { use crate::a::Thing; }", None),
        ("use crate::fmt;", None),
        ("use crate::a::Thing;", Some("a -> b -> a")),
        ("use crate::{Thing as Other};", Some("a -> b -> a")),
        ("fn run() { vec![super::a::Thing] }", Some("a -> b -> a")),
        ("use crate::{a::{self}};", Some("a -> b -> a")),
        ("use crate::Deep;", Some("b -> a::inner -> b")),
        ("use crate::top;", Some("crate -> b -> crate")),
    ] {
        let folder = scratch();
        write(folder.path(), "lib.rs", root);
        write(
            folder.path(),
            "a/mod.rs",
            "pub mod inner; use crate::b; pub struct Thing;",
        );
        write(
            folder.path(),
            "a/inner.rs",
            "use super::super::b::*; pub struct Deep;",
        );
        write(folder.path(), "b.rs", b);
        let found = Modules::read(folder.path()).circle();
        let members = |circle: &str| BTreeSet::from_iter(circle.split(" -> ").map(str::to_owned));
        assert_eq!(found.as_deref().map(members), circle.map(members), "{b}");
    }
}

#[derive(Default)]
struct Modules {
    /// For each file's module, the paths that it mentions.
    mentions: BTreeMap<Name, Vec<Name>>,
    /// What each `pub use` stands for. It is no use in itself: whoever takes the name uses its home.
    aliases: BTreeMap<Name, Option<Name>>,
}

impl Modules {
    fn read(source: &Path) -> Self {
        let mut files = BTreeMap::new();
        list(source, &[], &mut files);
        assert!(
            files.contains_key(&Name::new()),
            "{source:?} has no root module"
        );
        let mut modules = Self::default();
        modules
            .mentions
            .extend(files.keys().map(|name| (name.clone(), Vec::new())));
        for (module, text) in files {
            modules.scan(&module, text.parse().unwrap());
        }
        modules
    }

    fn scan(&mut self, module: &Name, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let (mut rest, mut is_public, mut is_alias) = (tokens.as_slice(), false, false);
        while let [first, tail @ ..] = rest {
            rest = match first {
                TokenTree::Ident(word) if word == "mod" && tail[0].to_string() == "tests" => {
                    &tail[2..]
                }
                TokenTree::Ident(word) if word == "pub" => {
                    is_public = true;
                    tail
                }
                TokenTree::Ident(word) if word == "use" => {
                    is_alias = is_public;
                    tail
                }
                TokenTree::Ident(_) => {
                    let mut paths = Vec::new();
                    let rest = tree(rest, Name::new(), &mut paths);
                    paths
                        .iter()
                        .for_each(|path| self.add(module, path, is_alias));
                    (is_public, is_alias) = (false, false);
                    rest
                }
                TokenTree::Group(group) if !is_public => {
                    self.scan(module, group.stream());
                    tail
                }
                _ => tail,
            };
        }
    }

    fn add(&mut self, module: &Name, path: &[String], is_alias: bool) {
        let [first, .., last] = path else { return };
        let is_child = self.mentions.contains_key(&[module, &path[..1]].concat());
        let is_ours = is_child || ["crate", "super", "self"].contains(&first.as_str());
        let mut whole = module.clone();
        for part in path {
            match part.as_str() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                _ => whole.push(part.clone()),
            }
        }
        if is_alias {
            let alias = [module, std::slice::from_ref(last)].concat();
            self.aliases.insert(alias, is_ours.then_some(whole));
        } else if is_ours {
            self.mentions.get_mut(module).unwrap().push(whole);
        }
    }

    /// The module that defines what a path names, unless another crate does.
    fn home(&self, path: &[String]) -> Option<Name> {
        let is_module = |length: &usize| self.mentions.contains_key(&path[..*length]);
        let length = (0..=path.len()).rfind(is_module).unwrap();
        match path.get(..=length).and_then(|name| self.aliases.get(name)) {
            Some(original) => self.home(original.as_ref()?),
            None => Some(path[..length].to_vec()),
        }
    }

    fn circle(&self) -> Option<String> {
        let mut clear = BTreeSet::new();
        let mut modules = self.mentions.keys();
        modules.find_map(|module| self.search(module, &mut Vec::new(), &mut clear))
    }

    fn search(
        &self,
        module: &Name,
        trail: &mut Vec<Name>,
        clear: &mut BTreeSet<Name>,
    ) -> Option<String> {
        if let Some(start) = trail.iter().position(|it| it == module) {
            let spell = |it: &Name| {
                if it.is_empty() {
                    "crate".to_owned()
                } else {
                    it.join("::")
                }
            };
            return Some(
                Vec::from_iter(trail[start..].iter().chain([module]).map(spell)).join(" -> "),
            );
        }
        if !clear.insert(module.clone()) {
            return None;
        }
        trail.push(module.clone());
        let used = self.mentions[module]
            .iter()
            .filter_map(|path| self.home(path));
        let circle = used
            .filter(|it| it != module)
            .find_map(|it| self.search(&it, trail, clear));
        trail.pop();
        circle
    }
}

fn list(folder: &Path, module: &[String], files: &mut BTreeMap<Name, String>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let is_root = stem == "lib" || stem == "main" && !folder.join("lib.rs").exists();
        let own = (!is_root && stem != "mod").then(|| stem.to_owned());
        let name = Name::from_iter(module.iter().cloned().chain(own));
        if path.is_dir() {
            list(&path, &name, files);
        } else if path.extension().is_some_and(|it| it == "rs") && stem != "tests" {
            files.insert(name, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// Reads a path, or a `use` tree, into `paths`, and returns the tokens after it.
fn tree<'a>(tokens: &'a [TokenTree], mut prefix: Name, paths: &mut Vec<Name>) -> &'a [TokenTree] {
    let is =
        |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
    match tokens {
        [TokenTree::Ident(word), a, b, rest @ ..] if is(a, ':') && is(b, ':') => {
            prefix.push(word.to_string());
            return tree(rest, prefix, paths);
        }
        [TokenTree::Group(group), ..] => {
            let inner = Vec::from_iter(group.stream());
            for branch in inner.split(|it| is(it, ',')).filter(|it| !it.is_empty()) {
                tree(branch, prefix.clone(), paths);
            }
        }
        [last, ..] => {
            prefix.push(last.to_string());
            paths.push(prefix);
        }
        [] => return tokens,
    }
    &tokens[1..]
}
