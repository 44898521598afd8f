//! One library to build: a plugin for one target, variant and backend.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::manifest::{Library, Meson, Recipe, Settings, Text};

/// One library to build. Its strings may still hold the placeholders that only a build can fill in.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Cell {
    /// The target's triple.
    pub target: String,
    /// The CPU variant.
    pub variant: String,
    /// The manifest's `[plugin.NAME]`.
    pub plugin: String,
    /// Its backend.
    pub backend: Option<String>,
    /// The plugin's name in the bundle.
    pub name: String,
    /// Whether it is skipped when its backend's SDK is absent.
    pub optional: bool,
    /// The flags that select the variant, as GCC and Clang spell them.
    pub cpu_flags: Vec<String>,
    /// How it is made.
    pub recipe: Recipe,
    /// Its settings. `steps` names every step that it needs, as the plan does.
    #[serde(flatten)]
    pub settings: Settings,
    /// The command for `plugsmith test`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<Text>,
    /// The steps whose outputs it includes, compiles and links.
    #[serde(skip)]
    pub(crate) listed_steps: Vec<Text>,
    /// The project that its command builds, if that is Meson's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) meson: Option<Meson>,
    /// Present if it is a `[library.NAME]`, and no plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) library: Option<Library>,
    /// All the manifest's libraries that it needs, each after those that it needs itself.
    #[serde(skip)]
    pub(crate) links: Vec<Arc<Cell>>,
    /// Those of them that are bundled whether or not it links to them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) beside: Vec<Text>,
}

impl Cell {
    /// The library's file name.
    pub fn file_name(&self) -> String {
        let extension = if self.is_static() { "a" } else { "so" };
        format!("lib{}.{extension}", self.name)
    }

    /// The manifest's key for how it is made.
    pub fn kind(&self) -> &'static str {
        self.meson.as_ref().map_or(self.recipe.kind(), |_| "meson")
    }

    /// The folder of its Meson project, if it has one.
    pub fn meson_folder(&self) -> Option<&Text> {
        self.meson.as_ref().map(|meson| &meson.folder)
    }

    pub(crate) fn is_static(&self) -> bool {
        self.library.as_ref().is_some_and(|it| it.is_static)
    }

    pub(crate) fn archive(&self) -> Option<&crate::manifest::Archive> {
        self.library.as_ref()?.archive.as_ref()
    }

    /// What progress and errors call it.
    pub fn label(&self) -> String {
        format!("{} ({}, {})", self.name, self.variant, self.target)
    }

    /// Whether one build of a CMake tree serves both cells.
    fn shares_tree_with(&self, other: &Self) -> bool {
        let (Recipe::Cmake { folder: ours, .. }, Recipe::Cmake { folder: theirs, .. }) =
            (&self.recipe, &other.recipe)
        else {
            return false;
        };
        let configuration = |cell: &Self| Settings {
            // These do not change how the tree is configured. A step that a setting names shows there.
            steps: cell.listed_steps.clone(),
            tools: Vec::new(),
            packages: Vec::new(),
            libraries: Vec::new(),
            search: Vec::new(),
            data: Vec::new(),
            licenses: Vec::new(),
            gpus: Vec::new(),
            kernels: Vec::new(),
            ..cell.settings.clone()
        };
        (&self.target, &self.variant, ours) == (&other.target, &other.variant, theirs)
            && configuration(self) == configuration(other)
            && (self.links.iter().map(Arc::as_ptr)).eq(other.links.iter().map(Arc::as_ptr))
    }
}

/// The cells that are built together: those of one CMake tree, and each other one alone.
pub(crate) fn units(cells: &[Cell]) -> Vec<Vec<&Cell>> {
    let mut units: Vec<Vec<&Cell>> = Vec::new();
    let mut trees: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for cell in cells {
        if let Recipe::Cmake { folder, .. } = &cell.recipe {
            let alike = trees
                .entry((&cell.target, &cell.variant, &folder.value))
                .or_default();
            if let Some(&unit) = alike
                .iter()
                .find(|&&unit| units[unit][0].shares_tree_with(cell))
            {
                units[unit].push(cell);
                continue;
            }
            alike.push(units.len());
        }
        units.push(vec![cell]);
    }
    units
}

/// The libraries that `cells` need, each once and after those that it needs itself.
pub(crate) fn needed<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<&'a Cell> {
    let mut seen = std::collections::HashSet::new();
    let all = cells.into_iter().flat_map(|cell| &cell.links);
    all.filter(|&cell| seen.insert((&cell.target, &cell.variant, &cell.name)))
        .map(Arc::as_ref)
        .collect()
}

/// The prefix that CMake and Meson are told. A real one would end up in some libraries.
pub const INSTALLED_AS: &str = "/plugsmith";
