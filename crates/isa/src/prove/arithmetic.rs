//! Operations on values.
//!
//! A pointer is never forgotten in silence. Where a result cannot stand for it, it is lost, and so
//! escapes: unknown code may then call it, or read and write what it points at.

use plugsmith_elf::image::THREAD_LOCAL;
use plugsmith_lift::exact::ir::{Arithmetic, Binary, Z};
use smallvec::smallvec;

use super::bits::{Bits, flags_with, mask};
use super::imports::Model;
use super::machine::Machine;
use super::value::{Atom, Atoms, CPU, Entry, ONCE_CALL, Region, Value, space};

/// A value tells this many numbers apart, and this many atoms in all.
const MOST_NUMBERS: usize = 6;
const MOST_ATOMS: usize = 16;
/// Nothing is mapped below this address.
const NULL_PAGE: u64 = 4096;
/// Of a table that a loop walks, in bytes.
pub const WIDEST_ROW: u64 = 256;
/// An address that is moved this far, and out of the file, is taken for a number.
const FARTHEST_OFFSET: u64 = 1 << 20;
/// The room that is left for an array on the stack whose length is not known.
const DYNAMIC_ARRAY: u64 = 1 << 16;

impl Machine<'_> {
    /// In a file that is linked at a fixed address, a number may be one.
    pub fn atom(&self, bits: Bits) -> Atom {
        let image = self.subject.image;
        match bits.as_exact() {
            Some(address) if image.fixed && image.is_mapped(address) => Atom::Pointer(address),
            _ => Atom::Number(bits),
        }
    }

    fn absolute(&self, atom: Atom) -> Option<Bits> {
        let image = self.subject.image;
        match atom {
            Atom::Number(bits) => Some(bits),
            Atom::Pointer(at) | Atom::Page(at) if image.fixed && image.is_mapped(at) => {
                Some(Bits::exact(at))
            }
            _ => None,
        }
    }

    /// What is known of an atom's bits. A pointer is lost.
    pub fn bits(&mut self, atom: Atom) -> Bits {
        if !atom.is_number() {
            self.lost.push(atom);
        }
        match atom {
            Atom::Entry(entry) if (entry.base, entry.shift, entry.signed) == (0, 0, false) => {
                Bits::UNKNOWN.extend(entry.size * 8, false)
            }
            _ => self.absolute(atom).unwrap_or(Bits::UNKNOWN),
        }
    }

    /// Applies `change` to the bits of all that a value may be.
    pub fn map_bits(&mut self, value: Value, change: impl Fn(Bits) -> Bits) -> Value {
        self.map(value, |this, atom| Atom::Number(change(this.bits(atom))))
    }

    pub fn map(&mut self, value: Value, change: impl Fn(&mut Self, Atom) -> Atom) -> Value {
        let Atom::Set(_) = value.atom else {
            return value.with(change(self, value.atom));
        };
        let members = self.sets.members(value.atom).into_iter();
        let atoms = members.map(|atom| change(self, atom)).collect();
        self.unite(value.with(Atom::UNKNOWN), atoms)
    }

    /// A value that is one of `atoms`, with the marks of `from`. If it cannot tell them all apart,
    /// it is marked: a branch on it may depend on the CPU in a way that was not worked out.
    pub fn unite(&mut self, from: Value, mut atoms: Atoms) -> Value {
        atoms.sort_unstable();
        atoms.dedup();
        let distinct = atoms.len();
        if distinct > 1 {
            for atom in atoms
                .iter_mut()
                .filter(|it| matches!(it, Atom::Argument(_)))
            {
                *atom = Atom::UNKNOWN;
            }
            self.simplify(&mut atoms, MOST_NUMBERS);
        }
        if atoms.len() > MOST_ATOMS {
            self.merge_pointers(&mut atoms);
        }
        if atoms.len() > MOST_ATOMS {
            atoms
                .iter()
                .for_each(|&atom| self.lose_spilled(Value::new(atom)));
            atoms = smallvec![Atom::UNKNOWN];
        }
        Value {
            marks: from.marks | if atoms.len() < distinct { CPU } else { 0 },
            atom: self.sets.intern(atoms),
            ..from
        }
    }

    /// Drops the numbers that others cover, and joins them all if more than `most` are left.
    pub fn simplify(&self, atoms: &mut Atoms, most: usize) {
        let mut numbers: smallvec::SmallVec<[Bits; 8]> = smallvec![];
        for atom in atoms.iter() {
            if let Atom::Number(new) = *atom
                && !numbers.iter().any(|old| old.covers(new))
            {
                numbers.retain(|old| !new.covers(*old));
                numbers.push(new);
            }
        }
        if numbers.len() > most {
            numbers = numbers.into_iter().reduce(Bits::join).into_iter().collect();
        }
        atoms.retain(|atom| !atom.is_number());
        atoms.extend(numbers.into_iter().map(Atom::Number));
        atoms.sort_unstable();
    }

    /// Makes one of the pointers to data in each space and kind of segment.
    pub fn merge_pointers(&self, atoms: &mut Atoms) {
        let image = self.subject.image;
        let mut merged = Atoms::new();
        for &atom in atoms.iter() {
            let (first, last) = match atom {
                Atom::Within(first, last) => (first, last),
                Atom::Pointer(at)
                    if self.subject.program.code.starting_at(at).is_none()
                        && image.extern_index(at).is_none()
                        && !self.subject.variables.contains(at) =>
                {
                    (at, at)
                }
                _ => {
                    merged.push(atom);
                    continue;
                }
            };
            // A range from a string to a variable would take in every table between them.
            let kind = |at: u64| {
                (
                    space(at),
                    image.is_code(at),
                    image.is_writable(at),
                    image.is_constant(at),
                )
            };
            let near = |a: u64| kind(a) == kind(first);
            let same = merged.iter_mut().find_map(|other| match other {
                Atom::Within(a, b) if near(*a) => Some((a, b)),
                _ => None,
            });
            match same {
                Some((a, b)) => (*a, *b) = (first.min(*a), last.max(*b)),
                None => merged.push(Atom::Within(first, last)),
            }
        }
        merged.sort_unstable();
        *atoms = merged;
    }

    pub fn extend(&mut self, value: Value, bits: u8, signed: bool) -> Value {
        self.map(value, |this, atom| match atom {
            Atom::Number(number) => this.atom(number.extend(bits, signed)),
            _ if bits >= this.word * 8 => atom,
            Atom::Entry(entry) if (entry.base, entry.shift, entry.signed) == (0, 0, false) => {
                match bits.cmp(&(entry.size * 8)) {
                    std::cmp::Ordering::Less => Atom::Number(this.bits(atom).extend(bits, signed)),
                    std::cmp::Ordering::Equal => Atom::Entry(Entry { signed, ..entry }),
                    std::cmp::Ordering::Greater => atom,
                }
            }
            _ if bits == 32 && this.absolute(atom).is_some() => atom,
            _ => Atom::Number(this.bits(atom).extend(bits, signed)),
        })
    }

    pub fn binary(&mut self, kind: Binary, bits: u8, a: Value, b: Value) -> Value {
        let from = a.with(Atom::UNKNOWN).and(b);
        // A carry would spread a few unknown bits, as in `level = has_avx + 1`.
        let carries = matches!(kind, Binary::Add | Binary::Sub | Binary::Mul);
        let few = |n: Bits| carries && (1..=2).contains(&n.extend(bits, false).known.count_zeros());
        if let (Atom::Number(x), Atom::Number(y)) = (a.atom, b.atom)
            && !(few(x) || few(y))
        {
            return from.with(self.atom(Bits::binary(kind, bits, x, y)));
        }
        let cases = |atom| match atom {
            Atom::Number(n) if few(n) => n.extend(bits, false).numbers().map(Atom::exact).collect(),
            atom => Atoms::from_slice(&[atom]),
        };
        let [left, right]: [Atoms; 2] = [a, b].map(|it| {
            self.sets
                .members(it.atom)
                .into_iter()
                .flat_map(cases)
                .collect()
        });
        let mut atoms = Atoms::new();
        for x in left {
            for &y in &right {
                match (kind, x, y) {
                    // An index with few values picks a few rows of a table.
                    (Binary::Add, Atom::Pointer(_), Atom::Number(index))
                        if index.extend(bits, false).known.count_zeros() <= 3 =>
                    {
                        let rows = index.extend(bits, false).numbers().map(Atom::exact);
                        atoms.extend(rows.map(|row| self.combine(kind, bits, x, row)));
                    }
                    _ => atoms.push(self.combine(kind, bits, x, y)),
                }
            }
        }
        self.unite(from, atoms)
    }

    fn combine(&mut self, kind: Binary, bits: u8, x: Atom, y: Atom) -> Atom {
        if matches!(
            kind,
            Binary::Equal | Binary::LessUnsigned | Binary::LessSigned
        ) {
            let (a, b, distinct) = self.comparable(x, y);
            return match distinct && kind == Binary::Equal {
                true => Atom::ZERO,
                false => Atom::Number(Bits::binary(kind, bits, a, b)),
            };
        }
        if let Some((a, b)) = self.absolute(x).zip(self.absolute(y)) {
            let result = Bits::binary(kind, bits, a, b);
            let moves = matches!(kind, Binary::Add | Binary::Sub) && result.as_exact().is_none();
            if (x.is_number() && y.is_number()) || !moves {
                return self.atom(result);
            }
        }
        if let (Binary::And, Atom::Pointer(at), Some(keep @ 0..16)) = (kind, x, y.as_exact())
            && self.are_ordered(at, at)
        {
            return Atom::exact(at & keep);
        }
        let commutes = matches!(kind, Binary::Add | Binary::And | Binary::Or | Binary::Xor);
        let moved = (bits >= self.word * 8).then(|| {
            let forward = self.move_pointer(kind, bits, x, y);
            forward.or_else(|| self.move_pointer(kind, bits, y, x).filter(|_| commutes))
        });
        moved.flatten().unwrap_or_else(|| {
            let (a, b) = (self.bits(x), self.bits(y));
            Atom::Number(Bits::binary(kind, bits, a, b))
        })
    }

    /// The result, if `x` is a pointer and the result still stands for it or says nothing of it.
    fn move_pointer(&self, kind: Binary, bits: u8, x: Atom, y: Atom) -> Option<Atom> {
        use Atom::{Number, Page, Pointer, Within};
        let number = y
            .as_exact()
            .map(|n| Bits::exact(n).extend(bits, true).value);
        let inside = |from: u64, to: u64| space(from).contains(&to).then_some(to);
        Some(match (kind, x, y, number) {
            (_, Number(_), ..) => return None,
            (Binary::Add, _, _, Some(distance)) => self.offset(x, distance)?,
            (Binary::Sub, _, _, Some(distance)) => self.offset(x, distance.wrapping_neg())?,
            (Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr, _, _, Some(0))
            | (Binary::And, _, _, Some(u64::MAX)) => x,
            (Binary::Add, Atom::ThreadPointer, Pointer(at), _)
                if at >> 52 == THREAD_LOCAL >> 52 || space(at) == space(ONCE_CALL) =>
            {
                y
            }
            (Binary::Add, Atom::Entry(entry), Pointer(base), _)
                if entry.base == 0 && (self.subject.image.is_code(base) || base == entry.table) =>
            {
                Atom::Entry(Entry { base, ..entry })
            }
            (Binary::Add, Atom::Entry(entry), _, _) if x == y && entry.base == 0 => {
                Atom::Entry(Entry {
                    shift: entry.shift.checked_add(1).filter(|&shift| shift < 8)?,
                    ..entry
                })
            }
            (Binary::Shl, Atom::Entry(entry), _, Some(shift @ 1..4))
                if (entry.base, entry.shift) == (0, 0) =>
            {
                Atom::Entry(Entry {
                    shift: shift as u8,
                    ..entry
                })
            }
            (Binary::Or, Atom::Entry(entry), _, Some(1)) if entry.base != 0 => Atom::Entry(Entry {
                base: entry.base | 1,
                ..entry
            }),
            (Binary::Add, Pointer(at) | Page(at), Number(_) | Atom::Argument(_), _) => {
                Within(at, at)
            }
            (Binary::Add, Within(..), Number(_) | Atom::Argument(_), _) => x,
            (Binary::Sub, Pointer(at) | Within(at, _), Number(_) | Atom::Argument(_), _) => {
                let last = if let Within(_, last) = x { last } else { at };
                let back = if Region::of(at) == Region::Stack {
                    DYNAMIC_ARRAY
                } else {
                    1
                };
                Within(inside(at, at.wrapping_sub(back))?, last)
            }
            (Binary::Sub, Pointer(a), Pointer(b), _) if self.are_ordered(a, b) => {
                Atom::exact(a.wrapping_sub(b) & mask(bits))
            }
            (Binary::Sub, Pointer(a) | Within(a, _), Pointer(b) | Within(b, _), _)
                if Region::of(a).is_local() && space(a) == space(b) =>
            {
                Atom::UNKNOWN
            }
            (Binary::And, Pointer(at), _, Some(keep)) if !keep < NULL_PAGE => Pointer(at & keep),
            (Binary::And, Within(a, b), _, Some(keep)) if !keep < NULL_PAGE => Within(a & keep, b),
            (Binary::Or, Pointer(at), _, Some(set @ 0..16)) => Pointer(at | set),
            (Binary::And, Pointer(_) | Within(..), _, Some(keep @ 0..NULL_PAGE)) => {
                Number(Bits::new(!keep, 0))
            }
            _ => return None,
        })
    }

    fn offset(&self, atom: Atom, distance: u64) -> Option<Atom> {
        let moved = |at: u64| Some(at.wrapping_add(distance)).filter(|to| space(at).contains(to));
        let image = self.subject.image;
        let is_astray = |at: u64| {
            (distance as i64).unsigned_abs() >= FARTHEST_OFFSET
                && image.is_mapped(at)
                && !image.is_mapped(at.wrapping_add(distance))
        };
        Some(match atom {
            // Kept as a pointer, it would stretch a range over the whole file when the two are merged.
            Atom::Pointer(at) if is_astray(at) => return None,
            Atom::Pointer(at) | Atom::Page(at) => Atom::Pointer(moved(at)?),
            // A pointer that walks a constant table is not used behind its last row.
            Atom::Within(first, last)
                if first < last
                    && distance <= WIDEST_ROW
                    && self.subject.image.is_constant(first) =>
            {
                atom
            }
            Atom::Within(first, last) => {
                Atom::Within(moved(first)?.min(first), moved(last)?.max(last))
            }
            Atom::Argument(at) => {
                Atom::Argument(at.checked_add((distance as i64).try_into().ok()?)?)
            }
            Atom::Entry(entry) if entry.base != 0 => Atom::Entry(Entry {
                base: moved(entry.base)?,
                ..entry
            }),
            _ if distance == 0 => atom,
            _ => return None,
        })
    }

    /// Whether two addresses are as far apart in the process as they are here.
    fn are_ordered(&self, a: u64, b: u64) -> bool {
        let own = |at: u64| self.subject.image.extern_index(at).is_none();
        space(a) == space(b) && own(a) && own(b)
    }

    /// Numbers that compare as two atoms do, and whether the atoms are known to differ.
    fn comparable(&mut self, x: Atom, y: Atom) -> (Bits, Bits, bool) {
        let (a, b) = (self.absolute(x), self.absolute(y));
        match (x, y) {
            _ if a.is_some() && b.is_some() => {}
            (Atom::Pointer(a), Atom::Pointer(b)) if a == b || self.are_ordered(a, b) => {
                return (Bits::exact(a), Bits::exact(b), false);
            }
            _ => {}
        }
        let small = |bits: Option<Bits>| bits.is_some_and(|bits| bits.most() < NULL_PAGE);
        let side = |own: Option<Bits>, atom, other| match own {
            Some(bits) => bits,
            None if small(other) && self.is_not_null(atom) => Bits::exact(NULL_PAGE),
            None => Bits::UNKNOWN,
        };
        let (a, b) = (side(a, x, b), side(b, y, a));
        (a, b, self.is_unseen(x, y) || self.is_unseen(y, x))
    }

    fn is_not_null(&self, atom: Atom) -> bool {
        let (Atom::Pointer(at) | Atom::Within(at, _)) = atom else {
            return false;
        };
        // A weak import may be absent, unless every C library has it.
        (self.subject.image.extern_index(at)).is_none_or(|index| {
            !matches!(
                self.subject.model(index),
                Model::Unknown | Model::Inert | Model::Hwprobe
            ) || self.subject.is_ifunc(at)
        })
    }

    /// Whether `function` is one whose address `other` cannot be, because it has never escaped.
    fn is_unseen(&mut self, function: Atom, other: Atom) -> bool {
        let (Atom::Pointer(address), Atom::Number(bits)) = (function, other) else {
            return false;
        };
        let code = &self.subject.program.code;
        if bits.as_exact().is_some() || code.starting_at(address).is_none() {
            return false;
        }
        self.depend(address);
        self.search.is_none() && !self.globals.escaped.contains(&address)
    }

    /// The flags that an operation may leave.
    pub fn flags(&mut self, kind: Arithmetic, bits: u8, a: Value, b: Value) -> u16 {
        if let (Atom::Number(x), Atom::Number(y)) = (a.atom, b.atom) {
            let x = x.extend(bits, false);
            return match x.known.count_zeros() {
                1 | 2 => {
                    (x.numbers()).fold(0, |all, x| all | Bits::flags(kind, bits, Bits::exact(x), y))
                }
                _ => Bits::flags(kind, bits, x, y),
            };
        }
        let mut possible = 0;
        for x in self.sets.members(a.atom) {
            for y in self.sets.members(b.atom) {
                let compares =
                    bits >= self.word * 8 && (kind != Arithmetic::Add || y == Atom::ZERO);
                let (x, y, distinct) = match compares {
                    true => self.comparable(x, y),
                    false => {
                        let bits = |atom| self.absolute(atom).unwrap_or(Bits::UNKNOWN);
                        (bits(x), bits(y), false)
                    }
                };
                possible |= Bits::flags(kind, bits, x, y) & !(flags_with(Z) * u16::from(distinct));
            }
        }
        possible
    }

    /// Whether a value may be zero, and whether it may be anything else.
    pub fn zeroness(&mut self, value: Value) -> (bool, bool) {
        let flags = self.flags(Arithmetic::Add, 64, value, Value::exact(0));
        (flags & flags_with(Z) != 0, flags & !flags_with(Z) != 0)
    }
}
