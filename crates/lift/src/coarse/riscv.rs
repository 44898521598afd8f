//! RV64GC. Compressed instructions are lifted as the full ones that they stand for.

use std::ops::{ControlFlow, Range};

use plugsmith_decode::riscv::classify;

use super::encoding::{bits, halfword, signed};
use super::sink::Sink;
use crate::coarse::ir::Binary::{Add, And, Compare, Mix, Or, Shl, Shr, Sub, Xor};
use crate::coarse::ir::Operand::{Imm, Reg as R};
use crate::coarse::ir::{
    Binary, Convention, FLAGS, Flow, Hint, Instruction, Memory, Op, Operand, Reg, TMP, Target,
};

pub const RA: Reg = 1;
pub const SP: Reg = 2;

pub const CONVENTION: Convention = Convention {
    stack: SP,
    arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
    stack_arguments: 0,
    results: [10, 11],
    preserved: 0x0ffc_031c,
    syscall: 17,
};

pub fn lift(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<()> {
    let mut address = span.start;
    let mut upper = None;
    while address < span.end {
        let offset = address - span.start;
        let Some(first) = halfword(bytes, offset) else {
            break;
        };
        let long = first & 3 == 3;
        let Some(second) = (if long {
            halfword(bytes, offset + 2)
        } else {
            Some(0)
        }) else {
            break;
        };
        let word = u32::from(second) << 16 | u32::from(first);
        let instruction = Instruction::new(address, if long { 4 } else { 2 }, classify(word));
        let mut lifter = Lifter { sink, instruction };
        if long {
            upper = lifter.long(word, upper);
        } else {
            upper = None;
            lifter.compressed(word);
        }
        let instruction = lifter.instruction;
        sink.instruction(&instruction)?;
        address = instruction.end();
    }
    ControlFlow::Continue(())
}

fn source(register: Reg) -> Operand {
    if register == 0 { Imm(0) } else { R(register) }
}

fn destination(register: Reg) -> Reg {
    if register == 0 { TMP } else { register }
}

/// Gathers an immediate from `(first bit in the word, width, first bit in the result)` pieces.
pub fn scattered(word: u32, pieces: &[(u32, u32, u32)]) -> u32 {
    pieces
        .iter()
        .map(|&(from, width, to)| bits(word, from, width) << to)
        .sum()
}

struct Lifter<'a, S> {
    sink: &'a mut S,
    instruction: Instruction,
}

