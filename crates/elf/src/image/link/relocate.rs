//! Applies the relocations of one object file.

use std::ops::Range;

use plugsmith_cpu::Arch;
use rustc_hash::FxHashMap;

use super::kinds::{self, Field, Origin, Value};
use super::object::VENEER_SIZE;
use crate::file::{Relocation, elf};
use crate::image::tls::{Content, Slot};
use crate::image::{Image, little_endian};

/// The words of the global offset table that one symbol may take.
pub const WORDS_PER_SYMBOL: u64 = 6;

pub struct Relocator<'i, 'a> {
    image: &'i mut Image<'a>,
    /// Where this file's own global offset table starts, and how far it is filled.
    table: u64,
    table_end: u64,
    slots: FxHashMap<(u64, Option<Content>), u64>,
    /// The distance that each RISC-V `auipc` covers; its partner names the `auipc`, not the target.
    high_parts: FxHashMap<u64, u64>,
    /// Where more veneers can go.
    room: Range<u64>,
    veneers: FxHashMap<u64, u64>,
    /// A branch could reach neither its target nor a veneer.
    pub overflowed: bool,
}

impl<'i, 'a> Relocator<'i, 'a> {
    pub fn new(image: &'i mut Image<'a>, table: u64, room: Range<u64>) -> Self {
        Self {
            image,
            table,
            table_end: table,
            slots: FxHashMap::default(),
            high_parts: FxHashMap::default(),
            room,
            veneers: FxHashMap::default(),
            overflowed: false,
        }
    }

    /// Applies a relocation of the section at `start`, which is zero if that is not loaded. Gives
    /// nothing if it is of an unknown kind, or lies outside the section.
    pub fn apply(
        &mut self,
        start: u64,
        section: &mut [u8],
        entry: &Relocation,
        symbol: u64,
    ) -> Option<()> {
        let (arch, kind) = (self.image.arch, entry.kind);
        let (value, origin, field) = kinds::rule(arch, kind)?;
        if field.is_empty() {
            return Some(());
        }
        let bytes = section.get_mut(usize::try_from(entry.slot).ok()?..)?;
        let size = bytes.len().min(8);
        let mut word = little_endian(bytes, size)?;
        let place = start + entry.slot;
        let addend = entry.addend.unwrap_or_else(|| stored_addend(field, word));
        let target = self.target(value, symbol, addend, word)?;
        let mut number = match origin {
            Origin::Zero => target,
            Origin::Place => target.wrapping_sub(place),
            Origin::Page => (target & !0xfff).wrapping_sub(place & !0xfff),
            Origin::Table => target.wrapping_sub(self.table),
            Origin::TablePage => target.wrapping_sub(self.table & !0xfff),
        };
        if start != 0 && (value, origin) == (Value::Symbol, Origin::Zero) {
            match field {
                kinds::DOUBLE => self.image.pointers.push((place, target)),
                kinds::WORD if arch == Arch::Arm => self.image.pointers.push((place, target)),
                // An immediate is an address.
                kinds::WORD => self.image.fixed |= arch == Arch::X86_64,
                kinds::A32_MOVT | kinds::T32_MOVT | kinds::RV_UPPER => self.image.fixed = true,
                _ => {}
            }
        }
        // A call between Arm and Thumb code is a `blx`.
        match (arch, kind, symbol & 1 == 1) {
            (Arch::Arm, elf::R_ARM_CALL, true) => {
                word = word & !(0xff << 24) | (0xfa | number >> 1 & 1) << 24
            }
            (Arch::Arm, elf::R_ARM_THM_PC22, false) => {
                number = target.wrapping_sub(place & !3);
                word &= !(1 << 28);
            }
            (Arch::Arm, elf::R_ARM_THM_PC22 | elf::R_ARM_THM_JUMP24, _) => word |= 1 << 28,
            _ => {}
        }
        if kinds::BRANCHES.contains(&field) && extend(field, number) != number && !self.image.object
        {
            let veneer = self
                .veneer(symbol)
                .filter(|_| entry.addend.unwrap_or(0) == 0);
            self.overflowed |= veneer.is_none();
            return self.apply(start, section, entry, veneer?);
        }
        if matches!(field, kinds::RV_UPPER | kinds::RV_CALL) {
            self.high_parts.insert(place, number);
            // The lower part is signed.
            number = number.wrapping_add(0x800) & !0xfff | number & 0xfff;
        }
        let number = if field == kinds::T32_BL {
            thumb_bits(number)
        } else {
            number
        };
        for &(from, width, to) in field {
            word = word & !(mask(width) << to) | (number >> from & mask(width)) << to;
        }
        bytes[..size].copy_from_slice(&word.to_le_bytes()[..size]);
        Some(())
    }

