//! A32's encodings.

use std::ops::Range;

use plugsmith_decode::{Class, arm::classify_arm};

use super::lifter::{ALU, Lifter, Second};
use super::memory::{Access, Place};
use crate::coarse::arm::{Indexing, LR, PC, reg};
use crate::coarse::encoding::{bits, signed, words};
use crate::exact::condition;
use crate::exact::emit::{ALL_FLAGS, Emitter, Visit, bit};
use crate::exact::ir::Binary::{Add, Sub};
use crate::exact::ir::Operand::{self, Address, Imm, Reg as R, Unknown};
use crate::exact::ir::{Flow, Instruction, Op};

pub fn lift(bytes: &[u8], span: Range<u64>, visit: Visit<'_>) {
    let e = &mut Emitter::new(32);
    for (address, word) in words(bytes, span) {
        let mut instruction = Instruction::new(address, 4, classify_arm(word));
        if instruction.class != Class::Unknown {
            instruction.predicate = condition::arm(word >> 28);
            let mut lifter = Lifter {
                e,
                instruction,
                sets_flags: false,
            };
            lifter.a32(word);
            instruction = lifter.instruction;
        }
        e.finish(instruction, visit);
    }
}

fn place(word: u32, offset: Operand) -> Place {
    let before = bit(word, 24);
    Place {
        base: reg(word, 16),
        offset,
        upwards: bit(word, 23),
        how: Indexing {
            before,
            writes_back: !before || bit(word, 21),
        },
    }
}

