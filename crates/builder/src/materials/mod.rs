//! What is compiled into a target's plugins, and under which terms.

mod archives;
mod sources;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_bundle::{Component, Data};

use crate::pattern;
use crate::plan::Cell;

/// Components, and their files for `licenses/`.
#[derive(Default)]
pub(crate) struct Materials {
    pub components: Vec<Component>,
    pub licenses: Vec<Data>,
    /// The static libraries that others built.
    pub archives: Vec<PathBuf>,
}

/// The licence files in a folder, by their names.
pub(crate) fn usual_licenses(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let names = ["LICENSE*", "LICENCE*", "COPYING*", "NOTICE*"].into_iter();
    names.flat_map(|name| pattern::matches(folder, name))
}

fn licenses_in(folder: &Path) -> Vec<PathBuf> {
    usual_licenses(folder)
        .map(|name| folder.join(name))
        .collect()
}

fn component(name: &str, plugin: &Cell) -> Component {
    let mut component = Component::default();
    (component.name, component.plugin) = (name.to_owned(), plugin.name.clone());
    component
}

impl Materials {
    /// Puts a component's files into a folder of `licenses/`. Of two with one name, the later is numbered.
    fn add(&mut self, mut component: Component, folder: &str, files: Vec<PathBuf>) {
        let (mut names, mut texts) = (BTreeSet::new(), BTreeSet::new());
        // A package may have one text in several places.
        let is_new = |file: &PathBuf| {
            std::fs::read(file).map_or(true, |text| {
                texts.insert((file.file_name().map(ToOwned::to_owned), text))
            })
        };
        for (index, from) in files.into_iter().filter(is_new).enumerate() {
            let name = from
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let to = match names.insert(name.clone()) {
                true => format!("{folder}/{name}"),
                false => format!("{folder}/{index}-{name}"),
            };
            self.licenses.push(Data { from, to });
        }
        component.licenses.push(folder.to_owned());
        self.components.push(component);
    }
}
