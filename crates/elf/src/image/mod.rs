//! An ELF file as the loader would map it: code, pointers, symbols and the ways in.
//!
//! Imports and ifuncs get addresses of their own above the file, so that every pointer, call
//! target and global is a plain address. Addresses of Thumb code keep bit 0 set.

mod define;
mod handlers;
mod link;
mod load;
mod parse;
mod pointers;
mod thread;
mod tls;
mod unwind;

use std::borrow::Cow;
use std::ops::Range;

use plugsmith_cpu::Arch;

use crate::index::Index;
use tls::{Content, Thread};

/// The room that each import has, so that the fields of an imported structure stay inside it.
pub const EXTERN_SIZE: u64 = 1024;

/// Thread-local variables get addresses from here up, apart from everything in the file.
pub const THREAD_LOCAL: u64 = 1 << 52;

/// User space ends here on every supported machine, which keeps address arithmetic in range.
const ADDRESS_LIMIT: u64 = 1 << 48;

/// Where the first section of an object file goes: above the small numbers, which are not addresses.
const FIRST_SECTION: u64 = 0x10000;

/// Why a file could not be mapped.
#[derive(Clone, Debug)]
pub enum Error {
    /// It is sound, but of a kind that has no image.
    Unsupported(String),
    /// It is no sound ELF file.
    Damaged(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Damaged(why) => damaged(why),
            other => Self::Damaged(other.to_string()),
        }
    }
}

impl Error {
    /// Says which member of a static library is at fault, if it is one.
    fn within(self, member: &str) -> Self {
        match self {
            Self::Damaged(why) if !member.is_empty() => Self::Damaged(format!("{member}: {why}")),
            other => other,
        }
    }
}

fn damaged(reason: &str) -> Error {
    Error::Damaged(reason.into())
}

pub struct Image<'a> {
    pub arch: Arch,
    /// The size of a pointer.
    pub word: u64,
    /// Linked at a fixed address: pointers have no relocations, and an immediate may be one.
    pub fixed: bool,
    /// It is an object file, which is yet to be linked with others.
    pub object: bool,
    /// If it is a static library, its object files in their order.
    pub members: Vec<Member<'a>>,
    /// `(address, target)`, sorted.
    veneers: Vec<(u64, u64)>,
    /// The places in object files whose relocation is of a kind that was not applied. Sorted.
    pub unrelocated: Vec<u64>,
    /// Sorted and disjoint.
    segments: Vec<Segment<'a>>,
    /// Sorted and disjoint.
    pub code: Vec<Range<u64>>,
    /// The global offset tables, whose slots are unrelated to each other.
    pub got: Vec<Range<u64>>,
    /// `(slot, target)`, sorted by slot.
    pub pointers: Vec<(u64, u64)>,
    pointer_index: Index,
    /// Defined symbols, sorted by address.
    pub symbols: Vec<Symbol<'a>>,
    /// Function bounds from the unwind tables, sorted.
    pub frames: Vec<Frame>,
    /// The start of each function that has a table of landing pads, and that table if its address
    /// is known. Sorted. `None` if some function's entry could not be read.
    lsdas: Option<Vec<(u64, Option<u64>)>>,
    /// Writable only so that the loader can relocate it. Sorted and disjoint.
    relro: Vec<Range<u64>>,
    thread: Thread,
    /// What the loader runs, in order.
    pub startup: Vec<(Startup, u64)>,
    extern_base: u64,
    pub externs: Vec<Extern<'a>>,
    /// Imported data that the loader copies into an executable: `(place, name)`.
    pub copies: Vec<(Range<u64>, &'a str)>,
    /// Uncompressed sections by name, for debug information and declarations.
    pub sections: Vec<(&'a str, Cow<'a, [u8]>)>,
}

pub struct Member<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// Where its code is.
    pub extent: Range<u64>,
}

impl Member<'_> {
    /// The address that one of its instructions has in the image of this member alone.
    pub fn own_address(&self, address: u64) -> u64 {
        address - self.extent.start + FIRST_SECTION
    }
}

struct Segment<'a> {
    address: u64,
    bytes: Cow<'a, [u8]>,
    /// With the zero-filled tail.
    size: u64,
    writable: bool,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub function: bool,
    pub exported: bool,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub start: u64,
    pub end: u64,
    /// It may have landing pads for exceptions.
    pub catches: bool,
}

