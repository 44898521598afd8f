//! Loads and stores.
//!
//! Memory is in layers. A state has the cells that its own call wrote. Below them lie the variables
//! as any call may find them, and below those the file.

use std::ops::Range;

use plugsmith_lift::exact::ir::Binary;

use super::bits::{Bits, mask};
use super::machine::{Machine, Root};
use super::state::{Cell, State, bytes};
use super::value::{Atom, Atoms, CONTEXT, CPU, Entry, Region, SAVED, UNWRITTEN, Value};
use super::value::{allocation_start, space};

/// In bytes.
const LARGEST_SETTER: u64 = 128;

impl Machine<'_> {
    pub fn load(&mut self, state: &State, address: Value, size: u8) -> Value {
        if let Atom::Pointer(at) = address.atom {
            return self.read(state, at, size).and(address);
        }
        let mut found = None;
        for atom in self.targets(address) {
            let value = self.load_from(state, atom, size, address);
            found = Some(found.map_or(value, |found| self.join_values(found, value, false)));
        }
        found.unwrap_or(Value::unknown(size)).and(address)
    }

    /// What a pointer may be, but for null, where the path would end.
    pub fn targets(&self, pointer: Value) -> Atoms {
        let mut atoms = self.sets.members(pointer.atom);
        if atoms.len() > 1 {
            atoms.retain(|atom| atom.as_exact().is_none_or(|address| address >= 4096));
            // A pointer that walks an array is not used behind it, where a variable may begin.
            let walks = atoms.clone();
            let is_behind = |at: u64| {
                let passes = |walk: &Atom| matches!(*walk, Atom::Within(first, last) if first + 16 < at && at <= last);
                self.subject.variables.contains(at) && walks.iter().any(passes)
            };
            atoms.retain(|atom| !matches!(*atom, Atom::Pointer(at) if is_behind(at)));
        }
        atoms
    }

    fn load_from(&mut self, state: &State, atom: Atom, size: u8, address: Value) -> Value {
        match atom {
            Atom::Pointer(at) | Atom::Page(at) => return self.read(state, at, size),
            Atom::Argument(offset) if self.is_field(offset.into(), size) => {
                return self.read(state, CONTEXT.wrapping_add_signed(offset.into()), size);
            }
            Atom::Within(first, last) if Region::of(first).is_local() => {
                let extent = self.local_extent(first, last);
                let cells = state.local.overlapping(&extent).iter();
                (cells.filter(|cell| !cell.value.is(SAVED)))
                    .for_each(|cell| self.lose_spilled(cell.value));
            }
            Atom::Within(table, last) if table == last && self.subject.is_constant(table) => {
                let entry = Entry {
                    table,
                    base: 0,
                    size,
                    signed: false,
                    shift: 0,
                };
                return Value::UNKNOWN.with(Atom::Entry(entry));
            }
            Atom::Within(first, last) => self.reveal(self.extent(first, last)),
            Atom::Entry(_) => self.lost.push(atom),
            // The caller's data says nothing of the CPU, unless the file may have left that there.
            _ if address.inputs != 0
                && self.selected.is_none()
                && self.subject.focus.fields.is_empty()
                && !self.subject.leaks =>
            {
                return Value::unknown(size).unmarked(CPU);
            }
            _ => {}
        }
        Value::unknown(size)
    }

    pub fn is_field(&self, offset: i64, size: u8) -> bool {
        let mut fields = self.subject.focus.fields.iter();
        let wanted = bytes(offset as u64, size);
        fields.any(|&(at, size)| at <= wanted.start && wanted.end <= bytes(at, size).end)
    }

    pub fn read(&mut self, state: &State, address: u64, size: u8) -> Value {
        let (range, region) = (bytes(address, size), Region::of(address));
        if region == Region::File && self.subject.is_constant(address) {
            return self.initial(address, size);
        }
        let mut marks = 0;
        if !region.is_local() {
            self.depend(address);
            if self.globals.is_unknown || self.globals.clobbered.overlaps(&range) {
                if self.subject.variables.overlaps(&range) {
                    self.reach.askers.insert(self.current);
                }
                return Value::unknown(size);
            }
            if region == Region::Context || self.subject.variables.overlaps(&range) {
                self.reach.reads_context |= region == Region::Context;
                self.consulted += 1;
                marks = CPU;
            }
        }
        let value = self.peek(state, address, size).unwrap_or_else(|| {
            if !region.is_local() && self.search.is_none() {
                self.stopped = true;
                self.awaited.insert(address);
            }
            Value::unknown(size)
        });
        value.unmarked(UNWRITTEN).marked(marks)
    }

    /// `None` if nothing has been written there.
    pub fn peek(&mut self, state: &State, address: u64, size: u8) -> Option<Value> {
        let cells = state.cells(address).overlapping(&bytes(address, size));
        self.through(cells, address, size, |this| {
            this.below(state, address, size)
        })
    }

    /// What lies at an address, given the cells that overlap it and what is `below` them.
    fn through(
        &mut self,
        cells: &[Cell],
        address: u64,
        size: u8,
        below: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let range = bytes(address, size);
        match cells {
            [] => return below(self),
            [cell] if (cell.address, cell.size) == (address, size) => return Some(cell.value),
            _ => {}
        }
        let part = |cell: &Cell| cell.address.max(address)..cell.bytes().end.min(range.end);
        let covered: u64 = cells.iter().map(part).map(|it| it.end - it.start).sum();
        let mut value = match covered == u64::from(size) {
            true => Value::exact(0),
            false => below(self).unwrap_or(Value::unknown(size)),
        };
        for cell in cells {
            let part = part(cell);
            let (from, to) = ((part.start - cell.address) * 8, (part.start - address) * 8);
            let width = mask((part.end - part.start) as u8 * 8);
            // A slot that held a pointer on one path may hold a shorter number on another.
            let whole = self.map(cell.value, |this, atom| {
                this.lose_spilled(Value::new(atom));
                if atom.is_number() {
                    atom
                } else {
                    Atom::UNKNOWN
                }
            });
            let piece = self.map_bits(whole, |it| {
                Bits::new(
                    !((!it.known >> from & width) << to),
                    (it.value >> from & width) << to,
                )
            });
            let rest = self.map_bits(value, |it| {
                Bits::new(it.known | width << to, it.value & !(width << to))
            });
            value = self.binary(Binary::Or, 64, rest, piece);
        }
        Some(value)
    }

    /// What lies at an address where a state has no cell.
    fn below(&mut self, state: &State, address: u64, size: u8) -> Option<Value> {
        let region = Region::of(address);
        let first = match region {
            _ if region == Region::Stack || state.has_escaped(address) => {
                Some(Value::unknown(size))
            }
            Region::Heap { zeroed } => zeroed.then_some(Value::exact(0)),
            Region::Context if self.search.is_some() => Some(Value::unknown(size)),
            Region::Context => None,
            _ => {
                let loaded = self
                    .globals
                    .loaded
                    .clone()
                    .filter(|_| self.root != Root::Load);
                let cells = loaded
                    .as_ref()
                    .map_or(&[][..], |it| it.overlapping(&bytes(address, size)));
                self.through(cells, address, size, |this| {
                    Some(this.initial(address, size))
                })
            }
        };
        if region.is_local() {
            return first;
        }
        let first = first.map(|value| value.marked(UNWRITTEN));
        match state.disturbed {
            true => self.or_written(first, address, size),
            false => first,
        }
    }

    /// `value`, or anything that any call writes to these bytes.
    pub fn or_written(
        &mut self,
        mut value: Option<Value>,
        address: u64,
        size: u8,
    ) -> Option<Value> {
        self.depend(address);
        let range = bytes(address, size);
        let near = (self.globals.written).range((address.saturating_sub(7), 0)..(range.end, 0));
        let cells = near.map(|(&(at, size), &value)| Cell::new(at, size, value));
        let cells: Vec<_> = cells.filter(|cell| cell.bytes().end > address).collect();
        for cell in cells {
            let old = value;
            let new = self
                .through(&[cell], address, size, |_| old)?
                .marked(UNWRITTEN);
            value = Some(old.map_or(new, |old| self.join_values(old, new, true)));
        }
        value
    }

    /// What the loader puts at an address.
    fn initial(&mut self, address: u64, size: u8) -> Value {
        let image = self.subject.image;
        let near = address.saturating_sub(u64::from(self.word) - 1)..bytes(address, size).end;
        match image.pointers_in(near) {
            // The slots that the loader fills in other ways are not known.
            [] if image.is_got(address) => {
                (image.pointer(address)).map_or(Value::unknown(size), Value::pointer)
            }
            [] => (image.initial(address, size.into())).map_or(Value::unknown(size), |it| {
                Value::new(self.atom(Bits::exact(it)))
            }),
            &[(slot, target)]
                if (slot, size) == (address, self.word)
                    && target != 0
                    && Region::of(target) == Region::File =>
            {
                Value::pointer(target)
            }
            slots => {
                self.lost
                    .extend(slots.iter().map(|slot| Atom::Pointer(slot.1)));
                Value::unknown(size)
            }
        }
    }

    /// `offset` is the constant part of the address.
    pub fn store(
        &mut self,
        state: &mut State,
        address: Value,
        offset: i64,
        size: u8,
        value: Value,
    ) {
        let value = match value.atom {
            _ if size >= 8 => value,
            _ => Value {
                marks: value.marks,
                ..self.extend(value, size * 8, false)
            },
        };
        let targets = self.targets(address);
        for &atom in &targets {
            self.note_field(atom, offset, size, value);
            let at = match atom {
                Atom::Pointer(at) | Atom::Page(at) => at,
                Atom::Argument(offset) if self.overlaps_field(offset.into(), size.into()) => {
                    CONTEXT.wrapping_add_signed(offset.into())
                }
                _ => {
                    self.store_somewhere(state, atom, offset, size, value);
                    continue;
                }
            };
            let old = (targets.len() > 1)
                .then(|| self.peek(state, at, size))
                .flatten();
            let value = old.map_or(value, |old| self.join_values(old, value, true));
            self.write(state, Cell::new(at, size, value));
        }
    }

    fn note_field(&mut self, address: Atom, offset: i64, size: u8, value: Value) {
        if self.selected.is_some() || value.atom == Value::unknown(size).atom {
            return;
        }
        let offset = match address {
            Atom::Pointer(at) if matches!(Region::of(at), Region::Heap { .. }) => {
                at.wrapping_sub(allocation_start(at)) as i64
            }
            Atom::Argument(offset) => offset.into(),
            Atom::Number(_) => offset,
            _ => return,
        };
        // A kernel's results differ between CPUs only because another kernel writes them.
        let program = self.subject.program;
        let is_core = program
            .code
            .starting_at(self.current)
            .is_some_and(|it| self.subject.core.contains(&it));
        let is_answer = self.consulted > 0 && (is_core || !program.is_kernel(self.current));
        let offset = if is_answer { offset } else { -1 };
        let mut atoms = self.sets.members(value.atom);
        atoms.retain(|atom| match *atom {
            Atom::Pointer(at) => Region::of(at) == Region::File,
            atom => atom.is_number(),
        });
        self.reach.fields.insert((offset, size, atoms));
    }

    fn overlaps_field(&self, offset: i64, size: u64) -> bool {
        let (start, end) = (offset.max(0) as u64, (offset as u64).wrapping_add(size));
        let mut fields = self.subject.focus.fields.iter();
        fields.any(|&(at, size)| start < bytes(at, size).end && at < end)
    }

    fn store_somewhere(
        &mut self,
        state: &mut State,
        atom: Atom,
        offset: i64,
        size: u8,
        value: Value,
    ) {
        self.lose(value);
        match atom {
            Atom::Argument(0) => self.adopt(state, value),
            Atom::Number(_) if self.is_field(offset, size) => {
                self.publish_cell(Cell::new(CONTEXT.wrapping_add_signed(offset), size, value));
            }
            _ => self.scramble_at(state, atom, None),
        }
    }

    pub fn write(&mut self, state: &mut State, cell: Cell) {
        let (region, mut value) = (Region::of(cell.address), cell.value);
        if region != Region::Stack {
            value = value.unmarked(SAVED);
        } else if !value.is(SAVED) && self.frames.iter().any(|it| it.sets_jump) {
            // It may be read after `setjmp` has returned again.
            self.lose_spilled(value);
        }
        if region.is_local() && state.has_escaped(cell.address) && !value.is(SAVED) {
            let offset = cell.address.wrapping_sub(allocation_start(cell.address));
            if region != Region::Stack && self.overlaps_field(offset as i64, cell.size.into()) {
                self.publish_cell(Cell::new(CONTEXT.wrapping_add(offset), cell.size, value));
            }
            return self.lose(value);
        }
        let image = self.subject.image;
        if (region == Region::File && !image.is_writable(cell.address))
            || (self.globals.is_unknown && !region.is_local())
        {
            return self.lose(value);
        }

        if self.is_override(cell) {
            self.reach.skips_overrides = true;
            return;
        }
        if self.subject.is_overrun(self.current, &cell.bytes()) {
            return self.lose(value);
        }
        if !region.is_local() && self.search.is_none() {
            self.reach
                .writers
                .extend(self.subject.program.code.starting_at(self.current));
        }
        self.put(state, Cell { value, ..cell });
    }

    /// Whether a small export that has not asked the CPU stores its argument over an answer about it.
    fn is_override(&self, cell: Cell) -> bool {
        let subject = self.subject;
        let is_setter = |start| {
            let function = subject.program.code.starting_at(start);
            function.is_some_and(|it| subject.program.size(it) <= LARGEST_SETTER)
        };
        self.search.is_none()
            && self.root == Root::Export(self.current)
            && self.frames.len() == 1
            && self.consulted == 0
            && cell.value.inputs != 0
            && cell.value.atom.as_exact().is_none()
            && !cell.value.is(CPU)
            && subject.variables.overlaps(&cell.bytes())
            && is_setter(self.current)
    }

    /// Puts a cell into a state, and keeps what it leaves of those that were there.
    pub fn put(&mut self, state: &mut State, cell: Cell) {
        let range = cell.bytes();
        let old = state.cells(cell.address).overlapping(&range);
        let mut rest = |old: &Cell, part: Range<u64>| {
            let size = part.end.checked_sub(part.start).filter(|&size| size > 0)? as u8;
            let numbers = self
                .sets
                .members(old.value.atom)
                .iter()
                .all(|it| it.is_number());
            let value = numbers.then(|| self.through(&[*old], part.start, size, |_| None));
            Some(Cell::new(
                part.start,
                size,
                value.flatten().unwrap_or(Value::unknown(size)),
            ))
        };
        let before = old
            .first()
            .and_then(|old| rest(old, old.address..range.start));
        let after = old
            .last()
            .and_then(|old| rest(old, range.end..old.bytes().end));
        let says_nothing =
            Region::of(cell.address) == Region::Stack && cell.value == Value::unknown(cell.size);
        let cells = [before, Some(cell).filter(|_| !says_nothing), after];
        let cells: smallvec::SmallVec<[Cell; 3]> = cells.into_iter().flatten().collect();
        state.cells_mut(cell.address).replace(&range, &cells);
    }

    /// Writes unknown bytes: this many, or any number.
    pub fn scramble(&mut self, state: &mut State, address: Value, size: Option<u64>) {
        for atom in self.targets(address) {
            self.scramble_at(state, atom, size);
        }
    }

    fn scramble_at(&mut self, state: &mut State, atom: Atom, size: Option<u64>) {
        let (first, last) = match atom {
            Atom::Pointer(at) | Atom::Page(at) => (at, at),
            Atom::Within(first, last) => (first, last),
            Atom::Argument(at) if self.overlaps_field(at.into(), size.unwrap_or(1 << 32)) => {
                return self.clobber(space(CONTEXT));
            }
            _ => return self.lost.push(atom),
        };
        let exact = size.filter(|_| !matches!(atom, Atom::Within(..)));
        let exact = exact.map(|size| first..first.saturating_add(size).min(space(first).end));
        match (Region::of(first), exact) {
            (Region::Stack, Some(range)) => self.drop_cells(state, &range),
            (Region::Stack, None) => {
                let range = self.local_extent(first, last);
                self.drop_cells(state, &range);
                // An index may be negative. What describes the CPU is no array that is written so.
                let deeper = self.frames.iter().find(|frame| frame.top <= first);
                let lower = deeper.map_or(space(first).start, |frame| frame.top)..first;
                let cells = state.local.overlapping(&lower).iter().copied();
                let kept = |cell: &Cell| cell.value.is(CPU | SAVED) || !cell.value.atom.is_number();
                state
                    .local
                    .replace(&lower, &cells.filter(kept).collect::<Vec<_>>());
            }
            (Region::Heap { .. }, _) => self.lost.push(atom),
            (_, Some(range)) => self.clobber(range),
            (_, None) if self.subject.image.extern_index(first).is_some() => {}
            (_, None) => {
                // An array is not written below its start as far as a variable that describes the CPU.
                let extent = self.extent(first, last);
                let below = self.subject.variables.starting_in(extent.start..first);
                let ends = below
                    .map(|variable| variable.end)
                    .filter(|&end| end <= first);
                self.clobber(ends.last().unwrap_or(extent.start)..extent.end);
            }
        }
    }
}
