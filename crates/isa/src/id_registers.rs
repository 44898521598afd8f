//! Reads of aarch64's ID registers, which trap unless the kernel emulates them.

use plugsmith_cpu::{Arch, Cpu, aarch64};
use plugsmith_lift::coarse::ir::Instruction;

use crate::prove::{Focus, Prover, Subject};
use crate::symbolizer::Symbolizer;
use crate::{Predicate, Request, Site};

/// `mrs` of `MIDR_EL1` or of another register of its space, and the bits that say so.
const READ: u64 = 0xd538_0000;
const MASK: u64 = 0xffff_f000;

/// A kernel that shows `dotprod` is later than the emulation.
pub fn may_trap(cpu: &Cpu) -> bool {
    cpu.arch() == Arch::Aarch64 && !cpu.features().contains(aarch64::DOTPROD)
}

/// The first read in each function in which a run comes to one where `HWCAP_CPUID` is clear.
pub fn unguarded(symbolizer: &Symbolizer<'_>, focus: &Focus, request: &Request<'_>) -> Vec<Site> {
    if !may_trap(request.cpu) {
        return Vec::new();
    }
    let mut readers = readers(symbolizer, focus);
    if readers.is_empty() {
        return Vec::new();
    }
    let subject = Subject::new(symbolizer.program, focus.clone(), request.predicates);
    let functions = readers.iter().map(|it| it.0).collect();
    let reached = Prover::new(subject).id_readers(request.cpu, functions);
    readers.retain(|it| reached.contains(&it.0));
    readers
        .iter()
        .map(|(function, at)| symbolizer.site(*function, at))
        .collect()
}

/// Whether [`unguarded`] may find a read for any of `cpus`. One evaluation serves for them all.
pub fn may_be_unguarded(
    symbolizer: &Symbolizer<'_>,
    focus: Focus,
    cpus: &[&Cpu],
    predicates: &[Predicate],
) -> bool {
    let cpus: Vec<&Cpu> = cpus.iter().copied().filter(|cpu| may_trap(cpu)).collect();
    if cpus.is_empty() {
        return false;
    }
    let readers = readers(symbolizer, &focus);
    !readers.is_empty()
        && Prover::new(Subject::new(symbolizer.program, focus, predicates))
            .may_read_ids(&cpus, readers.iter().map(|it| it.0))
}

/// The functions that have such a read, each with its first.
fn readers(symbolizer: &Symbolizer<'_>, focus: &Focus) -> Vec<(usize, Instruction)> {
    let program = symbolizer.program;
    let is_read = |it: &Instruction| {
        (program.image.number(it.address, 4)).is_some_and(|word| word & MASK == READ)
    };
    let first = |&function: &usize| {
        let spans = &program.code.functions[function].spans;
        Some((function, symbolizer.find(spans, is_read)?))
    };
    // A function that catches the signal may read what it likes.
    let probers = focus.probers.difference(&focus.catchers);
    let mut readers: Vec<_> = probers.filter_map(first).collect();
    readers.sort_unstable_by_key(|it| it.0);
    readers
}