#[derive(Clone, Copy)]
pub enum Extern<'a> {
    Import {
        name: &'a str,
        /// Its version says that it comes from the C or C++ run-time library.
        standard: bool,
    },
    /// Whatever this resolver returns.
    Ifunc(u64),
}

impl Extern<'_> {
    /// Whether it is an import from a library that nothing is known of.
    pub fn is_foreign(self) -> bool {
        matches!(
            self,
            Self::Import {
                standard: false,
                ..
            }
        )
    }
}

/// Why the loader runs a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Startup {
    Entry,
    Init,
    PreinitArray(usize),
    InitArray(usize),
    Resolver,
    Fini,
    FiniArray(usize),
}

impl std::fmt::Display for Startup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Entry => write!(f, "entry point"),
            Self::Init => write!(f, "DT_INIT"),
            Self::PreinitArray(index) => write!(f, ".preinit_array[{index}]"),
            Self::InitArray(index) => write!(f, ".init_array[{index}]"),
            Self::Resolver => write!(f, "ifunc resolver"),
            Self::Fini => write!(f, "DT_FINI"),
            Self::FiniArray(index) => write!(f, ".fini_array[{index}]"),
        }
    }
}

impl<'a> Image<'a> {
    fn segment(&self, address: u64) -> Option<&Segment<'a>> {
        let after = self.segments.partition_point(|s| s.address <= address);
        let segment = self.segments.get(after.checked_sub(1)?)?;
        (address - segment.address < segment.size).then_some(segment)
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn bytes(&self, address: u64) -> &[u8] {
        self.segment(address)
            .and_then(|s| s.bytes.get(usize::try_from(address - s.address).ok()?..))
            .unwrap_or_default()
    }

    /// An unsigned little-endian number of up to eight bytes.
    pub fn number(&self, address: u64, size: u64) -> Option<u64> {
        little_endian(self.bytes(address), size as usize)
    }

    /// What a number holds before any code runs, also in zero-filled and thread-local memory.
    /// Ask [`Self::pointer`] first. What the loader takes from another library is not known.
    pub fn initial(&self, address: u64, size: u64) -> Option<u64> {
        let (address, stored) = match address.checked_sub(THREAD_LOCAL) {
            Some(offset) if size > self.thread.size.checked_sub(offset)? => return None,
            Some(offset) if offset >= self.thread.stored => return (size <= 8).then_some(0),
            Some(offset) => (
                self.thread.template + offset,
                size.min(self.thread.stored - offset),
            ),
            None => (address, size),
        };
        let segment = self.segment(address)?;
        let copied = self.copies.iter().any(|copy| copy.0.contains(&address));
        let known = !copied && self.thread_slot(address - address % self.word).is_none();
        let fits = size <= 8 && stored <= segment.address + segment.size - address;
        let bytes = self.bytes(address);
        (known && fits).then(|| little_endian(bytes, bytes.len().min(stored as usize)))?
    }

    /// The constant that a load takes from a literal pool in the code.
    pub fn literal(&self, address: u64, size: u8) -> Option<u64> {
        let pooled =
            self.arch != Arch::X86_64 && u64::from(size) == self.word && self.is_code(address);
        pooled.then(|| self.number(address, self.word))?
    }

    /// The result of address arithmetic, in the machine's width.
    pub fn wrap(&self, address: u64) -> u64 {
        if self.word == 4 && address / THREAD_LOCAL != 1 {
            address & 0xffff_ffff
        } else {
            address
        }
    }

    /// The places where string constants may be, with their addresses.
    pub fn constants(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.segments
            .iter()
            .map(|segment| (segment.address, &*segment.bytes))
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        self.segment(address).is_some()
    }

    pub fn is_writable(&self, address: u64) -> bool {
        self.segment(address).is_some_and(|s| s.writable)
    }

    /// Whether `address` is mapped, and nothing writes to it once it is relocated.
    pub fn is_constant(&self, address: u64) -> bool {
        self.segment(address)
            .is_some_and(|s| !s.writable || containing(&self.relro, address).is_some())
    }

    /// The run of code around `address`.
    pub fn code_range(&self, address: u64) -> Option<&Range<u64>> {
        containing(&self.code, address)
    }

    pub fn code_size(&self) -> u64 {
        self.code.iter().map(|code| code.end - code.start).sum()
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.code_range(address).is_some()
    }

    pub fn is_got(&self, address: u64) -> bool {
        self.got.iter().any(|range| range.contains(&address))
    }

