//! A CPU: a name, and the features that programs may use on it.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::catalogue::{self, Model};
use crate::{Arch, Feature, FeatureSet};

/// A core or a level, with its extensions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    pub(crate) arch: Arch,
    pub(crate) name: String,
    pub(crate) features: FeatureSet,
    /// What compilers assume for the level or core, and this CPU neither has nor rules out by name.
    pub(crate) withheld: FeatureSet,
    /// The level or core, as compilers spell it.
    pub(crate) base: String,
    pub(crate) is_core: bool,
    /// The words that followed `+`.
    pub(crate) extensions: Vec<String>,
    /// The flags to compile with, if they are not to be worked out from the rest.
    pub(crate) stated: Vec<String>,
}

impl Cpu {
    /// This CPU with those of `features` that compilers assume for its level or core, but that the
    /// name alone does not bring: `cortex-x3` with `sve2` becomes `cortex-x3+sve2`.
    #[must_use]
    pub fn restoring(mut self, features: FeatureSet) -> Self {
        let restored = self.withheld & features.closure();
        let words: Vec<_> = restored.minimal().iter().map(Feature::name).collect();
        self.name = plus(&self.name, &words);
        self.extensions.extend(words.into_iter().map(str::to_owned));
        self.features |= restored;
        self.withheld -= restored;
        self
    }

    /// What every CPU of the Linux port has: `armv8-a`, `x86-64`, `armv7-a` with VFPv3-D16, `rv64gc`.
    pub fn baseline(arch: Arch) -> Self {
        let catalogue = catalogue::of(arch);
        Self::of(arch, &catalogue.levels[catalogue.baseline], false)
    }

    pub(crate) fn of(arch: Arch, model: &Model, is_core: bool) -> Self {
        Self {
            withheld: model.withheld,
            ..Self::plain(arch, model.names[0], model.features, is_core)
        }
    }

    pub(crate) fn plain(arch: Arch, name: &str, features: FeatureSet, is_core: bool) -> Self {
        Self {
            arch,
            name: name.into(),
            features,
            withheld: FeatureSet::EMPTY,
            base: name.into(),
            is_core,
            extensions: Vec::new(),
            stated: Vec::new(),
        }
    }

    /// Its architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its name as it was given, with the compilers' spelling in place of an everyday one.
    /// [`Cpu::parse`] reads it back.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its features, closed under implication.
    pub fn features(&self) -> FeatureSet {
        self.features
    }

    /// The features that a selector must find before it loads code built for this CPU: those
    /// that the kernel reports.
    pub fn requires(&self) -> FeatureSet {
        let features = self.features.iter();
        features
            .filter(|feature| feature.probe().is_some())
            .collect()
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl Serialize for Cpu {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}

/// A name with `+word` after it for each of the words.
pub(crate) fn plus(name: &str, words: &[impl AsRef<str>]) -> String {
    words
        .iter()
        .fold(name.to_owned(), |name, word| name + "+" + word.as_ref())
}