    fn target(&mut self, value: Value, symbol: u64, addend: u64, old: u64) -> Option<u64> {
        let template = self.image.thread.template;
        let offset = symbol
            .checked_sub(template)
            .filter(|&it| it <= self.image.thread.size);
        let base = match value {
            Value::Symbol => symbol,
            Value::Table => self.table,
            Value::Slot => self.slot(symbol, None, None),
            Value::Thread(content) => self.slot(symbol, Some(content), offset),
            Value::Block => self.slot(template, Some(Content::Module), Some(0)),
            Value::Offset => offset?,
            Value::Distance => offset?.wrapping_add(self.image.block_distance()),
            Value::Partner => return self.high_parts.get(&symbol).copied(),
            Value::Plus => old.wrapping_add(symbol),
            Value::Minus => return Some(old.wrapping_sub(symbol).wrapping_sub(addend)),
        };
        Some(base.wrapping_add(addend))
    }

    /// A nearer address that stands for `symbol`.
    fn veneer(&mut self, symbol: u64) -> Option<u64> {
        if self.room.is_empty() || self.image.veneer(symbol).is_some() {
            return None;
        }
        Some(*self.veneers.entry(symbol).or_insert_with(|| {
            let address = self.room.start + (symbol - self.image.plain(symbol));
            self.image
                .code
                .push(self.room.start..self.room.start + VENEER_SIZE);
            self.image.veneers.push((address, symbol));
            self.room.start += VENEER_SIZE;
            address
        }))
    }

    /// The slot for a symbol's address, or else for the `content` of a thread-local variable.
    fn slot(&mut self, symbol: u64, content: Option<Content>, variable: Option<u64>) -> u64 {
        *self.slots.entry((symbol, content)).or_insert_with(|| {
            let address = self.table_end;
            let pair = matches!(content, Some(Content::Module | Content::Descriptor));
            self.table_end += self.image.word << u32::from(pair);
            match content {
                None => self.image.pointers.push((address, symbol)),
                Some(content) => self.image.thread.slots.push(Slot {
                    symbol: 0,
                    address,
                    content,
                    variable,
                }),
            }
            address
        })
    }
}

fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// Extends the sign from the highest bit that `field` holds.
fn extend(field: Field, number: u64) -> u64 {
    let spare = 64 - (field[0].0 + field[0].1);
    ((number << spare) as i64 >> spare) as u64
}

/// Thumb's long branches keep two bits inverted in a forward distance.
fn thumb_bits(distance: u64) -> u64 {
    distance ^ ((!distance >> 24 & 1) * (3 << 22))
}

fn stored_addend(field: Field, word: u64) -> u64 {
    let field = match field {
        kinds::A32_MOVT => kinds::A32_MOVW,
        kinds::T32_MOVT => kinds::T32_MOVW,
        other => other,
    };
    let runs = field
        .iter()
        .map(|&(from, width, to)| (word >> to & mask(width)) << from);
    let number = extend(field, runs.sum());
    if field == kinds::T32_BL {
        thumb_bits(number)
    } else {
        number
    }
}
