//! A64, by the top-level encoding groups of the Arm Architecture Reference Manual (C4.1).

mod integer;
mod memory;
mod register;
mod vector;

use std::ops::Range;

use plugsmith_decode::{Class, aarch64::classify};

use super::condition;
use super::emit::{ALL_FLAGS, Emitter, Visit, bit};
use super::ir::Binary::And;
use super::ir::Operand::{Address, Imm, Unknown};
use super::ir::{Condition, Flow, Instruction, Op, Reg, System, Test, VECTOR};
use crate::coarse::aarch64::{GO_TRAP, reg};
use crate::coarse::encoding::{bits, signed, words};
use register::{forget, source, width, write};

const LR: Reg = 30;

pub fn lift(bytes: &[u8], span: Range<u64>, visit: Visit<'_>) {
    let e = &mut Emitter::new(64);
    for (address, word) in words(bytes, span) {
        let mut instruction = Instruction::new(address, 4, classify(word));
        match bits(word, 25, 4) {
            _ if word == GO_TRAP || word >> 16 == 0 => {
                (instruction.class, instruction.flow) = (Class::Baseline, Flow::Trap)
            }
            _ if instruction.class == Class::Unknown => {}
            0b1000 | 0b1001 => integer::immediate(e, word, address),
            0b1010 | 0b1011 => (instruction.flow, instruction.test) = branch(e, word, address),
            0b0101 | 0b1101 => integer::register(e, word),
            0b0111 | 0b1111 => vector::simd(e, word),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => memory::lift(e, word, address),
            0b0010 => vector::sve(e, word),
            _ => vector::sme(e, word),
        }
        e.finish(instruction, visit);
    }
}

fn branch(e: &mut Emitter, word: u32, address: u64) -> (Flow, Option<Test>) {
    let target = |low, width| {
        Address(address.wrapping_add_signed(signed(bits(word, low, width), width) * 4))
    };
    let zero_test = |e: &mut Emitter, value| match bit(word, 24) {
        true => Some(Test::NotZero(e.register(value))),
        false => Some(Test::Zero(e.register(value))),
    };
    let flow = match word >> 24 {
        0x14..=0x17 => Flow::Jump(target(0, 26)),
        0x94..=0x97 => Flow::Call(target(0, 26)),
        0x54 => {
            return (
                Flow::Jump(target(5, 19)),
                condition::arm(word & 15).map(Test::Flags),
            );
        }
        0x34 | 0x35 | 0xb4 | 0xb5 => {
            let value = e.low(source(word, 0), width(word));
            return (Flow::Jump(target(5, 19)), zero_test(e, value));
        }
        0x36 | 0x37 | 0xb6 | 0xb7 => {
            let index = (word >> 31) << 5 | bits(word, 19, 5);
            let value = e.binary(And, 64, source(word, 0), Imm(1 << index));
            return (Flow::Jump(target(5, 14)), zero_test(e, value));
        }
        // Armv9.6's compare and branch.
        0x74 | 0x75 | 0xf4 | 0xf5 => {
            return (
                Flow::Jump(target(5, 9)),
                Some(Test::Flags(Condition::UNKNOWN)),
            );
        }
        0x55 => Flow::Return,
        0xd6 | 0xd7 => match bits(word, 21, 3) {
            1 if reg(word, 5) == LR => Flow::Call(e.copy(source(word, 5))),
            1 => Flow::Call(source(word, 5)),
            2 if reg(word, 5) >= LR => Flow::Return,
            0 | 2 => Flow::Jump(source(word, 5)),
            _ => Flow::Trap,
        },
        0xd4 if word & 0xffe0_001f == 0xd400_0001 => {
            e.op(Op::Syscall);
            Flow::Next
        }
        0xd4 => Flow::Trap,
        _ => {
            system(e, word);
            Flow::Next
        }
    };
    if let Flow::Call(_) = flow {
        e.forget(LR, []);
    }
    (flow, None)
}

fn system(e: &mut Emitter, word: u32) {
    let to = reg(word, 0);
    let mut read = |system| {
        let value = e.read(system);
        write(e, to, 64, value);
    };
    match word & !31 {
        0xd53b_d040 => read(System::ThreadPointer),
        0xd538_0000..=0xd538_0fe0 => read(System::Id(bits(word, 5, 15) as u16)),
        // CTR_EL0 and DCZID_EL0.
        0xd53b_0020 | 0xd53b_00e0 => read(System::Other),
        // `dc zva` and `dc gzva` clear the block around their address.
        0xd50b_7420 | 0xd50b_7480 => e.scramble_around(source(word, 0)),
        // `cfinv`, `xaflag`, `axflag`, and a write to NZCV.
        0xd500_4000..=0xd500_4040 | 0xd51b_4200 => e.forget_flags(ALL_FLAGS, source(word, 0)),
        // Entering or leaving streaming mode clears the vector registers.
        0xd51b_4240 => e.forget_all(VECTOR, 64, Unknown),
        other if other & !0xf00 == 0xd503_4060 => e.forget_all(VECTOR, 64, Unknown),
        // Random numbers report failure in the flags.
        0xd53b_2400 | 0xd53b_2420 => {
            e.forget_flags(ALL_FLAGS, Unknown);
            forget(e, to, []);
        }
        _ if bit(word, 21) => {
            forget(e, to, []);
            if bit(word, 22) {
                forget(e, to | 1, []);
            }
        }
        _ => {}
    }
}
