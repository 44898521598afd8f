//! A64, by the top-level encoding groups of the Arm Architecture Reference Manual (C4.1).

mod predecode;

use std::ops::{ControlFlow, Range};

use plugsmith_decode::{Class, aarch64::classify};

use super::encoding::{bits, signed, words};
use super::sink::Sink;
use crate::coarse::ir::Operand::{Imm, Reg as R};
use crate::coarse::ir::{
    Binary, Convention, FLAGS, Flow, Hint, Instruction, Memory, Op, Operand, Reg, TMP, TMP2,
    Target, VECTOR,
};

pub const SP: Reg = 31;
/// The unallocated encoding that Go's assembler writes for `UNDEF`.
pub const GO_TRAP: u32 = 0xbea7_1700;

/// `x8` carries the address of a result that does not fit the registers.
pub const CONVENTION: Convention = Convention {
    stack: SP,
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7, 8],
    stack_arguments: 0,
    results: [0, 1],
    preserved: 0xbff8_0000,
    syscall: 8,
};

pub fn lift(bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) -> ControlFlow<()> {
    let sparse = sink.is_sparse();
    for (address, word) in words(bytes, span) {
        let class = classify(word);
        if sparse {
            let (idle, distance) = predecode::predecode(word, sink.addresses());
            let stays = sink.ignores_jump(address.wrapping_add_signed(distance));
            if idle & stays & matches!(class, Class::Baseline) {
                continue;
            }
        }
        let mut instruction = Instruction::new(address, 4, class);
        match bits(word, 25, 4) {
            _ if word == GO_TRAP => {
                (instruction.class, instruction.flow) = (Class::Baseline, Flow::Trap)
            }
            0b1000 | 0b1001 => immediate(word, address, sink),
            0b1010 | 0b1011 => branch(word, &mut instruction, sink),
            0b0101 | 0b1101 => register(word, sink),
            0b0111 | 0b1111 => vector(word, sink),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => memory(word, &mut instruction, sink),
            _ if word >> 16 == 0 => {
                instruction.flow = Flow::Trap;
                instruction.hint = Hint::Padding;
            }
            _ => {}
        }
        sink.instruction(&instruction)?;
    }
    ControlFlow::Continue(())
}

pub fn reg(word: u32, low: u32) -> Reg {
    bits(word, low, 5) as Reg
}

/// A destination where number 31 discards the result.
fn destination(word: u32, low: u32) -> Reg {
    match reg(word, low) {
        31 => TMP,
        other => other,
    }
}

/// A source where number 31 reads as zero.
fn source(word: u32, low: u32) -> Operand {
    match reg(word, low) {
        31 => Imm(0),
        other => R(other),
    }
}

/// `to = a op b`, where `a` may be the zero register.
fn binary(kind: Binary, to: Reg, a: Operand, b: Operand, sink: &mut impl Sink) {
    match (a, kind) {
        (R(a), _) => sink.op(Op::Binary(kind, to, a, b)),
        (Imm(_), Binary::Or) => sink.op(Op::Move(to, b)),
        (Imm(_), _) => {
            sink.op(Op::Move(TMP2, a));
            sink.op(Op::Binary(kind, to, TMP2, b));
        }
    }
}

fn logical(word: u32, to: Reg, b: Operand, sink: &mut impl Sink) {
    let opc = bits(word, 29, 2) as usize;
    let kind = [Binary::And, Binary::Or, Binary::Xor, Binary::And][opc];
    binary(kind, to, source(word, 5), b, sink);
    if opc == 3 {
        sink.op(Op::Move(FLAGS, R(to)));
    }
}

fn arithmetic(word: u32, a: Operand, b: Operand, stack: bool, sink: &mut impl Sink) {
    let sets_flags = bits(word, 29, 1) == 1;
    if sets_flags {
        binary(Binary::Compare, FLAGS, a, b, sink);
    }
    let to = if stack && !sets_flags {
        reg(word, 0)
    } else {
        destination(word, 0)
    };
    if to != TMP {
        binary(
            [Binary::Add, Binary::Sub][bits(word, 30, 1) as usize],
            to,
            a,
            b,
            sink,
        );
    }
}

