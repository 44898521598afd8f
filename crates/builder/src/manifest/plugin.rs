//! `[plugin.NAME]` and its `when` lists.

use plugsmith_cpu::Feature;
use serde::Serialize;

use super::table::{Read, Table, Value, file_name};
use super::target::target_patterns;
use super::{Backend, Data, Settings, TargetSettings, Text, Variant, suggest};

/// How a plugin's library is made.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Recipe {
    /// Compiled and linked by plugsmith.
    Sources,
    /// A target of a CMake tree.
    Cmake {
        /// The folder with the `CMakeLists.txt`.
        folder: Text,
        /// The target.
        cmake_target: Text,
    },
    /// A `cdylib` crate.
    Cargo {
        /// The folder with the `Cargo.toml`.
        folder: Text,
    },
    /// Any command.
    Command {
        /// The program and its arguments.
        command: Vec<Text>,
        /// The library that it writes.
        output: Text,
        /// Patterns of the files that it reads; without any it always runs.
        inputs: Vec<Text>,
    },
    /// Built elsewhere.
    Prebuilt {
        /// The library.
        file: Text,
    },
}

/// A Meson project. Its recipe is the command that configures and builds it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Meson {
    /// The folder with the `meson.build`.
    pub folder: Text,
    /// The library's name there.
    pub meson_target: Text,
}

/// A plugin, or a library, which is built in the same ways.
#[derive(Debug)]
pub(crate) struct Plugin {
    pub name: Text,
    pub recipe: Recipe,
    pub meson: Option<Meson>,
    pub library: Option<Library>,
    pub backends: Vec<Text>,
    /// Whether each backend's library carries the backend's name.
    pub suffixed: bool,
    pub targets: Vec<Text>,
    pub test: Vec<Text>,
    pub settings: Settings,
    pub when: Vec<When>,
}

/// Settings for some cells. An empty condition holds for all.
#[derive(Debug)]
pub(crate) struct When {
    targets: Vec<Text>,
    variants: Vec<Text>,
    features: Vec<Text>,
    backends: Vec<Text>,
    pub settings: Settings,
}

impl When {
    pub fn holds(&self, target: &TargetSettings, variant: &Variant, backend: Option<&str>) -> bool {
        let any = |wanted: &[Text], holds: &dyn Fn(&str) -> bool| {
            wanted.is_empty() || wanted.iter().any(|text| holds(&text.value))
        };
        let has = |name: &str| {
            let feature = Feature::parse(variant.cpu.arch(), name);
            feature.is_some_and(|feature| variant.cpu.features().contains(feature))
        };
        target.is_among(&self.targets)
            && any(&self.variants, &|name| name == variant.name)
            && any(&self.features, &has)
            && any(&self.backends, &|name| Some(name) == backend)
    }
}

pub(super) const RECIPES: &[&str] = &["cmake", "meson", "cargo", "command", "prebuilt"];
pub(super) const KEYS: &[&str] = &[
    "cmake-target",
    "meson-target",
    "output",
    "inputs",
    "targets",
    "when",
];
/// Those that a library lacks.
const OWN_KEYS: &[&str] = &["backend", "backends", "test"];
const CONDITIONS: &[&str] = &["target", "variant", "feature", "backend"];

pub(super) fn read(
    value: &Value<'_>,
    targets: &[TargetSettings],
    known: &[Backend],
) -> Read<Plugin> {
    let table = value.table(&[RECIPES, KEYS, OWN_KEYS, Settings::KEYS])?;
    from_table(value, &table, targets, known)
}

pub(super) fn from_table(
    value: &Value<'_>,
    table: &Table<'_>,
    targets: &[TargetSettings],
    known: &[Backend],
) -> Read<Plugin> {
    let name = file_name(value.key.clone())?;
    let backends = match (table.get("backend"), table.get("backends")) {
        (Some(_), Some(both)) => {
            return Err(both.key.mistake("give `backend` or `backends`, not both"));
        }
        (Some(one), None) => vec![one.text()?],
        (None, _) => table.texts("backends")?,
    };
    declared(
        "backend",
        &backends,
        known.iter().map(|backend| &backend.name.value),
    )?;
    let recipe = recipe(&name, table)?;
    let meson = table.optional("meson", |value| {
        let target = table.optional("meson-target", Value::text)?;
        Ok(Meson {
            folder: value.text()?,
            meson_target: target.unwrap_or_else(|| name.clone()),
        })
    })?;
    let kind = meson.as_ref().map_or(recipe.kind(), |_| "meson");
    refuse_ineffective_keys(kind, table)?;
    let when = table.each("when", |value| when(value, kind, targets, &backends))?;
    let settings = Settings::read(table)?;
    let has_sources =
        |settings: &Settings| !settings.sources.is_empty() || !settings.steps.is_empty();
    let own = known
        .iter()
        .filter(|backend| backends.contains(&backend.name));
    let mut all = own
        .map(|backend| &backend.settings)
        .chain(when.iter().map(|when| &when.settings));
    if recipe == Recipe::Sources && !has_sources(&settings) && !all.any(has_sources) {
        return Err(name
            .mistake(format!("`{name}` does not say how it is built"))
            .help("add one of `sources`, `cmake`, `meson`, `cargo`, `command` and `prebuilt`"));
    }
    Ok(Plugin {
        recipe,
        meson,
        library: None,
        backends,
        suffixed: table.get("backends").is_some(),
        targets: target_patterns(table.texts("targets")?, targets)?,
        test: table.texts("test")?,
        settings,
        when,
        name,
    })
}