    /// Where the bytes of the instruction at `address` are: without the Thumb bit.
    pub fn plain(&self, address: u64) -> u64 {
        address & !u64::from(self.arch == Arch::Arm)
    }

    /// What the loader puts into `slot`, which may be thread-local. The distance of a thread-local
    /// variable from the thread pointer is given as that variable's address.
    pub fn pointer(&self, slot: u64) -> Option<u64> {
        if let Some(offset) = slot.checked_sub(THREAD_LOCAL) {
            return (offset < self.thread.stored)
                .then(|| self.target(self.thread.template + offset))?;
        }
        self.target(slot).or_else(|| {
            let found = self.thread_slot(slot)?;
            let distance = found.content == Content::Distance;
            self.thread_address(found.variable.filter(|_| distance)?)
        })
    }

    /// The entry of [`Self::pointers`] for `slot`.
    pub fn target(&self, slot: u64) -> Option<u64> {
        let &(last, target) = self.pointers_through(slot).last()?;
        (last == slot).then_some(target)
    }

    fn pointers_through(&self, slot: u64) -> &[(u64, u64)] {
        self.pointer_index
            .through(&self.pointers, |pointer| pointer.0, slot)
    }

    pub fn pointers_in(&self, slots: Range<u64>) -> &[(u64, u64)] {
        let before = |slot: u64| {
            slot.checked_sub(1)
                .map_or(0, |last| self.pointers_through(last).len())
        };
        self.pointers
            .get(before(slots.start)..before(slots.end))
            .unwrap_or_default()
    }

    pub fn extern_address(&self, index: usize) -> u64 {
        self.extern_base + index as u64 * EXTERN_SIZE
    }

    pub fn extern_index(&self, address: u64) -> Option<usize> {
        let index = usize::try_from(address.checked_sub(self.extern_base)? / EXTERN_SIZE).ok()?;
        (index < self.externs.len()).then_some(index)
    }

    /// The name of the import at `address`.
    pub fn import(&self, address: u64) -> Option<&'a str> {
        match self.externs[self.extern_index(address)?] {
            Extern::Import { name, .. } => Some(name),
            Extern::Ifunc(_) => None,
        }
    }

    fn add_extern(&mut self, new: Extern<'a>) -> u64 {
        self.externs.push(new);
        self.extern_address(self.externs.len() - 1)
    }

    pub fn symbols_at(&self, address: u64) -> &[Symbol<'a>] {
        let rest = &self.symbols[self.symbols.partition_point(|s| s.address < address)..];
        &rest[..rest.partition_point(|s| s.address == address)]
    }

    /// The name of an import, or of a function or object that starts at `address`.
    pub fn name(&self, address: u64) -> Option<&'a str> {
        let symbols = self.symbols_at(address);
        let best = symbols.iter().find(|s| s.exported).or(symbols.first());
        self.import(address).or(best.map(|s| s.name))
    }

    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.sections_named(name).next()
    }

    /// A static library has one for each member.
    pub fn sections_named(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let found = self
            .sections
            .iter()
            .filter(move |(known, _)| *known == name);
        found.map(|(_, bytes)| &**bytes)
    }

    /// A branch in a static library that cannot reach its target leads to a veneer: an address in
    /// the code that has no bytes, and stands for the target.
    pub fn veneer(&self, address: u64) -> Option<u64> {
        let index = self.veneers.binary_search_by_key(&address, |it| it.0);
        Some(self.veneers[index.ok()?].1)
    }

    /// The member of a static library that holds the code at `address`.
    pub fn member(&self, address: u64) -> Option<&Member<'a>> {
        let before = self.members.partition_point(|it| it.extent.end <= address);
        self.members
            .get(before)
            .filter(|it| it.extent.contains(&address))
    }
}

/// The range around `address`, of sorted and disjoint ones.
pub fn containing(ranges: &[Range<u64>], address: u64) -> Option<&Range<u64>> {
    let range = ranges.get(ranges.partition_point(|r| r.end <= address))?;
    range.contains(&address).then_some(range)
}

/// Sorts ranges and joins those that touch.
pub fn coalesce(ranges: &mut Vec<Range<u64>>) {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

pub fn little_endian(bytes: &[u8], size: usize) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..size)?.copy_from_slice(bytes.get(..size)?);
    Some(u64::from_le_bytes(word))
}
