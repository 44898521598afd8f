//! What follows when unknown code gets hold of an address, and when a function is not evaluated.

use std::ops::Range;

use plugsmith_elf::image::THREAD_LOCAL;
use plugsmith_lift::code::Use;

use super::bits::Bits;
use super::machine::{Machine, Root};
use super::state::{Cell, State, bytes};
use super::value::{Atom, CONTEXT, Entry, Region, SAVED, STALE, USED, Value, space};
use crate::program::Callee;

/// No jump table is longer.
const MOST_ENTRIES: usize = 1 << 16;

impl Machine<'_> {
    pub fn lose(&mut self, value: Value) {
        if !value.atom.is_number() {
            self.lost.push(value.atom);
        }
    }

    /// Unknown code gets a register that may hold an argument or a result.
    pub fn hand_over(&mut self, value: Value) {
        if value.is(STALE) || value.atom.is_number() {
            return;
        }
        for atom in self.sets.members(value.atom) {
            match atom {
                // Code that has just tested or set a variable leaves its address lying there.
                Atom::Pointer(at) if value.is(USED) && self.subject.holds_variable(at) => {
                    self.reveal(at..self.subject.object(at).end);
                }
                _ => self.lost.push(atom),
            }
        }
    }

    /// Loses a slot of the stack, or a register that may hold too many things. A variable's address
    /// is there because it was used, and not to be passed on.
    pub fn lose_spilled(&mut self, value: Value) {
        self.hand_over(value.unmarked(STALE).marked(USED));
    }

    /// Lets all that was lost escape.
    pub fn settle(&mut self, state: &mut State) {
        while let Some(atom) = self.lost.pop() {
            match atom {
                Atom::Set(_) => self.lost.extend(self.sets.members(atom)),
                Atom::Pointer(at) if Region::of(at).is_local() => self.escape_local(state, at, at),
                Atom::Within(first, last) if Region::of(first).is_local() => {
                    self.escape_local(state, first, last);
                }
                _ => self.escape(atom),
            }
        }
    }

    /// The bytes of the stack or the heap that a pointer between these addresses gives access to.
    pub fn local_extent(&self, first: u64, last: u64) -> Range<u64> {
        if Region::of(first) != Region::Stack {
            return space(first);
        }
        let owner = self.frames.iter().rev().find(|frame| last < frame.top);
        first..owner.map_or(space(first).end, |frame| frame.top)
    }

    fn escape_local(&mut self, state: &mut State, first: u64, last: u64) {
        let range = self.local_extent(first, last);
        if (state.escaped.iter()).any(|old| old.start <= range.start && range.end <= old.end) {
            return;
        }
        if Region::of(first) != Region::Stack {
            self.publish_fields(state, first);
        } else if first == last && self.frames.iter().any(|it| it.arguments == Some(first)) {
            // This is a `va_list`, through which arguments are only read.
            let cells = state.local.overlapping(&range).iter();
            let passed = cells.take_while(|cell| !cell.value.is(SAVED));
            let others = passed.filter(|cell| cell.value.atom != Atom::Pointer(first));
            return others.for_each(|cell| self.lose_spilled(cell.value));
        }
        self.drop_cells(state, &range);
        state
            .escaped
            .retain(|old| !(range.start <= old.start && old.end <= range.end));
        state.escaped.push(range);
        state.escaped.sort_unstable_by_key(|range| range.start);
    }

    /// Forgets the cells of the stack or the heap that unknown bytes may have replaced.
    pub fn drop_cells(&mut self, state: &mut State, range: &Range<u64>) {
        let cells = state.local.overlapping(range).iter();
        let (saved, dropped): (Vec<Cell>, Vec<Cell>) = cells.partition(|cell| cell.value.is(SAVED));
        dropped
            .iter()
            .for_each(|cell| self.lose_spilled(cell.value));
        state.local.replace(range, &saved);
    }

    /// The bytes of the file that a pointer between these addresses gives access to.
    pub fn extent(&self, first: u64, last: u64) -> Range<u64> {
        match Region::of(first) {
            Region::File => {
                let (start, end) = (self.subject.object(first).start, self.subject.object(last));
                // A loop leaves its pointer just behind its array, where a variable may begin.
                let behind = end.start > first + 16 && self.subject.variables.contains(end.start);
                start..if behind { end.start } else { end.end }
            }
            _ => space(first),
        }
    }

    pub fn escape(&mut self, atom: Atom) {
        let image = self.subject.image;
        match atom {
            _ if self.globals.is_unknown => {}
            Atom::Pointer(at) => self.escape_address(at),
            Atom::Within(first, last) if image.is_code(first) => {
                let functions = [first, last].map(|at| self.subject.function(at));
                functions
                    .into_iter()
                    .flatten()
                    .for_each(|it| self.summarise_later(it));
            }
            Atom::Within(first, last) if image.extern_index(first).is_none() => {
                self.clobber(self.extent(first, last));
            }
            Atom::Entry(entry) if entry.base != 0 => {
                let targets = self.entries(entry).into_iter();
                targets.for_each(|target| self.escape_address(target.1));
            }
            Atom::Entry(entry) if entry.size >= self.word => {
                self.reveal(self.extent(entry.table, entry.table));
            }
            _ => {}
        }
    }

    pub fn escape_address(&mut self, address: u64) {
        let (image, address) = (
            self.subject.image,
            self.subject.program.code.resolve(address),
        );
        let callee = self.subject.program.callee(address);
        self.lead_to(
            callee
                .function()
                .map_or(address, |it| self.subject.start(it)),
        );
        if !self.globals.escaped.insert(address) {
            return;
        }
        let outer = std::mem::replace(&mut self.current, address);
        match callee {
            Callee::Function(_) => {
                self.wake(&(address..address + 1));
                self.enqueue(Root::Code(address));
            }
            Callee::Extern(_) => self.reveal(bytes(address, self.word)),
            Callee::Nothing if image.is_code(address) => {}
            Callee::Nothing => {
                let variable = image.thread_variable(address).map(|_| THREAD_LOCAL);
                let address = variable.unwrap_or(address);
                if Region::of(address) != Region::File {
                    self.clobber(space(address));
                } else if image.is_mapped(address) && !image.is_got(address) {
                    self.clobber(address..self.subject.object(address).end);
                }
            }
        }
        self.current = outer;
    }

    /// Unknown code may read and write these bytes.
    pub fn clobber(&mut self, range: Range<u64>) {
        if !self.subject.is_constant(range.start) {
            for part in self.subject.without_later_variables(range.clone()) {
                for new in self.globals.clobbered.insert(part) {
                    self.wake(&new);
                }
            }
        }
        self.reveal(range);
    }

    /// Unknown code may read these bytes.
    pub fn reveal(&mut self, range: Range<u64>) {
        let image = self.subject.image;
        if let Some(alias) = self.subject.alias_in(&range) {
            self.reveal(range.start..alias);
            return self.reveal((alias + image.word).min(range.end)..range.end);
        }
        let slots = image.pointers_in(range.clone());
        if slots.is_empty() && self.subject.is_constant(range.start) {
            return;
        }
        self.lead_to(range.start);
        let mut found = Vec::new();
        for new in self.globals.revealed.insert(range.clone()) {
            let loaded = (self.globals.loaded.as_ref()).map_or(&[][..], |it| it.overlapping(&new));
            let replaced = |slot: u64| loaded.iter().any(|cell| cell.address == slot);
            let slots = image.pointers_in(new.clone()).iter();
            let first = slots.filter(|slot| !replaced(slot.0) && !image.is_got(slot.0));
            found.extend(first.map(|slot| Atom::Pointer(slot.1)));
            found.extend(loaded.iter().map(|cell| cell.value.atom));
            let written =
                (self.globals.written).range((new.start.saturating_sub(7), 0)..(new.end, 0));
            found.extend(written.map(|(_, value)| value.atom));
        }
        // Tables may point at each other to any depth, so these wait for their turn.
        self.revealed
            .extend(found.into_iter().map(|atom| (range.start, atom)));
    }

    /// Lets what lies in revealed data escape.
    pub fn escape_revealed(&mut self) {
        while let Some((holder, atom)) = self.revealed.pop() {
            self.current = holder;
            self.sets
                .members(atom)
                .into_iter()
                .for_each(|atom| self.escape(atom));
        }
    }

    /// The places and targets of a jump table's entries, up to the next object.
    pub fn entries(&self, entry: Entry) -> Vec<(u64, u64)> {
        let image = self.subject.image;
        let places = self.subject.unnamed(entry.table).step_by(entry.size.into());
        let target = |place: u64| {
            let number = (image.pointer(place)).or(image.number(place, entry.size.into()))?;
            let number = Bits::exact(number)
                .extend(entry.size * 8, entry.signed)
                .value;
            Some((
                place,
                image.wrap(entry.base.wrapping_add(number << entry.shift)),
            ))
        };
        places.take(MOST_ENTRIES).map_while(target).collect()
    }

    pub fn summarise_later(&mut self, function: usize) {
        self.lead_to(self.subject.start(function));
        if self.search.is_none() && self.reach.summarised.insert(function) {
            self.unevaluated.push(function);
            if self.subject.focus.functions.contains(&function) {
                // Its exit no longer holds.
                let start = self.subject.start(function);
                self.wake(&(start..start + 1));
            }
        }
    }

    /// Takes a function to run all of its instructions, and to do anything with what they mention.
    pub fn summarise(&mut self, function: usize) {
        let (subject, image) = (self.subject, self.subject.image);
        let scan = &subject.program.code.functions[function].scan;
        self.current = subject.start(function);
        self.clobber(space(CONTEXT));
        let lacking = scan.features & self.device.absent;
        if !lacking.is_empty() {
            *self.reach.uses.entry(function).or_default() |= lacking - subject.exempt(function);
        }
        for mention in &scan.mentions {
            let (address, width) = (mention.address(), if mention.is_wide() { 16 } else { 8 });
            let is_label = || {
                address != self.current
                    && image.is_code(address)
                    && subject.function(address) == Some(function)
            };
            // A second mention adds only another way there, which waivers alone need.
            if (mention.how() == Use::Take && is_label())
                || (self.waivers.is_none() && !self.mentioned.insert(*mention))
            {
                continue;
            }
            match mention.how() {
                Use::Call | Use::Jump => self.call_later(address),
                Use::Take => self.escape_address(address),
                _ if Region::of(address) != Region::File => self.escape_address(address),
                _ if image.is_code(address) => {}
                _ if image.is_got(address) => {
                    self.escape_address(image.pointer(address).unwrap_or(address));
                }
                _ if image.extern_index(address).is_some() => {}
                Use::Read if image.is_writable(address) => {
                    self.reveal(subject.variable(address, width))
                }
                Use::Read => self.reveal(address..address + width),
                Use::Write => self.clobber(subject.variable(address, width)),
            }
        }
    }

    /// Has code evaluated on its own, with unknown arguments.
    pub fn call_later(&mut self, address: u64) {
        let address = self.subject.program.code.resolve(address);
        match self.subject.program.callee(address) {
            Callee::Function(function) => {
                self.lead_to(self.subject.start(function));
                self.enqueue(Root::Code(address));
            }
            Callee::Extern(_) if self.subject.is_ifunc(address) => self.escape_address(address),
            Callee::Extern(_) => {}
            Callee::Nothing => self.reach.lost |= self.subject.image.is_code(address),
        }
    }
}
