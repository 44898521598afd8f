//! RV64GC, with the extensions for bits and conditions. Vector registers are not followed.

mod compressed;
mod lifter;

use std::ops::Range;

use plugsmith_decode::{Class, riscv::classify};

use super::emit::{Emitter, Visit, bit, memory_at, vector};
use super::ir::Binary::{
    Add, And, Equal, LessSigned, LessUnsigned, Mul, Or, Ror, Sar, Shl, Shr, Sub, Xor,
};
use super::ir::Operand::{self, Address, Imm, Reg as R, Unknown};
use super::ir::{Binary, Flow, Instruction, Op, Reg, System};
use crate::coarse::encoding::{bits, halfword, signed};
use crate::coarse::riscv::scattered;
use lifter::{Lifter, source};

const AUIPC: u32 = 0x17;
/// By `funct3`.
const BASIC: [Binary; 8] = [Add, Shl, LessSigned, LessUnsigned, Xor, Shr, Or, And];

pub fn lift(bytes: &[u8], span: Range<u64>, visit: Visit<'_>) {
    let e = &mut Emitter::new(64);
    let (mut offset, mut previous) = (0, 0);
    while offset < span.end.saturating_sub(span.start)
        && let Some(first) = halfword(bytes, offset)
        && let long = first & 3 == 3
        && let Some(second) = if long {
            halfword(bytes, offset + 2)
        } else {
            Some(0)
        }
    {
        let word = u32::from(second) << 16 | u32::from(first);
        let instruction = Instruction::new(
            span.start + offset,
            if long { 4 } else { 2 },
            classify(word),
        );
        let mut lifter = Lifter { e, instruction };
        match instruction.class {
            Class::Unknown => {}
            _ if long => lifter.long(word, previous),
            _ => lifter.compressed(word),
        }
        let instruction = lifter.instruction;
        e.finish(instruction, visit);
        (offset, previous) = (offset + u64::from(instruction.length), word);
    }
}

/// `rd`, `rs1` and `rs2`.
fn registers(word: u32) -> [Reg; 3] {
    [7, 15, 20].map(|low| bits(word, low, 5) as Reg)
}

fn upper(word: u32) -> i64 {
    signed(word & !0xfff, 32)
}

