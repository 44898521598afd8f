//! Where a lifter puts what it finds.

use std::ops::ControlFlow;

use super::ir::{Instruction, Op};

/// Receives each instruction's operations, and then the instruction.
pub trait Sink {
    fn op(&mut self, op: Op);
    fn instruction(&mut self, instruction: &Instruction) -> ControlFlow<()>;

    /// Whether it only wants PC-relative addresses, branches, probes and what is above the baseline.
    /// Any other instruction can then be a mere clobber, or be left out, which is much faster.
    fn is_sparse(&self) -> bool {
        false
    }

    /// The general registers in which a sparse sink follows an address, as a mask.
    fn addresses(&self) -> u32 {
        u32::MAX
    }

    /// Whether a sparse sink need not be shown a jump to this address.
    fn ignores_jump(&self, _to: u64) -> bool {
        false
    }
}
