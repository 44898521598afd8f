//! What a register or a piece of memory may hold.

use std::ops::Range;

use indexmap::IndexSet;
use plugsmith_elf::image::THREAD_LOCAL;
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::bits::Bits;

/// What is not in the file has addresses of its own, far above it.
pub const STACK: u64 = 1 << 56 | 1 << 31;
/// Where the first argument of an export points.
pub const CONTEXT: u64 = 1 << 57 | 1 << 31;
const HEAP: u64 = 1 << 58 | 1 << 31;
/// The two variables of libstdc++ through which `std::call_once` hands its function to `pthread_once`.
pub const ONCE_CALL: u64 = allocation(u32::MAX, false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    File,
    ThreadLocal,
    Stack,
    Context,
    Heap { zeroed: bool },
}

impl Region {
    pub fn of(address: u64) -> Self {
        match address >> 56 {
            0 if address < THREAD_LOCAL => Self::File,
            0 => Self::ThreadLocal,
            1 => Self::Stack,
            2 => Self::Context,
            _ => Self::Heap {
                zeroed: address >> 32 & 1 == 1,
            },
        }
    }

    /// Whether it ends with the call from outside that made it, unless its address escapes.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Stack | Self::Heap { .. })
    }
}

/// The address of the allocation with this number.
pub const fn allocation(number: u32, zeroed: bool) -> u64 {
    HEAP + ((number as u64 & 0xf_ffff) << 33) + ((zeroed as u64) << 32)
}

/// The addresses that arithmetic on a pointer can lead to.
pub fn space(address: u64) -> Range<u64> {
    match Region::of(address) {
        Region::File => 0..THREAD_LOCAL,
        _ => address & !0xffff_ffff..address | 0xffff_ffff,
    }
}

/// Where an allocation begins.
pub fn allocation_start(address: u64) -> u64 {
    space(address).start | 1 << 31
}

/// An unknown entry of a constant table, as a jump table's code turns it into an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    pub table: u64,
    /// What was added to it, or zero.
    pub base: u64,
    pub size: u8,
    pub signed: bool,
    pub shift: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// It may also be any pointer that has escaped.
    Number(Bits),
    Pointer(u64),
    /// The upper part of an address, which names nothing until an offset is added.
    Page(u64),
    /// A pointer to somewhere in the objects that hold these two addresses.
    Within(u64, u64),
    Entry(Entry),
    /// The first argument of an export, which may be no pointer at all, plus this.
    Argument(i32),
    ThreadPointer,
    /// One of several others, by their number in [`Sets`].
    Set(u32),
}

impl Atom {
    pub const UNKNOWN: Self = Self::Number(Bits::UNKNOWN);
    pub const ZERO: Self = Self::exact(0);

    pub const fn exact(number: u64) -> Self {
        Self::Number(Bits::exact(number))
    }

    pub fn as_exact(self) -> Option<u64> {
        match self {
            Self::Number(bits) => bits.as_exact(),
            _ => None,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_))
    }
}

pub type Atoms = SmallVec<[Atom; 4]>;

/// It may depend on the CPU. If such a value does not decide a branch, the branch may be a guard.
pub const CPU: u8 = 1;
/// It is left over in its register, and so no argument or result until it is moved.
pub const STALE: u8 = 2;
/// It is the caller's, in a register that calls preserve or in the slot where that was saved.
pub const SAVED: u8 = 4;
/// It was read from its variable, and not written there.
pub const UNWRITTEN: u8 = 8;
/// It has served as an address since it was put in its register.
pub const USED: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub atom: Atom,
    pub marks: u8,
    /// The arguments of the export that it was computed from, as a mask.
    pub inputs: u8,
}

impl Value {
    /// Anything at all, perhaps an answer about the CPU.
    pub const UNKNOWN: Self = Self::new(Atom::UNKNOWN).marked(CPU);

    pub const fn new(atom: Atom) -> Self {
        Self {
            atom,
            marks: 0,
            inputs: 0,
        }
    }

    pub const fn exact(number: u64) -> Self {
        Self::new(Atom::exact(number))
    }

    pub const fn pointer(address: u64) -> Self {
        Self::new(Atom::Pointer(address))
    }

    /// Any number of `size` bytes.
    pub fn unknown(size: u8) -> Self {
        Self::UNKNOWN.with(Atom::Number(Bits::UNKNOWN.extend(size * 8, false)))
    }

    pub const fn marked(mut self, marks: u8) -> Self {
        self.marks |= marks;
        self
    }

    pub const fn unmarked(mut self, marks: u8) -> Self {
        self.marks &= !marks;
        self
    }

    pub fn is(self, mark: u8) -> bool {
        self.marks & mark != 0
    }

    /// Something that was computed from this value.
    pub fn with(self, atom: Atom) -> Self {
        Self {
            atom,
            marks: self.marks & CPU,
            inputs: self.inputs,
        }
    }

    /// This value, as one that was computed from `other` too.
    pub fn and(mut self, other: Self) -> Self {
        self.marks |= other.marks & CPU;
        self.inputs |= other.inputs;
        self
    }
}

/// Every set of atoms that was made, so that a value is small and cheap to compare.
#[derive(Default)]
pub struct Sets(IndexSet<Box<[Atom]>, FxBuildHasher>);

impl Sets {
    pub fn members(&self, atom: Atom) -> Atoms {
        match atom {
            Atom::Set(number) => Atoms::from_slice(&self.0[number as usize]),
            single => smallvec![single],
        }
    }

    /// `members` are sorted and distinct, and none is a set.
    pub fn intern(&mut self, members: Atoms) -> Atom {
        match members[..] {
            [] => Atom::UNKNOWN,
            [single] => single,
            _ => {
                let known = self.0.get_index_of(&members[..]);
                Atom::Set(known.unwrap_or_else(|| self.0.insert_full(members[..].into()).0) as u32)
            }
        }
    }
}
