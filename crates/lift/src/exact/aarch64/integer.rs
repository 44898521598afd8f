//! A64's data processing on general registers.

use super::register::{base, extended, forget, source, width, write};
use crate::coarse::aarch64::{bitmask, reg};
use crate::coarse::encoding::{bits, signed};
use crate::exact::condition;
use crate::exact::emit::{ALL_FLAGS, Emitter, bit};
use crate::exact::ir::Binary::{Add, And, Mul, Or, Ror, Sar, Shl, Shr, Sub, Xor};
use crate::exact::ir::Operand::{self, Address, Imm};
use crate::exact::ir::{Arithmetic, Binary, Op};

const SHIFTS: [Binary; 4] = [Shl, Shr, Sar, Ror];

/// Writes the destination, which is the stack pointer if it is number 31 and `stack`.
fn result(e: &mut Emitter, word: u32, value: Operand, stack: bool) {
    match stack {
        true => e.assign(reg(word, 0), |e| e.low(value, width(word))),
        false => write(e, reg(word, 0), width(word), value),
    }
}

fn direction(word: u32) -> Arithmetic {
    if bit(word, 30) {
        Arithmetic::Sub
    } else {
        Arithmetic::Add
    }
}

fn arithmetic(e: &mut Emitter, word: u32, a: Operand, b: Operand, stack: bool) {
    let sets_flags = bit(word, 29);
    if sets_flags {
        e.flags(direction(word), width(word), a, b);
    }
    if reg(word, 0) != 31 || (stack && !sets_flags) {
        let value = e.binary(if bit(word, 30) { Sub } else { Add }, width(word), a, b);
        result(e, word, value, true);
    }
}

fn logical(e: &mut Emitter, word: u32, b: Operand, stack: bool) {
    let code = bits(word, 29, 2) as usize;
    let value = e.binary([And, Or, Xor, And][code], width(word), source(word, 5), b);
    if code == 3 {
        e.result_flags(width(word), value, 0, 0);
    }
    result(e, word, value, stack && code != 3);
}

