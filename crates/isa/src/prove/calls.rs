//! Calls: those that are followed into their function, and those that are not.

use plugsmith_cpu::aarch64;
use plugsmith_lift::exact::ir::{Reg, TEMPORARY, VECTOR};

use super::graph::EXIT;
use super::machine::{Frame, GaveUp, Machine};
use super::state::{State, bytes};
use super::value::{Atom, CPU, ONCE_CALL, Region, SAVED, STACK, STALE, USED, Value, space};
use crate::program::{Callee, Ending};

const DEEPEST: usize = 24;
/// A function is followed from its callers until this many steps were spent on it.
const MOST_SPENT: u64 = 4_000;
const MOST_SPENT_IN_CORE: u64 = 60_000;
/// A small function is followed, and so is any in a small file. One that is not large is followed
/// if its arguments may tell it about the CPU.
const SMALL_FUNCTION: u64 = 160;
const LARGE_FUNCTION: u64 = 8 << 10;
const SMALL_FILE: u64 = 32 << 10;
/// It costs less to follow such a function than to take it for unknown.
const TINY_FUNCTION: u64 = 24;
/// So many words above the stack pointer may be arguments.
const STACK_ARGUMENTS: usize = 16;

impl Machine<'_> {
    /// Returns the state after the call, if it returns. `repeated`: it lies in a loop.
    pub fn call(
        &mut self,
        state: Box<State>,
        target: Value,
        repeated: bool,
        tail: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let targets = self.targets(target);
        let doubtful = targets.len() > 1 && target.is(CPU);
        if self.search.is_some() && target.is(CPU) && self.is_function(target) {
            // The file's own code has chosen this function, so no check is left to the caller.
            self.consulted += 1;
        }
        let (doubt, mut after) = (state.path.doubt_until, None::<Box<State>>);
        for &atom in &targets {
            let mut state = state.clone();
            state.path.doubt_until = doubt.or(doubtful.then_some(EXIT));
            if let Some(state) = self.call_one(state, atom, repeated, tail)? {
                match &mut after {
                    Some(others) => self.join(others, &state),
                    None => after = Some(state),
                }
            }
        }
        if let Some(after) = after.as_mut().filter(|_| doubtful) {
            after.path.doubt_until = doubt;
        }
        Ok(after)
    }

    fn call_one(
        &mut self,
        mut state: Box<State>,
        atom: Atom,
        repeated: bool,
        tail: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let (program, result) = (self.subject.program, self.convention.results[0]);
        let Atom::Pointer(address) = atom else {
            // The function of a descriptor of thread-local storage changes one register.
            match self.thread_variable(state.get(result)) {
                Some(variable) => state.set(result, variable),
                None => {
                    self.lost.push(atom);
                    self.call_unknown(&mut state);
                }
            }
            return Ok(Some(state));
        };
        let address = program.code.resolve(address);
        let callee = program.callee(address);
        if let Some(features) = self.subject.predicate(address) {
            self.call_later(address);
            self.call_unknown(&mut state);
            self.consulted += 1;
            // Where the CPU has the features, it is free to say either.
            let absent = self.device.has(features) == Some(false);
            state.set(
                result,
                if absent {
                    Value::exact(0).marked(CPU)
                } else {
                    Value::new(Atom::UNKNOWN)
                },
            );
            return Ok(Some(state));
        }
        match callee {
            Callee::Extern(_) if self.subject.is_ifunc(address) => {
                let chosen = self.read(&state, address, self.word);
                let mut members = self.sets.members(chosen.atom).into_iter();
                if members.all(|it| !matches!(it, Atom::Pointer(at) if self.subject.is_ifunc(program.code.resolve(at)))) {
                    return self.call(state, chosen, repeated, tail);
                }
                self.lose(chosen);
            }
            Callee::Extern(index) => {
                if let Some(after) = self.call_library(&state, index, repeated)? {
                    return Ok(self.unless_ended(after, callee));
                }
            }
            Callee::Function(function) if self.is_worth_following(&state, function) => {
                match self.follow(&state, function, address, repeated, tail) {
                    Ok(after) => return Ok(after),
                    // A call into the caller's own code may be there to change the return address.
                    Err(GaveUp)
                        if self.budget == 0 || self.current == self.subject.start(function) =>
                    {
                        return Err(GaveUp);
                    }
                    Err(GaveUp) => {
                        self.summarise_later(function);
                        self.lose_registers(&state);
                    }
                }
            }
            _ => self.call_later(address),
        }
        self.call_unfollowed(
            &mut state,
            callee.function().filter(|_| atom == Atom::Pointer(address)),
        );
        if !self.apply_exit(&mut state, address) {
            return Ok(None);
        }
        Ok(self.unless_ended(state, callee))
    }

    /// A call that is not followed, of `function` if it goes there directly.
    fn call_unfollowed(&mut self, state: &mut State, function: Option<usize>) {
        let (program, result) = (self.subject.program, self.convention.results[0]);
        // A compiler that knows the callee may keep a value in any register that it leaves alone.
        let is_known =
            |&function: &usize| program.callees(function).all(|it| it.function().is_some());
        let kept = (function.filter(is_known)).map(|_| (state.registers, state.vectors.clone()));
        self.call_unknown(state);
        if let Some((registers, vectors)) = kept {
            vectors
                .iter()
                .flat_map(|it| it.iter())
                .for_each(|&value| self.lose(value));
            let passed = |register| self.convention.arguments.contains(&register);
            let scratch: Vec<_> = self.scratch_registers().filter(|&it| !passed(it)).collect();
            for register in scratch {
                let old = registers[register as usize];
                if register == result && !self.is_function(old) {
                    continue;
                }
                let value = self.join_values(old, Value::UNKNOWN, true);
                state.set(register, value.marked(STALE));
            }
            self.settle(state);
        }
    }

    fn unless_ended(&mut self, state: Box<State>, callee: Callee) -> Option<Box<State>> {
        let ending = self.subject.program.ending(callee);
        if let Some(frame) = self.frames.last_mut() {
            frame.may_throw |= ending == Ending::Elsewhere && state.path.doubt_until.is_some();
        }
        (ending == Ending::Returns).then_some(state)
    }

    pub fn thread_variable(&self, slot: Value) -> Option<Value> {
        let Atom::Pointer(slot) = slot.atom else {
            return None;
        };
        let image = self.subject.image;
        let variable = match image.thread_import(slot) {
            Some("_ZSt11__once_call") => Some(ONCE_CALL),
            Some("_ZSt15__once_callable") => Some(ONCE_CALL + 8),
            _ => image.thread_variable(slot),
        };
        variable.map(Value::pointer)
    }

    fn is_worth_following(&self, state: &State, function: usize) -> bool {
        let (subject, size) = (self.subject, self.subject.program.size(function));
        let (start, focus) = (
            subject.start(function),
            subject.focus.functions.contains(&function),
        );
        let core = self.counts_as_core(state, function);
        let is_tiny = size <= TINY_FUNCTION && subject.program.is_leaf(function);
        let is_core = |frame: &Frame| {
            (subject.program.code.starting_at(frame.function))
                .is_some_and(|it| subject.core.contains(&it))
        };
        // Without optimisation, even an atomic load is a call.
        let serves_core = size <= SMALL_FUNCTION && self.frames.iter().rev().take(3).any(is_core);
        // A kernel's address that is left in a register escapes, unless the callee is seen to ignore it.
        let arguments = || {
            self.convention
                .arguments
                .iter()
                .map(|&it| state.get(it))
                .filter(|it| !it.is(STALE))
        };
        let is_kernel =
            |atom: &Atom| matches!(*atom, Atom::Pointer(at) if subject.program.is_kernel(at));
        let passes_code = arguments().any(|it| self.sets.members(it.atom).iter().any(is_kernel));
        let most = match core {
            // A search has no exits to fall back on.
            true if self.search.is_some() && subject.focus.probers.contains(&function) => {
                4 * MOST_SPENT_IN_CORE
            }
            // What is left of the budget is for each function of the core once.
            true if self.is_short_of_steps() && size > SMALL_FUNCTION => 0,
            true => MOST_SPENT_IN_CORE,
            false if self.is_short_of_steps() => return false,
            false if serves_core || passes_code => MOST_SPENT_IN_CORE,
            false => MOST_SPENT,
        };
        if self.frames.len() >= DEEPEST
            || !(matches!(state.get(self.convention.stack).atom, Atom::Pointer(_))
                || is_tiny && core)
            || self
                .frames
                .iter()
                .filter(|frame| frame.function == start)
                .count()
                > 1
            || self.spent.get(&function).is_some_and(|&spent| spent > most)
            || (self.search.is_some() && subject.focus.catchers.contains(&function))
            || (self.search.is_none()
                && self.reach.summarised.contains(&function)
                && !core
                && !is_tiny)
        {
            return false;
        }
        let telling = |value: Value| match value.atom {
            Atom::Number(bits) => value.is(CPU) && bits.known as u8 != 0,
            Atom::Set(_) => self.sets.members(value.atom).iter().all(|&it| match it {
                Atom::Number(bits) => value.is(CPU) && bits.known as u8 != 0,
                _ => self.is_function(Value::new(it)),
            }),
            Atom::Pointer(at) if Region::of(at).is_local() => {
                let mut cells = state.local.overlapping(&self.local_extent(at, at)).iter();
                cells.any(|cell| {
                    cell.value.is(CPU)
                        && !cell.value.is(SAVED)
                        && cell.value.atom.as_exact().is_some()
                })
            }
            Atom::Pointer(at) => {
                subject.image.is_code(at) || (!value.is(USED) && subject.holds_variable(at))
            }
            _ => false,
        };
        core || serves_core
            || is_tiny
            || state.path.catches
            || ((focus || size <= SMALL_FUNCTION) && self.frames.len() <= 2)
            || subject.image.code_size() <= SMALL_FILE
            || self
                .search
                .as_ref()
                .is_some_and(|search| search.relevant.contains(&function))
            || (size < LARGE_FUNCTION && (passes_code || arguments().any(telling)))
    }

    /// A function that is handed a table of checks deals with the CPU as much as those do.
    pub fn counts_as_core(&self, state: &State, function: usize) -> bool {
        let mut arguments = self.convention.arguments.iter().map(|&it| state.get(it));
        let lists_checks = |value: Value| {
            !value.is(STALE | USED)
                && matches!(value.atom, Atom::Pointer(at) if self.subject.lists_checks(at))
        };
        self.subject.core.contains(&function) || arguments.any(lists_checks)
    }

    fn is_preserved(&self, register: Reg) -> bool {
        register < TEMPORARY && self.convention.preserved >> register & 1 == 1
    }

    fn scratch_registers(&self) -> impl Iterator<Item = Reg> {
        (0..TEMPORARY).filter(|&it| !self.is_preserved(it) && it != self.convention.stack)
    }

    /// Evaluates a callee in its caller's state.
    pub fn follow(
        &mut self,
        caller: &State,
        function: usize,
        address: u64,
        repeated: bool,
        tail: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let stack = self.convention.stack;
        let pointer = match caller.get(stack).atom {
            Atom::Pointer(pointer) => pointer,
            // An accessor needs no more of the stack than a place for its return address.
            _ if self.subject.program.size(function) <= TINY_FUNCTION => space(STACK).start + 4096,
            _ => return Err(GaveUp),
        };
        let top = pointer.wrapping_sub(if tail {
            0
        } else {
            self.convention.stack_arguments as u64
        });
        let mut state = Box::new(caller.clone());
        state.set(stack, Value::pointer(top));
        for register in (0..TEMPORARY).filter(|&it| self.is_preserved(it) && it != stack) {
            state.registers[register as usize].marks |= SAVED;
        }
        Self::drop_stack_below(&mut state, pointer);
        let (outer, start) = (self.frames.last(), self.subject.start(function));
        let frame = Frame {
            function: start,
            top,
            certain: state.path.doubt_until.take().is_none() && outer.is_none_or(|it| it.certain),
            repeated: repeated || outer.is_some_and(|outer| outer.repeated),
            may_throw: false,
            arguments: self.stack_arguments(caller, top),
            sets_jump: false,
        };
        self.lead_to(start);
        self.frames.push(frame);
        let (outer, budget, consulted) = (self.current, self.budget, self.consulted);
        self.current = start;
        let after = self.evaluate(function, address, state);
        self.current = outer;
        let program = self.subject.program;
        if program.code.functions[function].scan.features == aarch64::LSE.into()
            && program.is_leaf(function)
        {
            // An outline atomic tells its caller nothing about the CPU.
            self.consulted = consulted;
        } else if self.consulted != consulted {
            self.reach.askers.insert(start);
        }
        let may_throw = self.frames.pop().is_some_and(|frame| frame.may_throw);
        *self.spent.entry(function).or_default() += budget - self.budget;
        if let Some(outer) = self.frames.last_mut() {
            outer.may_throw |= may_throw
                || (matches!(after, Ok(None))
                    && caller.path.doubt_until.is_some()
                    && self.subject.program.ending(Callee::Function(function)) != Ending::Fatal);
        }
        Ok(after?.map(|mut state| {
            Self::drop_stack_below(&mut state, top);
            self.restore(&mut state, caller, self.consulted != consulted);
            state.path.doubt_until = if may_throw {
                Some(EXIT)
            } else {
                caller.path.doubt_until
            };
            state.path.counted = caller.path.counted;
            state
        }))
    }

    fn stack_arguments(&self, caller: &State, top: u64) -> Option<u64> {
        let start = top.wrapping_add(self.convention.stack_arguments as u64);
        let registers = (0..TEMPORARY).filter(|&it| it != self.convention.stack);
        let cells = caller.local.all().iter().chain(caller.global.all());
        let mut values = (registers.map(|it| caller.get(it))).chain(cells.map(|it| it.value));
        let may_be_there = |atom| match atom {
            Atom::Pointer(at) => at == start,
            Atom::Set(_) => self.sets.members(atom).contains(&Atom::Pointer(start)),
            _ => false,
        };
        (!values.any(|it| may_be_there(it.atom))).then_some(start)
    }

    fn drop_stack_below(state: &mut State, top: u64) {
        let dead = space(top).start..top;
        state.local.replace(&dead, &[]);
        state
            .escaped
            .retain(|range| !dead.contains(&(range.end - 1)));
    }

    /// Gives the caller its registers back. What the callee `consulted` may have decided its result.
    fn restore(&self, state: &mut State, caller: &State, consulted: bool) {
        for (register, (own, &theirs)) in
            (0..).zip(state.registers.iter_mut().zip(&caller.registers))
        {
            if self.convention.results.contains(&register) {
                // A compiler that knows the callee may keep an argument in the second result's register.
                let is_kept =
                    *own == theirs && theirs.inputs != 0 && register != self.convention.results[0];
                own.marks |= if consulted && !is_kept { CPU } else { 0 };
            } else if register == self.convention.stack {
                *own = theirs;
            } else if self.is_preserved(register) {
                // Assembly may return something in any register. Compiled code reloads what it saved.
                *own = if own.is(SAVED) || *own == Value::UNKNOWN {
                    theirs
                } else {
                    *own
                };
            } else if own.atom != theirs.atom {
                own.marks |= STALE;
            }
        }
    }

    /// Unknown code may use any register.
    pub fn lose_registers(&mut self, state: &State) {
        let registers = (0..TEMPORARY).filter(|&it| it != self.convention.stack);
        let values = registers.map(|register| state.get(register));
        let live: Vec<_> = values
            .filter(|it| !it.is(STALE | SAVED) && self.is_function(*it))
            .collect();
        live.into_iter().for_each(|value| self.lose(value));
    }

    /// A call of code that may do anything with its arguments, and with all that has escaped.
    pub fn call_unknown(&mut self, state: &mut State) {
        let arguments = self.convention.arguments.iter().map(|&it| state.get(it));
        arguments.for_each(|value| self.hand_over(value));
        if let Atom::Pointer(mut next) = state.get(self.convention.stack).atom {
            for _ in 0..STACK_ARGUMENTS {
                let cells = state.local.overlapping(&bytes(next, self.word)).iter();
                if cells.clone().any(|cell| cell.value.is(SAVED)) {
                    break;
                }
                cells.for_each(|cell| self.lose_spilled(cell.value));
                next += u64::from(self.word);
            }
        }
        if !state.local.overlapping(&space(ONCE_CALL)).is_empty() {
            self.lose(Value::pointer(ONCE_CALL));
        }
        self.settle(state);
        self.disturb(state);
        self.spoil_registers(state);
    }

    /// Forgets what a call need not preserve.
    pub fn spoil_registers(&mut self, state: &mut State) {
        for register in self.scratch_registers().chain(TEMPORARY..VECTOR) {
            state.set(register, Value::UNKNOWN);
        }
        // Some machines preserve some vector registers.
        let preserves = self.device.arch != plugsmith_cpu::Arch::X86_64;
        let vectors = state.vectors.take().filter(|_| preserves);
        vectors
            .iter()
            .flat_map(|it| &it[8..])
            .for_each(|&value| self.lose(value));
        (state.flags, state.flags_from) = (u16::MAX, Value::UNKNOWN);
        self.settle(state);
    }
}
