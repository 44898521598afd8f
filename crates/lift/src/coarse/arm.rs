//! A32, and the parts of it that Thumb-2 encodes in the same way.

use std::ops::{ControlFlow, Range};

use plugsmith_decode::arm::classify_arm;

use super::encoding::{bits, signed, words};
use super::sink::Sink;
use crate::coarse::ir::Operand::{Imm, Reg as R};
use crate::coarse::ir::{
    Binary, Convention, Entries, FLAGS, Flow, Hint, Instruction, Memory, Op, Operand, Reg, TMP,
    TMP2, Target,
};

pub const SP: Reg = 13;
pub const LR: Reg = 14;
pub const PC: Reg = 15;

pub const CONVENTION: Convention = Convention {
    stack: SP,
    arguments: &[0, 1, 2, 3],
    stack_arguments: 0,
    results: [0, 1],
    preserved: 0x2ff0,
    syscall: 7,
};

pub fn lift(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<()> {
    for (address, word) in words(bytes, span) {
        let instruction = Instruction::new(address, 4, classify_arm(word));
        let mut lifter = Lifter {
            sink,
            instruction,
            pc: address + 8,
        };
        lifter.a32(word);
        let instruction = lifter.instruction;
        sink.instruction(&instruction)?;
    }
    ControlFlow::Continue(())
}

pub fn reg(word: u32, low: u32) -> Reg {
    bits(word, low, 4) as Reg
}

/// The operations of the data-processing instructions.
#[derive(Clone, Copy)]
pub enum Alu {
    Plain(Binary),
    /// With the second operand inverted.
    Inverted(Binary),
    Move,
    MoveInverted,
}

/// How a load or store finds its address.
#[derive(Clone, Copy)]
pub struct Indexing {
    /// The offset applies before the access.
    pub before: bool,
    pub writes_back: bool,
}

impl Indexing {
    pub const OFFSET: Self = Self {
        before: true,
        writes_back: false,
    };
}

pub struct Lifter<'a, S> {
    pub sink: &'a mut S,
    pub instruction: Instruction,
    /// What the program counter reads as.
    pub pc: u64,
}

