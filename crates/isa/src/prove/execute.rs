//! The effect of one operation on a state.

use plugsmith_cpu::answers::Word;
use plugsmith_cpu::{Arch, Register};
use plugsmith_lift::exact::ir::{
    Binary, Condition, Memory, Op, Operand, Reg, System, TEMPORARY, VECTOR, Z,
};

use super::arithmetic::WIDEST_ROW;
use super::bits::{Bits, free_flags};
use super::body::PAGE;
use super::machine::{GaveUp, Machine};
use super::state::{Cell, State, bytes};
use super::value::{Atom, Atoms, CONTEXT, CPU, Region, SAVED, STALE, UNWRITTEN, USED, Value};

/// So many bytes are copied or filled cell by cell. More become unknown.
const MOST_COPIED: u64 = 1024;
/// A variable with up to this many values is looked at in each of them.
const MOST_CASES: usize = 4;

impl Machine<'_> {
    pub fn operand(&self, state: &State, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => state.get(register),
            Operand::Imm(number) => Value::new(self.atom(Bits::exact(number))),
            Operand::Address(page) if page >> 62 == PAGE >> 62 => {
                Value::new(Atom::Page(page ^ PAGE))
            }
            Operand::Address(address) if Region::of(address) == Region::File => {
                Value::pointer(address)
            }
            Operand::Address(_) | Operand::Unknown => Value::UNKNOWN,
        }
    }

    pub fn add(&mut self, value: Value, distance: i64) -> Value {
        match (value.atom, distance) {
            (Atom::Pointer(_), 0) => value.with(value.atom),
            _ => self.binary(
                Binary::Add,
                self.word * 8,
                value,
                Value::exact(distance as u64),
            ),
        }
    }

    fn address(&mut self, state: &mut State, memory: Memory) -> Value {
        let (bits, base) = (self.word * 8, self.operand(state, memory.base));
        let register = if let Operand::Reg(register) = memory.base {
            Some(register)
        } else {
            None
        };
        for register in register.into_iter().chain(memory.index) {
            if let Atom::Pointer(at) = state.get(register).atom
                && !Region::of(at).is_local()
            {
                let is_table = memory.index.is_some()
                    && self.subject.is_constant(at)
                    && !self.subject.image.is_got(at);
                state.set(
                    register,
                    state
                        .get(register)
                        .marked(if is_table { STALE } else { USED }),
                );
            }
        }
        let Some(index) = memory.index else {
            return self.add(base, memory.offset);
        };
        let offset = Value::new(self.atom(Bits::exact(memory.offset as u64)));
        let base = self.binary(Binary::Add, bits, base, offset);
        let index = self.binary(
            Binary::Shl,
            bits,
            state.get(index),
            Value::exact(memory.scale.into()),
        );
        self.binary(Binary::Add, bits, base, index)
    }

    /// Whether a condition may hold, and whether it may fail.
    pub fn outcomes(state: &State, condition: Condition) -> (bool, bool) {
        (
            state.flags & condition.holds != 0,
            state.flags & condition.fails != 0,
        )
    }

    /// `site` is the instruction's address.
    pub fn execute(&mut self, state: &mut State, op: Op, site: u64) -> Result<(), GaveUp> {
        let (to, mut value) = match op {
            Op::Move(to, from) => (to, self.operand(state, from).unmarked(STALE | SAVED | USED)),
            Op::Binary {
                kind,
                bits,
                to,
                a,
                b,
            } => (to, self.compute(state, kind, bits, to, [a, b])),
            Op::Extend {
                to,
                from,
                bits,
                signed,
            } => (to, self.extend(self.operand(state, from), bits, signed)),
            Op::Select {
                to,
                on,
                then,
                otherwise,
            } => {
                let choices = [then, otherwise].map(|it| self.operand(state, it));
                (to, self.select(state, state.get(on), choices, site))
            }
            Op::Condition(to, condition) => {
                let (holds, fails) = Self::outcomes(state, condition);
                let truth = Bits::truth((holds != fails).then_some(holds));
                (to, state.flags_from.with(Atom::Number(truth)))
            }
            Op::Load { to, from, size } => {
                let address = self.address(state, from);
                (to, self.load(state, address, size))
            }
            Op::Forget { to, from } => {
                let sources = from
                    .into_iter()
                    .flatten()
                    .map(|register| state.get(register));
                sources.for_each(|source| self.lose(source));
                (to, Value::UNKNOWN)
            }
            Op::Read(to, register) => (to, self.system(state, register, site)),
            _ => return self.change(state, op),
        };
        if let (Atom::Within(lowest, _), true) = (value.atom, to == self.convention.stack) {
            value = Value::pointer(lowest & !15);
        }
        state.set(to, value);
        Ok(())
    }

    fn compute(
        &mut self,
        state: &mut State,
        kind: Binary,
        bits: u8,
        to: Reg,
        operands: [Operand; 2],
    ) -> Value {
        let [mut a, b] = operands.map(|it| self.operand(state, it));
        if kind == Binary::Add {
            self.note_row(state, operands[0], b);
            self.note_row(state, operands[1], a);
        }
        // x86 writes a part of a register, whatever was left in the rest.
        let clears_part = matches!(
            b.atom.as_exact().map(|it| !it),
            Some(0xff | 0xff00 | 0xffff)
        );
        let is_partial = (TEMPORARY..VECTOR).contains(&to) && self.device.arch == Arch::X86_64;
        if kind == Binary::And && clears_part && (is_partial || a.is(USED | STALE)) {
            if !is_partial {
                self.hand_over(a);
            }
            a = self.map(a, |_, atom| {
                if atom.is_number() {
                    atom
                } else {
                    Atom::UNKNOWN
                }
            });
        }
        // A bit of an argument may be the caller's way to ask for a kernel.
        let is_option = self.search.is_some()
            && kind == Binary::And
            && a.inputs != 0
            && b.atom.as_exact().is_some_and(|it| it.count_ones() <= 2);
        self.binary(kind, bits, a, b)
            .marked(if is_option { CPU } else { 0 })
    }

    /// The operations that have no single result.
    fn change(&mut self, state: &mut State, op: Op) -> Result<(), GaveUp> {
        match op {
            Op::Flags {
                kind,
                bits,
                a,
                b,
                keep,
                forget,
            } => {
                let (a, b) = (self.operand(state, a), self.operand(state, b));
                let new = free_flags(self.flags(kind, bits, a, b), keep | forget);
                state.flags = new & free_flags(state.flags, !keep);
                // An operation that keeps `Z` only adds a flag to what the last one set.
                let earlier = if keep & Z != 0 { state.flags_from } else { b };
                state.flags_from = a.with(Atom::UNKNOWN).and(b).and(earlier);
                for (pointer, other) in [(a, b), (b, a)] {
                    if other.atom == Atom::UNKNOWN && self.is_function(pointer) {
                        Self::leave_over(state, pointer);
                    }
                }
            }
            Op::FlagsIfZero(register, flags) => {
                let on = state.get(register);
                let (zero, other) = self.zeroness(on);
                state.flags = (state.flags * u16::from(other)) | u16::from(zero) << flags;
                state.flags_from = state.flags_from.and(on);
            }
            Op::Store { value, to, size } => {
                let (address, value) = (self.address(state, to), self.operand(state, value));
                if self.holds_return_address(address) {
                    return Err(GaveUp);
                }
                let offset = if to.index.is_none() { to.offset } else { -1 };
                self.store(state, address, offset, size, value.unmarked(STALE | USED));
            }
            Op::Scramble { to, size } => {
                let address = self.address(state, to);
                self.scramble(state, address, (size > 0).then_some(size.into()));
            }
            Op::Fill {
                to,
                value,
                count,
                size,
            } => {
                let length = state
                    .get(count)
                    .atom
                    .as_exact()
                    .and_then(|it| it.checked_mul(size.into()));
                self.fill(state, state.get(to), state.get(value), size, length);
            }
            Op::Copy {
                to,
                from,
                count,
                size,
            } => {
                let length = state
                    .get(count)
                    .atom
                    .as_exact()
                    .and_then(|it| it.checked_mul(size.into()));
                self.copy(state, state.get(to), state.get(from), length);
            }
            Op::Cpuid => self.cpuid(state),
            Op::Syscall => {
                let arguments = self.convention.arguments.iter().take(6);
                let mut arguments: Vec<_> = arguments.map(|&it| state.get(it)).collect();
                if self.device.arch == Arch::X86_64 {
                    arguments[3] = state.get(10);
                }
                let result = self.syscall(state, state.get(self.convention.syscall), &arguments);
                state.set(self.convention.results[0], result);
            }
            _ => {}
        }
        Ok(())
    }

    fn holds_return_address(&self, address: Value) -> bool {
        let slot = self.frames.last().map(|frame| Atom::Pointer(frame.top));
        self.convention.stack_arguments > 0 && Some(address.atom) == slot
    }

    pub fn is_function(&self, value: Value) -> bool {
        matches!(value.atom, Atom::Pointer(at) if self.subject.image.is_code(at))
    }

    /// Where the CPU picks a row, the register with its table has served its purpose.
    fn note_row(&self, state: &mut State, table: Operand, index: Value) {
        if let Operand::Reg(register) = table
            && let Atom::Pointer(at) = state.get(register).atom
            && (index.is(CPU) || self.consulted > 0)
            && self.subject.is_constant(at)
            && (self.sets.members(index.atom).iter()).all(|it| it.as_exact().is_some())
        {
            state.set(register, state.get(register).marked(STALE));
        }
    }

    /// Marks the copies of a pointer that was only compared, or was not chosen.
    fn leave_over(state: &mut State, pointer: Value) {
        let copies = state
            .registers
            .iter_mut()
            .filter(|it| it.atom == pointer.atom);
        copies.for_each(|copy| copy.marks |= STALE);
    }

    fn select(
        &mut self,
        state: &mut State,
        on: Value,
        [then, otherwise]: [Value; 2],
        site: u64,
    ) -> Value {
        let (chosen, other) = match self.zeroness(on) {
            (true, true) => {
                let holds_flags = |it: &Value| matches!(it.atom, Atom::Pointer(at) if self.subject.holds_variable(at));
                // A choice between two sets of flags leaves the addresses of both lying there.
                if [then, otherwise].iter().any(holds_flags) {
                    for source in [then, otherwise]
                        .into_iter()
                        .filter(|it| !it.atom.is_number())
                    {
                        Self::leave_over(state, source);
                    }
                }
                let either = self.join_values(then, otherwise, on.is(CPU));
                return either.unmarked(STALE | SAVED);
            }
            (true, false) => (otherwise, then),
            (false, _) => (then, otherwise),
        };
        if on.is(CPU) {
            self.note_test(state, site);
        }
        if other.atom != chosen.atom && !other.atom.is_number() {
            Self::leave_over(state, other);
        }
        chosen.with(chosen.atom).marked(on.marks & CPU)
    }

    /// The CPU has decided something at `site`.
    pub fn note_test(&mut self, state: &mut State, site: u64) {
        state.path.test = Some(site);
        if let Some(search) = &mut self.search {
            search.diverted |= state.path.sides;
        }
    }

    /// Where an operation is about to load or compare one of a few values, the states in which it is
    /// each of the others; `state` keeps the first. To follow each on its own shows that
    /// `if (level < 0) level = detect();` leaves no negative level.
    pub fn tell_apart(&mut self, state: &mut State, op: Op) -> Vec<State> {
        let (value, place) = match op {
            Op::Flags {
                a: Operand::Reg(register),
                ..
            } => (state.get(register), Err(register)),
            Op::Load { from, size, .. } => match (self.variable(state, from, size), from.base) {
                (Some(cell), _) => (cell.value, Ok(cell)),
                (None, Operand::Reg(base)) => return self.part_last_row(state, base),
                (None, _) => return Vec::new(),
            },
            _ => return Vec::new(),
        };
        let Atom::Set(_) = value.atom else {
            return Vec::new();
        };
        let members = self.sets.members(value.atom);
        let is_variable = place.is_ok_and(|cell| !Region::of(cell.address).is_local());
        let is_level = || value.is(CPU) && members.iter().all(|it| it.is_number());

        if members.len() > MOST_CASES || !(is_variable || is_level()) {
            return Vec::new();
        }
        let mut others = vec![state.clone(); members.len() - 1];
        for (state, atom) in [state].into_iter().chain(&mut others).zip(members) {
            let value = Value { atom, ..value };
            match place {
                Ok(cell) => self.put(state, Cell { value, ..cell }),
                Err(register) => state.set(register, value),
            }
        }
        others
    }

    /// Where a register points at one of several rows of a constant table, the state in which that is the
    /// table's last. That row ends a loop, which the others do not.
    fn part_last_row(&mut self, state: &mut State, register: Reg) -> Vec<State> {
        let (subject, value) = (self.subject, state.get(register));
        let mut rows = self.sets.members(value.atom);
        let is_last = |at| {
            subject.image.is_constant(at)
                && subject.image.is_writable(at)
                && subject.object(at).end.saturating_sub(at) <= WIDEST_ROW
        };
        match (&rows[..], rows.last()) {
            ([Atom::Pointer(_), _, ..], Some(&atom @ Atom::Pointer(at))) if is_last(at) => {
                let mut other = state.clone();
                other.set(register, Value { atom, ..value });
                rows.pop();
                let atom = self.sets.intern(rows);
                state.set(register, Value { atom, ..value });
                vec![other]
            }
            _ => Vec::new(),
        }
    }

    /// The one place that a load reads, with what it holds.
    fn variable(&mut self, state: &mut State, from: Memory, size: u8) -> Option<Cell> {
        if from.index.is_some() && self.operand(state, from.base).atom != Atom::ThreadPointer {
            return None;
        }
        let address = match self.address(state, from).atom {
            Atom::Pointer(at) if !self.subject.is_constant(at) => at,
            Atom::Argument(offset) if self.is_field(offset.into(), size) => {
                CONTEXT.wrapping_add_signed(offset.into())
            }
            _ => return None,
        };
        let cells = state.cells(address).overlapping(&bytes(address, size));
        let marks = cells
            .iter()
            .fold(UNWRITTEN, |all, cell| all & cell.value.marks);
        Some(Cell::new(
            address,
            size,
            self.read(state, address, size).marked(marks),
        ))
    }

    /// An answer of the device.
    pub fn answer(&mut self, values: impl IntoIterator<Item = Bits>) -> Value {
        self.consulted += 1;
        let atoms: Atoms = values.into_iter().map(Atom::Number).collect();
        self.unite(Value::UNKNOWN, atoms)
    }

    fn system(&mut self, state: &State, register: System, site: u64) -> Value {
        match register {
            System::ThreadPointer => Value::UNKNOWN.with(Atom::ThreadPointer),
            System::Id(number) => {
                let is_certain = self.is_certain(state);
                match &mut self.search {
                    Some(search) => search.id_reads.extend(is_certain.then_some(site)),
                    None => self.reach.reads_ids = true,
                }
                self.answer([self.device.word(Word::Id(number))])
            }
            System::Xcr0 => self.answer([self.device.xcr0()]),
            System::Other => Value::UNKNOWN,
        }
    }

    fn cpuid(&mut self, state: &mut State) {
        const ANSWERS: [(Reg, Register); 4] = [
            (0, Register::Eax),
            (3, Register::Ebx),
            (1, Register::Ecx),
            (2, Register::Edx),
        ];
        let number = |atom: Atom| match atom {
            Atom::Number(bits) => bits.extend(32, false).as_exact().map(|it| it as u32),
            _ => None,
        };
        let (leaves, subleaf) = (
            self.sets.members(state.get(0).atom),
            number(state.get(1).atom),
        );
        for (to, register) in ANSWERS {
            let answers = leaves.iter().flat_map(|&leaf| match number(leaf) {
                Some(leaf) => self.device.cpuid(leaf, subleaf, register),
                None => vec![Bits::UNKNOWN.extend(32, false)],
            });
            let answer = self.answer(answers.collect::<Vec<_>>());
            state.set(to, answer);
        }
    }

    /// The pieces of `length` bytes, each no longer than `most`, if they are few enough to follow.
    fn pieces(
        to: Value,
        length: Option<u64>,
        most: u8,
    ) -> Option<impl Iterator<Item = (i64, u8)> + use<>> {
        let known = matches!(to.atom, Atom::Pointer(_) | Atom::Set(_) | Atom::Argument(_));
        let length = length.filter(|&length| known && length <= MOST_COPIED)?;
        let offsets = (0..length).step_by(most.into());
        Some(offsets.map(move |offset| (offset as i64, (length - offset).min(most.into()) as u8)))
    }

    /// Repeats the low `size` bytes of a value.
    pub fn fill(
        &mut self,
        state: &mut State,
        to: Value,
        value: Value,
        size: u8,
        length: Option<u64>,
    ) {
        let Some(pieces) = Self::pieces(to, length, self.word.max(size)) else {
            self.lose(value);
            return self.scramble(state, to, length);
        };
        let mut pattern = self.extend(value, size * 8, false);
        if size < 8 {
            let ones = Value::exact(u64::MAX / super::bits::mask(size * 8));
            pattern = self.binary(Binary::Mul, 64, pattern, ones);
        }
        for (offset, size) in pieces {
            let place = self.add(to, offset);
            self.store(state, place, -1, size, pattern);
        }
    }

    pub fn copy(&mut self, state: &mut State, to: Value, from: Value, length: Option<u64>) {
        let Some(pieces) = Self::pieces(to, length, self.word) else {
            // Whatever lies in the source may now lie anywhere.
            let anywhere = self.binary(Binary::Add, self.word * 8, from, Value::UNKNOWN);
            let held = self.load(state, anywhere, self.word);
            self.lose(held);
            return self.scramble(state, to, length);
        };
        let read = |(offset, size)| {
            let source = self.add(from, offset);
            (offset, size, self.load(state, source, size))
        };
        for (offset, size, value) in pieces.map(read).collect::<Vec<_>>() {
            let place = self.add(to, offset);
            self.store(state, place, -1, size, value.unmarked(SAVED));
        }
    }
}
