//! The evaluation of one call: its blocks in order, its branches and its loops.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::rc::Rc;

use plugsmith_cpu::{Arch, FeatureSet};
use plugsmith_decode::Class;
use plugsmith_lift::exact::ir::{Flow, Operand, Test};
use rustc_hash::FxHashMap;

use super::body::{Body, Step};
use super::graph::EXIT;
use super::machine::{Crash, GaveUp, Machine, Refusal};
use super::state::State;
use super::value::{Atom, CPU, Entry, STALE, Value};
use crate::program::Callee;

/// One call may take this many steps of its own, and this many for each of its instructions.
const LEAST_STEPS: u64 = 2_000;
const LEAST_STEPS_IN_CORE: u64 = 30_000;
const STEPS_PER_INSTRUCTION: u64 = 24;
/// Loops whose end is known are followed turn by turn, for this many turns in one call.
const MOST_TURNS: u32 = 16;
const MOST_TURNS_IN_CORE: u32 = 256;
/// Cases are told apart until this many wait in one block.
const MOST_FORKS: usize = 8;
/// And until one call has made this many.
const MOST_SPLITS: u32 = 8;
const MOST_SPLITS_IN_CORE: u32 = 48;

/// A state, with the step and the operation at which it goes on.
type Fork = (u32, Option<usize>, Box<State>);

struct Call {
    body: Rc<Body>,
    /// By rank and step.
    pending: BTreeMap<(u32, u32), Box<State>>,
    /// At the head of each loop, all that has come back to it, and how often that has grown.
    heads: FxHashMap<u32, (Box<State>, u32)>,
    forks: Vec<Fork>,
    returned: Option<Box<State>>,
    steps: u64,
    /// So many of the steps are kept for loops to settle.
    reserve: u64,
    turns: u32,
    splits: u32,
}

