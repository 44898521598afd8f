//! Patterns of files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use plugsmith_spelling::{did_you_mean, nearest};

use crate::Manifest;
use crate::manifest::{Mistake, Text};

/// Stands before each escaped byte of a name that is not UTF-8. No real name holds it.
const NOT_UTF8: char = '\0';

/// The paths that `pattern` matches, sorted. A relative pattern gives paths relative to `root`.
/// As in a shell, `*` passes over names that start with a dot, and so over the build folder.
pub fn matches(root: &Path, pattern: &str) -> Vec<PathBuf> {
    // The folders that lead to the first wildcard may hold anything, brackets too.
    let whole = root.join(pattern);
    let Some(existing) = whole.ancestors().find(|path| path.exists()) else {
        return Vec::new();
    };
    if existing == whole {
        return vec![PathBuf::from(pattern.trim_start_matches("./"))];
    }
    let rest = whole.strip_prefix(existing).unwrap_or(&whole);
    let mut found = vec![existing.to_owned()];
    for part in rest.iter().map(|part| part.to_string_lossy()) {
        found = found.iter().flat_map(|it| below(it, &part)).collect();
    }
    // At the end, `**` stands for the folders below and not for the one that it is in.
    found.retain(|path| !rest.ends_with("**") || rest.iter().count() > 1 || path != existing);
    found.retain(|path| !pattern.ends_with('/') || path.is_dir());
    let mut found: Vec<_> = found
        .into_iter()
        .map(|path| match path.strip_prefix(root) {
            Ok(relative) if Path::new(pattern).is_relative() => relative.to_owned(),
            _ => path,
        })
        .collect();
    found.sort();
    found.dedup();
    found
}

/// What one component of a pattern matches in a folder. The `glob` crate's own walk panics at a
/// name that is not UTF-8.
fn below(folder: &Path, part: &str) -> Vec<PathBuf> {
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    if part == "**" {
        let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
        let visible = walk.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name()));
        let folders = visible.flatten().filter(|it| it.file_type().is_dir());
        return folders.map(walkdir::DirEntry::into_path).collect();
    }
    if !part.contains(['*', '?', '[']) {
        let path = folder.join(part);
        return Vec::from_iter(path.symlink_metadata().is_ok().then_some(path));
    }
    let Ok(pattern) = glob::Pattern::new(part) else {
        return Vec::new();
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name());
    let visible = names.filter(|name| !is_hidden(name) || part.starts_with('.'));
    let matched = visible.filter(|name| pattern.matches(&name.to_string_lossy()));
    matched.map(|name| folder.join(name)).collect()
}

/// `path` if it is a file, or else all the files below it, sorted.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let entries = entries.filter_entry(|entry| !entry.path().join("CACHEDIR.TAG").exists());
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).collect()
}

/// What a list of patterns matches, each path once. A pattern that starts with `!` removes
/// what it matches, and all below that.
pub fn list(
    patterns: &[Text],
    mut matches: impl FnMut(&Text) -> Result<Vec<String>, Mistake>,
) -> Result<Vec<Text>, Mistake> {
    let mut found: Vec<Text> = Vec::new();
    for pattern in patterns {
        if let Some(removed) = pattern.value.strip_prefix('!') {
            let removed: HashSet<_> = matches(&pattern.with(removed))?
                .into_iter()
                .map(PathBuf::from)
                .collect();
            let is_removed = |path: &str| {
                Path::new(path)
                    .ancestors()
                    .any(|path| removed.contains(path))
            };
            found.retain(|path| !is_removed(&path.value));
            continue;
        }
        let paths = matches(pattern)?;
        if paths.is_empty() {
            let help = advise(pattern, &mut matches);
            return Err(pattern
                .mistake(format!("`{pattern}` matches no file"))
                .help(help));
        }
        found.extend(paths.into_iter().map(|path| pattern.with(path)));
    }
    if let Some(path) = found.iter().find(|path| path.value.contains(NOT_UTF8)) {
        let name = path.value.replace(NOT_UTF8, "");
        let mistake = path.mistake(format!("the name of `{name}` is not UTF-8"));
        return Err(mistake.help("rename it, or leave it out with a pattern that starts with `!`"));
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.value.clone()));
    Ok(found)
}

/// Looks for the pattern that was meant: another extension, file or folder.
fn advise(
    pattern: &Text,
    matches: &mut impl FnMut(&Text) -> Result<Vec<String>, Mistake>,
) -> String {
    if let Err(error) = glob::Pattern::new(&pattern.value) {
        return format!("it is not a valid pattern: {}", error.msg);
    }
    if pattern.value.contains('\\') {
        return "folders are separated by `/`".to_owned();
    }
    let (folder, name) = match pattern.value.rfind('/') {
        Some(slash) => pattern.value.split_at(slash + 1),
        None => ("", pattern.value.as_str()),
    };
    let mut candidates = Vec::new();
    for near in [
        format!("{folder}*"),
        format!("*/{name}"),
        format!("*/*/{name}"),
        name.to_owned(),
    ] {
        for path in matches(&pattern.with(near)).unwrap_or_default() {
            let path = Path::new(&path);
            let candidate = match path.extension() {
                Some(extension) if name.contains('*') => {
                    path.with_file_name("*").with_extension(extension)
                }
                _ => path.to_owned(),
            };
            candidates.push(candidate.to_string_lossy().into_owned());
        }
    }
    candidates.retain(|candidate| !candidate.contains(NOT_UTF8));
    let same_name = candidates
        .iter()
        .find(|candidate| candidate.ends_with(name));
    did_you_mean(nearest(&pattern.value, &candidates).or(same_name))
        .unwrap_or_else(|| "paths are relative to the manifest's folder".to_owned())
}

impl Manifest {
    /// The paths on the disk that a pattern matches, for [`plan`](crate::plan). A folder that a
    /// wildcard has matched ends in `/`.
    pub fn matches(&self, pattern: &str) -> Vec<String> {
        spelt(&self.root, pattern)
    }
}

/// [`Manifest::matches`] in any folder.
pub fn spelt(root: &Path, pattern: &str) -> Vec<String> {
    let spell = |path: PathBuf| {
        let slash = if pattern.contains('*') && root.join(&path).is_dir() {
            "/"
        } else {
            ""
        };
        let mut text = String::new();
        for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
            text += chunk.valid();
            text.extend(
                chunk
                    .invalid()
                    .iter()
                    .map(|it| format!("{NOT_UTF8}\\x{it:02x}")),
            );
        }
        format!("{}{slash}", text.trim_end_matches('/'))
    };
    matches(root, pattern).into_iter().map(spell).collect()
}
