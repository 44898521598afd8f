//! A64's floating point, Advanced SIMD, SVE and SME, of which only moves and logic are modelled.

use super::register::{base, forget, source, vector_at, width, write};
use crate::coarse::aarch64::reg;
use crate::coarse::encoding::bits;
use crate::exact::emit::{ALL_FLAGS, Emitter, bit, halves, vector};
use crate::exact::ir::Operand::{self, Imm, Reg as R, Unknown};
use crate::exact::ir::{System, VECTOR};

/// Writes the destination, whose upper half is cleared unless bit 30 asks for all of it.
fn result(e: &mut Emitter, word: u32, mut half: impl FnMut(&mut Emitter, u8) -> Operand) {
    let low = half(e, 0);
    let high = if bit(word, 30) { half(e, 1) } else { Imm(0) };
    e.set_halves(vector_at(word, 0), [low, high]);
}

pub fn simd(e: &mut Emitter, word: u32) {
    let [to, a, b] = [0, 5, 16].map(|low| vector_at(word, low));
    if word & 0x5f20_fc00 == 0x1e20_0000 || word & 0x5f20_0000 == 0x1e00_0000 {
        conversion(e, word);
    } else if word & 0x8fe0_8400 == 0x0e00_0400 && bits(word, 16, 4) != 0 {
        copy(e, word);
    } else if word & 0x9ff8_0c00 == 0x0f00_0400 && bits(word, 12, 4) != 15 {
        let byte = bits(word, 16, 3) << 5 | bits(word, 5, 5);
        let form = (bit(word, 29), bits(word, 12, 4), byte);
        result(e, word, |e, half| e.vector_immediate(R(to + half), form));
    } else if word & 0x9f20_fc00 == 0x0e20_1c00 {
        let code = bits(word, 29, 1) << 2 | bits(word, 22, 2);
        result(e, word, |e, half| {
            e.vector_logic(code, [to, a, b].map(|of| R(of + half)))
        });
    } else if word & 0xffbf_fc00 == 0x1e20_4000 {
        let value = e.low(R(a), 32 << bits(word, 22, 1));
        e.set_halves(to, [value, Imm(0)]);
    } else if word & 0xffe0_fc00 == 0x6e00_4000 {
        // `ext` by eight bytes.
        e.set_halves(to, [R(a + 1), R(b)]);
    } else if word & 0xffe0_8c00 == 0x4ec0_0800 {
        // `zip`, `uzp` and `trn` are alike for two lanes.
        let half = bits(word, 14, 1) as u8;
        e.set_halves(to, [R(a + half), R(b + half)]);
    } else if word & 0x5f20_3c00 == 0x1e20_2000 || word & 0x5f20_0c00 == 0x1e20_0400 {
        e.forget_flags(ALL_FLAGS, R(a));
    } else {
        let is_scalar = word & 0x5000_0000 == 0x1000_0000;
        let has_one_source = match (is_scalar, bit(word, 24)) {
            (true, three) => !three && bits(word, 10, 2) == 0,
            (false, true) => bit(word, 10),
            (false, false) => bit(word, 21) && bits(word, 10, 2) == 2,
        };
        let second = halves(b).into_iter().filter(|_| !has_one_source);
        let old = halves(to).into_iter().filter(|_| !is_scalar);
        let input = e.unknown(halves(a).into_iter().chain(second).chain(old));
        e.forget_all(to, 2, input);
    }
}

