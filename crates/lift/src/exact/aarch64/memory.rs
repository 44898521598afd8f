//! A64's loads, stores and atomic operations.

use super::register::{base, extended, forget, source, write};
use crate::coarse::aarch64::reg;
use crate::coarse::encoding::{bits, signed};
use crate::exact::emit::{ALL_FLAGS, Emitter, bit, displaced, halves, memory_at, vector};
use crate::exact::ir::Binary::{Add, And, Equal, Or, Xor};
use crate::exact::ir::Operand::{Address, Imm, Reg as R, Unknown};
use crate::exact::ir::{Memory, Reg};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Store,
    Load,
    /// With the sign extended to this many bits.
    Signed(u8),
    StoreVector,
    LoadVector,
    Prefetch,
}

impl Access {
    fn plain(word: u32) -> Self {
        match (bit(word, 26), bit(word, 22)) {
            (false, false) => Self::Store,
            (false, true) => Self::Load,
            (true, false) => Self::StoreVector,
            (true, true) => Self::LoadVector,
        }
    }

    /// By the `size` and `opc` fields, with the logarithm of the size.
    fn single(word: u32) -> (Self, u32) {
        match (bit(word, 26), bit(word, 23), word >> 30) {
            (_, false, scale) => (Self::plain(word), scale),
            (true, true, _) => (Self::plain(word), 4),
            (false, true, 3) => (Self::Prefetch, 3),
            (false, true, scale) => (Self::Signed(64 >> bits(word, 22, 1)), scale),
        }
    }
}

fn transfer(e: &mut Emitter, access: Access, register: Reg, memory: Memory, size: u8) {
    e.scoped(|e| match access {
        Access::Store => e.store(source(register.into(), 0), memory, size),
        Access::Load => {
            let value = e.load(memory, size);
            write(e, register, 64, value);
        }
        Access::Signed(bits) => {
            let value = e.load(memory, size);
            let value = e.extend(value, size * 8, true);
            write(e, register, bits, value);
        }
        Access::StoreVector => e.store_vector(vector(register), memory, size),
        Access::LoadVector => e.load_vector(vector(register), memory, size),
        Access::Prefetch => {}
    });
}

/// Transfers the registers of bits 0 and 10.
fn transfer_pair(e: &mut Emitter, access: Access, word: u32, memory: Memory, size: u8) {
    let mut both = [(reg(word, 0), 0), (reg(word, 10), size)];
    // The base is loaded last.
    if reg(word, 0) == reg(word, 5) {
        both.reverse();
    }
    for (register, offset) in both {
        transfer(e, access, register, displaced(memory, offset.into()), size);
    }
    // Loading one register twice is unpredictable.
    match access {
        _ if reg(word, 0) != reg(word, 10) => {}
        Access::Load | Access::Signed(_) => forget(e, reg(word, 0), []),
        Access::LoadVector => e.forget_all(vector(reg(word, 0)), 2, Unknown),
        _ => {}
    }
}

/// Advances the base, which is unpredictable if it was loaded as the register of one of `fields`.
fn write_back(e: &mut Emitter, access: Access, word: u32, fields: &[u32], by: i64) {
    let is_base = |&low: &u32| source(word, low) == base(word, 5);
    match access {
        Access::Load | Access::Signed(_) if fields.iter().any(is_base) => {
            e.forget(reg(word, 5), [])
        }
        _ => e.advance(reg(word, 5), by),
    }
}

