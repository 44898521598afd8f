//! What a function leaves behind, whatever its arguments are. That stands in for a call which costs
//! too much to follow again, such as one more call of a library's `init_once`.

use super::machine::{Exit, Machine, Root};
use super::state::{Cell, State};
use super::value::{CPU, UNWRITTEN, Value};

impl Machine<'_> {
    /// Records the state after the function at `start` was evaluated with unknown arguments.
    pub fn record_exit(&mut self, start: u64, state: &State) {
        let is_number = |value: &Value| {
            let members = self.sets.members(value.atom);
            members.iter().all(|atom| atom.is_number())
        };
        let plain = |value: Value| Value::new(value.atom).marked(CPU);
        let results = self.convention.results.map(|register| {
            (Some(state.get(register)).filter(is_number)).map_or(Value::UNKNOWN, plain)
        });
        let cells = state.global.all().iter().copied();
        let cells = cells
            .filter(|it| self.subject.variables.overlaps(&it.bytes()) && is_number(&it.value))
            .map(|it| Cell::new(it.address, it.size, plain(it.value)));
        let mut new = Exit {
            results,
            cells: cells.collect(),
            rounds: 0,
        };
        if let Some(old) = self.globals.exits.get(&start).cloned() {
            new = self.widen_exit(&old, &new);
            if new == old {
                return;
            }
            new.rounds += 1;
        }
        self.globals.exits.insert(start, new);
        self.wake(&(start..start + 1));
    }

    fn widen_exit(&mut self, old: &Exit, new: &Exit) -> Exit {
        let mut widen = |a, b| self.widen_value(a, b, old.rounds / 2);
        let results = [0, 1].map(|index| widen(old.results[index], new.results[index]));
        let cells = old.cells.iter().filter_map(|cell| {
            let other = new.cells.iter().find(|it| it.bytes() == cell.bytes())?;
            let value = widen(cell.value, other.value);
            Some(Cell { value, ..*cell })
        });
        Exit {
            results,
            cells: cells.collect(),
            rounds: old.rounds,
        }
    }

    /// Adds what is known of the function at `address` to the state after a call of it that was not
    /// followed. Says whether the call returns. Until it has been seen to, the path waits.
    pub fn apply_exit(&mut self, state: &mut State, address: u64) -> bool {
        let subject = self.subject;
        let is_evaluated = |function: &usize| {
            subject.focus.functions.contains(function) && !self.reach.summarised.contains(function)
        };
        let function = subject.program.code.starting_at(address);
        // An exit takes the variables to be as the constructors leave them.
        if self.search.is_some() || self.root == Root::Load || !function.iter().any(is_evaluated) {
            return true;
        }
        self.depend(address);
        let Some(exit) = self.globals.exits.get(&address).cloned() else {
            return false;
        };
        for (register, value) in self.convention.results.into_iter().zip(exit.results) {
            if value.atom != Value::UNKNOWN.atom {
                self.consulted += 1;
                state.set(register, value);
            }
        }
        for cell in exit.cells {
            let value = cell.value.marked(UNWRITTEN);
            self.put(state, Cell { value, ..cell });
        }
        true
    }
}
