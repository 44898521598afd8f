//! Why a description of a CPU could not be read.

use plugsmith_spelling::did_you_mean;

use crate::Arch;

/// A description of a CPU that could not be read. The message carries any suggestion.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No core, level or tune has this name.
    #[error("unknown CPU `{name}`; {}", hint(suggestion, EXAMPLES))]
    UnknownCpu {
        /// The name as given.
        name: String,
        /// The nearest known name.
        suggestion: Option<String>,
    },
    /// The architecture has no such extension.
    #[error("unknown {arch} feature `{name}`; {}", hint(suggestion, SPELLING))]
    UnknownFeature {
        /// The name as given.
        name: String,
        /// The CPU's architecture.
        arch: Arch,
        /// The nearest known name.
        suggestion: Option<String>,
    },
    /// The CPU belongs to another architecture than was asked for.
    #[error("`{name}` is a CPU for {found}, not for {expected}; the baseline of {expected} is `{}`", crate::Cpu::baseline(*expected))]
    WrongArch {
        /// The name as given.
        name: String,
        /// The architecture that has it.
        found: Arch,
        /// The architecture that was asked for.
        expected: Arch,
    },
    /// The words are known, but describe nothing that can be checked.
    #[error("cannot use `{text}`: {reason}")]
    Unusable {
        /// The words as given.
        text: String,
        /// What is wrong with them.
        reason: &'static str,
    },
}

const EXAMPLES: &str = "name a core (cortex-a53, haswell), a level (armv8.2-a+dotprod, x86-64-v3, rv64gc) or a Yocto tune (cortexa53)";
const SPELLING: &str = "features are spelled as GCC and Clang spell them";

fn hint(suggestion: &Option<String>, otherwise: &str) -> String {
    did_you_mean(suggestion).unwrap_or_else(|| otherwise.into())
}
