//! Which libraries are bundled, expected of the device, or forbidden. The defaults are data.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use plugsmith_elf::{Dlopen, Facts, Kind, Priority};
use serde::{Deserialize, Serialize};

use crate::pattern::matches;
use crate::{Libc, Version};

/// What is done with a library that a plugin needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Treatment {
    /// It goes into the bundle.
    Bundle,
    /// Every device has it.
    Expect,
    /// It must come from the device, and is an error in a bundle.
    Forbid,
}

/// A project's exception to the default policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LibraryOverride {
    /// The library; `*` and `?` are wildcards.
    pub soname: String,
    /// What is done with it.
    pub action: Treatment,
    /// Why.
    #[serde(deserialize_with = "reason")]
    pub reason: String,
}

fn reason<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let reason = Some(String::deserialize(deserializer)?).filter(|text| !text.trim().is_empty());
    reason.ok_or_else(|| serde::de::Error::custom("an exception to the policy needs a reason"))
}

/// The default policy, with a project's exceptions.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub(crate) overrides: Vec<LibraryOverride>,
}

#[derive(Deserialize)]
struct Defaults {
    gpu_loaders: Vec<String>,
    group: Vec<Group>,
    manylinux: Manylinux,
    interpreter: Vec<Interpreter>,
    plugins: BTreeMap<String, String>,
    runtime: Vec<Runtime>,
    score_functions: Vec<String>,
    cpu_words: Vec<String>,
    baseline_words: Vec<String>,
    developers_extras: Vec<String>,
    layers: Vec<String>,
}

#[derive(Deserialize)]
struct Runtime {
    soname: String,
    opens: String,
}

#[derive(Deserialize)]
struct Group {
    action: Treatment,
    libc: Option<Vec<Libc>>,
    packed: Option<String>,
    #[serde(default)]
    vendor: bool,
    #[serde(default)]
    nvidia: bool,
    sonames: Vec<String>,
}

#[derive(Deserialize)]
struct Manylinux {
    sonames: Vec<String>,
    runtimes: Vec<BTreeMap<String, Version>>,
}

#[derive(Deserialize)]
struct Interpreter {
    libc: Option<Vec<Libc>>,
    entry: Vec<String>,
    #[serde(default)]
    registers: Vec<String>,
    symbols: Vec<String>,
    #[serde(default)]
    links: Vec<String>,
    #[serde(default)]
    brings: Vec<String>,
}

static DEFAULTS: LazyLock<Defaults> = LazyLock::new(|| {
    toml::from_str(include_str!("../data/libraries.toml")).expect("the built-in policy is valid")
});

fn any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

fn group(soname: &str, libc: Libc) -> Option<&'static Group> {
    let applies = |group: &&Group| group.libc.as_ref().is_none_or(|list| list.contains(&libc));
    DEFAULTS
        .group
        .iter()
        .filter(applies)
        .find(|group| any(&group.sonames, soname))
}

impl Policy {
    /// The defaults with exceptions, of which the last that matches counts.
    pub fn new(overrides: Vec<LibraryOverride>) -> Self {
        Self { overrides }
    }

    /// What is done with a library on a system with this C library.
    pub fn treatment(&self, soname: &str, libc: Libc) -> Treatment {
        let own = self.exception(soname).map(|exception| exception.action);
        own.or_else(|| Some(group(soname, libc)?.action))
            .unwrap_or(Treatment::Bundle)
    }

    /// Whether a bundled copy of a library is only for a device that has none of its own.
    pub fn prefers_the_devices(&self, soname: &str) -> bool {
        self.exception(soname).is_none() && any(&DEFAULTS.gpu_loaders, soname)
    }

    pub(crate) fn exception(&self, soname: &str) -> Option<&LibraryOverride> {
        self.overrides
            .iter()
            .rfind(|exception| matches(&exception.soname, soname))
    }

    /// Whether Android itself gives a library to every app.
    pub fn is_androids_own(soname: &str) -> bool {
        group(soname, Libc::Bionic).is_some_and(|it| it.action == Treatment::Expect && !it.vendor)
    }

    /// Whether a manylinux tag lets a wheel expect a library beyond the C and C++ libraries.
    pub fn is_in_manylinux(soname: &str) -> bool {
        manylinux_has(soname)
    }

    /// The newest version of a family, such as `GLIBCXX`, that the manylinux tag of a glibc allows.
    pub fn manylinux_limit(glibc: Version, family: &str) -> Option<Version> {
        manylinux_limit(glibc, family)
    }

    /// What a library is, if it must not be packed.
    pub(crate) fn objection_to_packing(&self, soname: &str, libc: Libc) -> Option<String> {
        match self
            .exception(soname)
            .map(|exception| (exception.action, &exception.reason))
        {
            Some((Treatment::Bundle, _)) => None,
            Some((Treatment::Forbid, reason)) => {
                Some(format!("forbidden by the project ({reason})"))
            }
            _ => group(soname, libc)?.packed.clone(),
        }
    }
}

