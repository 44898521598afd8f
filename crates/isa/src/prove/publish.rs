//! What one call leaves for the others: its variables, and the contexts that it hands out.

use super::machine::{Machine, Root};
use super::state::{Cell, State, bytes};
use super::value::{Atom, CONTEXT, CPU, Region, STALE, UNWRITTEN, Value, allocation_start};

/// A state keeps this many variables across unknown code. Of more, it keeps those about the CPU.
const MOST_KEPT: usize = 24;

impl Machine<'_> {
    /// A value as another call sees it, to which this one's stack and heap are unknown.
    pub fn outlive(&mut self, value: Value) -> Value {
        self.map(value, |this, atom| match atom {
            Atom::Pointer(at) | Atom::Within(at, _) if Region::of(at).is_local() => {
                this.lost.push(atom);
                Atom::UNKNOWN
            }
            Atom::Argument(_) => Atom::UNKNOWN,
            _ => atom,
        })
    }

    /// Lets every other call see what this one has written.
    pub fn publish(&mut self, state: &mut State) {
        let cells = state.global.clone();
        for &cell in cells.all().iter().filter(|cell| !cell.value.is(UNWRITTEN)) {
            self.publish_cell(cell);
        }
        self.settle(state);
    }

    pub fn publish_cell(&mut self, cell: Cell) {
        let new = Value {
            inputs: 0,
            ..self.outlive(cell.value)
        };
        if self.search.is_some() {
            return;
        }
        self.reach
            .writers
            .extend(self.subject.program.code.starting_at(self.current));
        let key = (cell.address, cell.size);
        if !matches!(self.root, Root::Export(_)) {
            self.globals.written_inside.insert(key);
        }
        let old = self.globals.written.get(&key).copied();
        let changes = self.changes.entry(cell.address).or_default();
        let rounds = *changes;
        let value = old.map_or(new, |old| self.widen_value(old, new, rounds / 2));
        if old.is_none_or(|old| old.atom != value.atom) {
            self.changes.insert(cell.address, rounds + 1);
            self.globals.written.insert(key, value.unmarked(STALE));
            let near = cell.address.saturating_sub(7)..cell.bytes().end;
            for key in near.flat_map(|address| (1..=8).map(move |size| (address, size))) {
                self.saturated.remove(&key);
            }
            self.wake(&cell.bytes());
        }
        if self.globals.revealed.overlaps(&cell.bytes()) {
            self.lose(new);
        }
    }

    /// Unknown code runs. It sees this call's variables, and may write what any call does.
    pub fn disturb(&mut self, state: &mut State) {
        self.publish(state);
        self.ran_unknown_code = true;
        state.disturbed = true;
        let mut cells = state.global.all().to_vec();
        if cells.len() > MOST_KEPT {
            let subject = self.subject;
            cells.retain(|it| {
                subject.variables.overlaps(&it.bytes()) || subject.is_ifunc(it.address)
            });
        }
        for cell in &mut cells {
            let key = (cell.address, cell.size);
            if self.saturated.get(&key) == Some(&cell.value) {
                continue;
            }
            let own = self.outlive(cell.value).marked(cell.value.marks);
            let value = self.or_written(Some(own), cell.address, cell.size);
            cell.value = value.unwrap_or(own).marked(UNWRITTEN);
            self.saturated.insert(key, cell.value);
        }
        if cells != state.global.all() {
            state.global = cells.into();
        }
        self.settle(state);
    }

    /// The fields that describe the CPU, in the allocation around `address`.
    fn fields(&mut self, state: &State, address: u64) -> Vec<Cell> {
        let fields = self.subject.focus.fields.iter();
        let field = |&(offset, size): &(u64, u8)| {
            let value = self.peek(state, allocation_start(address) + offset, size)?;
            Some(Cell::new(CONTEXT + offset, size, value))
        };
        fields.filter_map(field).collect()
    }

    /// An allocation escapes, so a caller may hand it back as a context.
    pub fn publish_fields(&mut self, state: &State, address: u64) {
        for cell in self.fields(state, address) {
            self.publish_cell(cell);
        }
    }

    /// In a search, the allocation that an export hands out is the context of the next call.
    pub fn adopt(&mut self, state: &mut State, value: Value) {
        if let (Atom::Pointer(address), Some(_)) = (value.atom, &self.search)
            && matches!(Region::of(address), Region::Heap { .. })
        {
            for cell in self.fields(state, address) {
                state
                    .global
                    .replace(&bytes(cell.address, cell.size), &[cell]);
            }
        }
    }

    /// A state's variables, for the next call of a single run. Nothing says that its caller chose
    /// the unknown ones without regard to the CPU.
    pub fn leave_behind(&mut self, state: &State) -> State {
        let mut next = State::new();
        let cells = state.global.all().iter().map(|&cell| {
            let value = self
                .outlive(cell.value)
                .marked(CPU | cell.value.marks & UNWRITTEN);
            Cell::new(cell.address, cell.size, Value { inputs: 0, ..value })
        });
        next.global = cells.collect::<Vec<_>>().into();
        next.disturbed = state.disturbed;
        next
    }
}
