//! Turns machine code into [`Op`]s and [`Instruction`]s.
//!
//! Only moves, bit operations, comparisons and plain loads and stores are modelled. Everything else
//! clobbers its destination, which loses knowledge and never invents any.

pub(crate) mod aarch64;
pub(crate) mod arm;
pub(crate) mod encoding;
pub mod ir;
pub(crate) mod riscv;
mod sink;
pub(crate) mod thumb;
pub(crate) mod x86;

use std::ops::{ControlFlow, Range};

use plugsmith_cpu::Arch;

use crate::coarse::ir::{Convention, Instruction, Op};
use plugsmith_elf::image::Image;
pub use sink::Sink;

/// Lifts the instructions that start in `span`, until the sink stops or the bytes end.
pub fn lift(image: &Image<'_>, span: Range<u64>, sink: &mut impl Sink) {
    lift_bytes(image.arch, image.bytes(image.plain(span.start)), span, sink);
}

fn lift_bytes(arch: Arch, bytes: &[u8], span: Range<u64>, sink: &mut impl Sink) {
    let _ = match arch {
        Arch::Aarch64 => aarch64::lift(bytes, span, sink),
        Arch::X86_64 => x86::lift(bytes, span, sink),
        Arch::Arm if span.start & 1 == 1 => thumb::lift(bytes, span, sink),
        Arch::Arm => arm::lift(bytes, span, sink),
        Arch::Riscv64 => riscv::lift(bytes, span, sink),
    };
}

/// Calls `visit` with each instruction of `span` and its operations.
pub fn each(
    image: &Image<'_>,
    span: Range<u64>,
    visit: impl FnMut(&Instruction, &[Op]) -> ControlFlow<()>,
) {
    each_in(
        image.arch,
        image.bytes(image.plain(span.start)),
        span,
        visit,
    );
}

/// The same without an image: `bytes` are those from the start of `span`.
pub fn each_in(
    arch: Arch,
    bytes: &[u8],
    span: Range<u64>,
    visit: impl FnMut(&Instruction, &[Op]) -> ControlFlow<()>,
) {
    struct Gather<F>(Vec<Op>, F);
    impl<F: FnMut(&Instruction, &[Op]) -> ControlFlow<()>> Sink for Gather<F> {
        fn op(&mut self, op: Op) {
            self.0.push(op);
        }
        fn instruction(&mut self, instruction: &Instruction) -> ControlFlow<()> {
            let next = (self.1)(instruction, &self.0);
            self.0.clear();
            next
        }
    }
    lift_bytes(arch, bytes, span, &mut Gather(Vec::new(), visit));
}

pub fn convention(arch: Arch) -> &'static Convention {
    match arch {
        Arch::Aarch64 => &aarch64::CONVENTION,
        Arch::X86_64 => &x86::CONVENTION,
        Arch::Arm => &arm::CONVENTION,
        Arch::Riscv64 => &riscv::CONVENTION,
    }
}
