//! `plugsmith.toml`, as `docs/manifest.md` describes it.

mod backend;
mod ci;
mod library;
mod packaging;
mod plugin;
mod read;
mod schema;
mod settings;
mod source;
mod step;
mod table;
mod target;

use std::collections::BTreeMap;
use std::path::PathBuf;

use plugsmith_audit::{LibraryOverride, Predicate, Waiver};

use crate::{Error, template};

pub(crate) use backend::Backend;
pub use ci::Ci;
pub use plugin::Recipe;
pub(crate) use plugin::{Archive, Library, Meson, Plugin};
pub use read::FILE_NAME;
pub use schema::schema;
pub(crate) use settings::stays_inside;
pub use settings::{Data, Dlopen, Settings};
pub use source::Text;
pub(crate) use source::{Mistake, Source, suggest};
pub use step::Step;
pub use target::{TargetSettings, Variant};

/// A project's manifest, checked.
#[derive(Debug)]
pub struct Manifest {
    /// The folder that its paths are relative to.
    pub root: PathBuf,
    /// The package's name.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The targets, in the order written.
    pub targets: Vec<TargetSettings>,
    /// The settings of its release pipeline.
    pub ci: Ci,
    pub(crate) toolchains: BTreeMap<String, plugsmith_toolchains::ToolchainSpec>,
    pub(crate) license: Option<String>,
    pub(crate) license_files: Option<Vec<Text>>,
    pub(crate) packaging: packaging::Packaging,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) libraries: Vec<Plugin>,
    pub(crate) backends: Vec<Backend>,
    pub(crate) steps: Vec<Step>,
    pub(crate) launcher: Option<String>,
    pub(crate) debug_info: bool,
    pub(crate) sign_key: Option<Text>,
    pub(crate) policy: Vec<LibraryOverride>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) predicates: Vec<Predicate>,
    pub(crate) source: Source,
}

impl Manifest {
    /// What it says of the packages of one target's bundle.
    pub(crate) fn packages(&self, target: &TargetSettings) -> plugsmith_package::Settings {
        self.packaging.of(&target.target, target.formats.as_deref())
    }

    /// A path that belongs to no cell, and so knows only `{root}` and `{env.NAME}`.
    pub(crate) fn path(&self, text: &Text) -> Result<PathBuf, Error> {
        let filled = template::finish(text, |name| match name.strip_prefix("env.") {
            Some(variable) => template::variable(text, variable),
            None if name == "root" => Ok(self.root.to_string_lossy().into_owned()),
            None => Err(text
                .mistake(format!("`{{{name}}}` has no value here"))
                .help("use `{root}` or `{env.NAME}`")),
        });
        filled
            .map(|path| self.root.join(path))
            .map_err(|mistake| self.source.explain(mistake))
    }
}