impl Lifter<'_> {
    fn a32(&mut self, word: u32) {
        let (to, base, load) = (reg(word, 12), reg(word, 16), bit(word, 20));
        let access = Access::plain(load, if bit(word, 22) { 1 } else { 4 });
        let offset = signed(word, 24) * 4;
        let is_miscellaneous = word & 0x0190_0000 == 0x0100_0000;
        match bits(word, 25, 3) {
            1 if word >> 28 == 15 => self.simd(word),
            2 if word & 0xff10_0000 == 0xf400_0000 => self.structure(word),
            5 if word >> 28 == 15 => {
                self.call(Address(
                    self.relative(offset + i64::from(bits(word, 24, 1)) * 2) | 1,
                ));
            }
            // Preloads and barriers.
            ..=4 if word >> 28 == 15 => {}
            0 if word & 0x0100_00f0 == 0x90 => self.a32_multiply(word),
            0 if word & 0xf0 == 0x90 => self.a32_exclusive(word),
            0 if word & 0x90 == 0x90 => {
                let offset = match bit(word, 22) {
                    true => Imm((bits(word, 8, 4) << 4 | (word & 15)).into()),
                    false => self.read(reg(word, 0)),
                };
                let (access, count) = match (load, bits(word, 5, 2)) {
                    (_, 1) => (Access::plain(load, 2), 1),
                    (false, kind) => (Access::plain(kind == 2, 4), 2),
                    (true, kind) => (Access::Signed(kind as u8 - 1), 1),
                };
                self.transfer(access, &[to, (to + 1) % 16][..count], place(word, offset));
            }
            0 if is_miscellaneous => self.a32_miscellaneous(word),
            1 if is_miscellaneous && !bit(word, 21) => {
                self.wide(to, u32::from(base) << 12 | (word & 0xfff), bit(word, 22));
            }
            1 if is_miscellaneous && base == 0 => {}
            1 if is_miscellaneous => self.e.forget_flags(ALL_FLAGS, Unknown),
            0 | 1 => self.data_processing(word),
            2 => self.transfer(access, &[to], place(word, Imm((word & 0xfff).into()))),
            3 if !bit(word, 4) => {
                let Second(offset, _) =
                    self.shifted(reg(word, 0), bits(word, 5, 2), bits(word, 7, 5));
                self.transfer(access, &[to], place(word, offset));
            }
            3 => self.media(word),
            4 => {
                let how = Indexing {
                    before: bit(word, 24),
                    writes_back: bit(word, 21),
                };
                self.multiple(load, base, word & 0xffff, bit(word, 23), how);
            }
            5 if bit(word, 24) => self.call(Address(self.relative(offset))),
            5 => self.jump(offset),
            7 if bit(word, 24) => self.e.op(Op::Syscall),
            _ => self.coprocessor(word),
        }
    }

    fn data_processing(&mut self, word: u32) {
        let (to, code) = (reg(word, 12), bits(word, 21, 4) as usize);
        self.sets_flags = bit(word, 20);
        let b = if bit(word, 25) {
            let rotation = bits(word, 8, 4) * 2;
            Second::constant((word & 0xff).rotate_right(rotation), rotation != 0)
        } else if bit(word, 4) {
            self.shifted_by(reg(word, 0), bits(word, 5, 2), reg(word, 8))
        } else {
            self.shifted(reg(word, 0), bits(word, 5, 2), bits(word, 7, 5))
        };
        if (code, to, b.0) == (13, PC, R(LR)) {
            return self.exchange(LR, false);
        }
        let a = if let 13 | 15 = code {
            Imm(0)
        } else {
            self.read(reg(word, 16))
        };
        self.alu(ALU[code], (code >> 2 != 2).then_some(to), a, b);
    }

    fn a32_multiply(&mut self, word: u32) {
        let [high, low, b, a] = [16, 12, 8, 0].map(|at| reg(word, at));
        self.sets_flags = bit(word, 20);
        match bits(word, 21, 3) {
            0 => self.multiply([high, a, b], None),
            1 => self.multiply([high, a, b], Some((Add, low))),
            2 => [low, high]
                .into_iter()
                .for_each(|to| self.forget(to, [low, high, a, b])),
            3 => self.multiply([high, a, b], Some((Sub, low))),
            _ => self.multiply_long([low, high, a, b], bit(word, 22), bit(word, 21)),
        }
    }

    fn a32_exclusive(&mut self, word: u32) {
        let (to, from, load) = (reg(word, 12), reg(word, 0), bit(word, 20));
        let place = Place::new(reg(word, 16), Imm(0));
        if !bit(word, 23) {
            // `swp`.
            let (memory, size) = (
                self.memory(place.base, 0),
                if bit(word, 22) { 1 } else { 4 },
            );
            let old = self.e.load(memory, size);
            self.e.store(self.read(from), memory, size);
            self.write(to, old);
            return;
        }
        let (size, count) = [(4, 1), (4, 2), (1, 1), (2, 1)][bits(word, 21, 2) as usize];
        let first = if load { to } else { from };
        let registers = &[first, (first + 1) % 16][..count];
        self.exclusive(
            Access::plain(load, size),
            registers,
            place,
            bit(word, 9).then_some(to),
        );
    }

    fn a32_miscellaneous(&mut self, word: u32) {
        let [high, low, b, a] = [16, 12, 8, 0].map(|at| reg(word, at));
        match (bits(word, 4, 4), bits(word, 21, 2)) {
            (0, 0 | 2) => self.forget(low, []),
            (0, _) => self.e.forget_flags(ALL_FLAGS, self.read(a)),
            (code @ 1..=3, 1) => self.exchange(a, code == 3),
            (1, _) => self.leading_zeroes(low, a),
            (7, _) => self.instruction.flow = Flow::Trap,
            (..8, _) => self.forget(low, [high, a]),
            // Multiplications of halfwords.
            (_, 2) => [low, high]
                .into_iter()
                .for_each(|to| self.forget(to, [low, high, a, b])),
            _ => self.forget(high, [low, a, b]),
        }
    }

    fn media(&mut self, word: u32) {
        let [high, low, b, a] = [16, 12, 8, 0].map(|at| reg(word, at));
        let (position, five) = (bits(word, 7, 5), bits(word, 16, 5));
        match (bits(word, 20, 5), bits(word, 5, 3)) {
            (31, 7) => self.instruction.flow = Flow::Trap,
            (10 | 11 | 14 | 15, 3) => {
                self.extend(
                    [low, high, a],
                    bits(word, 10, 2),
                    8 << bits(word, 20, 1),
                    !bit(word, 22),
                );
            }
            (11 | 15, 1 | 5) => self.reverse(low, a, bits(word, 22, 1) << 1 | bits(word, 7, 1)),
            (26 | 27 | 30 | 31, _) => self.extract(low, a, position, five + 1, !bit(word, 22)),
            (28 | 29, _) => self.insert(low, a, position, five),
            (20, _) => [low, high]
                .into_iter()
                .for_each(|to| self.forget(to, [low, high, a, b])),
            (16.., _) => self.forget(high, [low, a, b]),
            _ => self.forget(low, [high, a]),
        }
    }
}
