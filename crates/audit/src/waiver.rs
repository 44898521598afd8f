//! Accepted findings.

use plugsmith_cpu::{Arch, Feature};
use serde::{Deserialize, Serialize};

use crate::pattern::matches;
use crate::table::{self, ARCHES};
use crate::{Family, Rule};

/// An accepted finding. Every key that is given must match; `*` and `?` are wildcards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Waiver {
    /// The rule. With `feature` it may be left out, and means `isa-required` and `isa-unproven`.
    /// Either of those covers `isa-unverified` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The CPU feature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feature: Option<String>,
    /// The finding's subject: a soname, a symbol, a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The function that holds the instructions, by name or by address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The file, by its name or the end of its path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Why the finding does no harm.
    pub reason: String,
}

impl Serialize for Waiver {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Waiver {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::checked(deserializer)
    }
}

impl table::Checked for Waiver {
    const WHAT: &'static str = "a waiver";

    fn read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut waiver = Self::deserialize(deserializer)?;
        for name in waiver.rule.iter_mut().chain(&mut waiver.feature) {
            *name = name.trim().to_ascii_lowercase();
        }
        waiver.validate().map_err(serde::de::Error::custom)?;
        Ok(waiver)
    }
}

/// The rules whose subject is a feature, the gravest first.
pub(crate) const FEATURE_RULES: [Rule; 3] =
    [Rule::IsaRequired, Rule::IsaUnproven, Rule::IsaUnverified];

impl Waiver {
    fn validate(&self) -> Result<(), String> {
        let rule = self.rule.as_deref().map(str::parse::<Rule>).transpose()?;
        if self.reason.trim().is_empty() {
            return Err("a waiver needs a reason".into());
        }
        if rule.is_none() && self.feature.is_none() {
            return Err("a waiver needs a `rule` or a `feature`".into());
        }
        if self.feature.is_some() && self.subject.is_some() {
            return Err(
                "`feature` is the subject of an isa rule, so give only one of the two".into(),
            );
        }
        if (self.feature.is_some() || self.function.is_some()) && self.family() != Family::Isa {
            return Err("`feature` and `function` go only with the isa rules".into());
        }
        match &self.feature {
            Some(name) if !self.concerns(&ARCHES) => Err(format!("no CPU has a feature `{name}`")),
            _ => Ok(()),
        }
    }

    pub(crate) fn family(&self) -> Family {
        let rule = self.rule.as_deref().and_then(|rule| rule.parse().ok());
        rule.map_or(Family::Isa, Rule::family)
    }

    fn subject(&self) -> Option<&str> {
        self.feature.as_deref().or(self.subject.as_deref())
    }

    /// Whether its feature, if it names one, is a feature of any of these architectures.
    pub(crate) fn concerns(&self, arches: &[Arch]) -> bool {
        let by_feature =
            self.family() == Family::Isa && self.rule.as_deref() != Some(Rule::IsaUnknown.name());
        let mut features = arches.iter().flat_map(|&arch| Feature::all(arch));
        let pattern = self.subject().filter(|_| by_feature);
        pattern.is_none_or(|pattern| features.any(|feature| matches(pattern, feature.name())))
    }

    /// Whether it accepts findings of a rule, if its other keys match.
    pub(crate) fn covers_rule(&self, rule: Rule) -> bool {
        match self.rule.as_deref() {
            None => FEATURE_RULES.contains(&rule),
            Some(name) if rule == Rule::IsaUnverified => {
                FEATURE_RULES.iter().any(|it| it.name() == name)
            }
            Some(name) => name == rule.name(),
        }
    }

    pub(crate) fn covers_subject(&self, subject: &str) -> bool {
        self.subject()
            .is_none_or(|pattern| matches(pattern, subject))
    }

    /// `file` is a whole path.
    pub(crate) fn covers_file(&self, file: &str) -> bool {
        let tails = file.match_indices('/').map(|(at, _)| &file[at + 1..]);
        let mut names = std::iter::once(file).chain(tails);
        self.file
            .as_deref()
            .is_none_or(|pattern| names.any(|name| matches(pattern, name)))
    }

    /// Whether it names the function that has all of `names`: mangled, demangled, `0x…`.
    pub(crate) fn names_function(&self, names: &[impl AsRef<str>]) -> bool {
        let pattern = self.function.as_deref();
        pattern.is_some_and(|pattern| names.iter().any(|name| matches(pattern, name.as_ref())))
    }
}
