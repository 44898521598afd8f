//! The question that a device puts to a file, and the answer with its proofs.

use plugsmith_cpu::{Cpu, Feature, FeatureSet};

use crate::{Analysis, Evidence, Waived};

/// What a file is judged against.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The device's CPU.
    pub cpu: &'a Cpu,
    /// The file must also run on every CPU that has all of its features.
    pub at_least: bool,
    /// Imports that are known to describe the CPU: the [`Analysis::probes`] of the file's libraries.
    pub probes: &'a [String],
    /// Paths through these functions do not count, for the features that the device lacks.
    pub waived: Option<Waived<'a>>,
    /// The caller uses no other export. The exports that neither this one nor the loader leads to
    /// then count as waived, in place of [`Self::waived`].
    pub only_export: Option<&'a str>,
    /// Functions whose meaning the user has declared.
    pub predicates: &'a [Predicate],
}

impl<'a> Request<'a> {
    /// Asks about this one CPU, with nothing waived or declared.
    pub fn new(cpu: &'a Cpu) -> Self {
        Self {
            cpu,
            at_least: false,
            probes: &[],
            waived: None,
            only_export: None,
            predicates: &[],
        }
    }
}

/// A function that returns zero on every CPU that lacks one of some features.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Predicate {
    /// An import or a symbol, as it is or demangled.
    pub function: String,
    /// What the CPU has whenever the function returns anything else.
    pub features: FeatureSet,
}

impl Predicate {
    /// Declares that `function` returns true only with all of `features`.
    pub fn new(function: impl Into<String>, features: FeatureSet) -> Self {
        Self {
            function: function.into(),
            features,
        }
    }
}

/// What a file does on a device, and how much of that was proved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assessment {
    /// The verdicts. Where something was proved, they follow the proof.
    pub analysis: Analysis,
    /// One for each of the analysis's uses whose feature the device lacks, in their order.
    pub proofs: Vec<Proof>,
    /// What the proofs took for granted about this file's callers, in sentences.
    pub premises: Vec<String>,
    /// Reads of aarch64's ID registers that may happen where the kernel does not emulate them.
    pub id_reads: Vec<crate::Site>,
    /// Of a static library: where the code of each member lies, and its name. Sorted.
    pub(crate) members: Vec<(std::ops::Range<u64>, String)>,
}

/// How sure the verdict on one feature is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The feature.
    pub feature: Feature,
    /// The verdict was proved, and not inferred.
    pub proved: bool,
    /// With [`Request::at_least`], the CPU that reaches the feature, if it is not the device's own.
    pub crashes_on: Option<Counterexample>,
    /// The test that lets the crash through, such as "tests `avx`, then runs `vpaddd ymm0,ymm0,ymm0`,
    /// which needs `avx2`".
    pub test: Option<String>,
    /// For a feature that looks dispatched and is not proved to be, what is left to prove.
    pub doubt: Option<Doubt>,
}

/// A CPU above the floor on which a file reaches a feature that the CPU lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counterexample {
    /// A core of the tables. The feature is then required.
    Core(String),
    /// A mix of features that no known core has, in words. The feature is then unproven.
    Mix(String),
}

/// Why a feature that looks dispatched was not proved to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Doubt {
    /// The reason, as a sentence without its full stop.
    pub reason: String,
    /// A way to the feature that could not be ruled out, if one is known.
    pub evidence: Option<Evidence>,
    /// Every such way leads through a waived function.
    pub waived: bool,
}
