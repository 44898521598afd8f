//! The encodings of Thumb and Thumb-2.

use std::ops::Range;

use plugsmith_decode::Class;
use plugsmith_decode::arm::{classify_thumb, thumb_length};

use super::lifter::{ALU, Alu, Lifter, Second};
use super::memory::{Access, Place};
use crate::coarse::arm::{Indexing, LR, PC, SP, reg};
use crate::coarse::encoding::{bits, halfword, signed};
use crate::coarse::thumb::low;
use crate::exact::condition;
use crate::exact::emit::{ALL_FLAGS, Emitter, Visit, bit};
use crate::exact::ir::Binary::{Add, And, Or, Shl, Sub, Xor};
use crate::exact::ir::Operand::{Address, Imm, Reg as R};
use crate::exact::ir::{Flow, Instruction, Memory, Op, Test};

pub fn lift(bytes: &[u8], span: Range<u64>, visit: Visit<'_>) {
    let e = &mut Emitter::new(32);
    // `ITSTATE`: the next instruction's condition, and then the mask of those after it.
    let (mut offset, mut block) = (0, 0_u8);
    while offset < span.end.saturating_sub(span.start)
        && let Some(first) = halfword(bytes, offset)
        && let length = thumb_length(first) as u8
        && let Some(last) = halfword(bytes, offset + u64::from(length) - 2)
    {
        let mut instruction =
            Instruction::new(span.start + offset, length, classify_thumb(first, last));
        let inside = block & 15 != 0;
        if inside {
            instruction.predicate = condition::arm(u32::from(block) >> 4);
            block = (block & 0xe0) | (block << 1 & 0x1f);
        }
        let mut lifter = Lifter {
            e,
            instruction,
            sets_flags: false,
        };
        match first {
            _ if instruction.class == Class::Unknown => {}
            _ if length == 4 => lifter.long(u32::from(first) << 16 | u32::from(last)),
            0xbf00..=0xbfff if first & 15 != 0 => block = first as u8,
            ..0x4400 => lifter.short_arithmetic(first.into(), !inside),
            _ => lifter.short(first.into()),
        }
        instruction = lifter.instruction;
        e.finish(instruction, visit);
        offset += u64::from(length);
    }
}