impl<S: Sink> Lifter<'_, S> {
    fn binary(&mut self, kind: Binary, to: Reg, a: Reg, b: Operand) {
        self.sink.op(match (a, kind, b) {
            (0, Add | Or | Xor, _) => Op::Move(destination(to), b),
            (0, _, R(b)) => Op::Binary(Mix, destination(to), b, Imm(0)),
            (_, Add, Imm(0)) if a == to => return,
            _ => Op::Binary(kind, destination(to), a, b),
        });
    }

    fn relative(&self, offset: i64) -> Target {
        Target::Direct(self.instruction.address.wrapping_add_signed(offset))
    }

    fn jump(&mut self, link: Reg, target: Target) {
        self.instruction.flow = match (link, target) {
            (0, Target::Indirect(RA)) => Flow::Return,
            // A PLT entry links through `t1`, but never comes back.
            (0 | 6, _) => Flow::Jump(target),
            _ => Flow::Call(target),
        };
    }

    fn branch(&mut self, a: Reg, b: Reg, offset: i64) {
        self.binary(Compare, FLAGS, a, source(b));
        self.instruction.flow = Flow::Jump(self.relative(offset));
        self.instruction.condition = Some(FLAGS);
    }

    fn access(&mut self, load: bool, register: Reg, base: Reg, offset: i64, size: u8) {
        let memory = Memory::at(base, offset, size);
        self.sink.op(match load {
            true => Op::Load(destination(register), memory),
            false => Op::Store(source(register), memory),
        });
    }

    /// `upper` is what an `auipc` just before made: its register and value. Returns the same for the next.
    fn long(&mut self, word: u32, upper: Option<(Reg, u64)>) -> Option<(Reg, u64)> {
        let [to, a, b] = [7, 15, 20].map(|low| bits(word, low, 5) as Reg);
        let (kind, immediate) = (bits(word, 12, 3), signed(word >> 20, 12));
        let high = signed(word & !0xfff, 32);
        match word & 0x7f {
            _ if word == 0x13 => self.instruction.hint = Hint::Padding,
            0x03 => self.access(true, to, a, immediate, 1 << (kind & 3)),
            0x23 => self.access(
                false,
                b,
                a,
                signed(word >> 25 << 5 | u32::from(to), 12),
                1 << (kind & 3),
            ),
            0x17 => {
                let page = self.instruction.address.wrapping_add_signed(high);
                self.sink.op(Op::Page(destination(to), page));
                return Some((to, page));
            }
            0x37 => self.sink.op(Op::Move(destination(to), Imm(high))),
            0x13 | 0x1b => match kind {
                1 | 5 if word >> 26 & !0x10 != 0 => self.binary(Mix, to, a, Imm(0)),
                1 | 5 => self.binary(
                    if kind == 1 { Shl } else { Shr },
                    to,
                    a,
                    Imm(immediate & 63),
                ),
                _ => self.binary(
                    [Add, Shl, Compare, Compare, Xor, Shr, Or, And][kind as usize],
                    to,
                    a,
                    Imm(immediate),
                ),
            },
            0x33 | 0x3b => match (word >> 25, kind) {
                (0, _) => self.binary(
                    [Add, Shl, Compare, Compare, Xor, Shr, Or, And][kind as usize],
                    to,
                    a,
                    source(b),
                ),
                (0x20, 0) => self.binary(Sub, to, a, source(b)),
                (1, _) => self.sink.op(Op::Clobber(destination(to))),
                _ => self.binary(Mix, to, a, source(b)),
            },
            0x63 => {
                let offset = scattered(word, &[(31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1)]);
                self.branch(a, b, signed(offset, 13));
            }
            0x6f => {
                let offset = scattered(word, &[(31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1)]);
                self.jump(to, self.relative(signed(offset, 21)));
            }
            0x67 => match upper {
                Some((register, page)) if register == a => {
                    self.jump(to, Target::Direct(page.wrapping_add_signed(immediate)));
                }
                _ => self.jump(to, Target::Indirect(a)),
            },
            0x2f => self.access(true, to, a, 0, 1 << (kind & 3)),
            0x73 if word == 0x73 => self.sink.op(Op::Syscall),
            0x73 if word == 0x0010_0073 || word == 0xc000_1073 => {
                self.instruction.flow = Flow::Trap
            }
            0x73 => self.sink.op(Op::Clobber(destination(to))),
            // Comparisons, conversions and moves out of the floating-point registers; `vsetvl`.
            0x53 if matches!(word >> 27, 0x14 | 0x18 | 0x1c) => {
                self.sink.op(Op::Clobber(destination(to)))
            }
            0x57 if kind == 7 => self.sink.op(Op::Clobber(destination(to))),
            _ => {}
        }
        None
    }

    /// The compressed instructions that name any register, and those that use the stack pointer.
    fn third_quadrant(&mut self, word: u32) {
        let [full, second] = [7, 2].map(|low| bits(word, low, 5) as Reg);
        let offset = |pieces: &[_]| i64::from(scattered(word, pieces));
        let marked = bits(word, 12, 1) == 1;
        match word >> 13 {
            0 => self.binary(Shl, full, full, Imm(offset(&[(12, 1, 5), (2, 5, 0)]))),
            2 => self.access(
                true,
                full,
                SP,
                offset(&[(12, 1, 5), (4, 3, 2), (2, 2, 6)]),
                4,
            ),
            3 => self.access(
                true,
                full,
                SP,
                offset(&[(12, 1, 5), (5, 2, 3), (2, 3, 6)]),
                8,
            ),
            4 if second != 0 => self.binary(Add, full, if marked { full } else { 0 }, R(second)),
            4 if full == 0 => self.instruction.flow = Flow::Trap,
            4 => self.jump(if marked { RA } else { 0 }, Target::Indirect(full)),
            6 => self.access(false, second, SP, offset(&[(9, 4, 2), (7, 2, 6)]), 4),
            7 => self.access(false, second, SP, offset(&[(10, 3, 3), (7, 3, 6)]), 8),
            _ => {}
        }
    }

    fn compressed(&mut self, word: u32) {
        let full = bits(word, 7, 5) as Reg;
        let [upper, lower] = [7, 2].map(|low| 8 + bits(word, low, 3) as Reg);
        let six = signed(bits(word, 12, 1) << 5 | bits(word, 2, 5), 6);
        let offset = |pieces: &[_]| i64::from(scattered(word, pieces));
        let marked = bits(word, 12, 1) == 1;
        match (word & 3, word >> 13) {
            _ if word == 0 => {
                (self.instruction.flow, self.instruction.hint) = (Flow::Trap, Hint::Padding)
            }
            _ if word == 1 => self.instruction.hint = Hint::Padding,
            (0, 0) => self.binary(
                Add,
                lower,
                SP,
                Imm(offset(&[(11, 2, 4), (7, 4, 6), (6, 1, 2), (5, 1, 3)])),
            ),
            (0, kind @ (2 | 6)) => self.access(
                kind == 2,
                lower,
                upper,
                offset(&[(10, 3, 3), (6, 1, 2), (5, 1, 6)]),
                4,
            ),
            (0, kind @ (3 | 7)) => {
                self.access(kind == 3, lower, upper, offset(&[(10, 3, 3), (5, 2, 6)]), 8)
            }
            (1, 0 | 1) => self.binary(Add, full, full, Imm(six)),
            (1, 2) => self.binary(Add, full, 0, Imm(six)),
            (1, 3) if full == SP => {
                let amount = scattered(
                    word,
                    &[(12, 1, 9), (6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5)],
                );
                self.binary(Add, SP, SP, Imm(signed(amount, 10)));
            }
            (1, 3) => self.binary(Add, full, 0, Imm(six << 12)),
            (1, 4) => match bits(word, 10, 2) {
                0 | 1 => self.binary(Shr, upper, upper, Imm(six & 63)),
                2 => self.binary(And, upper, upper, Imm(six)),
                _ => {
                    let kinds = if marked {
                        [Sub, Add, Mix, Mix]
                    } else {
                        [Sub, Xor, Or, And]
                    };
                    self.binary(kinds[bits(word, 5, 2) as usize], upper, upper, R(lower));
                }
            },
            (1, 5) => {
                let pieces = [
                    (12, 1, 11),
                    (11, 1, 4),
                    (9, 2, 8),
                    (8, 1, 10),
                    (7, 1, 6),
                    (6, 1, 7),
                    (3, 3, 1),
                    (2, 1, 5),
                ];
                self.jump(0, self.relative(signed(scattered(word, &pieces), 12)));
            }
            (1, _) => {
                let offset = scattered(
                    word,
                    &[(12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)],
                );
                self.branch(upper, 0, signed(offset, 9));
            }
            (2, _) => self.third_quadrant(word),
            _ => {}
        }
    }
}
