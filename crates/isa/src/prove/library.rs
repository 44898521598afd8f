//! What the C library and the kernel do, where the answer to a probe depends on it.

use plugsmith_cpu::Arch;
use plugsmith_cpu::answers::Word;

use super::bits::Bits;
use super::imports::Model;
use super::machine::{GaveUp, Machine, Root};
use super::state::State;
use super::value::{Atom, ONCE_CALL, Value, allocation};

/// One call from outside follows this many objects on the heap.
const MOST_ALLOCATIONS: u32 = 8;
const SIGILL: u64 = 4;
const AT_HWCAP: u64 = 16;
const AT_HWCAP2: u64 = 26;
const AT_HWCAP3: u64 = 29;
const RISCV_HWPROBE: u64 = 258;
const KEY_IMA_EXT_0: u64 = 4;

impl Machine<'_> {
    /// The state after a call of an import, or `None` if nothing is known of it.
    pub fn call_library(
        &mut self,
        before: &State,
        import: usize,
        repeated: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        let model = self.subject.model(import);
        if model == Model::Unknown {
            return Ok(None);
        }
        let mut state = Box::new(before.clone());
        let arguments = Vec::from_iter(self.convention.arguments.iter().map(|&it| state.get(it)));
        let [first, second, third] = [0, 1, 2].map(|index| arguments[index]);
        let result = match model {
            Model::Unknown | Model::Inert => Value::UNKNOWN,
            Model::Succeeds => Value::exact(0),
            Model::Auxv => self.auxv(first.atom.as_exact()),
            Model::Syscall => self.syscall(&mut state, first, &arguments[1..]),
            Model::Hwprobe => self.hwprobe(&mut state, first, second),
            Model::Setting => {
                self.reach.reads_environment = true;
                Value::exact(0)
            }
            Model::Allocate { zeroed } => self.allocate(zeroed, repeated),
            Model::Copy => {
                self.copy(&mut state, first, second, third.atom.as_exact());
                first
            }
            Model::Fill => {
                self.fill(&mut state, first, second, 1, third.atom.as_exact());
                first
            }
            Model::Once | Model::Thread => {
                let after = match model {
                    Model::Once => self.run_once(state, second, repeated)?,
                    _ => self.run_thread(state, [third, arguments[3]], repeated)?,
                };
                let Some(after) = after else { return Ok(None) };
                state = after;
                Value::exact(0)
            }
            Model::GuardAcquire => Value::exact(1),
            Model::GuardRelease => {
                self.store(&mut state, first, -1, 1, Value::exact(1));
                Value::UNKNOWN
            }
            Model::AtExit(count) => {
                self.register_destructor(&arguments[..count]);
                Value::UNKNOWN
            }
            Model::ThreadVariable => match self.thread_variable(first) {
                Some(variable) => variable,
                None => return Ok(None),
            },
            Model::Signal => self.install_handler(&mut state, first),
            Model::SetJump => self.set_jump(&mut state),
            Model::Start => {
                self.spoil_registers(&mut state);
                (self.call(state, first, false, false)?.iter_mut()).for_each(|it| self.publish(it));
                return Ok(None);
            }
            Model::Open
            | Model::Read
            | Model::ReadItems
            | Model::ReadLine
            | Model::AllocateLine => match self.use_file(&mut state, model, &arguments) {
                Some(result) => result,
                None => return Ok(None),
            },
            Model::Search => self.search_text(&state, first, second),
            Model::Compare { limited } => {
                self.compare_texts(first, second, limited.then_some(third))
            }
            Model::Length => self.text_length(first),
        };
        self.spoil_registers(&mut state);
        state.set(self.convention.results[0], result.with(result.atom));
        Ok(Some(state))
    }

    /// To run an initialiser again changes nothing, but another call may have changed what it set.
    fn run_once(
        &mut self,
        mut state: Box<State>,
        mut function: Value,
        repeated: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        if let Atom::Pointer(at) = function.atom
            && self.subject.image.import(at) == Some("__once_proxy")
        {
            function = self.read(&state, ONCE_CALL, self.word);
        }
        self.spoil_registers(&mut state);
        let mut after = self.call(state, function, repeated, false)?;
        if let Some(after) = after.as_mut().filter(|_| self.search.is_none()) {
            self.disturb(after);
        }
        Ok(after)
    }

    /// `arguments` are a function, and perhaps the object to call it with when the process ends.
    fn register_destructor(&mut self, arguments: &[Value]) {
        if let [first, second] = *arguments
            && let (Atom::Pointer(function), Atom::Pointer(object)) = (first.atom, second.atom)
            && self.is_function(first)
            && self.subject.holds_variable(object)
        {
            return self.enqueue(Root::Final(function, Some(object)));
        }
        arguments.iter().for_each(|&value| self.lose(value));
    }

    /// `setjmp` returns a second time, when the frame may have changed.
    fn set_jump(&mut self, state: &mut State) -> Value {
        self.frames
            .last_mut()
            .into_iter()
            .for_each(|frame| frame.sets_jump = true);
        let stack = state.get(self.convention.stack);
        match stack.atom {
            Atom::Pointer(at) => self.drop_cells(state, &self.local_extent(at, at)),
            _ => self.lose(stack),
        }
        self.call_unknown(state);
        Value::UNKNOWN
    }

    /// In one run of many, a new thread does all of its work at once. A survey takes it for unknown code.
    fn run_thread(
        &mut self,
        mut state: Box<State>,
        [function, argument]: [Value; 2],
        repeated: bool,
    ) -> Result<Option<Box<State>>, GaveUp> {
        if self.search.is_none() {
            return Ok(None);
        }
        self.spoil_registers(&mut state);
        state.set(self.convention.arguments[0], argument);
        self.call(state, function, repeated, false)
    }

    fn install_handler(&mut self, state: &mut State, signal: Value) -> Value {
        // The second call puts back the handler that the first replaced.
        state.path.catches ^= signal.atom.as_exact() == Some(SIGILL);
        self.call_unknown(state);
        Value::UNKNOWN
    }

    pub fn auxv(&mut self, kind: Option<u64>) -> Value {
        let word = match kind.filter(|_| self.device.arch != Arch::X86_64) {
            Some(AT_HWCAP) => 1,
            Some(AT_HWCAP2) => 2,
            Some(AT_HWCAP3) => 3,
            _ => return Value::UNKNOWN,
        };
        self.answer([self
            .device
            .word(Word::Hwcap(word))
            .extend(self.word * 8, false)])
    }

    pub fn syscall(&mut self, state: &mut State, number: Value, arguments: &[Value]) -> Value {
        if self.device.arch == Arch::Riscv64 && number.atom.as_exact() == Some(RISCV_HWPROBE) {
            return self.hwprobe(state, arguments[0], arguments[1]);
        }
        arguments.iter().for_each(|&value| self.lose(value));
        Value::UNKNOWN
    }

    /// Fills the values of `count` pairs. A kernel before Linux 6.4 fails, and leaves them alone.
    fn hwprobe(&mut self, state: &mut State, pairs: Value, count: Value) -> Value {
        let Some(count) = count.atom.as_exact().filter(|&count| count <= 32) else {
            self.scramble(state, pairs, None);
            return Value::UNKNOWN;
        };
        for offset in (0..count as i64).map(|pair| pair * 16) {
            let (key, place) = (self.add(pairs, offset), self.add(pairs, offset + 8));
            let answer = match self.load(state, key, 8).atom.as_exact() {
                Some(KEY_IMA_EXT_0) => self.device.word(Word::Hwprobe),
                _ => Bits::UNKNOWN,
            };
            let answer = self.answer([answer]);
            self.store(state, place, -1, 8, answer);
        }
        match self.search {
            Some(_) => Value::exact(0),
            None => Value::UNKNOWN,
        }
    }

    /// In a loop there would be no end of new objects, so none is followed there.
    fn allocate(&mut self, zeroed: bool, repeated: bool) -> Value {
        if repeated
            || self.allocations >= MOST_ALLOCATIONS
            || self.frames.last().is_some_and(|frame| frame.repeated)
        {
            return Value::UNKNOWN;
        }
        self.allocations += 1;
        let object = Value::pointer(allocation(self.allocations, zeroed));
        match self.search {
            Some(_) => object,
            None => self.join_values(object, Value::exact(0), false),
        }
    }
}