impl Lifter<'_> {
    fn short_arithmetic(&mut self, word: u32, sets_flags: bool) {
        let (to, from, upper) = (low(word, 0), low(word, 3), low(word, 8));
        let (byte, code) = (Imm((word & 0xff).into()), bits(word, 6, 4));
        self.sets_flags = sets_flags;
        let (alu, to, a, b) = match (word >> 11, code) {
            (kind @ 0..=2, _) => {
                let value = self.shifted(from, kind, bits(word, 6, 5));
                return self.assign(to, value);
            }
            (3, _) => {
                let b = if bit(word, 10) {
                    Imm(low(word, 6).into())
                } else {
                    R(low(word, 6))
                };
                (
                    if bit(word, 9) { Alu::Minus } else { Alu::Plus },
                    Some(to),
                    R(from),
                    b,
                )
            }
            (4, _) => return self.assign(upper, Second(byte, None)),
            (5, _) => (Alu::Minus, None, R(upper), byte),
            (6, _) => (Alu::Plus, Some(upper), R(upper), byte),
            (7, _) => (Alu::Minus, Some(upper), R(upper), byte),
            (_, 2..=4 | 7) => {
                let value = self.shifted_by(to, (code - 2).min(3), from);
                return self.assign(to, value);
            }
            (_, 9) => (Alu::Minus, Some(to), Imm(0), R(from)),
            (_, 13) => return self.multiply([to, to, from], None),
            (_, 15) => (Alu::Inverted(Or), Some(to), Imm(0), R(from)),
            // The others have A32's numbers.
            _ => (
                ALU[code as usize],
                (code >> 2 != 2).then_some(to),
                R(to),
                R(from),
            ),
        };
        self.sets_flags |= to.is_none();
        self.alu(alu, to, a, Second(b, None));
    }

    fn short(&mut self, word: u32) {
        let (to, from, upper) = (low(word, 0), low(word, 3), low(word, 8));
        let (five, byte, load) = (
            u64::from(bits(word, 6, 5)),
            i64::from(word & 0xff),
            bit(word, 11),
        );
        let mut access =
            |access, to, base, offset| self.transfer(access, &[to], Place::new(base, offset));
        match word >> 11 {
            0b01000 => self.high_registers(word),
            0b01001 => access(Access::Load(4), upper, PC, Imm(byte as u64 * 4)),
            0b01010 | 0b01011 => {
                use Access::{Load, Signed, Store};
                let kinds = [
                    Store(4),
                    Store(2),
                    Store(1),
                    Signed(1),
                    Load(4),
                    Load(2),
                    Load(1),
                    Signed(2),
                ];
                access(kinds[bits(word, 9, 3) as usize], to, from, R(low(word, 6)));
            }
            0b01100 | 0b01101 => access(Access::plain(load, 4), to, from, Imm(five * 4)),
            0b01110 | 0b01111 => access(Access::plain(load, 1), to, from, Imm(five)),
            0b10000 | 0b10001 => access(Access::plain(load, 2), to, from, Imm(five * 2)),
            0b10010 | 0b10011 => access(Access::plain(load, 4), upper, SP, Imm(byte as u64 * 4)),
            0b10100 => self.e.set(upper, self.literal(byte * 4)),
            0b10101 => self.e.assign(upper, |e| e.offset(R(SP), byte * 4)),
            0b10110 | 0b10111 => self.short_miscellaneous(word),
            0b11000 | 0b11001 => {
                let how = Indexing {
                    before: false,
                    writes_back: true,
                };
                self.multiple(load, upper, word & 0xff, true, how);
            }
            0b11100 => self.jump(signed(word, 11) * 2),
            _ => match bits(word, 8, 4) {
                14 => self.instruction.flow = Flow::Trap,
                15 => self.e.op(Op::Syscall),
                code => {
                    self.instruction.predicate = condition::arm(code);
                    self.jump(signed(word, 8) * 2);
                }
            },
        }
    }

    fn short_miscellaneous(&mut self, word: u32) {
        let (to, from, code) = (low(word, 0), low(word, 3), bits(word, 6, 2));
        let stack = |before| Indexing {
            before,
            writes_back: true,
        };
        match bits(word, 8, 4) {
            0 => self.e.advance(
                SP,
                i64::from(word & 0x7f) * if bit(word, 7) { -4 } else { 4 },
            ),
            1 | 3 | 9 | 11 => {
                self.jump((bits(word, 9, 1) << 6 | bits(word, 3, 5) << 1).into());
                self.instruction.test = Some(if bit(word, 11) {
                    Test::NotZero(to)
                } else {
                    Test::Zero(to)
                });
            }
            2 => self.extend([to, PC, from], 0, 16 >> (code & 1), code < 2),
            4 | 5 => self.multiple(
                false,
                SP,
                (word & 0xff) | bits(word, 8, 1) << LR,
                false,
                stack(true),
            ),
            10 if code != 2 => self.reverse(to, from, code),
            12 | 13 => self.multiple(
                true,
                SP,
                (word & 0xff) | bits(word, 8, 1) << PC,
                true,
                stack(false),
            ),
            10 | 14 => self.instruction.flow = Flow::Trap,
            _ => {}
        }
    }

    fn high_registers(&mut self, word: u32) {
        let (to, from) = (low(word, 0) | (bits(word, 7, 1) as u8) << 3, reg(word, 3));
        let value = Second(self.read(from), None);
        match (bits(word, 8, 2), to) {
            (3, _) => self.exchange(from, bit(word, 7)),
            (2, PC) if from == LR => self.exchange(LR, false),
            (1, _) => {
                self.sets_flags = true;
                self.alu(Alu::Minus, None, self.read(to), value);
            }
            // These jumps stay in Thumb code whatever bit 0 is.
            (code, PC) => {
                let odd = self.e.binary(Or, 32, value.0, Imm(1));
                let start = if code == 0 { self.read(PC) } else { Imm(0) };
                self.alu(Alu::Plus, Some(PC), start, Second(odd, None));
            }
            (0, _) => self.alu(Alu::Plus, Some(to), R(to), value),
            _ => self.assign(to, value),
        }
    }

    fn long(&mut self, word: u32) {
        let twelve = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | (word & 0xff);
        let five = bits(word, 12, 3) << 2 | bits(word, 6, 2);
        match bits(word, 25, 4) {
            0b0100 if !bit(word, 22) => {
                let how = Indexing {
                    before: bit(word, 24),
                    writes_back: bit(word, 21),
                };
                self.multiple(
                    bit(word, 20),
                    reg(word, 16),
                    word & 0xffff,
                    bit(word, 23),
                    how,
                );
            }
            0b0100 => self.dual(word),
            0b0101 => {
                self.sets_flags = bit(word, 20);
                let b = self.shifted(reg(word, 0), bits(word, 4, 2), five);
                self.modified(word, b);
            }
            0b1000..=0b1011 if bit(word, 15) => self.branch(word),
            0b1000 | 0b1010 => {
                let byte = word & 0xff;
                let value = match twelve >> 8 {
                    kind @ 0..=3 => byte * [1, 0x1_0001, 0x100_0100, 0x101_0101][kind as usize],
                    _ => (0x80 | byte).rotate_right(twelve >> 7),
                };
                self.sets_flags = bit(word, 20);
                self.modified(word, Second::constant(value, twelve >> 10 != 0));
            }
            0b1001 | 0b1011 => self.plain_immediate(word, twelve, five),
            // Advanced SIMD has A32's encodings under another first byte.
            0b1100 if bit(word, 24) && !bit(word, 20) => self.structure(word),
            0b0111 | 0b1111 if bit(word, 24) => {
                self.simd(word & 0xff_ffff | bits(word, 28, 1) << 24)
            }
            0b1100 => self.single(word),
            0b1101 if bit(word, 24) => self.long_multiply(word),
            0b1101 => self.long_register(word),
            _ => self.coprocessor(word),
        }
    }

    /// Data processing, with a modified immediate or a shifted register.
    fn modified(&mut self, word: u32, b: Second) {
        let (a, to, code) = (reg(word, 16), reg(word, 8), bits(word, 21, 4));
        let alu = match code {
            0 => Alu::Logic(And),
            1 => Alu::Inverted(And),
            2 => Alu::Logic(Or),
            3 => Alu::Inverted(Or),
            4 => Alu::Logic(Xor),
            8 => Alu::Plus,
            10 => Alu::PlusCarry,
            11 => Alu::MinusCarry,
            13 => Alu::Minus,
            14 => Alu::Reversed,
            _ => return self.forget(to, [a, reg(word, 0)]),
        };
        let a = if let (PC, 2 | 3) = (a, code) {
            Imm(0)
        } else {
            self.read(a)
        };
        let compares = to == PC && self.sets_flags && matches!(code, 0 | 4 | 8 | 13);
        self.alu(alu, (!compares).then_some(to), a, b);
    }

    fn plain_immediate(&mut self, word: u32, twelve: u32, five: u32) {
        let (from, to) = (reg(word, 16), reg(word, 8));
        match bits(word, 20, 5) {
            code @ (0 | 10) => {
                let by = i64::from(twelve) * if code == 0 { 1 } else { -1 };
                let value = if from == PC {
                    self.literal(by)
                } else {
                    self.e.offset(R(from), by)
                };
                self.write(to, value);
            }
            code @ (4 | 12) => self.wide(to, u32::from(from) << 12 | twelve, code == 12),
            code @ (20 | 28) => self.extract(to, from, five, (word & 31) + 1, code == 20),
            22 => self.insert(to, from, five, word & 31),
            _ => self.forget(to, [from]),
        }
    }

    fn long_register(&mut self, word: u32) {
        let [a, to, b] = [16, 8, 0].map(|at| reg(word, at));
        match (bits(word, 20, 4), bits(word, 4, 4)) {
            (code @ 0..=7, 0) => {
                self.sets_flags = code & 1 == 1;
                let value = self.shifted_by(a, code >> 1, b);
                self.assign(to, value);
            }
            (code @ (0 | 1 | 4 | 5), _) => {
                self.extend(
                    [to, a, b],
                    bits(word, 4, 2),
                    16 >> (code >> 2),
                    code & 1 == 0,
                );
            }
            (9, code @ 8..=11) => self.reverse(to, b, code - 8),
            (11, 8) => self.leading_zeroes(to, b),
            _ => self.forget(to, [a, b]),
        }
    }

    fn long_multiply(&mut self, word: u32) {
        let [a, third, to, b] = [16, 12, 8, 0].map(|at| reg(word, at));
        match (bits(word, 20, 4), bits(word, 4, 4)) {
            (0, 0) => self.multiply([to, a, b], (third != PC).then_some((Add, third))),
            (0, _) => self.multiply([to, a, b], Some((Sub, third))),
            (8 | 10 | 12 | 14, 0) => {
                self.multiply_long([third, to, a, b], !bit(word, 21), bit(word, 22))
            }
            (12.., _) => [third, to]
                .into_iter()
                .for_each(|half| self.forget(half, [third, to, a, b])),
            _ => self.forget(to, [a, b, third]),
        }
    }

    fn branch(&mut self, word: u32) {
        let (sign, j1, j2) = (bits(word, 26, 1), bits(word, 13, 1), bits(word, 11, 1));
        let tail = (word & 0x7ff) << 1;
        let flipped = (!(j1 ^ sign) & 1) << 23 | (!(j2 ^ sign) & 1) << 22;
        let far = signed(sign << 24 | flipped | bits(word, 16, 10) << 12 | tail, 25);
        match (word & 0x5000, bits(word, 20, 7)) {
            (0x5000, _) => self.call(Address(self.relative(far) | 1)),
            (0x4000, _) => self.call(self.literal(far)),
            (0x1000, _) => self.jump(far),
            _ if bits(word, 23, 3) != 7 => {
                let near = sign << 20 | j2 << 19 | j1 << 18 | bits(word, 16, 6) << 12 | tail;
                self.instruction.predicate = condition::arm(bits(word, 22, 4));
                self.jump(signed(near, 21));
            }
            (_, 0x7f) => self.instruction.flow = Flow::Trap,
            (_, 0x38 | 0x39) => self.e.forget_flags(ALL_FLAGS, self.read(reg(word, 16))),
            (_, 0x3e | 0x3f) => self.forget(reg(word, 8), []),
            _ => {}
        }
    }

    /// `ldrd` and `strd`, exclusive and ordered accesses, and table branches.
    fn dual(&mut self, word: u32) {
        let [base, first, second, last] = [16, 12, 8, 0].map(|at| reg(word, at));
        let (load, code) = (bit(word, 20), bits(word, 4, 4));
        let place = Place::new(base, Imm(u64::from(word & 0xff) * 4));
        if bit(word, 24) || bit(word, 21) {
            let how = Indexing {
                before: bit(word, 24),
                writes_back: bit(word, 21),
            };
            let place = Place {
                upwards: bit(word, 23),
                how,
                ..place
            };
            self.transfer(Access::plain(load, 4), &[first, second], place);
        } else if !bit(word, 23) {
            self.exclusive(Access::plain(load, 4), &[first], place, Some(second));
        } else if code < 2 {
            let entry = Memory {
                base: self.read(base),
                index: Some(last),
                scale: code as u8,
                offset: 0,
            };
            let halfwords = self.e.load(entry, 1 << code);
            let bytes = self.e.binary(Shl, 32, halfwords, Imm(1));
            self.alu(
                Alu::Plus,
                Some(PC),
                Address(self.relative(1)),
                Second(bytes, None),
            );
        } else {
            let (size, count) = [(1, 1), (2, 1), (4, 1), (4, 2)][code as usize & 3];
            let (access, place) = (Access::plain(load, size), Place::new(base, Imm(0)));
            self.exclusive(
                access,
                &[first, second][..count],
                place,
                bit(word, 6).then_some(last),
            );
        }
    }

    /// Loads and stores of one register.
    fn single(&mut self, word: u32) {
        let (base, register, size) = (reg(word, 16), reg(word, 12), 1 << bits(word, 21, 2));
        let access = if bit(word, 24) {
            Access::Signed(size)
        } else {
            Access::plain(bit(word, 20), size)
        };
        if register == PC && size != 4 && bit(word, 20) {
            // A preload.
            return;
        }
        let place = if base == PC || bit(word, 23) {
            Place {
                upwards: bit(word, 23),
                ..Place::new(base, Imm((word & 0xfff).into()))
            }
        } else if bit(word, 11) {
            let how = Indexing {
                before: bit(word, 10),
                writes_back: bit(word, 8),
            };
            Place {
                base,
                offset: Imm((word & 0xff).into()),
                upwards: bit(word, 9),
                how,
            }
        } else {
            Place::new(base, self.shifted(reg(word, 0), 0, bits(word, 4, 2)).0)
        };
        self.transfer(access, &[register], place);
    }
}
