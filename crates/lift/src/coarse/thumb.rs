//! Thumb and Thumb-2.

use std::ops::{ControlFlow, Range};

use plugsmith_decode::arm::classify_thumb;

use super::arm::{Alu, Indexing, LR, Lifter, PC, SP, reg};
use super::encoding::{bits, halfword, signed};
use super::sink::Sink;
use crate::coarse::ir::Binary::{Add, And, Mix, Or, Shl, Shr, Sub, Xor};
use crate::coarse::ir::Operand::{Imm, Reg as R};
use crate::coarse::ir::{Entries, FLAGS, Flow, Hint, Instruction, Op, Operand, Reg, TMP, Target};

pub fn lift(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<()> {
    let mut address = span.start;
    // `ITSTATE`: the next instruction's condition, and then the mask of those after it.
    let mut predicated = 0_u8;
    // The last `adr`, of either width: its register and address, for GCC's jump tables.
    let mut table = None;
    let mut highest = None;
    while address < span.end {
        let offset = address - span.start;
        let Some(first) = halfword(bytes, offset) else {
            break;
        };
        let long = first >> 11 >= 0b11101;
        let Some(second) = (if long {
            halfword(bytes, offset + 2)
        } else {
            Some(0)
        }) else {
            break;
        };
        let mut instruction = Instruction::new(
            address,
            if long { 4 } else { 2 },
            classify_thumb(first, second),
        );
        if predicated & 15 != 0 {
            instruction.condition = Some(FLAGS);
            instruction.predicate = Some(predicated >> 4);
            predicated = (predicated & 0xe0) | (predicated << 1 & 0x1f);
        }
        let mut lifter = Lifter {
            sink,
            instruction,
            pc: address + 3,
        };
        if long {
            lifter.long(u32::from(first) << 16 | u32::from(second));
        } else if first >> 8 == 0xbf && first & 15 != 0 {
            predicated = first as u8;
            lifter.condition(bits(first.into(), 4, 4));
        } else {
            lifter.short(first.into());
        }
        if first >> 11 == 0b10100 {
            table = Some((
                low(first.into(), 8),
                (lifter.pc & !3) + u64::from(first & 0xff) * 4,
            ));
        } else if first & 0xfbff == 0xf20f && second >> 15 == 0 {
            let offset = first << 1 & 0x800 | second >> 4 & 0x700 | second & 0xff;
            table = Some((reg(second.into(), 8), (lifter.pc & !3) + u64::from(offset)));
        }
        let mut instruction = lifter.instruction;
        if let (Flow::Jump(Target::Indirect(through)), Some((register, start))) =
            (instruction.flow, table)
            && through == register
            && start.abs_diff(instruction.end()) < 4
        {
            instruction.flow = Flow::Table {
                start,
                entries: Entries::Offsets,
                count: None,
            };
        }
        // `cmp` with a small constant, in either width.
        if first >> 11 == 0b00101 || (first & 0xfff0 == 0xf1b0 && second >> 8 == 0x0f) {
            highest = Some(if long { second } else { first } & 0xff);
        } else if first & 0xfbf0 == 0xf1b0 || first >> 6 == 0x10a || first >> 8 == 0x45 {
            highest = None;
        }
        if let Flow::Table { count, .. } = &mut instruction.flow {
            *count = highest.map(|highest| highest + 1);
        }
        sink.instruction(&instruction)?;
        address = instruction.end();
    }
    ControlFlow::Continue(())
}

/// One of the eight low registers.
pub fn low(word: u32, at: u32) -> Reg {
    bits(word, at, 3) as Reg
}

impl<S: Sink> Lifter<'_, S> {
    fn jump(&mut self, offset: i64, condition: Option<Reg>) {
        self.instruction.flow = Flow::Jump(Target::Direct(self.relative(offset) | 1));
        self.instruction.condition = condition.or(self.instruction.condition);
    }

    fn adr(&mut self, to: Reg, offset: i64) {
        self.sink
            .op(Op::Address(to, (self.pc & !3).wrapping_add_signed(offset)));
    }

    /// The short instructions that begin with `1011`.
    fn miscellaneous(&mut self, word: u32) {
        let (to, from, byte) = (low(word, 0), low(word, 3), i64::from(word & 0xff));
        match bits(word, 8, 4) {
            0 => self.sink.op(Op::Binary(
                [Add, Sub][word as usize >> 7 & 1],
                SP,
                SP,
                Imm((byte & 0x7f) * 4),
            )),
            1 | 3 | 9 | 11 => self.jump(
                (bits(word, 9, 1) << 6 | bits(word, 3, 5) << 1).into(),
                Some(to),
            ),
            2 => self.sink.op(Op::Move(to, R(from))),
            4 | 5 => self.multiple(
                false,
                SP,
                (word & 0xff) | bits(word, 8, 1) << LR,
                false,
                true,
            ),
            10 => self.sink.op(Op::Clobber(to)),
            12 | 13 => self.multiple(true, SP, (word & 0xff) | bits(word, 8, 1) << PC, true, true),
            14 => self.instruction.flow = Flow::Trap,
            _ => {}
        }
    }

    fn short(&mut self, word: u32) {
        let flags = self.instruction.condition.is_none();
        let (to, from, upper) = (low(word, 0), low(word, 3), low(word, 8));
        let (five, byte) = (i64::from(bits(word, 6, 5)), i64::from(word & 0xff));
        let load = bits(word, 11, 1) == 1;
        let mut access = |load, to, base, offset, size| {
            self.transfer(load, &[to], base, offset, size, Indexing::OFFSET)
        };
        match word >> 11 {
            0b01001 => access(true, upper, PC, Imm(byte * 4), 4),
            0b01010 | 0b01011 => {
                let kind = bits(word, 9, 3) as usize;
                access(
                    kind >= 3,
                    to,
                    from,
                    R(low(word, 6)),
                    [4, 2, 1, 1, 4, 2, 1, 2][kind],
                );
            }
            0b01100 | 0b01101 => access(load, to, from, Imm(five * 4), 4),
            0b01110 | 0b01111 => access(load, to, from, Imm(five), 1),
            0b10000 | 0b10001 => access(load, to, from, Imm(five * 2), 2),
            0b10010 | 0b10011 => access(load, upper, SP, Imm(byte * 4), 4),
            _ if word == 0xbf00 || word == 0x46c0 => self.instruction.hint = Hint::Padding,
            _ if word == 0 => self.instruction.hint = Hint::Implausible,
            0..=2 => {
                let value = self.shifted(from, word >> 11, five as u32);
                self.alu(Alu::Move, to, to, value, flags);
            }
            0b00011 => {
                let b = if bits(word, 10, 1) == 1 {
                    Imm(five & 7)
                } else {
                    R(low(word, 6))
                };
                self.alu(
                    Alu::Plain([Add, Sub][bits(word, 9, 1) as usize]),
                    to,
                    from,
                    b,
                    flags,
                );
            }
            0b00100 => self.alu(Alu::Move, upper, upper, Imm(byte), flags),
            0b00101 => self.alu(Alu::Plain(Sub), TMP, upper, Imm(byte), true),
            0b00110 => self.alu(Alu::Plain(Add), upper, upper, Imm(byte), flags),
            0b00111 => self.alu(Alu::Plain(Sub), upper, upper, Imm(byte), flags),
            0b01000 if bits(word, 10, 1) == 0 => match bits(word, 6, 4) {
                8 => self.alu(Alu::Plain(And), TMP, to, R(from), true),
                9 => self.alu(Alu::Plain(Mix), to, from, Imm(0), flags),
                10 | 11 => self.alu(Alu::Plain(Sub), TMP, to, R(from), true),
                13 => self.sink.op(Op::Clobber(to)),
                14 => self.alu(Alu::Inverted(And), to, to, R(from), flags),
                15 => self.alu(Alu::MoveInverted, to, to, R(from), flags),
                code => {
                    let kind = [And, Xor, Shl, Shr, Shr, Mix, Mix, Mix]
                        .get(code as usize)
                        .unwrap_or(&Or);
                    self.alu(Alu::Plain(*kind), to, to, R(from), flags);
                }
            },
            0b01000 => self.high_registers(word),
            0b10100 => self.adr(upper, byte * 4),
            0b10101 => self.sink.op(Op::Binary(Add, upper, SP, Imm(byte * 4))),
            0b10110 | 0b10111 => self.miscellaneous(word),
            0b11000 | 0b11001 => self.multiple(load, upper, word & 0xff, true, true),
            0b11100 => self.jump(signed(word, 11) * 2, None),
            _ => match bits(word, 8, 4) {
                14 => self.instruction.flow = Flow::Trap,
                15 => self.sink.op(Op::Syscall),
                code => {
                    self.condition(code);
                    self.jump(signed(word, 8) * 2, Some(FLAGS));
                }
            },
        }
    }

    fn high_registers(&mut self, word: u32) {
        let (to, from) = ((bits(word, 7, 1) << 3 | (word & 7)) as Reg, reg(word, 3));
        let code = bits(word, 8, 2);
        if code == 3 || (code == 2 && to == PC) {
            return self.exchange(from, code == 3 && bits(word, 7, 1) == 1);
        }
        let value = R(self.read(from));
        match code {
            0 => self.alu(Alu::Plain(Add), to, to, value, false),
            1 => self.alu(Alu::Plain(Sub), TMP, to, value, true),
            _ => self.sink.op(Op::Move(to, value)),
        }
        if code == 0 && to == PC {
            self.instruction.flow = Flow::Jump(Target::Indirect(PC));
        }
    }

    fn long(&mut self, word: u32) {
        let (base, to, first) = (reg(word, 16), reg(word, 8), reg(word, 12));
        let load = bits(word, 20, 1) == 1;
        let twelve = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | (word & 0xff);
        let five = bits(word, 12, 3) << 2 | bits(word, 6, 2);
        match bits(word, 25, 4) {
            _ if word == 0xf3af_8000 => self.instruction.hint = Hint::Padding,
            0b0100 if bits(word, 22, 1) == 0 => {
                self.multiple(
                    load,
                    base,
                    word & 0xffff,
                    bits(word, 23, 1) == 1,
                    bits(word, 21, 1) == 1,
                );
            }
            0b0100 if word & 0xffff_ffe0 == 0xe8df_f000 => {
                let entries = Entries::Halfwords(1 << bits(word, 4, 1));
                self.instruction.flow = Flow::Table {
                    start: self.pc,
                    entries,
                    count: None,
                };
            }
            0b0100 if word & 0x0120_0000 == 0 => {
                self.sink.op(Op::Clobber(if load { first } else { to }))
            }
            0b0100 => {
                let offset = i64::from(word & 0xff) * if bits(word, 23, 1) == 1 { 4 } else { -4 };
                let how = Indexing {
                    before: bits(word, 24, 1) == 1,
                    writes_back: bits(word, 21, 1) == 1,
                };
                self.transfer(load, &[first, to], base, Imm(offset), 4, how);
            }
            0b0101 => {
                let b = self.shifted(reg(word, 0), bits(word, 4, 2), five);
                self.modified(word, b);
            }
            0b1000..=0b1011 if word & 0x8000 != 0 => self.branch(word),
            0b1000 | 0b1010 => {
                let byte = word & 0xff;
                let value = match twelve >> 8 {
                    kind @ 0..=3 => byte * [1, 0x1_0001, 0x100_0100, 0x101_0101][kind as usize],
                    _ => (0x80 | byte).rotate_right(twelve >> 7),
                };
                self.modified(word, Imm(value.into()));
            }
            0b1001 | 0b1011 => match bits(word, 20, 5) {
                0 if base == PC => self.adr(to, twelve.into()),
                10 if base == PC => self.adr(to, -i64::from(twelve)),
                code @ (0 | 10) => self.sink.op(Op::Binary(
                    if code == 0 { Add } else { Sub },
                    to,
                    base,
                    Imm(twelve.into()),
                )),
                code @ (4 | 12) => self.wide(to, u32::from(base) << 12 | twelve, code == 12),
                20 | 28 => self.extract(to, base, five, (word & 31) + 1),
                _ => self.sink.op(Op::Binary(Mix, to, to, R(base))),
            },
            0b1100 => self.single(word),
            0b1101 if bits(word, 24, 1) == 0 => {
                let a = if base == PC { reg(word, 0) } else { base };
                self.alu(
                    Alu::Plain(Mix),
                    to,
                    a,
                    R(reg(word, 0)),
                    load && bits(word, 23, 1) == 0,
                );
            }
            0b1101 => {
                self.sink.op(Op::Clobber(to));
                if bits(word, 23, 1) == 1 {
                    self.sink.op(Op::Clobber(first));
                }
            }
            _ if bits(word, 24, 2) == 3 => {}
            _ => self.coprocessor(word),
        }
    }

    /// Data processing, with a modified immediate or a shifted register.
    fn modified(&mut self, word: u32, b: Operand) {
        let (a, to) = (reg(word, 16), reg(word, 8));
        let alu = match bits(word, 21, 4) {
            0 => Alu::Plain(And),
            1 => Alu::Inverted(And),
            2 if a == PC => Alu::Move,
            2 => Alu::Plain(Or),
            3 if a == PC => Alu::MoveInverted,
            3 => Alu::Inverted(Or),
            4 => Alu::Plain(Xor),
            8 => Alu::Plain(Add),
            13 => Alu::Plain(Sub),
            _ => Alu::Plain(Mix),
        };
        self.alu(
            alu,
            if to == PC { TMP } else { to },
            a,
            b,
            bits(word, 20, 1) == 1,
        );
    }

    fn branch(&mut self, word: u32) {
        let (sign, j1, j2) = (bits(word, 26, 1), bits(word, 13, 1), bits(word, 11, 1));
        let tail = (word & 0x7ff) << 1;
        let flipped = (!(j1 ^ sign) & 1) << 23 | (!(j2 ^ sign) & 1) << 22;
        let far = signed(sign << 24 | flipped | bits(word, 16, 10) << 12 | tail, 25);
        match word & 0x5000 {
            0x5000 => self.instruction.flow = Flow::Call(Target::Direct(self.relative(far) | 1)),
            0x4000 => {
                self.instruction.flow =
                    Flow::Call(Target::Direct((self.pc & !3).wrapping_add_signed(far)))
            }
            0x1000 => self.jump(far, None),
            _ if bits(word, 23, 3) != 7 => {
                let near = sign << 20 | j2 << 19 | j1 << 18 | bits(word, 16, 6) << 12 | tail;
                self.condition(bits(word, 22, 4));
                self.jump(signed(near, 21), Some(FLAGS));
            }
            _ if word & 0xfff0_f000 == 0xf7f0_a000 => self.instruction.flow = Flow::Trap,
            _ => {}
        }
    }

    /// Loads and stores of one register.
    fn single(&mut self, word: u32) {
        let (load, base, register) = (bits(word, 20, 1) == 1, reg(word, 16), reg(word, 12));
        let size = 1 << bits(word, 21, 2);
        let (vector, preload) = (!load && bits(word, 24, 1) == 1, register == PC && size != 4);
        if vector || preload {
            return;
        }
        let directed = |offset: u32, upwards| {
            Imm(if upwards == 1 {
                offset.into()
            } else {
                -i64::from(offset)
            })
        };
        let (offset, how) = if base == PC || bits(word, 23, 1) == 1 {
            (directed(word & 0xfff, bits(word, 23, 1)), Indexing::OFFSET)
        } else if bits(word, 11, 1) == 1 {
            let how = Indexing {
                before: bits(word, 10, 1) == 1,
                writes_back: bits(word, 8, 1) == 1,
            };
            (directed(word & 0xff, bits(word, 9, 1)), how)
        } else {
            (R(reg(word, 0)), Indexing::OFFSET)
        };
        self.transfer(load, &[register], base, offset, size, how);
    }
}