impl<S: Sink> Lifter<'_, S> {
    /// A register as a source.
    pub fn read(&mut self, register: Reg) -> Reg {
        if register != PC {
            return register;
        }
        self.sink.op(Op::Page(TMP2, self.pc));
        TMP2
    }

    pub fn relative(&self, offset: i64) -> u64 {
        self.pc.wrapping_add_signed(offset)
    }

    /// A register shifted by a constant.
    pub fn shifted(&mut self, register: Reg, kind: u32, amount: u32) -> Operand {
        let register = self.read(register);
        let kind = match (kind, amount) {
            (0, 0) => return R(register),
            (0, _) => Binary::Shl,
            (1 | 2, _) => Binary::Shr,
            _ => Binary::Mix,
        };
        self.sink
            .op(Op::Binary(kind, TMP, register, Imm(amount.into())));
        R(TMP)
    }

    pub fn alu(&mut self, alu: Alu, to: Reg, a: Reg, mut b: Operand, sets_flags: bool) {
        if let Alu::Inverted(_) | Alu::MoveInverted = alu {
            b = match b {
                Imm(value) => Imm(!value & 0xffff_ffff),
                R(register) => {
                    self.sink
                        .op(Op::Binary(Binary::Xor, TMP, register, Imm(-1)));
                    R(TMP)
                }
            };
        }
        match alu {
            Alu::Plain(kind) | Alu::Inverted(kind) => {
                let a = self.read(a);
                let compares = matches!(kind, Binary::Add | Binary::Sub);
                if sets_flags && compares {
                    self.sink.op(Op::Binary(Binary::Compare, FLAGS, a, b));
                }
                self.sink.op(Op::Binary(kind, to, a, b));
                if compares {
                    return;
                }
            }
            Alu::Move | Alu::MoveInverted => self.sink.op(Op::Move(to, b)),
        }
        if sets_flags {
            self.sink.op(Op::Move(FLAGS, R(to)));
        }
    }

    /// Loads or stores `registers`, one after the other.
    pub fn transfer(
        &mut self,
        load: bool,
        registers: &[Reg],
        base: Reg,
        offset: Operand,
        size: u8,
        how: Indexing,
    ) {
        let mut memory = match offset {
            Imm(offset) if base == PC => {
                Memory::absolute((self.pc & !3).wrapping_add_signed(offset), size)
            }
            _ if !how.before => Memory::at(base, 0, size),
            Imm(offset) => Memory::at(base, offset, size),
            R(index) => Memory::indexed(self.read(base), index, size),
        };
        // A register that is both the base and a destination is read first and written last.
        let mut last = None;
        for &register in registers {
            match load {
                true if register == base => last = Some(Op::Load(register, memory)),
                true => self.sink.op(Op::Load(register, memory)),
                false => self.sink.op(Op::Store(R(register), memory)),
            }
            memory.offset += i64::from(size);
        }
        match last {
            Some(op) => self.sink.op(op),
            None if how.writes_back => self.sink.op(Op::Binary(Binary::Add, base, base, offset)),
            None => {}
        }
        if load && registers.contains(&PC) {
            let returns = base == SP || registers.len() > 1;
            self.instruction.flow = if returns {
                Flow::Return
            } else {
                Flow::Jump(Target::Indirect(PC))
            };
        } else if !load && base == SP && how.writes_back && registers.contains(&LR) {
            self.instruction.hint = Hint::Prologue;
        }
    }

    /// `ldm` and `stm`, and so `push` and `pop`.
    pub fn multiple(&mut self, load: bool, base: Reg, list: u32, upwards: bool, writes_back: bool) {
        let mut registers = [0; 16];
        let listed = (0..16).filter(|register| list >> register & 1 == 1);
        let count = registers
            .iter_mut()
            .zip(listed)
            .map(|(slot, register)| *slot = register)
            .count();
        let bytes = 4 * count as i64;
        let how = Indexing {
            before: !upwards,
            writes_back,
        };
        self.transfer(
            load,
            &registers[..count],
            base,
            Imm(if upwards { bytes } else { -bytes }),
            4,
            how,
        );
    }

    /// `bx` and `blx` with a register.
    pub fn exchange(&mut self, register: Reg, links: bool) {
        self.instruction.flow = match register {
            _ if links => Flow::Call(Target::Indirect(register)),
            LR => Flow::Return,
            PC => Flow::Jump(Target::Direct(self.pc & !3)),
            _ => Flow::Jump(Target::Indirect(register)),
        };
    }

    /// `mi` and `pl` look at one bit, which is how a shift tests a capability.
    pub fn condition(&mut self, code: u32) {
        if code >> 1 == 2 {
            self.sink
                .op(Op::Binary(Binary::And, FLAGS, FLAGS, Imm(1 << 31)));
        }
    }

    /// `ubfx` and `sbfx`.
    pub fn extract(&mut self, to: Reg, from: Reg, low: u32, width: u32) {
        self.sink
            .op(Op::Binary(Binary::Shr, to, from, Imm(low.into())));
        self.sink
            .op(Op::Binary(Binary::And, to, to, Imm((1 << width) - 1)));
    }

    /// `movw` and `movt`.
    pub fn wide(&mut self, to: Reg, value: u32, top: bool) {
        self.sink.op(match top {
            true => Op::Binary(Binary::Or, to, to, Imm(i64::from(value) << 16)),
            false => Op::Move(to, Imm(value.into())),
        });
    }

    /// What floating-point and coprocessor instructions do to the general registers and literals.
    pub fn coprocessor(&mut self, word: u32) {
        let (load, base) = (bits(word, 20, 1) == 1, reg(word, 16));
        let offset = i64::from(word & 0xff) * if bits(word, 23, 1) == 1 { 4 } else { -4 };
        if word & 0x0f10_0010 == 0x0e10_0010 {
            let to = reg(word, 12);
            self.sink.op(Op::Clobber(if to == PC { FLAGS } else { to }));
        } else if word & 0x0ff0_0000 == 0x0c50_0000 {
            self.sink.op(Op::Clobber(reg(word, 12)));
            self.sink.op(Op::Clobber(base));
        } else if word & 0x0e00_0000 != 0x0c00_0000 {
            // Arithmetic.
        } else if bits(word, 21, 1) == 1 {
            self.sink
                .op(Op::Binary(Binary::Add, base, base, Imm(offset)));
        } else if load && base == PC {
            self.transfer(
                true,
                &[TMP],
                PC,
                Imm(offset),
                4 << bits(word, 8, 1),
                Indexing::OFFSET,
            );
        }
    }

    /// Takes in an instruction's condition. Says whether it has one, and so is an ordinary instruction.
    fn condition_a32(&mut self, word: u32, offset: i64) -> bool {
        match word >> 28 {
            15 if bits(word, 25, 3) == 5 => {
                let target = self.relative(offset + i64::from(bits(word, 24, 1)) * 2);
                self.instruction.flow = Flow::Call(Target::Direct(target | 1));
            }
            14 | 15 => {}
            code => {
                (self.instruction.condition, self.instruction.predicate) =
                    (Some(FLAGS), Some(code as u8))
            }
        }
        word >> 28 != 15
    }

    fn a32(&mut self, word: u32) {
        let offset = signed(word, 24) * 4;
        if !self.condition_a32(word, offset) {
            return;
        }
        let (to, base, load) = (reg(word, 12), reg(word, 16), bits(word, 20, 1) == 1);
        let (before, upwards) = (bits(word, 24, 1) == 1, bits(word, 23, 1) == 1);
        let how = Indexing {
            before,
            writes_back: !before || bits(word, 21, 1) == 1,
        };
        let directed = |offset: u32| {
            Imm(if upwards {
                offset.into()
            } else {
                -i64::from(offset)
            })
        };
        let size = if bits(word, 22, 1) == 1 { 1 } else { 4 };
        match bits(word, 25, 3) {
            _ if word == 0 => self.instruction.hint = Hint::Implausible,
            _ if word == 0xe320_f000 || word == 0xe1a0_0000 => {
                self.instruction.hint = Hint::Padding
            }
            0 if word & 0xf0 == 0x90 => self.sink.op(Op::Clobber(if before { to } else { base })),
            0 if word & 0x90 == 0x90 => {
                let offset = match size {
                    1 => directed(bits(word, 8, 4) << 4 | (word & 15)),
                    _ => R(reg(word, 0)),
                };
                match (load, bits(word, 5, 2)) {
                    (false, kind @ (2 | 3)) => {
                        self.transfer(kind == 2, &[to, to | 1], base, offset, 4, how)
                    }
                    (_, kind) => self.transfer(
                        load,
                        &[to],
                        base,
                        offset,
                        if kind == 2 { 1 } else { 2 },
                        how,
                    ),
                }
            }
            0 if word & 0x0fff_ffd0 == 0x012f_ff10 => self.exchange(reg(word, 0), word & 0x20 != 0),
            0 if word & 0x0190_0000 == 0x0100_0000 => {
                self.sink
                    .op(Op::Binary(Binary::Mix, to, reg(word, 0), Imm(0)))
            }
            1 if word & 0x0fb0_0000 == 0x0300_0000 => {
                self.wide(to, u32::from(base) << 12 | (word & 0xfff), size == 1)
            }
            1 if word & 0x0190_0000 == 0x0100_0000 => {}
            0 | 1 => self.data_processing(word),
            2 => self.transfer(load, &[to], base, directed(word & 0xfff), size, how),
            3 if word & 0x10 == 0 => self.transfer(load, &[to], base, R(reg(word, 0)), size, how),
            3 if word & 0x0ff0_00f0 == 0x07f0_00f0 => self.instruction.flow = Flow::Trap,
            3 if word & 0x0fa0_0070 == 0x07a0_0050 => {
                self.extract(to, reg(word, 0), bits(word, 7, 5), bits(word, 16, 5) + 1)
            }
            3 if bits(word, 23, 2) == 2 => self.sink.op(Op::Clobber(base)),
            3 => self.sink.op(Op::Binary(
                Binary::Mix,
                to,
                reg(word, 0),
                if before { R(to) } else { Imm(0) },
            )),
            4 => self.multiple(load, base, word & 0xffff, upwards, bits(word, 21, 1) == 1),
            5 if before => {
                self.instruction.flow = Flow::Call(Target::Direct(self.relative(offset)))
            }
            5 => self.instruction.flow = Flow::Jump(Target::Direct(self.relative(offset))),
            7 if before => self.sink.op(Op::Syscall),
            _ => self.coprocessor(word),
        }
    }

    fn data_processing(&mut self, word: u32) {
        use Binary::{Add, And, Mix, Or, Sub, Xor};
        let (to, a, code) = (reg(word, 12), reg(word, 16), bits(word, 21, 4));
        let b = if bits(word, 25, 1) == 1 {
            Imm((word & 0xff).rotate_right(bits(word, 8, 4) * 2).into())
        } else if word & 0x10 == 0 {
            self.shifted(reg(word, 0), bits(word, 5, 2), bits(word, 7, 5))
        } else {
            self.sink
                .op(Op::Binary(Mix, TMP, reg(word, 0), R(reg(word, 8))));
            R(TMP)
        };
        let alu = match code {
            13 => Alu::Move,
            14 => Alu::Inverted(And),
            15 => Alu::MoveInverted,
            _ => Alu::Plain(
                [
                    And, Xor, Sub, Mix, Add, Mix, Mix, Mix, And, Xor, Sub, Add, Or,
                ][code as usize],
            ),
        };
        let only_flags = (8..12).contains(&code);
        self.alu(
            alu,
            if only_flags { TMP } else { to },
            a,
            b,
            bits(word, 20, 1) == 1,
        );
        if to == PC && !only_flags {
            self.instruction.flow = match (code, a, b) {
                (13, _, R(LR)) => Flow::Return,
                (4, PC, R(TMP)) => Flow::Table {
                    start: self.pc,
                    entries: Entries::Branches,
                    count: None,
                },
                // Clang adds an offset to the address of a table that follows.
                (4, ..) => Flow::Table {
                    start: self.instruction.end(),
                    entries: Entries::Offsets,
                    count: None,
                },
                _ => Flow::Jump(Target::Indirect(PC)),
            };
        }
    }
}
