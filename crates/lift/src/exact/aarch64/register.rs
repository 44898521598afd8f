//! A64's register fields, in which number 31 is the stack pointer or zero.

use crate::coarse::aarch64::reg;
use crate::coarse::encoding::bits;
use crate::exact::emit::{Emitter, bit, vector};
use crate::exact::ir::Operand::{self, Imm, Reg as R};
use crate::exact::ir::Reg;

/// The width that bit 31 selects.
pub fn width(word: u32) -> u8 {
    32 << (word >> 31)
}

/// A source where number 31 reads as zero.
pub fn source(word: u32, low: u32) -> Operand {
    match reg(word, low) {
        31 => Imm(0),
        other => R(other),
    }
}

/// A source where number 31 is the stack pointer.
pub fn base(word: u32, low: u32) -> Operand {
    R(reg(word, low))
}

pub fn vector_at(word: u32, low: u32) -> Reg {
    vector(reg(word, low))
}

/// Uses up `value` for a destination where number 31 discards the result.
pub fn write(e: &mut Emitter, to: Reg, bits: u8, value: Operand) {
    if to != 31 {
        e.assign(to, |e| e.low(value, bits));
    }
}

/// Forgets a destination where number 31 discards the result.
pub fn forget<const N: usize>(e: &mut Emitter, to: Reg, inputs: [Operand; N]) {
    if to != 31 {
        e.forget(to, inputs);
    }
}

/// The index register, as `option` extends it.
pub fn extended(e: &mut Emitter, word: u32) -> Operand {
    e.extend(source(word, 16), 8 << bits(word, 13, 2), bit(word, 15))
}