pub fn lift(e: &mut Emitter, word: u32, address: u64) {
    let (access, scale) = Access::single(word);
    let (to, from) = (reg(word, 0), reg(word, 5));
    let nine = signed(bits(word, 12, 9), 9);
    match (bits(word, 28, 2), bit(word, 24)) {
        (0, _) if bit(word, 26) => structure(e, word),
        (0, false) => exclusive(e, word),
        (1, false) => {
            let literal = address.wrapping_add_signed(signed(bits(word, 5, 19), 19) * 4);
            let (access, size) = match (bit(word, 26), word >> 30) {
                (true, scale) => (Access::LoadVector, 4 << scale.min(2)),
                (false, 2) => (Access::Signed(64), 4),
                (false, 3) => (Access::Prefetch, 8),
                (false, scale) => (Access::Load, 4 << scale),
            };
            transfer(e, access, to, memory_at(Address(literal), 0), size);
        }
        // Acquire and release with an offset.
        (1, true) if !bit(word, 21) && bits(word, 10, 2) == bits(word, 26, 1) * 2 => {
            transfer(e, access, to, Memory::at(from, nine), 1 << scale);
        }
        (0 | 1, true) => rare(e, word),
        (2, _) => pair(e, word),
        (_, true) => {
            let offset = i64::from(bits(word, 10, 12) << scale);
            transfer(e, access, to, Memory::at(from, offset), 1 << scale);
        }
        _ => match (bit(word, 21), bits(word, 10, 2)) {
            (false, mode) => {
                let offset = if mode == 1 { 0 } else { nine };
                transfer(e, access, to, Memory::at(from, offset), 1 << scale);
                if mode & 1 == 1 {
                    write_back(e, access, word, &[0], nine);
                }
            }
            (true, 0) => atomic(e, word),
            (true, 2) => {
                let index = extended(e, word);
                let memory = Memory {
                    index: Some(e.register(index)),
                    scale: (bits(word, 12, 1) * scale) as u8,
                    ..Memory::at(from, 0)
                };
                transfer(e, access, to, memory, 1 << scale);
            }
            // `ldraa` and `ldrab`.
            (true, _) => {
                forget(e, to, [R(from)]);
                if bit(word, 11) {
                    e.forget(from, [R(from)]);
                }
            }
        },
    }
}

fn pair(e: &mut Emitter, word: u32) {
    let plain = Access::plain(word);
    let (access, size, unit) = match (bit(word, 26), word >> 30) {
        (true, scale) => (plain, 4 << scale.min(2), 4 << scale.min(2)),
        (false, 0) => (plain, 4, 4),
        (false, 1) if plain == Access::Load => (Access::Signed(64), 4, 4),
        // `stgp`.
        (false, 1) => (plain, 8, 16),
        (false, _) => (plain, 8, 8),
    };
    let (offset, mode) = (signed(bits(word, 15, 7), 7) * unit, bits(word, 23, 2));
    let memory = Memory::at(reg(word, 5), if mode == 1 { 0 } else { offset });
    transfer_pair(e, access, word, memory, size);
    if mode & 1 == 1 {
        write_back(e, access, word, &[0, 10], offset);
    }
}

/// Exclusive and ordered accesses, and `cas`.
fn exclusive(e: &mut Emitter, word: u32) {
    let (memory, size) = (Memory::at(reg(word, 5), 0), 1 << (word >> 30));
    let access = Access::plain(word);
    match (bit(word, 23), bit(word, 21)) {
        (_, false) => transfer(e, access, reg(word, 0), memory, size),
        (false, true) if bit(word, 31) => transfer_pair(e, access, word, memory, size),
        (false, true) => {
            let (status, new) = (reg(word, 16), reg(word, 0));
            let input = e.unknown([R(new), R(new | 1), R(status), R(status | 1)]);
            e.scramble(memory, 8 << bits(word, 30, 1), input);
            return [status, status | 1]
                .into_iter()
                .for_each(|to| forget(e, to, [input]));
        }
        (true, true) => {
            let old = e.load(memory, size);
            let equal = e.binary(Equal, size * 8, old, source(word, 16));
            let new = e.select(equal, source(word, 0), old);
            e.store(new, memory, size);
            return write(e, reg(word, 16), 64, old);
        }
    }
    if access == Access::Store && !bit(word, 23) {
        write(e, reg(word, 16), 64, Imm(0));
    }
}

fn atomic(e: &mut Emitter, word: u32) {
    let (memory, size) = (Memory::at(reg(word, 5), 0), 1 << (word >> 30));
    let (code, operand, width) = (bits(word, 12, 4), source(word, 16), size * 8);
    if bit(word, 26) || (code > 8 && code != 12) {
        return rare(e, word);
    }
    let old = e.load(memory, size);
    let new = match code {
        0 => e.binary(Add, width, old, operand),
        1 => {
            let kept = e.not(width, operand);
            e.binary(And, width, old, kept)
        }
        2 => e.binary(Xor, width, old, operand),
        3 => e.binary(Or, width, old, operand),
        4..=7 => e.extreme(width, code < 6, code & 1 == 0, old, operand),
        8 => operand,
        _ => return write(e, reg(word, 0), 64, old),
    };
    e.store(new, memory, size);
    write(e, reg(word, 0), 64, old);
}