/// Between floating point and integers.
fn conversion(e: &mut Emitter, word: u32) {
    let (to, from) = (vector_at(word, 0), vector_at(word, 5));
    let size = if bits(word, 22, 2) == 3 {
        16
    } else {
        width(word)
    };
    match (bit(word, 21), bits(word, 19, 2), bits(word, 16, 3)) {
        (true, half @ (0 | 1), 6) => write(e, reg(word, 0), size, R(from + half as u8)),
        (true, 0, 7) => {
            let value = e.low(source(word, 5), size);
            e.set_halves(to, [value, Imm(0)]);
        }
        (true, 1, 7) => e.set(to + 1, source(word, 5)),
        (true, 3, 6) => {
            e.forget_flags(ALL_FLAGS, R(from));
            forget(e, reg(word, 0), [R(from)]);
        }
        (_, _, 0 | 1) | (_, 0, 4 | 5) => forget(e, reg(word, 0), [R(from)]),
        (_, 0, _) => e.forget_all(to, 2, source(word, 5)),
        _ => e.forget_all(to, 2, R(from)),
    }
}

/// `dup`, `ins`, `smov` and `umov`.
fn copy(e: &mut Emitter, word: u32) {
    let (to, from) = (vector_at(word, 0), vector_at(word, 5));
    let scale = bits(word, 16, 4).trailing_zeros();
    let (size, index) = (8 << scale, (bits(word, 17, 4) >> scale) as u8);
    let code = bits(word, 11, 4);
    let value = match code {
        _ if bit(word, 29) => e.lane(from, size, (code >> scale) as u8),
        1 | 3 => source(word, 5),
        _ => e.lane(from, size, index),
    };
    match code {
        _ if bit(word, 29) || code == 3 => e.set_lane(to, size, index, value),
        _ if bit(word, 28) => e.set_halves(to, [value, Imm(0)]),
        0 | 1 => {
            let half = e.repeat(value, size);
            result(e, word, |_, _| half);
        }
        _ => {
            let value = e.extend(value, size, code == 5);
            write(e, reg(word, 0), 32 << bits(word, 30, 1), value);
        }
    }
}

/// An instruction that writes a predicate is taken to write the vector register of that number.
pub fn sve(e: &mut Emitter, word: u32) {
    let (to, group) = (reg(word, 0), word >> 24);
    let matches = |mask: u32, value: u32| word & mask == value;
    if group >> 1 == 0x72 {
        // Scatters can take their addresses from vectors alone.
        let contiguous = matches!(bits(word, 13, 3), 0 | 2 | 3 | 7);
        e.scramble_around(if contiguous { base(word, 5) } else { Unknown });
    } else if matches(0xff30_f000, 0x0420_e000) || matches(0xffa0_f000, 0x04a0_5000) {
        // `cnt` and `rdvl`.
        let length = e.read(System::Other);
        write(e, to, 64, length);
    } else if matches(0xff20_f000, 0x0420_5000) {
        let length = e.read(System::Other);
        e.forget(to, [base(word, 16), length]);
    } else if matches(0xff20_e000, 0x0420_e000) {
        let length = e.read(System::Other);
        forget(e, to, [R(to), length]);
    } else if matches(0xff2e_e000, 0x0520_a000)
        || matches(0xff38_c000, 0x2520_8000)
        || matches(0xff38_f800, 0x2528_8800)
    {
        // The last active lane, and counts of active lanes.
        forget(e, to, [R(to), R(vector_at(word, 5))]);
    } else {
        let is_immediate = matches(0xff20_c000, 0x2520_c000);
        if (group >> 1 == 0x12 && !is_immediate) || matches(0xff20_e000, 0x4520_8000) {
            e.forget_flags(ALL_FLAGS, Unknown);
        }
        let input = e.unknown(
            [0, 5, 16]
                .into_iter()
                .flat_map(|low| halves(vector_at(word, low))),
        );
        let count = if group >> 1 == 0x52 && bit(word, 15) {
            4
        } else {
            1
        };
        (to..to + count).for_each(|number| e.forget_all(vector(number), 2, input));
    }
}

pub fn sme(e: &mut Emitter, word: u32) {
    const MOVT: u32 = 0xc04c_03e0;
    if word & !0x701f == MOVT {
        return forget(e, reg(word, 0), []);
    }
    if bit(word, 29) && bit(word, 21) {
        e.scramble_around(base(word, 5));
    }
    e.forget_all(VECTOR, 64, Unknown);
}
