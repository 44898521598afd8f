//! What a branch that goes both ways tells about the register that it tests for zero. Compilers use
//! such a register as the constant.

use plugsmith_lift::exact::ir::{Binary, Flow, Op, Operand, Reg, TEMPORARY, Test, Z};

use super::bits::{Bits, flags_with, mask};
use super::body::Body;
use super::machine::Machine;
use super::state::State;
use super::value::{Atom, CPU, Value};

/// So many instructions may lie between a comparison and its branch.
const FARTHEST: u32 = 4;

impl Machine<'_> {
    /// `states` are those in which the `test` of the step at `index` holds, and in which it fails.
    pub fn learn_zero(
        &mut self,
        body: &Body,
        index: u32,
        test: Test,
        states: &mut [Box<State>; 2],
    ) {
        let is_zero = |state: &State| state.flags & !flags_with(Z) == 0;
        let found = match test {
            Test::Zero(register) => Some(((register, 64), 0)),
            Test::NotZero(register) => Some(((register, 64), 1)),
            Test::Flags(_) => compared(body, index).zip(states.iter().position(|it| is_zero(it))),
        };
        let Some(((register, bits), side)) = found else {
            return;
        };
        let value = states[side].get(register);
        let zero = match value.atom {
            _ if bits >= self.word * 8 => Bits::exact(0),
            Atom::Number(it) => Bits::new(it.known | mask(bits), it.value & !mask(bits)),
            _ => return,
        };
        let marks = value.marks & if zero.as_exact().is_some() { !CPU } else { !0 };
        let atom = Atom::Number(zero);
        states[side].set(
            register,
            Value {
                atom,
                marks,
                ..value
            },
        );
    }
}

/// The register whose low bits are zero exactly if `Z` is set at the step `index`, and how many they are.
fn compared(body: &Body, index: u32) -> Option<(Reg, u8)> {
    let first = body.block(index).first.max(index.saturating_sub(FARTHEST));
    let (before, own) = (
        &body.steps[first as usize..index as usize],
        &body.steps[index as usize],
    );
    // A predicate is tested before its instruction does anything.
    let own = own.instruction.predicate.is_none().then(|| body.ops(own));
    let steps = before.iter().rev();
    let plain = steps
        .take_while(|it| it.instruction.flow == Flow::Next && it.instruction.predicate.is_none());
    let ops = own.into_iter().chain(plain.map(|it| body.ops(it)));
    let mut ops = ops.flat_map(|ops| ops.iter().rev().copied());

    let mut written = Vec::new();
    let (register, bits) = loop {
        match ops.next()? {
            Op::Flags {
                bits,
                a: Operand::Reg(a),
                b: Operand::Imm(0),
                keep,
                forget,
                ..
            } if (keep | forget) & Z == 0 => {
                break (a, bits);
            }
            Op::Store { .. } => {}
            Op::Move(to, _) | Op::Binary { to, .. } | Op::Load { to, .. } => written.push(to),
            _ => return None,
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