/// Memory tags, copies and fills, and the atomic operations of Armv8.9 and later. Whatever any of
/// them can change is forgotten.
fn rare(e: &mut Emitter, word: u32) {
    let [first, address, second] = [0, 5, 16].map(|low| reg(word, low));
    let input = e.unknown([R(first), R(second)]);
    let in_ordered_group = bits(word, 27, 3) == 3 && !bit(word, 21);
    if in_ordered_group && bits(word, 10, 2) == 1 {
        // `cpy` and `set`, which write at their first register.
        e.scramble_around(R(first));
        e.forget_flags(ALL_FLAGS, Unknown);
        return [first, address, second]
            .into_iter()
            .for_each(|to| forget(e, to, [R(to)]));
    }
    e.scramble_around(R(address));
    if bit(word, 26) {
        return e.forget_all(vector(first), 2, Unknown);
    }
    let is_tag = word >> 24 == 0xd9 && bit(word, 21);
    if in_ordered_group || (is_tag && bit(word, 10)) {
        e.forget(address, [R(address)]);
    }
    // `ld64b` loads eight registers.
    let count = if word >> 21 == 0x7c1 { 8 } else { 2 };
    let written = (first..31).take(count).chain((second..31).take(2));
    written.for_each(|to| e.forget(to, [input]));
    e.forget_flags(ALL_FLAGS, Unknown);
}

/// `ld1` to `ld4` and `st1` to `st4`.
fn structure(e: &mut Emitter, word: u32) {
    let (memory, first) = (Memory::at(reg(word, 5), 0), reg(word, 0));
    let (access, full) = (Access::plain(word), 8 << bits(word, 30, 1));
    let (count, size, exact) = if bit(word, 24) {
        let count = (bits(word, 13, 1) << 1 | bits(word, 21, 1)) as u8 + 1;
        let scale = match bits(word, 14, 2) {
            3 => bits(word, 10, 2),
            2 => 2 + bits(word, 10, 1),
            scale => scale,
        };
        (count, 1 << scale, true)
    } else {
        let count = [4, 3, 2, 2][bits(word, 14, 2) as usize];
        (
            if bits(word, 12, 4) == 7 { 1 } else { count },
            full,
            bit(word, 13),
        )
    };
    for index in 0..count {
        let (at, register) = (
            displaced(memory, (index * size).into()),
            vector(first + index),
        );
        let lane = (bits(word, 30, 1) << 3 | bits(word, 10, 3)) as u8 / size;
        e.scoped(|e| match (bit(word, 24), access == Access::LoadVector) {
            (false, _) if exact => transfer(e, access, first + index, at, size),
            (false, true) => {
                let input = e.load(at, 8);
                e.forget_all(register, 2, input);
            }
            (false, false) => {
                let input = e.unknown(halves(register));
                e.scramble(at, size.into(), input);
            }
            (true, true) => load_lane(e, word, register, at, size, lane),
            (true, false) => {
                let value = e.lane(register, size * 8, lane);
                e.store(value, at, size);
            }
        });
    }
    if bit(word, 23) {
        let by = if reg(word, 16) == 31 {
            Imm((count * size).into())
        } else {
            base(word, 16)
        };
        e.assign(reg(word, 5), |e| e.binary(Add, 64, base(word, 5), by));
    }
}

/// Into one lane, or into all of them.
fn load_lane(e: &mut Emitter, word: u32, to: Reg, from: Memory, size: u8, lane: u8) {
    let value = e.load(from, size);
    if bits(word, 14, 2) != 3 {
        return e.set_lane(to, size * 8, lane, value);
    }
    let half = e.repeat(value, size * 8);
    e.set_halves(to, [half, if bit(word, 30) { half } else { Imm(0) }]);
}
