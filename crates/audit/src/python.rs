//! Python's packages, which load libraries for each other.

use plugsmith_input::{Entry, Format};

use crate::policy;
use crate::view::Tree;

/// What a wheel's `METADATA` says, with names as PEP 503 normalises them.
#[derive(Default)]
pub(crate) struct Distribution {
    pub name: String,
    /// Without those that are for other systems, or only for its developers.
    pub requires: Vec<String>,
}

impl Distribution {
    pub fn of_wheel(tree: &Tree) -> Option<Self> {
        let mut entries = tree.entries.iter().filter(|_| tree.format == Format::Wheel);
        let text = entries.find_map(|(path, entry)| match entry {
            Entry::LoaderConfig(text)
                if path.ends_with(".dist-info/METADATA") && path.matches('/').count() == 1 =>
            {
                Some(text)
            }
            _ => None,
        })?;
        let values = |key| text.lines().filter_map(move |line| line.strip_prefix(key));
        let applies = |line: &&str| line.split_once(';').is_none_or(|it| may_hold(it.1));
        Some(Self {
            name: values("Name: ").next().map(normalised).unwrap_or_default(),
            requires: values("Requires-Dist: ")
                .filter(applies)
                .map(normalised)
                .collect(),
        })
    }
}

/// Whether a marker of PEP 508 can be true for somebody who uses the package on Linux.
fn may_hold(marker: &str) -> bool {
    let marker = marker.replace('(', " ( ").replace(')', " ) ");
    // For each open bracket: whether an earlier alternative holds, and whether the present one does.
    let (mut outer, mut earlier, mut present) = (Vec::new(), false, true);
    let mut comparison = String::new();
    for word in marker.split_whitespace() {
        if !matches!(word, "(" | ")" | "and" | "or") {
            comparison += word;
            continue;
        }
        present &= may_be_true(&std::mem::take(&mut comparison));
        match word {
            "(" => {
                outer.push((earlier, present));
                (earlier, present) = (false, true);
            }
            ")" => {
                let around = outer.pop().unwrap_or((false, true));
                (earlier, present) = (around.0, around.1 && (earlier || present));
            }
            "or" => (earlier, present) = (earlier || present, true),
            _ => {}
        }
    }
    earlier || present && may_be_true(&comparison)
}

/// The same for one comparison, written without spaces. Whatever is not understood may be true.
fn may_be_true(comparison: &str) -> bool {
    let comparison = comparison.replace(['"', '\''], "").to_ascii_lowercase();
    let is_system = |name| matches!(name, "sys_platform" | "platform_system" | "os_name");
    match (comparison.split_once("=="), comparison.split_once("!=")) {
        (Some(("extra", extra)), _) => !policy::is_for_developers(extra),
        (Some((name, value)), _) if is_system(name) => ["linux", "android", "posix"]
            .iter()
            .any(|it| value.contains(it)),
        (_, Some((name, value))) if is_system(name) => !matches!(value, "linux" | "posix"),
        _ => true,
    }
}

/// The name at the start of a requirement such as `Nvidia_CUDA.runtime>=12; extra == "gpu"`.
fn normalised(requirement: &str) -> String {
    let is_separator = |c: char| "-_.".contains(c);
    let mut words = requirement.split(|c: char| !c.is_ascii_alphanumeric() && !is_separator(c));
    let parts = words.next().unwrap_or_default().split(is_separator);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

/// Whether a folder is one into which Python's packages are installed.
pub(crate) fn is_environment(tree: &Tree) -> bool {
    let mut tops = tree.entries.keys().filter_map(|path| path.split_once('/'));
    tree.format != Format::Wheel && tops.any(|(top, _)| top.ends_with(".dist-info"))
}

/// The installed package that holds a file, by the name of its folder.
pub(crate) fn package(path: &str, from_top: bool) -> Option<&str> {
    let inside = ["site-packages/", "dist-packages/"].into_iter();
    let inside = inside
        .filter_map(|folder| Some(path.rsplit_once(folder)?.1))
        .next();
    let folder = inside.or(from_top.then_some(path))?.split('/').next()?;
    // auditwheel puts a package's libraries in `NAME.libs`.
    folder.split('.').next()
}
