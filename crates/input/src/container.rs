//! The tree of an input, once its bytes have gone.

use std::collections::BTreeMap;

use crate::Claim;
use crate::format::{Format, Kind};
use crate::location::Location;

/// Linux gives up on a path after this many symbolic links.
const MOST_LINKS: u32 = 40;

/// We also give up once their targets add up to this, which keeps each look-up short.
const MOST_TARGET_BYTES: usize = 4096;

/// The path of an [`Entry::LoaderConfig`] that is added to a container image's files, also when it
/// is unpacked as a sysroot. Its text is the image's `LD_LIBRARY_PATH`.
pub const CONTAINER_MARK: &str = ".plugsmith-container";

/// A binary, as the visitor sees it.
pub struct Member<'a> {
    /// Where it is, for reports.
    pub location: &'a Location,
    /// Its path in the innermost container: the key of its [`Entry`].
    pub path: &'a str,
    /// The format of that container.
    pub format: Format,
    /// What its packaging says that it runs on.
    pub claim: &'a Claim,
    /// What it is.
    pub kind: Kind,
    /// Its contents.
    pub bytes: &'a [u8],
}

/// One name in a container. Folders have no entries.
#[derive(Debug)]
pub enum Entry<T> {
    /// A binary, and what the visitor made of it.
    Binary(T),
    /// A symbolic link, with its target as written.
    Symlink(String),
    /// Another name for the entry at this path.
    Hardlink(String),
    /// A file that says where libraries come from, such as `etc/ld.so.conf`, with its text. Of a
    /// wheel's `METADATA`, that is the lines with its name and its requirements.
    LoaderConfig(String),
    /// An archive.
    Nested(Box<Container<T>>),
    /// Named like a binary but not one that can be checked, and why: a linker script, say.
    Skipped(&'static str),
    /// A binary or archive that cannot be read, and why. An input with one must not pass.
    Damaged(String),
    /// Any other file.
    Other,
}

/// A folder or archive.
#[derive(Debug)]
pub struct Container<T> {
    /// Where it is.
    pub location: Location,
    /// What it is.
    pub format: Format,
    /// What it holds, by path from its root, with no leading `/` or `./`.
    pub entries: BTreeMap<String, Entry<T>>,
}

impl<T> Container<T> {
    /// Where the entry at `path` is.
    pub fn locate(&self, path: &str) -> Location {
        match self.format {
            Format::File => self.location.clone(),
            Format::Folder => Location::of_file(&self.location.file.join(path)),
            _ => self.location.of_member(path),
        }
    }

    /// The same tree, with other answers in it.
    pub fn map<U>(&self, answer: &mut impl FnMut(&T) -> U) -> Container<U> {
        let entries = self.entries.iter().map(|(path, entry)| {
            let entry = match entry {
                Entry::Binary(own) => Entry::Binary(answer(own)),
                Entry::Nested(inner) => Entry::Nested(Box::new(inner.map(answer))),
                Entry::Symlink(target) => Entry::Symlink(target.clone()),
                Entry::Hardlink(target) => Entry::Hardlink(target.clone()),
                Entry::LoaderConfig(text) => Entry::LoaderConfig(text.clone()),
                Entry::Skipped(reason) => Entry::Skipped(reason),
                Entry::Damaged(reason) => Entry::Damaged(reason.clone()),
                Entry::Other => Entry::Other,
            };
            (path.clone(), entry)
        });
        Container {
            entries: entries.collect(),
            location: self.location.clone(),
            format: self.format,
        }
    }

    /// This container and those nested in it, outermost first.
    pub fn containers(&self) -> Vec<&Self> {
        let mut all = vec![self];
        for entry in self.entries.values() {
            if let Entry::Nested(inner) = entry {
                all.extend(inner.containers());
            }
        }
        all
    }

    /// The visitor's answers, from this container and those nested in it, in the order of paths.
    pub fn binaries(&self) -> Vec<&T> {
        let mut all = Vec::new();
        for entry in self.entries.values() {
            match entry {
                Entry::Binary(answer) => all.push(answer),
                Entry::Nested(inner) => all.extend(inner.binaries()),
                _ => {}
            }
        }
        all
    }

    /// The file at `path`, and its path once links are followed. The container is the root, as
    /// under `chroot`: neither `..` nor an absolute link leaves it.
    pub fn resolve(&self, path: &str) -> Option<(String, &Entry<T>)> {
        let path = self.canonical(path)?;
        let entry = match self.entries.get(&path)? {
            Entry::Hardlink(target) => self.entries.get(target)?,
            entry => entry,
        };
        let is_link = matches!(entry, Entry::Hardlink(_) | Entry::Symlink(_));
        (!is_link).then_some((path, entry))
    }

    /// Whether `path` leads to a folder that holds something.
    pub fn is_folder(&self, path: &str) -> bool {
        self.canonical(path).is_some_and(|path| {
            let prefix = format!("{path}/");
            let next = self.entries.range(prefix.clone()..).next();
            path.is_empty() || next.is_some_and(|(name, _)| name.starts_with(&prefix))
        })
    }

    /// `path` with every symbolic link followed, or `None` if they form a loop.
    pub fn canonical(&self, path: &str) -> Option<String> {
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let mut current = String::new();
        let (mut links, mut target_bytes) = (0, 0);
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => {}
                ".." => current.truncate(current.rfind('/').unwrap_or(0)),
                _ => {
                    let parent = current.len();
                    if parent > 0 {
                        current.push('/');
                    }
                    current.push_str(part);
                    if let Some(Entry::Symlink(target)) = self.entries.get(&current) {
                        links += 1;
                        target_bytes += target.len();
                        if links > MOST_LINKS || target_bytes > MOST_TARGET_BYTES {
                            return None;
                        }
                        current.truncate(if target.starts_with('/') { 0 } else { parent });
                        pending.extend(target.rsplit('/'));
                    }
                }
            }
        }
        Some(current)
    }
}
