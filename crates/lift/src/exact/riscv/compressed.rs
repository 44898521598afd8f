//! RISC-V's compressed instructions.

use super::lifter::{Lifter, source};
use crate::coarse::encoding::{bits, signed};
use crate::coarse::riscv::{RA, SP, scattered};
use crate::exact::emit::{bit, vector};
use crate::exact::ir::Binary::{Add, And, Equal, Mul, Or, Sar, Shl, Shr, Sub, Xor};
use crate::exact::ir::Operand::{Imm, Reg as R};
use crate::exact::ir::{Flow, Reg};

impl Lifter<'_> {
    pub fn compressed(&mut self, word: u32) {
        let [full, second] = [7, 2].map(|low| bits(word, low, 5) as Reg);
        let [upper, lower] = [7, 2].map(|low| 8 + bits(word, low, 3) as Reg);
        let six = signed(bits(word, 12, 1) << 5 | bits(word, 2, 5), 6);
        let offset = |pieces: &[_]| i64::from(scattered(word, pieces));
        let signed = |pieces: &[_], width| signed(scattered(word, pieces), width);
        let near_word = || (upper, offset(&[(10, 3, 3), (6, 1, 2), (5, 1, 6)]));
        let near_double = || (upper, offset(&[(10, 3, 3), (5, 2, 6)]));
        let loaded_double = || (SP, offset(&[(12, 1, 5), (5, 2, 3), (2, 3, 6)]));
        let stored_double = || (SP, offset(&[(10, 3, 3), (7, 3, 6)]));
        match (word & 3, word >> 13) {
            _ if word == 0 || word == 0x9002 => self.instruction.flow = Flow::Trap,
            (0, 0) => self.add(
                lower,
                SP,
                offset(&[(11, 2, 4), (7, 4, 6), (6, 1, 2), (5, 1, 3)]),
            ),
            (0, 1) => self.load_float(lower, near_double(), 8),
            (0, 2) => self.load(lower, near_word(), 4, true),
            (0, 3) => self.load(lower, near_double(), 8, true),
            (0, 4) => {
                let size = 1 << bits(word, 10, 1);
                let place = (upper, offset(&[(5, 1, 1), (6, 1, 0)]) & -i64::from(size));
                match bit(word, 11) {
                    true => self.store(R(lower), place, size),
                    false => self.load(lower, place, size, size == 2 && bit(word, 6)),
                }
            }
            (0, 5) => self.store(R(vector(lower)), near_double(), 8),
            (0, 6) => self.store(R(lower), near_word(), 4),
            (0, _) => self.store(R(lower), near_double(), 8),
            (1, 0) => self.add(full, full, six),
            (1, 1) => self.binary(Add, 32, full, source(full), Imm(six as u64)),
            (1, 2) => self.add(full, 0, six),
            (1, 3) if full == SP => {
                self.add(
                    SP,
                    SP,
                    signed(
                        &[(12, 1, 9), (6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5)],
                        10,
                    ),
                );
            }
            // `c.mop` changes nothing.
            (1, 3) if six == 0 => {}
            (1, 3) => self.add(full, 0, six << 12),
            (1, 4) => self.compressed_arithmetic(word, [upper, lower], six),
            (1, 5) => {
                let high = offset(&[(11, 1, 4), (9, 2, 8), (8, 1, 10), (7, 1, 6), (6, 1, 7)]);
                self.jump(
                    0,
                    self.relative(signed(&[(12, 1, 11), (3, 3, 1), (2, 1, 5)], 12) + high),
                );
            }
            (1, kind) => {
                let by = signed(
                    &[(12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)],
                    9,
                );
                self.branch(Equal, kind == 6, [upper, 0], by);
            }
            (_, 0) => self.binary(Shl, 64, full, source(full), Imm(six as u64)),
            (_, 1) => self.load_float(full, loaded_double(), 8),
            (_, 2) => self.load(
                full,
                (SP, offset(&[(12, 1, 5), (4, 3, 2), (2, 2, 6)])),
                4,
                true,
            ),
            (_, 3) => self.load(full, loaded_double(), 8, true),
            (_, 4) if second == 0 => self.jump(if bit(word, 12) { RA } else { 0 }, source(full)),
            (_, 4) if bit(word, 12) => self.binary(Add, 64, full, source(full), R(second)),
            (_, 4) => self.add(full, second, 0),
            (_, 5) => self.store(R(vector(second)), stored_double(), 8),
            (_, 6) => self.store(source(second), (SP, offset(&[(9, 4, 2), (7, 2, 6)])), 4),
            _ => self.store(source(second), stored_double(), 8),
        }
    }

    fn compressed_arithmetic(&mut self, word: u32, [to, other]: [Reg; 2], six: i64) {
        let code = (bits(word, 12, 1) << 2 | bits(word, 5, 2)) as usize;
        let (kind, size, b) = match (bits(word, 10, 2), code, bits(word, 2, 3)) {
            (kind @ 0..=2, ..) => ([Shr, Sar, And][kind as usize], 64, Imm(six as u64)),
            (_, 0..=3, _) => ([Sub, Xor, Or, And][code], 64, R(other)),
            (_, 4 | 5, _) => ([Sub, Add][code - 4], 32, R(other)),
            (_, 6, _) => (Mul, 64, R(other)),
            (_, _, kind @ 0..=4) => return self.extend(to, to, 8 << (kind / 2), kind & 1 == 1),
            _ => (Xor, 64, Imm(u64::MAX)),
        };
        self.binary(kind, size, to, R(to), b);
    }
}
