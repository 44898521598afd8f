//! Floating point, Advanced SIMD and the other coprocessors, in their A32 encodings.

use super::lifter::Lifter;
use crate::coarse::arm::{PC, SP, reg};
use crate::coarse::encoding::bits;
use crate::exact::emit::{ALL_FLAGS, bit, displaced};
use crate::exact::ir::Binary::Add;
use crate::exact::ir::Operand::{Imm, Reg as R, Unknown};
use crate::exact::ir::{Memory, Reg, System, VECTOR};

/// Where the four bits and the extra bit of a register's number lie.
type Field = (u32, u32);
const D: Field = (12, 22);
const N: Field = (16, 7);
const M: Field = (0, 5);

fn double(word: u32, (four, one): Field) -> u8 {
    (bits(word, one, 1) << 4 | bits(word, four, 4)) as u8
}

fn single(word: u32, (four, one): Field) -> u8 {
    (bits(word, four, 4) << 1 | bits(word, one, 1)) as u8
}

/// `dN`. A list that runs past the last is unpredictable.
fn d(number: u8) -> Reg {
    VECTOR + number % 32
}

impl Lifter<'_> {
    pub fn coprocessor(&mut self, word: u32) {
        let (to, load) = (reg(word, 12), bit(word, 20));
        let is_float = matches!(bits(word, 8, 4), 9..=11);
        if word >> 28 == 15 && !is_float && bits(word, 8, 4) != 1 {
            // The vector arithmetic of Armv8.2 and later.
            self.forget_vectors(word, double(word, D), 2);
        } else if word & 0x0fe0_0000 == 0x0c40_0000 {
            self.two_words(word, is_float);
        } else if !bit(word, 25) {
            self.coprocessor_memory(word, is_float);
        } else if !bit(word, 4) {
            self.float(word);
        } else if is_float && bits(word, 21, 3) != 7 || bits(word, 8, 4) == 11 {
            self.one_word(word);
        } else if load && to == PC {
            self.e.forget_flags(ALL_FLAGS, Unknown);
        } else if word & 0x0fff_0fff == 0x0e1d_0f70 {
            self.e.assign(to, |e| e.read(System::ThreadPointer));
        } else if load {
            self.forget(to, []);
        }
    }

    /// `sN` or `dN`, as a lane of the whole bank of registers.
    fn float_register(word: u32, field: Field) -> (u8, u8) {
        match bits(word, 8, 2) {
            3 => (64, double(word, field)),
            _ => (32, single(word, field)),
        }
    }

    fn float(&mut self, word: u32) {
        let [(size, to), (_, a), (_, b)] = [D, N, M].map(|field| Self::float_register(word, field));
        let has_one_source = word & 0x00b0_0040 == 0x00b0_0040;
        let value = self.e.lane(VECTOR, size, b);
        match reg(word, 16) {
            0 if has_one_source && !bit(word, 7) && word >> 28 != 15 => {
                self.e.set_lane(VECTOR, size, to, value);
            }
            // A comparison sets flags of its own.
            4 | 5 if has_one_source => {}
            // The result of a conversion may have the other size.
            2.. if has_one_source => {
                let value = self
                    .e
                    .unknown([R(d(double(word, M))), R(d(single(word, M) / 2))]);
                self.e.set_lane(VECTOR, 32, single(word, D), value);
                self.e.forget(d(double(word, D)), [value]);
            }
            _ => {
                let other = self.e.lane(VECTOR, size, a);
                let value = self.e.unknown([value, other]);
                self.e.set_lane(VECTOR, size, to, value);
            }
        }
    }

    /// Between a general register and a lane, or all lanes.
    fn one_word(&mut self, word: u32) {
        let (core, vector) = (reg(word, 12), double(word, N));
        let selector = (bits(word, 21, 2) << 2 | bits(word, 5, 2)) as u8;
        let (bank, size, index) = match bits(word, 8, 2) {
            3 if bit(word, 23) && !bit(word, 20) => {
                let size = 32 >> (bits(word, 22, 1) << 1 | bits(word, 5, 1));
                let value = self.read(core);
                self.e.assign(d(vector), |e| e.repeat(value, size));
                return self
                    .e
                    .set(d(vector + bits(word, 21, 1) as u8), R(d(vector)));
            }
            3 if selector & 8 != 0 => (d(vector), 8, selector & 7),
            3 if selector & 1 != 0 => (d(vector), 16, selector >> 1),
            3 => (d(vector), 32, selector >> 2),
            _ => (VECTOR, 32, single(word, N)),
        };
        let used = if bits(word, 8, 2) == 1 { 16 } else { size };
        if bit(word, 20) {
            let value = self.e.lane(bank, size, index);
            let value = self.e.extend(value, used, size < 32 && !bit(word, 23));
            self.write(core, value);
        } else {
            let value = self.e.low(self.read(core), used);
            self.e.set_lane(bank, size, index, value);
        }
    }

    fn two_words(&mut self, word: u32, is_float: bool) {
        let (size, first) = Self::float_register(word, M);
        for (core, next) in [(reg(word, 12), 0), (reg(word, 16), 1)] {
            let index = (first * (size / 32) + next) % 64;
            match (is_float, bit(word, 20)) {
                (true, true) => {
                    let value = self.e.lane(VECTOR, 32, index);
                    self.write(core, value);
                }
                (true, false) => self.e.set_lane(VECTOR, 32, index, self.read(core)),
                (false, true) => self.forget(core, []),
                (false, false) => {}
            }
        }
    }

    fn move_lane(&mut self, load: bool, (bank, size, index): (Reg, u8, u8), at: Memory, bytes: u8) {
        self.e.scoped(|e| {
            if load {
                let value = e.load(at, bytes);
                e.set_lane(bank, size, index, value);
            } else {
                let value = e.lane(bank, size, index);
                e.store(value, at, bytes);
            }
        });
    }

    /// `vldr`, `vstr`, `vldm` and `vstm`, and those of other coprocessors.
    fn coprocessor_memory(&mut self, word: u32, is_float: bool) {
        let (base, load, is_half) = (reg(word, 16), bit(word, 20), bits(word, 8, 4) == 9);
        let distance = i64::from(word & 0xff) * if is_half { 2 } else { 4 };
        let offset = if bit(word, 23) { distance } else { -distance };
        let memory = self.memory(base, if bit(word, 24) { offset } else { 0 });
        let (size, first) = Self::float_register(word, D);
        let count = match bit(word, 24) && !bit(word, 21) {
            true => 1,
            false => (word as u8 / (size / 32)).min(32 - first),
        };
        if is_float {
            for index in 0..count {
                let at = displaced(memory, i64::from(index) * i64::from(size / 8));
                let bytes = if is_half { 2 } else { size / 8 };
                self.move_lane(load, (VECTOR, size, first + index), at, bytes);
            }
        } else if !load {
            self.e.scramble(memory, 0, Unknown);
        }
        if bit(word, 21) {
            self.write_back(base, offset);
        }
    }

    /// Forgets `count` registers from `first`, as following from all that may be sources.
    fn forget_vectors(&mut self, word: u32, first: u8, count: u8) {
        let halves = 1 + bits(word, 6, 1) as u8;
        let sources = [D, N, M].map(|field| double(word, field));
        let inputs = sources.into_iter().flat_map(|first| first..first + halves);
        let input = self.e.unknown(inputs.map(|number| R(d(number))));
        (first..first + count).for_each(|number| self.e.forget(d(number), [input]));
    }

    /// Data processing. Bit 24 is `U`, and the bits above it are ignored.
    pub fn simd(&mut self, word: u32) {
        let [to, a, b] = [D, N, M].map(|field| double(word, field));
        let halves = 1 + bits(word, 6, 1) as u8;
        if word & 0x80_0f10 == 0x0110 {
            let code = bits(word, 24, 1) << 2 | bits(word, 20, 2);
            for half in 0..halves {
                let operands = [to, a, b].map(|number| R(d(number + half)));
                self.e
                    .assign(d(to + half), |e| e.vector_logic(code, operands));
            }
        } else if word & 0xb8_0090 == 0x80_0010 && bits(word, 8, 4) != 15 {
            let byte = bits(word, 24, 1) << 7 | bits(word, 16, 3) << 4 | (word & 15);
            let form = (bit(word, 5), bits(word, 8, 4), byte);
            for to in (to..to + halves).map(d) {
                self.e.assign(to, |e| e.vector_immediate(R(to), form));
            }
        } else {
            // Long results fill a pair of registers without saying so in bit 6.
            self.forget_vectors(word, to, if bit(word, 23) { 2 - to % 2 } else { halves });
            // `vswp`, `vtrn`, `vuzp` and `vzip` write their second operand too.
            if word & 0x1b3_0e10 == 0x1b2_0000 {
                self.forget_vectors(word, b, halves);
            }
        }
    }

    /// `vld1` to `vld4` and `vst1` to `vst4`.
    pub fn structure(&mut self, word: u32) {
        let (base, first, load) = (reg(word, 16), double(word, D), bit(word, 21));
        let (memory, code) = (self.memory(base, 0), bits(word, 8, 4) as u8);
        let (count, size, exact) = match (bit(word, 23), code) {
            (false, 7) => (1, 8, true),
            (false, _) => (4 - code / 4, 8, code % 4 == 2 && first + 4 - code / 4 <= 32),
            (true, 12..) => (code % 4 + 1, 1 << bits(word, 6, 2).min(2), code == 12),
            (true, _) => (code % 4 + 1, 1 << (code / 4), code % 4 == 0),
        };
        match (exact, bit(word, 23), code) {
            (true, false, _) => (0..count).for_each(|index| {
                let at = displaced(memory, (index * 8).into());
                self.move_lane(load, (d(first + index), 64, 0), at, 8);
            }),
            (true, true, 12) => {
                let value = self.e.load(memory, size);
                self.e.assign(d(first), |e| e.repeat(value, size * 8));
                self.e.set(d(first + bits(word, 5, 1) as u8), R(d(first)));
            }
            (true, true, _) => {
                let lane = (d(first), size * 8, bits(word, 5, 3) as u8 / size);
                self.move_lane(load, lane, memory, size);
            }
            // A list may take every other register.
            _ if load => {
                let input = self.e.load(memory, size);
                let list = (first..32).take(usize::from(count) * 2 - 1);
                list.for_each(|number| self.e.forget(d(number), [input]));
            }
            _ => self.e.scramble(memory, (count * size).into(), R(d(first))),
        }
        let by = match reg(word, 0) {
            PC => return,
            SP => Imm((count * size).into()),
            step => R(step),
        };
        let moved = self.e.binary(Add, 32, self.read(base), by);
        self.write(base, moved);
    }
}
