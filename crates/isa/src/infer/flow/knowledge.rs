//! What is known across functions: which variables, fields, arguments and results describe the CPU.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Taint, absorb};
use crate::infer::heuristics::{ARGUMENTS, MOST_OUTPUTS, WIDEST_STORE};
use plugsmith_elf::image::THREAD_LOCAL;

/// Stands for the stack pointer, among the arguments that a function stores through.
pub const CALLERS_FRAME: u8 = u8::MAX;

/// The address for the thread-local storage that the descriptor at `slot` gives access to.
pub fn thread_local(slot: u64) -> u64 {
    THREAD_LOCAL + ((slot & 0xffff_ffff) << 16)
}

/// The descriptor behind an address that [`thread_local`] made.
pub fn descriptor(address: u64) -> Option<u64> {
    Some(address.checked_sub(THREAD_LOCAL)? >> 16)
}

/// A place that a value was stored in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    /// An address or an offset.
    pub at: u64,
    pub size: u64,
    pub taint: Taint,
}

/// Ranges of bytes that describe the CPU.
#[derive(Clone, Default)]
pub struct Places {
    places: BTreeMap<u64, Stored>,
    widest: u64,
}

impl Places {
    /// Says whether this is news.
    pub fn insert(&mut self, mut new: Stored) -> bool {
        new.size = new.size.clamp(1, WIDEST_STORE);
        self.widest = self.widest.max(new.size);
        if let Some(old) = self.places.get(&new.at) {
            new.taint = old.taint.join(new.taint);
            new.size = new.size.max(old.size);
        }
        self.places.insert(new.at, new) != Some(new)
    }

    pub fn read(&self, at: u64, size: u64) -> Option<Taint> {
        let near = self
            .places
            .range(at.saturating_sub(self.widest)..at.saturating_add(size.max(1)));
        let overlapping = near
            .map(|(_, stored)| stored)
            .filter(|stored| stored.at.saturating_add(stored.size) > at);
        let part = |stored: &Stored| {
            if stored.at == at && size <= stored.size {
                stored.taint
            } else {
                stored.taint.blurred()
            }
        };
        overlapping.map(part).reduce(Taint::join)
    }

    /// The bytes of the place that starts at `at`.
    pub fn extent(&self, at: u64) -> Range<u64> {
        at..at.saturating_add(self.places.get(&at).map_or(0, |stored| stored.size))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stored> {
        self.places.values()
    }
}

/// What some caller passes in one argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub value: Option<Taint>,
    /// It points at a structure on the caller's stack that describes the CPU.
    pub points_at: Option<Taint>,
    /// It is this address, near a variable that describes the CPU, after this many calls.
    pub address: Option<(u64, u8)>,
}

impl Argument {
    pub fn absorb(&mut self, new: Self) -> bool {
        let value = new
            .value
            .is_some_and(|taint| absorb(&mut self.value, taint));
        let points_at = new
            .points_at
            .is_some_and(|taint| absorb(&mut self.points_at, taint));
        let address = self.address.is_none() && new.address.is_some();
        self.address = self.address.or(new.address);
        value | points_at | address
    }
}

/// What a function does for its callers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub results: [Option<Taint>; 2],
    /// It returns this address, near a variable that describes the CPU.
    pub address: Option<u64>,
    /// What it stores through each pointer argument.
    pub outputs: Vec<(u8, Stored)>,
    /// The arguments that it uses only after a check, as a mask.
    pub chooses: u16,
}

impl Summary {
    pub fn absorb(&mut self, new: &Self) -> bool {
        let mut changed =
            new.chooses & !self.chooses != 0 || (self.address.is_none() && new.address.is_some());
        self.chooses |= new.chooses;
        self.address = self.address.or(new.address);
        for (old, new) in self.results.iter_mut().zip(new.results) {
            changed |= new.is_some_and(|taint| absorb(old, taint));
        }
        for &(argument, stored) in &new.outputs {
            let same = |old: &(u8, Stored)| old.0 == argument && old.1.at == stored.at;
            match self.outputs.iter().position(same) {
                Some(index) => {
                    let old = &mut self.outputs[index].1;
                    let joined = Stored {
                        size: old.size.max(stored.size),
                        taint: old.taint.join(stored.taint),
                        ..stored
                    };
                    changed |= std::mem::replace(old, joined) != joined;
                }
                None if self.outputs.len() < MOST_OUTPUTS => {
                    self.outputs.push((argument, stored));
                    changed = true;
                }
                None => {}
            }
        }
        changed
    }
}

#[derive(Clone, Default)]
pub struct Knowledge {
    /// By address.
    pub globals: Places,
    /// By offset, in a structure of any type.
    pub fields: Places,
    pub arguments: FxHashMap<usize, [Argument; ARGUMENTS]>,
    pub summaries: FxHashMap<usize, Summary>,
    /// Functions that learn about the CPU in ways that cannot be followed value by value: they
    /// parse `/proc/cpuinfo`, or try an instruction. Whatever they decide is a check.
    pub probers: FxHashSet<usize>,
    /// Functions that catch the `SIGILL` of the instructions they try.
    pub catchers: FxHashSet<usize>,
    /// Functions that pass something about the CPU to another.
    pub propagators: FxHashSet<usize>,
    /// The address of the word behind `__builtin_cpu_supports`.
    pub builtin: Option<u64>,
    /// The addresses of the structures that such variables may be part of.
    pub holders: FxHashSet<u64>,
    /// Pointers whose first value a check replaces.
    pub replaced: FxHashSet<u64>,
    /// Functions that do what `getauxval` does, in a file that imports nothing.
    pub auxv: FxHashSet<usize>,
}
