//! Instructions that require nothing although no guard stands before them, told by their shape.
//!
//! The C++ unwinder's run only for a frame that already uses their feature. The shadow stack's need
//! no rule: `rdssp` and `chkfeat` are probes. `xgetbv` is part of asking the CPU, and so is one use of `lzcnt`.

use std::ops::ControlFlow;

use plugsmith_cpu::{Arch, Feature, FeatureSet, aarch64, arm, riscv, x86};
use plugsmith_decode::Class;
use plugsmith_elf::image::Image;

use crate::program::Program;
use plugsmith_lift::coarse;
use plugsmith_lift::coarse::ir::{Binary, Op, Operand};

/// The unwinder has no more of a feature's instructions in one function, so no larger is looked at.
const MOST_INSTRUCTIONS: u32 = 8;
/// The bytes of one instruction and a return.
const WITH_RETURN: u64 = 8;
const MRS_X16_TPIDR2: u64 = 0xd53b_d0b0;
const SMSTOP_ZA: u64 = 0xd503_447f;

/// The features that `function` uses only in those ways.
pub fn exempt(program: &Program<'_>, index: usize) -> FeatureSet {
    let (image, function) = (&program.image, &program.code.functions[index]);
    let few = |feature: &Feature| {
        function
            .scan
            .counts
            .iter()
            .any(|&(used, count)| used == *feature && count <= MOST_INSTRUCTIONS)
    };
    let mut exempt: FeatureSet = [
        aarch64::SVE,
        aarch64::MEMTAG,
        arm::D32,
        riscv::V,
        x86::XSAVE,
        x86::LZCNT,
    ]
    .into_iter()
    .filter(few)
    .collect();
    if exempt.is_empty() {
        return saves_za(program, index)
            .then_some(aarch64::SME)
            .into_iter()
            .collect();
    }
    let mut asks_for_length = false;
    for span in &function.spans {
        coarse::each(image, span.clone(), |instruction, ops| {
            asks_for_length |= ops.iter().any(is_vector_length);
            if let Class::Needs(features) = instruction.class {
                let word = image
                    .number(image.plain(instruction.address), 4)
                    .unwrap_or(0) as u32;
                let word = if image.plain(instruction.address) == instruction.address {
                    word
                } else {
                    word.rotate_left(16)
                };
                let alone = function.spans.len() == 1 && span.end - span.start <= WITH_RETURN;
                if !has_shape(image.arch, word, alone) && !tries_lzcnt(image, instruction.address) {
                    exempt -= features;
                }
            }
            ControlFlow::Continue(())
        });
    }
    if !asks_for_length {
        exempt.remove(aarch64::SVE);
    }
    exempt
}

/// Whether a function is the one with which LLVM's unwinder saves SME's ZA. It begins by reading
/// `TPIDR2_EL0`, and turns ZA off. Its caller tests a flag in the unwinder's cursor, which no analysis here follows.
fn saves_za(program: &Program<'_>, function: usize) -> bool {
    let (image, start) = (&program.image, program.code.functions[function].start);
    let mut addresses = (start..start + program.size(function)).step_by(4);
    image.arch == Arch::Aarch64
        && image.number(start, 4) == Some(MRS_X16_TPIDR2)
        && program.is_leaf(function)
        && addresses.any(|at| image.number(at, 4) == Some(SMSTOP_ZA))
        && image
            .symbols_at(start)
            .iter()
            .all(|symbol| !symbol.exported)
}

/// Whether the instruction at `address` is `lzcnt` of a register that was just set to zero. An older CPU
/// runs that as `bsr`, which sets other flags, so it is a test for the feature.
fn tries_lzcnt(image: &Image<'_>, address: u64) -> bool {
    image.arch == Arch::X86_64
        && matches!(
            *image.bytes(address.saturating_sub(5)),
            [mov @ 0xb8..=0xbf, 0, 0, 0, 0, 0xf3, 0x0f, 0xbd, operands @ 0xc0..=0xff, ..]
                if mov & 7 == operands & 7
        )
}

/// A comparison with the DWARF number of `VG`, the pseudo-register that holds SVE's vector length.
fn is_vector_length(op: &Op) -> bool {
    matches!(op, Op::Binary(Binary::Compare, _, _, Operand::Imm(46)))
}

/// `alone`: the instruction is all that its function does.
fn has_shape(arch: Arch, word: u32, alone: bool) -> bool {
    match arch {
        // `cntd`; and `stg x, [x]`, which takes the tag off a frame.
        Arch::Aarch64 => {
            word & !0x1f == 0x04e0_e3e0
                || (word & !0x3ff == 0xd920_0800 && word & 31 == word >> 5 & 31)
        }
        // `vldm` and `vstm` of exactly d16 to d31.
        Arch::Arm => alone && word & !0x0010_0000 == 0xecc0_0b20,
        // `csrr x, vlenb`.
        Arch::Riscv64 => word & !0xf80 == 0xc220_2073,
        // `xgetbv`.
        Arch::X86_64 => word & 0xff_ffff == 0xd0_010f,
    }
}