fn immediate(word: u32, address: u64, sink: &mut impl Sink) {
    let to = destination(word, 0);
    let width = 32 << (word >> 31);
    match bits(word, 23, 3) {
        0 | 1 => {
            let offset = signed(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
            sink.op(match word >> 31 {
                0 => Op::Address(to, address.wrapping_add_signed(offset)),
                _ => Op::Page(to, (address & !0xfff).wrapping_add_signed(offset << 12)),
            });
        }
        2 => {
            let value = i64::from(bits(word, 10, 12)) << (12 * bits(word, 22, 1));
            arithmetic(word, R(reg(word, 5)), Imm(value), true, sink);
        }
        4 => {
            let to = if bits(word, 29, 2) == 3 {
                to
            } else {
                reg(word, 0)
            };
            logical(word, to, Imm(bitmask(word, width) as i64), sink);
        }
        5 => {
            let value = i64::from(bits(word, 5, 16)) << (16 * bits(word, 21, 2));
            sink.op(match bits(word, 29, 2) {
                0 => Op::Move(to, Imm(!value)),
                2 => Op::Move(to, Imm(value)),
                _ => Op::Binary(Binary::Or, to, to, Imm(value)),
            });
        }
        6 => {
            let (rotate, top) = (bits(word, 16, 6), bits(word, 10, 6));
            let inserts = bits(word, 29, 2) == 1;
            let field = if inserts { TMP } else { to };
            binary(
                Binary::And,
                field,
                source(word, 5),
                Imm((u64::MAX >> (63 - top)) as i64),
                sink,
            );
            sink.op(match top >= rotate {
                true => Op::Binary(Binary::Shr, field, field, Imm(rotate.into())),
                false => Op::Binary(Binary::Shl, field, field, Imm(width - i64::from(rotate))),
            });
            if inserts {
                sink.op(Op::Binary(Binary::Mix, to, to, R(TMP)));
            }
        }
        7 => binary(Binary::Mix, to, source(word, 5), source(word, 16), sink),
        _ => sink.op(Op::Clobber(to)),
    }
}

/// `DecodeBitMasks` of the manual's pseudocode.
pub fn bitmask(word: u32, width: i64) -> u64 {
    let (rotate, ones) = (bits(word, 16, 6), bits(word, 10, 6));
    let Some(log) = (bits(word, 22, 1) << 6 | (!ones & 63)).checked_ilog2() else {
        return 0;
    };
    let size = 1 << log;
    let element = u64::MAX >> (63 - (ones & (size - 1)));
    let repeated = element.wrapping_mul(u64::MAX / (u64::MAX >> (64 - size)));
    repeated.rotate_right(rotate & (size - 1)) & (u64::MAX >> (64 - width))
}

fn branch(word: u32, instruction: &mut Instruction, sink: &mut impl Sink) {
    let address = instruction.address;
    let target = |low, width| {
        Target::Direct(address.wrapping_add_signed(signed(bits(word, low, width), width) * 4))
    };
    let tested = destination(word, 0);
    (instruction.flow, instruction.condition) = match word >> 24 {
        0x14..=0x17 => (Flow::Jump(target(0, 26)), None),
        0x94..=0x97 => (Flow::Call(target(0, 26)), None),
        0x54 => (Flow::Jump(target(5, 19)), Some(FLAGS)),
        0x34 | 0x35 | 0xb4 | 0xb5 => (Flow::Jump(target(5, 19)), Some(tested)),
        0x36 | 0x37 | 0xb6 | 0xb7 => {
            let bit = (word >> 31) << 5 | bits(word, 19, 5);
            sink.op(Op::Binary(Binary::And, TMP, tested, Imm(1 << bit)));
            (Flow::Jump(target(5, 14)), Some(TMP))
        }
        0xd6 | 0xd7 => match bits(word, 21, 3) {
            0 => (Flow::Jump(Target::Indirect(reg(word, 5))), None),
            1 => (Flow::Call(Target::Indirect(reg(word, 5))), None),
            _ => (Flow::Return, None),
        },
        0xd4 if word & 0xffe0_001f == 0xd400_0001 => return sink.op(Op::Syscall),
        0xd4 if word & 0x1f == 0 => (Flow::Trap, None),
        0xd5 => return system(word, instruction, sink),
        _ => return,
    };
}

fn system(word: u32, instruction: &mut Instruction, sink: &mut impl Sink) {
    const NOP: u32 = 0xd503_201f;
    const PACIASP: u32 = 0xd503_233f;
    const CHKFEAT: u32 = 0xd503_251f;
    match word {
        NOP => instruction.hint = Hint::Padding,
        PACIASP => instruction.hint = Hint::Prologue,
        CHKFEAT => sink.op(Op::ShadowStack(16)),
        // MIDR_EL1 and the ID registers, which the kernel emulates.
        _ if word & 0xffff_f000 == 0xd538_0000 => sink.op(Op::Probe(destination(word, 0))),
        _ if bits(word, 21, 1) == 1 => sink.op(Op::Clobber(destination(word, 0))),
        _ => {}
    }
}

fn register(word: u32, sink: &mut impl Sink) {
    let (to, a, mut b) = (destination(word, 0), source(word, 5), source(word, 16));
    if bits(word, 28, 1) == 0 {
        let extended = bits(word, 24, 1) == 1 && bits(word, 21, 1) == 1;
        let amount = if extended {
            bits(word, 10, 3)
        } else {
            bits(word, 10, 6)
        };
        if amount != 0 {
            let left = extended || bits(word, 22, 2) == 0;
            binary(
                if left { Binary::Shl } else { Binary::Shr },
                TMP,
                b,
                Imm(amount.into()),
                sink,
            );
            b = R(TMP);
        }
        if bits(word, 24, 1) == 1 {
            return arithmetic(
                word,
                if extended { R(reg(word, 5)) } else { a },
                b,
                extended,
                sink,
            );
        }
        if bits(word, 21, 1) == 1 {
            binary(Binary::Xor, TMP, b, Imm(-1), sink);
            b = R(TMP);
        }
        return logical(word, to, b, sink);
    }
    match bits(word, 21, 4) {
        0 => binary(Binary::Mix, to, a, R(FLAGS), sink),
        2 => {
            binary(
                Binary::Compare,
                TMP,
                a,
                if bits(word, 11, 1) == 1 { Imm(0) } else { b },
                sink,
            );
            sink.op(Op::Binary(Binary::Mix, FLAGS, FLAGS, R(TMP)));
        }
        4 if bits(word, 30, 1) | bits(word, 10, 1) == 0 => sink.op(Op::Select(to, a, b)),
        4 => {
            binary(Binary::Xor, TMP, b, Imm(1), sink);
            sink.op(Op::Select(to, a, R(TMP)));
        }
        6 if bits(word, 30, 1) == 1 => binary(Binary::Mix, to, a, Imm(0), sink),
        6 if bits(word, 12, 4) == 2 => {
            let kind = if bits(word, 10, 2) == 0 {
                Binary::Shl
            } else {
                Binary::Shr
            };
            binary(kind, to, a, b, sink);
        }
        // A row of a table: the base plus an index times the row's size.
        8..=15 if reg(word, 10) != 31 => {
            binary(Binary::Mix, TMP, a, b, sink);
            sink.op(Op::Binary(Binary::Add, to, reg(word, 10), R(TMP)));
        }
        _ => sink.op(Op::Clobber(to)),
    }
}

fn vector(word: u32, sink: &mut impl Sink) {
    let (to, from) = (VECTOR + reg(word, 0), VECTOR + reg(word, 5));
    let other = R(VECTOR + reg(word, 16));
    sink.op(if word & 0x5f20_fc00 == 0x1e20_0000 {
        // Conversions and moves between general and vector registers.
        match bits(word, 16, 3) {
            6 => Op::Move(destination(word, 0), R(from)),
            7 => Op::Move(to, source(word, 5)),
            2 | 3 => Op::Clobber(to),
            _ => Op::Clobber(destination(word, 0)),
        }
    } else if word & 0xbfe0_8400 == 0x0e00_0400 {
        match bits(word, 11, 4) {
            1 => Op::Move(to, source(word, 5)),
            3 => Op::Binary(Binary::Mix, to, to, source(word, 5)),
            5 | 7 => Op::Binary(Binary::Mix, destination(word, 0), from, Imm(0)),
            _ => Op::Move(to, R(from)),
        }
    } else if word & 0x5f20_3c00 == 0x1e20_2000 || word & 0x5f20_0c00 == 0x1e20_0400 {
        Op::Clobber(FLAGS)
    } else if word & 0x9ff8_0400 == 0x0f00_0400 && bits(word, 12, 1) == 0 {
        Op::Move(to, Imm(bits(word, 5, 5).into()))
    } else if word & 0x9f20_0400 == 0x0e20_0400 || word & 0x9f20_8400 == 0x0e00_0000 {
        // Compilers unpack capability bits with vector shifts, masks and permutations.
        Op::Binary(Binary::Mix, to, from, other)
    } else if word & 0xffe0_8400 == 0x6e00_0400 {
        Op::Binary(Binary::Mix, to, to, R(from))
    } else if bits(word, 28, 1) == 0 {
        Op::Binary(Binary::Mix, to, from, Imm(0))
    } else {
        Op::Clobber(to)
    });
}

/// The load or store of the register whose number begins at bit `low`.
fn transfer(word: u32, load: bool, low: u32, memory: Memory) -> Op {
    match (load, bits(word, 26, 1) == 1) {
        (true, true) => Op::Load(VECTOR + reg(word, low), memory),
        (true, false) => Op::Load(destination(word, low), memory),
        (false, true) => Op::Store(R(VECTOR + reg(word, low)), memory),
        (false, false) => Op::Store(source(word, low), memory),
    }
}

/// `ldp` and `stp`.
#[inline]
fn pair(word: u32, sink: &mut impl Sink) {
    let (is_vector, load) = (bits(word, 26, 1) == 1, bits(word, 22, 1) == 1);
    let base = reg(word, 5);
    let step = |by: i64| Op::Binary(Binary::Add, base, base, Imm(by));
    let size: u8 = 4
        << if is_vector {
            (word >> 30).min(2)
        } else {
            word >> 31
        };
    let offset = signed(bits(word, 15, 7), 7) * i64::from(size);
    let mode = bits(word, 23, 2);
    if mode == 3 {
        sink.op(step(offset));
    }
    let first = if mode & 1 == 1 { 0 } else { offset };
    let mut halves = [(0, first), (10, first + i64::from(size))];
    if reg(word, 0) == base {
        halves.reverse();
    }
    for (low, offset) in halves {
        sink.op(transfer(word, load, low, Memory::at(base, offset, size)));
    }
    if mode == 1 {
        sink.op(step(offset));
    }
}

fn memory(word: u32, instruction: &mut Instruction, sink: &mut impl Sink) {
    let is_vector = bits(word, 26, 1) == 1;
    let base = reg(word, 5);
    let transfer = |load, low, memory| transfer(word, load, low, memory);
    let step = |by: i64| Op::Binary(Binary::Add, base, base, Imm(by));
    let load = bits(word, 22, 1) == 1;
    match bits(word, 28, 2) {
        0 if is_vector => {
            sink.op(transfer(load, 0, Memory::at(base, 0, 16)));
            if bits(word, 23, 1) == 1 {
                sink.op(Op::Clobber(base));
            }
        }
        0 => {
            let memory = Memory::at(base, 0, 1 << (word >> 30));
            let swaps = bits(word, 21, 1) == 1 && bits(word, 23, 1) == 1;
            sink.op(transfer(load && !swaps, 0, memory));
            if swaps || (!load && bits(word, 23, 1) == 0) {
                sink.op(Op::Clobber(destination(word, 16)));
            }
        }
        1 if bits(word, 24, 1) == 0 => {
            let offset = signed(bits(word, 5, 19), 19) * 4;
            let size = [4, 8, if is_vector { 16 } else { 4 }, 0][word as usize >> 30];
            let literal = Memory::absolute(instruction.address.wrapping_add_signed(offset), size);
            if size != 0 {
                sink.op(transfer(true, 0, literal));
            }
        }
        1 => sink.op(Op::Clobber(destination(word, 0))),
        2 => {
            pair(word, sink);
            if word & 0xffc0_7fff == 0xa980_7bfd {
                instruction.hint = Hint::Prologue;
            }
        }
        _ => {
            let opc = bits(word, 22, 2);
            let scale = if is_vector && opc >= 2 { 4 } else { word >> 30 };
            let size = 1 << scale;
            let load = if is_vector { load } else { opc != 0 };
            let atomic = bits(word, 24, 1) == 0 && bits(word, 21, 1) == 1 && bits(word, 10, 2) != 2;
            let offset = signed(bits(word, 12, 9), 9);
            if atomic {
                sink.op(Op::Load(destination(word, 0), Memory::at(base, 0, size)));
            } else if !is_vector && scale == 3 && opc == 2 {
                // A prefetch.
            } else if bits(word, 24, 1) == 1 {
                let offset = i64::from(bits(word, 10, 12) << scale);
                sink.op(transfer(load, 0, Memory::at(base, offset, size)));
            } else if bits(word, 21, 1) == 1 {
                sink.op(transfer(
                    load,
                    0,
                    Memory::indexed(base, destination(word, 16), size),
                ));
            } else {
                let mode = bits(word, 10, 2);
                sink.op(transfer(
                    load,
                    0,
                    Memory::at(base, if mode == 1 { 0 } else { offset }, size),
                ));
                if mode & 1 == 1 {
                    sink.op(step(offset));
                }
            }
        }
    }
}