impl Machine<'_> {
    /// Evaluates the code at `address`, in the frame on top. Returns the state after it, if it returns.
    pub fn evaluate(
        &mut self,
        function: usize,
        address: u64,
        state: Box<State>,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let body = self.subject.body(function).ok_or(GaveUp)?;
        let first = body.index(address).ok_or(GaveUp)?;
        let core = self.counts_as_core(&state, function);
        let steps = if core {
            LEAST_STEPS_IN_CORE
        } else {
            LEAST_STEPS
        } + STEPS_PER_INSTRUCTION * body.steps.len() as u64;
        let mut call = Call {
            pending: [((body.block(first).rank, first), state)].into(),
            heads: FxHashMap::default(),
            forks: Vec::new(),
            returned: None,
            steps,
            reserve: steps / 4 * 3,
            turns: if core { MOST_TURNS_IN_CORE } else { MOST_TURNS },
            splits: if core {
                MOST_SPLITS_IN_CORE
            } else {
                MOST_SPLITS
            },
            body,
        };
        while let Some(((_, index), mut state)) = call.pending.pop_first() {
            let block = call.body.steps[index as usize].block;
            state.path.doubt_until.take_if(|until| *until == block);
            call.forks.push((index, None, state));
            while let Some(fork) = call.forks.pop() {
                self.run(&mut call, fork)?;
            }
        }
        Ok(call.returned)
    }

    /// Follows one state to the end of its block.
    fn run(
        &mut self,
        call: &mut Call,
        (mut index, mut resumed, mut state): Fork,
    ) -> Result<(), GaveUp> {
        let body = call.body.clone();
        loop {
            let step = &body.steps[index as usize];
            call.steps = call.steps.checked_sub(1).ok_or(GaveUp)?;
            self.budget = self.budget.checked_sub(1).ok_or(GaveUp)?;
            let mut goes_on = Some(state);
            if let (Some(condition), None) = (step.instruction.predicate, resumed) {
                let [runs, skips] = self.split(call, index, Test::Flags(condition), goes_on);
                call.forks.extend(runs.map(|state| (index, Some(0), state)));
                goes_on = skips;
            } else if let Some(mut state) = goes_on.take() {
                self.perform(call, index, resumed.take().unwrap_or(0), &mut state)?;
                if !std::mem::take(&mut self.stopped) {
                    goes_on = self.leave(call, index, state)?;
                }
            }
            let Some(next) = goes_on else { return Ok(()) };
            state = next;
            match body.after(index) {
                Some(next) if next == index + 1 && body.block(next).first != next => index = next,
                Some(next) => {
                    self.go(call, index, next, state);
                    return Ok(());
                }
                // What follows a call that does not return is another function.
                None if body.ends_in_call(index) => {
                    self.publish(&mut state);
                    return Ok(());
                }
                None => {
                    return self.jump(call, index, Value::pointer(step.instruction.end()), state);
                }
            }
        }
    }

    fn perform(
        &mut self,
        call: &mut Call,
        index: u32,
        first: usize,
        state: &mut Box<State>,
    ) -> Result<(), GaveUp> {
        let body = call.body.clone();
        let step = &body.steps[index as usize];
        match step.instruction.class {
            Class::Needs(features) if features.intersects(self.device.absent) => {
                if state.path.catches {
                    // The handler runs. If it jumps back, the path goes on from that `setjmp`.
                    self.disturb(state);
                    if self.frames.iter().any(|frame| frame.sets_jump) {
                        self.stopped = true;
                        return Ok(());
                    }
                }
                self.note_use(state, step, features);
            }
            Class::Unknown => return Err(GaveUp),
            _ => {}
        }
        for (place, &op) in body.ops(step).iter().enumerate().skip(first) {
            // In a search, a value that is one of several is no certain one.
            if self.search.is_none() && call.forks.len() < MOST_FORKS && call.splits > 0 {
                for mut fork in self.tell_apart(state, op) {
                    call.splits = call.splits.saturating_sub(1);
                    self.execute(&mut fork, op, step.instruction.address)?;
                    call.forks.push((index, Some(place + 1), fork.into()));
                }
            }
            self.execute(state, op, step.instruction.address)?;
        }
        self.settle(state);
        Ok(())
    }

    pub fn is_certain(&self, state: &State) -> bool {
        state.path.doubt_until.is_none() && self.frames.last().is_some_and(|frame| frame.certain)
    }

    fn note_use(&mut self, state: &State, step: &Step, features: FeatureSet) {
        let (function, site) = (step.function as usize, step.instruction.address);
        let lacking = (features & self.device.absent) - self.subject.exempt(function);
        let certain = self.is_certain(state);
        let Some(search) = &mut self.search else {
            *self.reach.uses.entry(function).or_default() |= lacking;
            for feature in lacking.iter() {
                self.reach.sites.entry((function, feature)).or_insert(site);
            }
            return self.lead_to(self.subject.start(function));
        };
        for feature in (lacking & search.wanted).iter().filter(|_| certain) {
            let calls: Vec<u64> = self.frames.iter().map(|frame| frame.function).collect();
            if self
                .waivers
                .is_some_and(|waived| calls.iter().any(|&it| waived(feature, it)))
            {
                continue;
            }
            search.wanted.remove(feature);
            let crash = Crash {
                startup: search.startup,
                calls,
                site,
                test: state.path.test,
                after: search.after,
                is_tested: state.path.test.or(search.after).is_some()
                    || (self.consulted > 0 && self.selected.is_none()),
            };
            search.crashes.insert(feature, crash);
        }
    }

    /// Follows an instruction's flow of control. Returns the state for the next instruction.
    fn leave(
        &mut self,
        call: &mut Call,
        index: u32,
        state: Box<State>,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let instruction = call.body.steps[index as usize].instruction;
        let [taken, skipped] = match instruction.test {
            _ if instruction.flow == Flow::Next => return Ok(Some(state)),
            Some(test) => self.split(call, index, test, Some(state)),
            None => [Some(state), None],
        };
        let Some(mut state) = taken else {
            return Ok(skipped);
        };
        match instruction.flow {
            Flow::Jump(target) => self.jump(call, index, self.operand(&state, target), state)?,
            Flow::Return => self.finish(call, state),
            Flow::Call(target) => {
                let after = self.call_from(call, index, self.operand(&state, target), state)?;
                call.forks
                    .extend(skipped.map(|state| (index, Some(usize::MAX), state)));
                return Ok(after);
            }
            Flow::Trap | Flow::Next => self.publish(&mut state),
        }
        Ok(skipped)
    }

    fn call_from(
        &mut self,
        call: &mut Call,
        index: u32,
        target: Value,
        state: Box<State>,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let pad = call.body.pad(&call.body.steps[index as usize].instruction);
        let pad = pad.filter(|_| self.search.is_none());
        let before = pad.map(|_| state.clone());
        let after = self.call(state, target, call.body.block(index).depth > 0, false)?;
        if let Some((pad, mut thrown)) = pad.zip(before) {
            after.iter().for_each(|after| self.join(&mut thrown, after));
            self.disturb(&mut thrown);
            self.spoil_registers(&mut thrown);
            self.go(call, index, call.body.index(pad).ok_or(GaveUp)?, thrown);
        }
        Ok(after)
    }

    fn finish(&mut self, call: &mut Call, state: Box<State>) {
        match &mut call.returned {
            Some(others) => self.join(others, &state),
            None => call.returned = Some(state),
        }
    }

    /// The states in which a test holds, and in which it fails.
    fn split(
        &mut self,
        call: &Call,
        index: u32,
        test: Test,
        state: Option<Box<State>>,
    ) -> [Option<Box<State>>; 2] {
        let Some(mut state) = state else {
            return [None, None];
        };
        let (on, (holds, fails)) = match test {
            Test::Flags(condition) => (state.flags_from, Self::outcomes(&state, condition)),
            Test::Zero(register) => (state.get(register), self.zeroness(state.get(register))),
            Test::NotZero(register) => {
                let (zero, other) = self.zeroness(state.get(register));
                (state.get(register), (other, zero))
            }
        };
        if holds != fails {
            self.note_decision(call, index, holds, on, &mut state);
            return if holds {
                [Some(state), None]
            } else {
                [None, Some(state)]
            };
        }
        let sides = self.note_choice(call, index, on, &mut state);
        let mut states = [state.clone(), state];
        if let Test::Flags(condition) = test {
            states[0].flags &= condition.holds;
            states[1].flags &= condition.fails;
        }
        self.learn_zero(&call.body, index, test, &mut states);
        states[0].path.sides = states[0].path.sides & !(sides << 1) | sides;
        states[1].path.sides = states[1].path.sides & !sides | sides << 1;
        states.map(Some)
    }

    /// A known value has decided a branch.
    fn note_decision(
        &mut self,
        call: &Call,
        index: u32,
        taken: bool,
        on: Value,
        state: &mut State,
    ) {
        let (body, instruction) = (&call.body, call.body.steps[index as usize].instruction);
        if on.is(CPU) {
            self.note_test(state, instruction.address);
        }
        let Flow::Jump(Operand::Address(target)) = instruction.flow else {
            return;
        };
        let (target, next) = (body.index(target), body.after(index));
        let (chosen, other) = if taken {
            (target, next)
        } else {
            (next, target)
        };
        // The kernel that the other arm would have called was loaded in vain.
        if let Some(register) = other.filter(|_| on.is(CPU)).and_then(|it| body.target(it)) {
            state.set(register, state.get(register).marked(STALE));
        }
        let (chosen, other) = (
            chosen.map(|it| body.block(it)),
            other.map(|it| body.block(it)),
        );
        state.path.counted |= other.is_none_or(|other| other.depth < body.block(index).depth);
        if let Some(chosen) = chosen.filter(|it| on.is(CPU) && !it.returns)
            && other.is_none_or(|other| other.returns)
        {
            self.note_refusal(chosen.leaves);
        }
    }

    /// A test of the CPU has chosen an arm that does not return: it `throws`, or else ends the process.
    fn note_refusal(&mut self, throws: bool) {
        let subject = self.subject;
        let functions = self.frames.iter().map(|frame| frame.function);
        let mut bodies = functions.filter_map(|start| subject.body(subject.function(start)?));
        let refusal = match throws {
            true if bodies.any(|body| body.catches()) => Refusal::None,
            true if subject.has_handlers() => Refusal::Possible,
            _ => Refusal::Certain,
        };
        self.reach.refusal = self.reach.refusal.max(refusal);
    }

    /// A branch goes both ways. Returns the bit for its first side, if the sides are recorded.
    fn note_choice(&mut self, call: &Call, index: u32, on: Value, state: &mut State) -> u64 {
        let Some(search) = &mut self.search else {
            return 0;
        };
        let address = call.body.steps[index as usize].instruction.address;
        // After `if (wide && !has_avx2()) return;`, a second test of `wide` is not free.
        let related = (0..)
            .zip(&search.branches)
            .filter(|(_, it)| it.1 & on.inputs != 0);
        let related = related.fold(0_u64, |all, (number, _)| all | 3 << (2 * number));
        let known = search.branches.iter().position(|it| it.0 == address);
        let number = known.unwrap_or(search.branches.len());
        if on.is(CPU) || related & search.diverted & !state.path.sides != 0 || number >= 32 {
            state
                .path
                .doubt_until
                .get_or_insert_with(|| call.body.meeting(index));
            return 0;
        }
        search
            .branches
            .extend(known.is_none().then_some((address, on.inputs)));
        1 << (2 * number)
    }

    fn jump(
        &mut self,
        call: &mut Call,
        index: u32,
        target: Value,
        mut state: Box<State>,
    ) -> Result<(), GaveUp> {
        let (body, image) = (call.body.clone(), self.subject.image);
        if let Atom::Pointer(address) = target.atom
            && let Some(to) = body.index(address)
        {
            self.go(call, index, to, state);
            return Ok(());
        }
        let targets = self.targets(target);
        if target.is(CPU) && !matches!(targets[..], [Atom::Pointer(_)]) {
            state.path.doubt_until.get_or_insert(EXIT);
        }
        for &atom in &targets {
            match atom {
                Atom::Pointer(address) if body.index(address).is_some() => {
                    self.jump(call, index, Value::pointer(address), state.clone())?;
                }
                Atom::Entry(entry) if self.switch(call, index, entry, &state) => {}
                Atom::Within(address, _) if image.is_code(address) => return Err(GaveUp),
                // An index that a comparison has ruled out may lie beyond its table.
                Atom::Pointer(address) if targets.len() > 1 && !self.is_callable(address) => {}
                _ => {
                    let repeated = body.block(index).depth > 0;
                    let after = self.call(state.clone(), target.with(atom), repeated, true)?;
                    after.into_iter().for_each(|after| self.finish(call, after));
                }
            }
        }
        Ok(())
    }

    fn is_callable(&self, address: u64) -> bool {
        let program = self.subject.program;
        // A cold part that only a table leads to is not yet part of the body.
        let cold = |function| {
            !program.is_entry(function)
                && program.callers(Callee::Function(function)).next().is_none()
        };
        program.code.starting_at(address).is_some()
            || program
                .image
                .extern_index(program.code.resolve(address))
                .is_some()
            || self.subject.function(address).is_some_and(cold)
    }

    /// Goes to every case of a jump table. Says whether it was one.
    fn switch(&mut self, call: &mut Call, index: u32, entry: Entry, state: &State) -> bool {
        let body = call.body.clone();
        let thumb = u64::from(self.device.arch == Arch::Arm);
        // A table that lies in the code ends where the instructions go on.
        let is_data = |place: u64| body.index(place).or(body.index(place | thumb)).is_none();
        let entries = self
            .entries(entry)
            .into_iter()
            .take_while(|it| is_data(it.0));
        let mut targets: Vec<u64> = entries.map(|entry| entry.1).collect();
        self.budget = self.budget.saturating_sub(targets.len() as u64);
        targets.sort_unstable();
        targets.dedup();
        if targets.iter().all(|&target| body.index(target).is_none()) {
            return false;
        }
        for target in targets {
            match body.index(target) {
                Some(to) => self.go(call, index, to, Box::new(state.clone())),
                None if self.is_callable(target) => {
                    let mut state = Box::new(state.clone());
                    self.lose_registers(&state);
                    self.call_later(target);
                    self.call_unknown(&mut state);
                    self.finish(call, state);
                }
                None => {}
            }
        }
        true
    }

    /// Hands a state from the step `from` to the step `to`.
    fn go(&mut self, call: &mut Call, from: u32, to: u32, mut state: Box<State>) {
        let key = (call.body.block(to).rank, to);
        if key <= (call.body.block(from).rank, from) {
            if std::mem::take(&mut state.path.counted)
                && call.turns > 0
                && call.steps > call.reserve
            {
                call.turns -= 1;
                // The loops inside start afresh in each turn.
                call.heads
                    .retain(|&head, _| call.body.block(head).rank <= key.0);
            } else if let Some((head, rounds)) = call.heads.get_mut(&to) {
                let before = head.clone();
                self.widen(head, &state, *rounds);
                if *head == before {
                    return;
                }
                *rounds += 1;
                state = head.clone();
            } else {
                call.heads.insert(to, (state.clone(), 0));
            }
        }
        match call.pending.entry(key) {
            Slot::Occupied(mut slot) => self.join(slot.get_mut(), &state),
            Slot::Vacant(slot) => drop(slot.insert(state)),
        }
    }
}