fn recipe(name: &Text, table: &Table<'_>) -> Read<Recipe> {
    let mut given = RECIPES.iter().filter_map(|key| table.get(key));
    Ok(match (given.next(), given.next()) {
        (None, _) => Recipe::Sources,
        (Some(first), Some(second)) => {
            let message = format!(
                "`{}` and `{}` both say how `{name}` is built",
                first.key, second.key
            );
            return Err(second.key.mistake(message).help("keep one of them"));
        }
        (Some(value), None) => match value.key.value.as_str() {
            "cmake" => Recipe::Cmake {
                folder: value.text()?,
                cmake_target: table
                    .optional("cmake-target", Value::text)?
                    .unwrap_or_else(|| name.clone()),
            },
            "cargo" => Recipe::Cargo {
                folder: value.text()?,
            },
            "prebuilt" => Recipe::Prebuilt {
                file: value.text()?,
            },
            key => Recipe::Command {
                // Meson's is written once the cell's settings are known.
                command: if key == "meson" {
                    Vec::new()
                } else {
                    command(value)?
                },
                output: (table.optional("output", Value::text)?)
                    .unwrap_or_else(|| value.key.with("{out}/lib{name}.so")),
                inputs: table.texts("inputs")?,
            },
        },
    })
}

pub(super) fn command(value: &Value<'_>) -> Read<Vec<Text>> {
    let words = value.texts()?;
    if words.is_empty() {
        return Err(value
            .mistake("the command is empty")
            .help("give a program and its arguments"));
    }
    Ok(words)
}

/// A key that the recipe would ignore is a mistake, not a no-op.
fn refuse_ineffective_keys(kind: &str, table: &Table<'_>) -> Read<()> {
    const COMPILED: &[&str] = &["sources", "cmake", "meson", "cargo", "command"];
    const OWNERS: &[(&[&str], &[&str])] = &[
        (&["sources"], &["sources"]),
        (&["cmake-target"], &["cmake"]),
        (&["meson-target"], &["meson"]),
        (&["options"], &["cmake", "meson"]),
        (&["features"], &["cargo"]),
        (&["output", "inputs"], &["command"]),
        (
            &["cflags", "conlyflags", "cxxflags", "defines", "include"],
            COMPILED,
        ),
        (&["link", "ldflags", "pkg-config", "env"], COMPILED),
    ];
    for (keys, owners) in OWNERS.iter().filter(|(_, owners)| !owners.contains(&kind)) {
        if let Some(Value { key, .. }) = keys.iter().find_map(|key| table.get(key)) {
            return Err(key
                .mistake(format!("`{key}` has no effect on a `{kind}` plugin"))
                .help(format!(
                    "it is for plugins built from `{}`",
                    owners.join("`, `")
                )));
        }
    }
    Ok(())
}

impl Recipe {
    /// The manifest's key for it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sources => "sources",
            Self::Cmake { .. } => "cmake",
            Self::Cargo { .. } => "cargo",
            Self::Command { .. } => "command",
            Self::Prebuilt { .. } => "prebuilt",
        }
    }
}

fn when(
    value: &Value<'_>,
    kind: &str,
    targets: &[TargetSettings],
    backends: &[Text],
) -> Read<When> {
    let table = value.table(&[CONDITIONS, Settings::KEYS])?;
    if CONDITIONS.iter().all(|key| table.get(key).is_none()) {
        return Err(value
            .mistake("this `when` has no condition")
            .help("add `target`, `variant`, `feature` or `backend`"));
    }
    refuse_ineffective_keys(kind, &table)?;
    let condition = |key| table.or_default(key, Value::one_or_more);
    let when = When {
        targets: target_patterns(condition("target")?, targets)?,
        variants: condition("variant")?,
        features: condition("feature")?,
        backends: condition("backend")?,
        settings: Settings::read(&table)?,
    };
    let variants = targets.iter().flat_map(|target| &target.variants);
    declared(
        "variant",
        &when.variants,
        variants.map(|variant| &variant.name),
    )?;
    declared(
        "backend",
        &when.backends,
        backends.iter().map(|name| &name.value),
    )?;
    // Any architecture's feature will do, so that a target can be taken out for a while.
    let arches = plugsmith_cpu::Arch::ALL;
    for name in &when.features {
        if arches
            .iter()
            .all(|&arch| Feature::parse(arch, &name.value).is_none())
        {
            let ours = targets
                .iter()
                .flat_map(|target| Feature::all(target.target.arch()));
            let help = suggest(&name.value, ours.map(|feature| feature.name()));
            return Err(name.mistake(format!("unknown feature `{name}`")).help(help));
        }
    }
    Ok(when)
}

/// Checks that each of `names` is one of `known`.
pub(super) fn declared<'a>(
    what: &str,
    names: &[Text],
    known: impl Iterator<Item = &'a String> + Clone,
) -> Read<()> {
    match names
        .iter()
        .find(|name| known.clone().all(|known| *known != name.value))
    {
        Some(name) => Err(name
            .mistake(format!("unknown {what} `{name}`"))
            .help(suggest(&name.value, known))),
        None => Ok(()),
    }
}

/// How a library differs from a plugin.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Library {
    /// Whether it is to be a static library.
    #[serde(rename = "static")]
    pub is_static: bool,
    /// Whether it is built once, for the floor.
    pub floor: bool,
    /// Headers for those that link it.
    pub headers: Vec<Data>,
    /// Its sources, if they are not in the project.
    pub archive: Option<Archive>,
    /// Its version, for the bill of materials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Its licence, as an SPDX expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// For one of plugsmith's own, the package that it stands in for.
    pub package: Option<String>,
}

/// An archive of sources.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Archive {
    /// A path or an address.
    pub location: Text,
    /// Its SHA-256, in small letters.
    pub sha256: String,
}
