//! Sets of features, small enough to copy.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

use serde::{Serialize, Serializer};

use crate::Feature;

const WORDS: usize = Feature::COUNT.div_ceil(64);

/// A set of features. `|`, `&` and `-` are union, intersection and difference.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureSet([u64; WORDS]);

/// Defines a set operation as a `const` method and as an operator.
macro_rules! operation {
    ($(#[$doc:meta])* $name:ident, $op:ident::$call:ident, $assign:ident::$assign_call:ident, |$a:ident, $b:ident| $word:expr) => {
        impl FeatureSet {
            $(#[$doc])*
            #[inline]
            #[must_use]
            pub const fn $name(mut self, other: Self) -> Self {
                let mut index = 0;
                while index < WORDS {
                    let ($a, $b) = (self.0[index], other.0[index]);
                    self.0[index] = $word;
                    index += 1;
                }
                self
            }
        }

        impl $op for FeatureSet {
            type Output = Self;

            #[inline]
            fn $call(self, other: Self) -> Self {
                self.$name(other)
            }
        }

        impl $assign for FeatureSet {
            #[inline]
            fn $assign_call(&mut self, other: Self) {
                *self = self.$name(other);
            }
        }
    };
}

operation! {
    /// The features in either set.
    union, BitOr::bitor, BitOrAssign::bitor_assign, |a, b| a | b
}
operation! {
    /// The features in both sets.
    intersection, BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| a & b
}
operation! {
    /// The features in this set alone.
    difference, Sub::sub, SubAssign::sub_assign, |a, b| a & !b
}

impl FeatureSet {
    /// The set of no features.
    pub const EMPTY: Self = Self([0; WORDS]);

    /// The set of exactly these features.
    #[inline]
    pub const fn of(mut features: &[Feature]) -> Self {
        let mut set = Self::EMPTY;
        while let [first, rest @ ..] = features {
            set.insert(*first);
            features = rest;
        }
        set
    }

    /// Adds one feature, without what it implies.
    #[inline]
    pub const fn insert(&mut self, feature: Feature) {
        self.0[feature.index() / 64] |= 1 << (feature.index() % 64);
    }

    /// Takes one feature out, and leaves those that imply it.
    #[inline]
    pub const fn remove(&mut self, feature: Feature) {
        self.0[feature.index() / 64] &= !(1 << (feature.index() % 64));
    }

    /// Whether the feature is in the set.
    #[inline]
    pub const fn contains(self, feature: Feature) -> bool {
        self.0[feature.index() / 64] >> (feature.index() % 64) & 1 != 0
    }

    /// Whether it has the feature with exactly this [name](Feature::name).
    pub fn contains_named(self, name: &str) -> bool {
        self.iter().any(|feature| feature.name() == name)
    }

    /// Whether it holds nothing.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// How many features it holds.
    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether `other` holds all of them.
    #[inline]
    pub fn is_subset(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// Whether the sets share a feature.
    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// The features, in order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Feature> + Clone {
        std::iter::from_fn(move || {
            let index = self.0.iter().position(|&word| word != 0)?;
            let bit = self.0[index].trailing_zeros() as usize;
            self.0[index] &= self.0[index] - 1;
            Some(Feature((index * 64 + bit) as u16))
        })
    }

    /// These features and all that they imply.
    #[must_use]
    pub fn closure(self) -> Self {
        self.iter()
            .fold(self, |all, feature| all | feature.implies())
    }

    /// These features, less `gone` and all that imply one of those.
    pub(crate) fn without(self, gone: Self) -> Self {
        self.iter()
            .filter(|&feature| !(feature.implies() | feature.into()).intersects(gone))
            .collect()
    }

    /// The features that no other in the set implies.
    #[must_use]
    pub const fn minimal(self) -> Self {
        let (mut rest, mut index) = (self, 0);
        while index < Feature::COUNT as u16 {
            if self.contains(Feature(index)) {
                rest = rest.difference(Feature(index).implies());
            }
            index += 1;
        }
        rest
    }
}

impl From<Feature> for FeatureSet {
    #[inline]
    fn from(feature: Feature) -> Self {
        Self::of(&[feature])
    }
}

impl Extend<Feature> for FeatureSet {
    fn extend<I: IntoIterator<Item = Feature>>(&mut self, features: I) {
        features
            .into_iter()
            .for_each(|feature| self.insert(feature));
    }
}

impl FromIterator<Feature> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::EMPTY;
        set.extend(features);
        set
    }
}

/// The names, with commas between them.
impl fmt::Display for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter().map(Feature::name).collect();
        f.pad(&names.join(", "))
    }
}

impl fmt::Debug for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl Serialize for FeatureSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Feature {
    /// The other features that every CPU with this one has.
    pub const fn implies(self) -> FeatureSet {
        let mut direct = self.implies_directly();
        let mut all = FeatureSet::of(direct);
        while let [first, rest @ ..] = direct {
            all = all.union(first.implies());
            direct = rest;
        }
        all
    }
}
