//! How the world outside enters a file: the loader, and the callers of its exports.

use plugsmith_cpu::Arch;
use plugsmith_elf::image::{Extern, Startup};

use super::bits::Bits;
use super::graph::EXIT;
use super::machine::{Machine, OUTSIDE, Refusal, Root};
use super::state::{Cell, State};
use super::value::{Atom, CPU, STACK, STALE, USED, Value};

/// Set in a resolver's first argument on aarch64, where it has a second.
const IFUNC_ARG_HWCAP: u64 = 1 << 62;
/// In bytes.
const TINY_FUNCTION: u64 = 128;

impl Machine<'_> {
    /// Calls `target` from outside. Returns the state after it, if it returns.
    pub fn enter(&mut self, mut state: Box<State>, target: u64) -> Option<Box<State>> {
        state.set(self.convention.stack, Value::pointer(STACK - 4096));
        (self.current, self.allocations, self.consulted) = (OUTSIDE, 0, 0);
        if let Some(search) = &mut self.search {
            (search.branches, search.diverted) = Default::default();
        }
        let address = self.subject.program.code.resolve(target);
        let focus = &self.subject.focus;
        let function = self.subject.function(address);
        // An outline atomic is worth its few steps, however much else has cost.
        if function.is_some_and(|it| {
            self.subject.core.contains(&it) && self.subject.program.size(it) <= TINY_FUNCTION
        }) && self.search.is_none()
        {
            self.budget = self.budget.max(TINY_FUNCTION);
        }
        let selected = |function: &usize| {
            !(self.search.is_some() && focus.catchers.contains(function))
                && (!self.is_short_of_steps() || self.subject.core.contains(function))
                && (self.search.is_some() || self.selected.is_none_or(|it| it.contains(function)))
        };
        let followed = function
            .filter(selected)
            .map(|it| self.follow(&state, it, address, false, false));
        match (followed, function) {
            (Some(Ok(after)), _) => return after,
            (_, Some(function)) => self.summarise_later(function),
            (_, None) => match self.call(state.clone(), Value::pointer(address), false, false) {
                Ok(after) => return after,
                Err(_) => self.escape_address(address),
            },
        }
        self.call_unknown(&mut state);
        Some(state)
    }

    /// Gives an export its arguments. They say nothing of the CPU, unless the file's own code
    /// passes an answer in them.
    pub fn pass_arguments(&self, state: &mut State, export: u64) {
        let function = self.subject.function(export);
        let answers = function.and_then(|it| self.subject.focus.arguments.get(&it).copied());

        for (index, &register) in self.convention.arguments.iter().enumerate().take(8) {
            let value = Value {
                atom: if index == 0 {
                    Atom::Argument(0)
                } else {
                    Atom::UNKNOWN
                },
                marks: CPU * (answers.unwrap_or(0) >> index & 1),
                inputs: 1 << index,
            };
            state.set(register, value);
        }
    }

    /// Lets the caller have what a call returns.
    pub fn hand_back(&mut self, state: &mut State) {
        self.adopt(state, state.get(self.convention.results[0]));
        let [first, second] = self.convention.results.map(|register| state.get(register));
        self.hand_over(first.marked(USED));
        match second.atom {
            // Few exports return a pair. An address that is left there is not for the caller to write to.
            Atom::Pointer(at)
                if second.is(USED) && !second.is(STALE) && matches!(self.root, Root::Export(_)) =>
            {
                self.reveal(at..self.subject.object(at).end);
            }
            _ => self.hand_over(second.marked(USED)),
        }
        self.settle(state);
    }

    /// Runs the resolvers and the constructors in order, and returns the variables after them.
    pub fn start_up(&mut self) -> State {
        let image = self.subject.image;
        let mut world = State::new();
        let mut chosen = rustc_hash::FxHashMap::default();
        for (index, known) in image.externs.iter().enumerate() {
            if let &Extern::Ifunc(resolver) = known {
                let function =
                    *(chosen.entry(resolver)).or_insert_with(|| self.resolve(&mut world, resolver));
                self.put(
                    &mut world,
                    Cell::new(image.extern_address(index), self.word, function),
                );
            }
        }
        let turn = |why: Startup| match why {
            Startup::PreinitArray(_) => Some(0),
            Startup::Init => Some(1),
            Startup::InitArray(_) => Some(2),
            _ => None,
        };
        let mut constructors: Vec<_> = image
            .startup
            .iter()
            .filter(|it| turn(it.0).is_some())
            .collect();
        constructors.sort_by_key(|it| turn(it.0));
        for &(why, address) in constructors {
            self.construct(&mut world, why, address, |_, _| {});
        }
        world
    }

    /// Runs one function for the loader, and returns its result.
    pub fn construct(
        &mut self,
        world: &mut State,
        why: Startup,
        address: u64,
        prepare: impl FnOnce(&mut Self, &mut State),
    ) -> Value {
        if let Some(search) = &mut self.search {
            search.startup = Some(why);
            if search.is_over() {
                return Value::UNKNOWN;
            }
        }
        let mut state = Box::new(world.clone());
        prepare(self, &mut state);
        let Some(mut after) = self.enter(state, address) else {
            // The file cannot be loaded. That is no proof of anything, so the rest runs all the same.
            self.reach.refusal = Refusal::Certain;
            self.disturb(world);
            return Value::UNKNOWN;
        };
        let result = self.outlive(after.get(self.convention.results[0]));
        *world = self.leave_behind(&after);
        self.settle(&mut after);
        result
    }

    fn resolve(&mut self, world: &mut State, resolver: u64) -> Value {
        self.construct(world, Startup::Resolver, resolver, |this, state| {
            let [first, second] = [0, 1].map(|index| this.convention.arguments[index]);
            let [hwcap, hwcap2] = [16, 26].map(|kind| this.auxv(Some(kind)));
            state.set(first, hwcap);
            if this.device.arch == Arch::Aarch64 {
                let flagged =
                    |it: Bits| Bits::new(it.known | IFUNC_ARG_HWCAP, it.value | IFUNC_ARG_HWCAP);
                state.set(first, this.map_bits(hwcap, flagged));
                state.set(second, Value::pointer(STACK));
                for (offset, word) in [(8, hwcap), (16, hwcap2)] {
                    this.put(state, Cell::new(STACK + offset, 8, word));
                }
            }
        })
    }

    /// A state for a call that only may be made.
    pub fn doubtful(mut state: Box<State>) -> Box<State> {
        state.path.doubt_until = Some(EXIT);
        state
    }
}
