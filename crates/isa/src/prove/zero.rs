//! What a branch that goes both ways tells about the register that it tests for zero. Compilers use
//! such a register, or a copy of it, as the constant.

use plugsmith_lift::exact::ir::{Binary, Flow, Op, Operand, Reg, TEMPORARY, Test, Z};

use super::bits::{Bits, flags_with, mask};
use super::body::Body;
use super::machine::Machine;
use super::state::State;
use super::value::{Atom, CPU, Value};

/// So many instructions before a branch are looked at.
const FARTHEST: u32 = 4;

impl Machine<'_> {
    /// `states` are those in which the `test` of the step at `index` holds, and in which it fails.
    pub fn learn_zero(&self, body: &Body, index: u32, test: Test, states: &mut [Box<State>; 2]) {
        let is_zero = |state: &State| state.flags & !flags_with(Z) == 0;
        let found = match test {
            Test::Zero(register) => Some(((register, 64), 0)),
            Test::NotZero(register) => Some(((register, 64), 1)),
            Test::Flags(_) => compared(body, index).zip(states.iter().position(|it| is_zero(it))),
        };
        let Some(((tested, bits), side)) = found else {
            return;
        };
        for register in copies(body, index, tested).chain([tested]) {
            let value = states[side].get(register);
            let zero = match value.atom {
                _ if bits >= self.word * 8 => Bits::exact(0),
                Atom::Number(it) => Bits::new(it.known | mask(bits), it.value & !mask(bits)),
                _ => continue,
            };
            let value = Value {
                atom: Atom::Number(zero),
                ..value
            };
            let is_constant = zero.as_exact().is_some();
            states[side].set(register, value.unmarked(if is_constant { CPU } else { 0 }));
        }
    }
}

/// The operations that always run just before the test of the step at `index`, last first. They end
/// before any that has effects other than on one register, the flags or memory.
fn before(body: &Body, index: u32) -> impl Iterator<Item = Op> {
    let first = body.block(index).first.max(index.saturating_sub(FARTHEST));
    let own = &body.steps[index as usize];
    // A predicate is tested before its instruction does anything.
    let own = own.instruction.predicate.is_none().then_some(own);
    let earlier = body.steps[first as usize..index as usize].iter().rev();
    let earlier = earlier
        .take_while(|it| it.instruction.flow == Flow::Next && it.instruction.predicate.is_none());
    let ops = own
        .into_iter()
        .chain(earlier)
        .flat_map(|it| body.ops(it).iter().rev().copied());
    ops.take_while(|op| result(op).is_some() || matches!(op, Op::Flags { .. } | Op::Store { .. }))
}

fn result(op: &Op) -> Option<Reg> {
    match *op {
        Op::Move(to, _) | Op::Binary { to, .. } | Op::Load { to, .. } => Some(to),
        _ => None,
    }
}

/// The registers to which `register` was just copied, and that still have its value.
fn copies(body: &Body, index: u32, register: Reg) -> impl Iterator<Item = Reg> {
    let mut written = Vec::new();
    let ops = before(body, index).take_while(move |op| result(op) != Some(register));
    ops.filter_map(move |op| {
        let to = result(&op).filter(|to| !written.contains(to))?;
        written.push(to);
        (op == Op::Move(to, Operand::Reg(register))).then_some(to)
    })
}

/// The register whose low bits are zero exactly if `Z` is set at the step `index`, and how many they are.
fn compared(body: &Body, index: u32) -> Option<(Reg, u8)> {
    let (mut ops, mut written) = (before(body, index), Vec::new());
    let (register, bits) = loop {
        match ops.next()? {
            Op::Flags {
                bits,
                a: Operand::Reg(a),
                b: Operand::Imm(0),
                keep,
                forget,
                ..
            } if (keep | forget) & Z == 0 => break (a, bits),
            Op::Flags { .. } => return None,
            op => written.extend(result(&op)),
        }
    };
    // The flags may be set from a temporary, just before which it was copied or computed.
    let register = match ops.next() {
        _ if register < TEMPORARY => register,
        Some(Op::Move(copy, Operand::Reg(from))) if from == register => copy,
        Some(Op::Binary {
            kind: Binary::And,
            to,
            a: Operand::Reg(a),
            b,
            ..
        }) if to == register && b == Operand::Reg(a) => a,
        _ => return None,
    };
    (register < TEMPORARY && !written.contains(&register)).then_some((register, bits))
}