/// Whether a library is the C library or the compiler's, which a system cannot start without.
pub(crate) fn is_system_library(soname: &str, libc: Libc) -> bool {
    group(soname, libc).is_some_and(|group| group.action == Treatment::Expect)
}

/// Whether a library comes with a vendor's driver, which only some devices have.
pub(crate) fn is_driver(soname: &str, libc: Libc) -> bool {
    group(soname, libc).is_some_and(|group| group.action == Treatment::Forbid)
}

/// Whether a library comes with the driver of NVIDIA's GPUs.
pub(crate) fn is_nvidias(soname: &str) -> bool {
    group(soname, Libc::Glibc).is_some_and(|group| group.nvidia)
}

pub(crate) fn manylinux_has(soname: &str) -> bool {
    any(&DEFAULTS.manylinux.sonames, soname)
}

/// The newest version of a family, such as `GLIBCXX`, that a manylinux tag allows.
pub(crate) fn manylinux_limit(glibc: Version, family: &str) -> Option<Version> {
    let rows = &DEFAULTS.manylinux.runtimes;
    // Past the last row, distributions may have more than the table knows of.
    rows.last()?.get("glibc").filter(|&&last| glibc <= last)?;
    let reached = rows
        .iter()
        .filter(|row| row.get("glibc").is_some_and(|&floor| floor <= glibc));
    reached.filter_map(|row| row.get(family)).max().copied()
}

/// What a known runtime opens by a name that it holds as a string, and cannot do without.
pub(crate) fn opened_by_name(facts: &Facts) -> Vec<Dlopen> {
    let is_it = |runtime: &&Runtime| {
        facts
            .soname
            .as_ref()
            .is_some_and(|it| matches(&runtime.soname, it))
    };
    let runtimes = DEFAULTS.runtime.iter().filter(is_it);
    let names = runtimes.flat_map(|runtime| {
        facts
            .dlopen_hints
            .iter()
            .filter(|it| matches(&runtime.opens, it))
    });
    let entry = |name: &String| Dlopen {
        sonames: vec![name.clone()],
        priority: Priority::Required,
        description: None,
    };
    names.map(entry).collect()
}

/// The one program that loads a library, if that is known.
pub(crate) fn only_host(facts: &Facts) -> Option<&'static str> {
    Some(DEFAULTS.plugins.get(facts.soname.as_ref()?)?)
}

/// Whether a library is one of a set that supply each other's symbols, and do not link to each other.
pub(crate) fn is_layer(facts: &Facts) -> bool {
    (facts.soname.as_ref()).is_some_and(|soname| any(&DEFAULTS.layers, soname))
}

/// The libraries that come with any interpreter.
pub(crate) fn of_interpreters() -> impl Iterator<Item = &'static String> {
    DEFAULTS.interpreter.iter().flat_map(|it| &it.brings)
}

/// The export by which a library says how well it suits the CPU, if it has one.
pub(crate) fn score_function(facts: &Facts) -> Option<&'static str> {
    let mut names = DEFAULTS.score_functions.iter().map(String::as_str);
    names.find(|name| facts.symbols.definitions(name).next().is_some())
}

/// Whether a folder's name, or the end of a library's, says which CPUs a build is for.
pub(crate) fn names_a_cpu(word: &str) -> bool {
    any(&DEFAULTS.cpu_words, &word.to_ascii_lowercase())
}

/// Whether it says that the build is for any CPU.
pub(crate) fn names_the_baseline(word: &str) -> bool {
    any(&DEFAULTS.baseline_words, &word.to_ascii_lowercase())
}

/// Whether an extra of a Python package is for working on the package, and not for using it.
pub(crate) fn is_for_developers(extra: &str) -> bool {
    any(&DEFAULTS.developers_extras, extra)
}

/// The symbols that an interpreter defines for this library, if it is an extension of one.
pub(crate) struct HostSymbols(Vec<&'static Interpreter>);

impl HostSymbols {
    pub fn of(facts: &Facts, libc: Libc, in_python_package: bool) -> Self {
        let extends = |interpreter: &&Interpreter| {
            let Interpreter {
                entry, registers, ..
            } = interpreter;
            in_python_package && any(entry, "PyInit_")
                || facts.symbols.exports().any(|it| any(entry, it.name))
                || !registers.is_empty()
                    && facts.symbols.imports().any(|it| any(registers, it.name))
        };
        let interpreters = DEFAULTS
            .interpreter
            .iter()
            .filter(|_| facts.kind == Kind::Library)
            .filter(|it| it.libc.as_ref().is_none_or(|list| list.contains(&libc)));
        Self(interpreters.filter(extends).collect())
    }

    /// The device's libraries that the interpreter links to.
    pub fn links(&self) -> impl Iterator<Item = &'static String> {
        self.0.iter().flat_map(|&interpreter| &interpreter.links)
    }

    /// The interpreter's own libraries.
    pub fn brings(&self) -> impl Iterator<Item = &'static String> {
        self.0.iter().flat_map(|&interpreter| &interpreter.brings)
    }

    pub fn has(&self, symbol: &str) -> bool {
        self.0
            .iter()
            .any(|interpreter| any(&interpreter.symbols, symbol))
    }
}
