//! What the decoders answer.

use plugsmith_cpu::FeatureSet;

/// What a CPU must have to run an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Every CPU runs it, perhaps as a nop; or it traps on all of them by design.
    Baseline,
    /// It needs all of these. What they imply is not listed.
    Needs(FeatureSet),
    /// It is no instruction that the decoder knows.
    Unknown,
}