impl Lifter<'_> {
    fn long(&mut self, word: u32, previous: u32) {
        let [to, a, b] = registers(word);
        let (kind, immediate) = (bits(word, 12, 3), signed(word >> 20, 12));
        let (size, stored) = (
            1 << (kind & 3),
            (a, signed(word >> 25 << 5 | u32::from(to), 12)),
        );
        let is_float = matches!(kind, 1..=3);
        match word & 0x7f {
            0x03 => self.load(to, (a, immediate), size, kind < 4),
            0x23 => self.store(source(b), stored, size),
            0x07 if is_float => self.load_float(to, (a, immediate), size),
            0x27 if is_float => self.store(R(vector(b)), stored, size),
            // An indexed store can take its addresses from a vector alone.
            0x27 => self
                .e
                .scramble_around(if bit(word, 26) { Unknown } else { source(a) }),
            // `cbo.inval` and `cbo.zero`.
            0x0f if kind == 2 && immediate & 3 == 0 => self.e.scramble_around(source(a)),
            AUIPC => self.write(to, 64, self.relative(upper(word))),
            0x37 => self.add(to, 0, upper(word)),
            0x13 if kind == 0 => self.add(to, a, immediate),
            0x13 | 0x1b if kind & 3 == 1 => self.shift(word),
            0x13 | 0x1b => self.binary(
                BASIC[kind as usize],
                64 >> bits(word, 3, 1),
                to,
                source(a),
                Imm(immediate as u64),
            ),
            0x33 | 0x3b => self.arithmetic(word),
            0x63 => {
                let offset = scattered(word, &[(31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1)]);
                let comparison = [Equal, Equal, LessSigned, LessUnsigned][kind as usize / 2];
                self.branch(comparison, kind & 1 == 0, [a, b], signed(offset, 13));
            }
            0x6f => {
                let offset = scattered(word, &[(31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1)]);
                self.jump(to, self.relative(signed(offset, 21)));
            }
            0x67 => {
                let paired = previous & 0x7f == AUIPC && registers(previous)[0] == a && a != 0;
                let target = match self.relative(upper(previous) - 4 + immediate) {
                    Address(target) if paired => Address(target & !1),
                    _ => self.e.offset(source(a), immediate),
                };
                self.jump(to, target);
            }
            0x2f => self.atomic(word),
            0x73 if word == 0x73 => self.e.op(Op::Syscall),
            0x73 if word == 0x0010_0073 || word == 0xc000_1073 => {
                self.instruction.flow = Flow::Trap
            }
            // `vlenb`.
            0x73 if word >> 20 == 0xc22 => {
                let length = self.e.read(System::Other);
                self.write(to, 64, length);
            }
            0x73 => self.forget(to, []),
            0x43 | 0x47 | 0x4b | 0x4f => {
                self.e.forget(
                    vector(to),
                    [a, b, (word >> 27) as Reg].map(|from| R(vector(from))),
                );
            }
            0x53 => self.float(word),
            // `vsetvl`, and the moves out of vector registers.
            0x57 if kind == 7 || (kind, word >> 26) == (2, 0x10) => self.forget(to, []),
            0x57 if (kind, word >> 26) == (1, 0x10) => self.e.forget(vector(to), []),
            _ => {}
        }
    }

    /// Shifts by a constant, and the operations on one register that lie among them.
    fn shift(&mut self, word: u32) {
        let ([to, a, _], size) = (registers(word), 64 >> bits(word, 3, 1));
        let (value, count, right) = (source(a), bits(word, 20, 6), bit(word, 14));
        let by = Imm(count.into());
        match (word >> 26, right, count) {
            (0, false, _) => self.binary(Shl, size, to, value, by),
            (0, true, _) => self.binary(Shr, size, to, value, by),
            (0x10, true, _) => self.binary(Sar, size, to, value, by),
            (0x18, true, _) => self.binary(Ror, size, to, value, by),
            (0x02, false, _) => {
                let value = self.e.low(value, 32);
                self.binary(Shl, 64, to, value, by);
            }
            (0x18, false, 4 | 5) => self.extend(to, a, 8 << (count - 4), true),
            (0x1a, true, 56) => {
                let value = self.e.reverse(64, value, 8, 64);
                self.write(to, 64, value);
            }
            (0x0a | 0x12 | 0x1a, false, _) | (0x12, true, _) => self.single_bit(word, by),
            _ => self.forget(to, [value]),
        }
    }

    /// Zbs, with an index below 64.
    fn single_bit(&mut self, word: u32, index: Operand) {
        let [to, a, _] = registers(word);
        if bit(word, 14) {
            let moved = self.e.binary(Shr, 64, source(a), index);
            return self.binary(And, 64, to, moved, Imm(1));
        }
        let mask = self.e.binary(Shl, 64, Imm(1), index);
        let (kind, mask) = match word >> 26 {
            0x0a => (Or, mask),
            0x12 => (And, self.e.not(64, mask)),
            _ => (Xor, mask),
        };
        self.binary(kind, 64, to, source(a), mask);
    }

    fn arithmetic(&mut self, word: u32) {
        let ([to, a, b], size) = (registers(word), 64 >> bits(word, 3, 1));
        let (a, b, kind) = (source(a), source(b), bits(word, 12, 3));
        let (operation, b) = match (word >> 25, kind) {
            (0, _) => (BASIC[kind as usize], b),
            (1, 0) => (Mul, b),
            (0x20, 0) => (Sub, b),
            (0x20, 5) => (Sar, b),
            (0x20, _) => (BASIC[kind as usize], self.e.not(64, b)),
            (0x30, 5) => (Ror, b),
            (0x30, _) => (Ror, self.e.binary(Sub, 64, Imm(0), b)),
            (0x10, _) | (4, 0) => {
                let index = self.e.low(a, size);
                let scaled = self.e.binary(Shl, 64, index, Imm((kind / 2).into()));
                return self.binary(Add, 64, to, b, scaled);
            }
            (4, 4) if size == 32 && b == Imm(0) => (And, Imm(0xffff)),
            (5, 4..) => {
                let value = self.e.extreme(64, kind & 1 == 0, kind >= 6, a, b);
                return self.write(to, 64, value);
            }
            (7, _) => {
                let value = if kind == 5 {
                    self.e.select(b, a, Imm(0))
                } else {
                    self.e.select(b, Imm(0), a)
                };
                return self.write(to, 64, value);
            }
            (0x14 | 0x24 | 0x34, 1) | (0x24, 5) => {
                let index = self.e.binary(And, 64, b, Imm(63));
                return self.single_bit(word, index);
            }
            _ => return self.forget(to, [a, b]),
        };
        self.binary(operation, size, to, a, b);
    }

    fn atomic(&mut self, word: u32) {
        let [to, base, from] = registers(word);
        let (memory, operand) = (memory_at(source(base), 0), source(from));
        if bit(word, 14) {
            // `amocas.q`, on pairs of registers.
            let input = self.e.unknown([R(to), R(to | 1), R(from), R(from | 1)]);
            self.e.scramble(memory, 16, input);
            return [to, to | 1]
                .into_iter()
                .for_each(|to| self.forget(to, [input]));
        }
        let size = 1 << bits(word, 12, 2);
        let (code, width) = (word >> 27, size * 8);
        // `sc` succeeds.
        let old = if code == 3 {
            Imm(0)
        } else {
            self.e.load(memory, size)
        };
        let new = match code {
            1 | 3 => operand,
            2 => return self.write(to, width, old),
            5 => {
                let equal = self.e.binary(Equal, width, old, source(to));
                self.e.select(equal, operand, old)
            }
            ..16 => self
                .e
                .binary([Add, Xor, Or, And][code as usize / 4], width, old, operand),
            _ => self
                .e
                .extreme(width, code < 24, code & 4 != 0, old, operand),
        };
        self.e.store(new, memory, size);
        self.write(to, width, old);
    }

    fn float(&mut self, word: u32) {
        let [to, a, b] = registers(word);
        let (size, kind) = (
            [32, 64, 16, 64][bits(word, 25, 2) as usize],
            bits(word, 12, 3),
        );
        let [first, second] = [a, b].map(|from| R(vector(from)));
        match word >> 27 {
            0x04 if (kind, a, size) == (0, b, 64) => self.write_float(to, 64, first),
            0x1c if kind == 0 => self.write(to, size, first),
            0x1e if b == 0 => self.write_float(to, size, source(a)),
            0x14 => self.forget(to, [first, second]),
            0x18 | 0x1c => self.forget(to, [first]),
            0x1a => self.e.forget(vector(to), [source(a)]),
            _ => self.e.forget(vector(to), [first, second]),
        }
    }
}