pub fn immediate(e: &mut Emitter, word: u32, address: u64) {
    let (to, size) = (reg(word, 0), width(word));
    let value = match bits(word, 23, 3) {
        0 | 1 => {
            let offset = signed(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
            let target = match word >> 31 {
                0 => address.wrapping_add_signed(offset),
                _ => (address & !0xfff).wrapping_add_signed(offset << 12),
            };
            return write(e, to, 64, Address(target));
        }
        2 => {
            let value = u64::from(bits(word, 10, 12)) << (12 * bits(word, 22, 1));
            return arithmetic(e, word, base(word, 5), Imm(value), true);
        }
        3 if bit(word, 22) => e.unknown([source(word, 5)]),
        3 => return e.forget(to, [base(word, 5)]),
        4 => return logical(e, word, Imm(bitmask(word, size.into())), true),
        5 => {
            let (value, low) = (u64::from(bits(word, 5, 16)), 16 * bits(word, 21, 2) as u8);
            match bits(word, 29, 2) {
                0 => Imm(!(value << low)),
                2 => Imm(value << low),
                _ => e.insert(source(word, 0), Imm(value), low, 16),
            }
        }
        6 => bit_field(e, word),
        _ if bits(word, 29, 2) != 0 => return,
        _ => e.funnel(
            size,
            source(word, 5),
            source(word, 16),
            bits(word, 10, 6) as u8 % size,
        ),
    };
    write(e, to, size, value);
}

/// `sbfm`, `bfm` and `ubfm`, and so the shifts by a constant and the extensions.
fn bit_field(e: &mut Emitter, word: u32) -> Operand {
    let (size, from) = (width(word), source(word, 5));
    let [rotate, top] = [16, 10].map(|at| bits(word, at, 6) as u8 % size);
    let (low, length, place) = match top >= rotate {
        true => (rotate, top - rotate + 1, 0),
        false => (0, top + 1, size - rotate),
    };
    let field = match bits(word, 29, 2) {
        1 => {
            let field = e.binary(Shr, 64, from, Imm(low.into()));
            return e.insert(source(word, 0), field, place, length);
        }
        _ if place != 0 && place + length == size => from,
        0 if low == 0 && matches!(length, 8 | 16 | 32) => e.extend(from, length, true),
        0 => e.signed_field(size, from, low, length),
        _ if low + length == size => e.binary(Shr, size, from, Imm(low.into())),
        _ => e.field(from, low, length),
    };
    e.binary(Shl, size, field, Imm(place.into()))
}

pub fn register(e: &mut Emitter, word: u32) {
    let (size, a, b) = (width(word), source(word, 5), source(word, 16));
    if !bit(word, 28) {
        if bit(word, 24) && bit(word, 21) {
            let b = extended(e, word);
            let b = e.binary(Shl, size, b, Imm(bits(word, 10, 3).into()));
            return arithmetic(e, word, base(word, 5), b, true);
        }
        let b = match bits(word, 10, 6) {
            0 => b,
            by => e.binary(SHIFTS[bits(word, 22, 2) as usize], size, b, Imm(by.into())),
        };
        if bit(word, 24) {
            return arithmetic(e, word, a, b, false);
        }
        let b = if bit(word, 21) { e.not(size, b) } else { b };
        return logical(e, word, b, false);
    }
    let holds =
        |e: &mut Emitter| condition::arm(bits(word, 12, 4)).map_or(Imm(1), |c| e.condition(c));
    let value = match bits(word, 21, 4) {
        0 if bits(word, 10, 6) == 0 => e.with_carry(direction(word), size, [a, b], bit(word, 29)),
        // `rmif` and `setf`, and then checked pointer arithmetic.
        0 if bit(word, 29) => return e.forget_flags(ALL_FLAGS, a),
        0 => return e.forget(reg(word, 0), [base(word, 5), b]),
        2 => {
            let holds = holds(e);
            let holds = e.register(holds);
            let b = if bit(word, 11) {
                Imm(reg(word, 16).into())
            } else {
                b
            };
            e.flags(direction(word), size, a, b);
            return e.op(Op::FlagsIfZero(holds, word as u8 & 15));
        }
        4 => {
            let otherwise = match (bit(word, 30), bit(word, 10)) {
                (false, false) => b,
                (false, true) => e.binary(Add, size, b, Imm(1)),
                (true, false) => e.not(size, b),
                (true, true) => e.binary(Sub, size, Imm(0), b),
            };
            let holds = holds(e);
            e.select(holds, a, otherwise)
        }
        6 => return few_sources(e, word),
        8 | 9 | 13 => {
            let [a, b] = [a, b].map(|value| match bit(word, 21) {
                true => e.extend(value, 32, !bit(word, 23)),
                false => value,
            });
            let product = e.binary(Mul, size, a, b);
            e.binary(
                if bit(word, 15) { Sub } else { Add },
                size,
                source(word, 10),
                product,
            )
        }
        _ => e.unknown([a, b, source(word, 10)]),
    };
    result(e, word, value, false);
}

/// The groups with one and with two sources.
fn few_sources(e: &mut Emitter, word: u32) {
    const PAC_171615: u32 = 0xdac1_8bfe;
    let (size, a, b) = (width(word), source(word, 5), source(word, 16));
    let value = match (bit(word, 30), bits(word, 10, 6)) {
        // Pointer authentication, of which some forms work on `x17` though they name `x30`.
        (true, _) if reg(word, 16) != 0 => {
            if word & !0x3400 == PAC_171615 {
                e.forget(17, [Operand::Reg(17)]);
            }
            return forget(e, reg(word, 0), [source(word, 0)]);
        }
        (true, 0) => e.reverse(size, a, 1, size),
        (true, code @ 1..=3) => e.reverse(size, a, 8, size.min(8 << code)),
        (true, 4) => e.leading_zeroes(size, a),
        (true, _) => e.unknown([a]),
        (false, code @ 8..=11) => {
            let count = e.binary(And, size, b, Imm(u64::from(size) - 1));
            e.binary(SHIFTS[code as usize - 8], size, a, count)
        }
        // `irg`.
        (false, 4) => return e.forget(reg(word, 0), [base(word, 5)]),
        (false, _) => e.unknown([a, b]),
    };
    if bit(word, 29) {
        e.forget_flags(ALL_FLAGS, value);
    }
    result(e, word, value, false);
}
