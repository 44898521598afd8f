//! Functions that a user declares to be checks of the CPU.

use plugsmith_cpu::{Arch, Feature, FeatureSet};
use plugsmith_spelling::{did_you_mean, nearest};
use serde::{Deserialize, Serialize};

use crate::table::{self, ARCHES};

/// A function that returns true only on a CPU that has some features.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[non_exhaustive]
pub struct Predicate {
    /// An import or a symbol, as it is or demangled.
    pub function: String,
    /// What the CPU has whenever the function returns anything but zero.
    #[schemars(length(min = 1))]
    pub features: Vec<String>,
}

impl Serialize for Predicate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Predicate {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::checked(deserializer)
    }
}

impl table::Checked for Predicate {
    const WHAT: &'static str = "a predicate";

    fn read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Self { function, features } = Self::deserialize(deserializer)?;
        Self::new(&function, features).map_err(serde::de::Error::custom)
    }
}

impl Predicate {
    /// Declares that `function` returns true only with all of `features`, or says why that cannot be.
    pub fn new(function: &str, features: Vec<String>) -> Result<Self, String> {
        let function = function.trim().to_owned();
        let predicate = Self { function, features };
        let is_known = |name: &&String| ARCHES.iter().any(|&arch| feature(arch, name).is_some());
        if predicate.function.is_empty() {
            Err("a predicate needs the name of a `function`".into())
        } else if predicate.features.is_empty() {
            Err("a predicate needs at least one feature".into())
        } else if let Some(name) = predicate.features.iter().find(|name| !is_known(name)) {
            Err(unknown(name))
        } else if ARCHES.iter().all(|&arch| predicate.on(arch).is_none()) {
            Err(
                "no architecture has all of these features; declare the predicate once for each"
                    .into(),
            )
        } else {
            Ok(predicate)
        }
    }

    /// What it declares for an architecture, if its features are of that one.
    pub(crate) fn on(&self, arch: Arch) -> Option<plugsmith_isa::Predicate> {
        let features: Option<FeatureSet> = self
            .features
            .iter()
            .map(|name| feature(arch, name))
            .collect();
        Some(plugsmith_isa::Predicate::new(&self.function, features?))
    }
}

fn feature(arch: Arch, name: &str) -> Option<Feature> {
    Feature::parse(arch, &name.trim().to_ascii_lowercase())
}

fn unknown(name: &str) -> String {
    let known = ARCHES
        .into_iter()
        .flat_map(Feature::all)
        .map(|it| it.name());
    let hint = did_you_mean(nearest(name, known))
        .map(|it| format!("; {it}"))
        .unwrap_or_default();
    format!("no CPU has a feature `{}`{hint}", name.escape_debug())
}
