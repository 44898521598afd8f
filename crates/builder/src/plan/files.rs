//! The files that a cell names, as far as they are known before the build.

use std::path::Path;

use super::Cell;
use super::planner::Planner;
use crate::language::Language;
use crate::manifest::{Mistake, Recipe, Text};
use crate::template;

impl Planner<'_> {
    /// Lists a cell's sources, or checks that its build system's file is there.
    pub(super) fn find_sources(&mut self, cell: &mut Cell) -> Result<(), Mistake> {
        // What an archive holds is not known before the build.
        if cell.archive().is_some() {
            return Ok(());
        }
        match (&cell.recipe, &cell.meson) {
            (Recipe::Cmake { folder, .. }, _) => self.check_folder(folder, "CMakeLists.txt")?,
            (Recipe::Cargo { folder }, _) => self.check_folder(folder, "Cargo.toml")?,
            (_, Some(meson)) => self.check_folder(&meson.folder, "meson.build")?,
            _ => {}
        }
        let mut listed = self.list(&cell.settings.sources)?;
        listed.retain(|source| !source.value.ends_with('/') || source.value.starts_with('!'));
        for source in listed.iter().filter(|source| is_known(source)) {
            if !source.value.starts_with('!') && !source.value.contains(['*', '?', '[']) {
                Language::of_listed(source)?;
            }
        }
        cell.settings.sources = listed;
        Ok(())
    }

    /// Checks that a build system's folder has its `file`.
    fn check_folder(&mut self, folder: &Text, file: &str) -> Result<(), Mistake> {
        let folder = folder.with(folder.value.strip_suffix(file).unwrap_or(&folder.value));
        self.list(&[folder.with(Path::new(&folder.value).join(file).to_string_lossy())])
            .map(drop)
    }

    /// The files that the patterns match; or, if some of them must wait for the build, the
    /// patterns again once the others are known to match.
    pub(super) fn list(&mut self, patterns: &[Text]) -> Result<Vec<Text>, Mistake> {
        let known: Vec<Text> = patterns
            .iter()
            .filter(|text| is_known(text))
            .cloned()
            .collect();
        let files = crate::pattern::list(&known, |pattern| {
            let literal = template::finish(pattern, |_| Ok(String::new()))?;
            let matched = self
                .matched
                .entry(literal)
                .or_insert_with_key(|literal| (self.matches)(literal));
            Ok(matched.clone())
        })?;
        // A file whose name reads like a pattern or a placeholder cannot stand for itself.
        let is_plain = |file: &Text| !file.value.contains(['{', '}', '[', '*', '?', '!']);
        let is_final = known.len() == patterns.len() && files.iter().all(is_plain);
        Ok(if is_final { files } else { patterns.to_vec() })
    }
}

fn is_known(text: &Text) -> bool {
    template::names(&text.value).next().is_none()
}
