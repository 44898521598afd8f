//! The part of the matrix that the command line asks for.

use std::fmt;
use std::str::FromStr;

use plugsmith_toolchains::Target;
use serde::{Deserialize, Serialize};

use super::{Cell, Floor};
use crate::manifest::{Backend, Plugin, TargetSettings, Variant, suggest};
use crate::{Error, Manifest};

/// Names on each axis of the matrix. An empty list means all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Triples, architectures or patterns.
    pub targets: Vec<String>,
    /// Plugins, by their name in the manifest or in the bundle.
    pub plugins: Vec<String>,
    /// Variants.
    pub variants: Vec<String>,
    /// Backends. Plugins that have no backend are built whatever this says.
    pub backends: Vec<String>,
    /// An empty list of backends means none.
    pub no_default_backends: bool,
    /// The machine to build for, in the place of the manifest's floor. It is built whatever
    /// `variants` says, and is called [`Floor::NAME`] there.
    pub floor: Option<Floor>,
}

fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Error {
    Error::Input(format!("unknown {what} `{name}`: {}", suggest(name, known)))
}

fn admits(list: &[String], name: &str) -> bool {
    list.is_empty() || list.iter().any(|listed| listed == name)
}

/// A target that the manifest lacks, such as an SDK's, takes the variants of the first that it has
/// for the same architecture. With a floor of its own it can do without.
fn undeclared(
    name: &str,
    declared: &[TargetSettings],
    has_floor: bool,
) -> Result<TargetSettings, Error> {
    let names = || declared.iter().map(|target| &target.name);
    let is_triple = |_: &Target| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let target = Target::parse(name)
        .ok()
        .filter(is_triple)
        .ok_or_else(|| unknown("target", name, names()))?;
    let arch = target.arch();
    let model = declared
        .iter()
        .find(|declared| declared.target.arch() == arch);
    if model.is_none() && !has_floor {
        let help = suggest("", names());
        return Err(Error::Input(format!(
            "the manifest has no `[target.{name}]`, nor another for {arch}: {help}"
        )));
    }
    Ok(TargetSettings {
        formats: None,
        name: name.to_owned(),
        alias: Some(target.rust_triple()),
        target,
        variants: model.map_or_else(Vec::new, |model| model.variants.clone()),
        toolchain: None,
        system: None,
        glibc: None,
        page_size: None,
        provided: model.map_or_else(Vec::new, |model| model.provided.clone()),
    })
}

impl Selection {
    /// The selected targets. It also checks the names on every axis.
    pub fn targets(&self, manifest: &Manifest) -> Result<Vec<TargetSettings>, Error> {
        let declared = &manifest.targets;
        let wanted = |target: &&TargetSettings| {
            self.targets.is_empty() || self.targets.iter().any(|name| target.matches(name))
        };
        let mut targets: Vec<_> = declared.iter().filter(wanted).cloned().collect();
        for name in &self.targets {
            if !targets.iter().any(|target| target.matches(name)) {
                targets.push(undeclared(name, declared, self.floor.is_some())?);
            }
        }
        let variants = targets
            .iter()
            .flat_map(|target| &target.variants)
            .map(|variant| &variant.name);
        if let Some(name) = self
            .variants
            .iter()
            .filter(|name| self.floor.is_none() || *name != Floor::NAME)
            .find(|name| variants.clone().all(|known| known != *name))
        {
            let has_it = |target: &&TargetSettings| {
                target.variants.iter().any(|variant| variant.name == *name)
            };
            return Err(match declared.iter().find(has_it) {
                Some(other) => Error::Input(format!(
                    "`{name}` is a variant of {}, which is not selected",
                    other.name
                )),
                None => unknown("variant", name, variants),
            });
        }
        if let Some(floor) = &self.floor {
            for target in &mut targets {
                target.variants = floor.variants(target, |name| admits(&self.variants, name))?;
            }
        }
        let backends = manifest.backends.iter().map(|backend| &backend.name.value);
        if let Some(name) = self
            .backends
            .iter()
            .find(|name| backends.clone().all(|known| known != *name))
        {
            return Err(unknown("backend", name, backends));
        }
        let mut plugins = Vec::new();
        for plugin in &manifest.plugins {
            plugins.push(plugin.name.value.clone());
            let suffixes = plugin.backends.iter().filter(|_| plugin.suffixed);
            plugins.extend(suffixes.map(|backend| format!("{}-{backend}", plugin.name)));
        }
        match self.plugins.iter().find(|name| !plugins.contains(name)) {
            Some(name) => Err(unknown("plugin", name, plugins)),
            None => Ok(targets),
        }
    }

    pub(super) fn wants(&self, plugin: &Plugin, backend: Option<&Backend>, name: &str) -> bool {
        let is_wanted = |backend: &Backend| match self.no_default_backends {
            true => self.backends.contains(&backend.name.value),
            false => admits(&self.backends, &backend.name.value),
        };
        (admits(&self.plugins, &plugin.name.value) || admits(&self.plugins, name))
            && backend.is_none_or(is_wanted)
    }

    pub(crate) fn wants_variant(&self, variant: &Variant) -> bool {
        // A floor has left only those that are wanted.
        self.floor.is_some() || admits(&self.variants, &variant.name)
    }

    /// Whether this library, or its backend, was asked for by name.
    pub(super) fn names(&self, backend: &Backend, name: &str) -> bool {
        self.backends.contains(&backend.name.value)
            || self.plugins.iter().any(|plugin| plugin == name)
    }

    /// Checks that whatever was asked for by name is in some cell.
    pub(super) fn check_served(&self, cells: &[Cell]) -> Result<(), Error> {
        let unused = |what: &str, name: &str| {
            Error::Input(format!(
                "{what} `{name}` is in none of the selected targets, plugins and backends"
            ))
        };
        for name in &self.backends {
            if cells.iter().all(|cell| cell.backend.as_ref() != Some(name)) {
                return Err(unused("backend", name));
            }
        }
        for name in &self.plugins {
            if cells
                .iter()
                .all(|cell| cell.plugin != *name && cell.name != *name)
            {
                return Err(unused("plugin", name));
            }
        }
        if cells.is_empty() {
            let but = match self.no_default_backends {
                true => " and needs no backend; name one with --backend",
                false => "",
            };
            return Err(Error::Input(format!(
                "nothing to build: no plugin is for the selected targets{but}"
            )));
        }
        Ok(())
    }
}

/// One of several machines that share a build: `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// From 1 to `count`.
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .map(|(index, count)| (index.parse(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("a shard is I/N with I from 1 to N, such as 2/3".to_owned()),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
