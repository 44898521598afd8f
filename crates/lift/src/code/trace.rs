//! Finds a function's instructions by following its branches, where no unwind entry bounds it or
//! its bounds hold data too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use plugsmith_cpu::Arch;
use plugsmith_decode::Class;

use super::stub;
use crate::coarse;
use crate::coarse::ir::{Entries, Flow, Hint, Instruction, Op, Target};
use crate::imports;
use plugsmith_elf::image::{Image, coalesce, containing};

/// No branch inside a function goes further.
const REACH: u64 = 1 << 20;

#[derive(Default)]
pub struct Trace {
    /// Sorted and disjoint.
    pub spans: Vec<Range<u64>>,
    /// Literal pools and jump tables.
    pub data: Vec<Range<u64>>,
    /// The other functions that it falls into.
    pub continues: Vec<u64>,
    /// Something was met that no program has: the start was probably not code.
    pub implausible: bool,
}

pub struct Tracer<'a> {
    pub image: &'a Image<'a>,
    /// Whether an address belongs to another function.
    pub foreign: &'a (dyn Fn(u64) -> bool + Sync),
    /// What is known to be data beforehand. Sorted and disjoint.
    pub data: &'a [Range<u64>],
}

#[derive(Default)]
struct Walk {
    pending: BTreeSet<u64>,
    /// Start to end.
    done: BTreeMap<u64, u64>,
    data: BTreeMap<u64, u64>,
    /// Addresses that are taken, which may be either code or data.
    taken: BTreeSet<u64>,
    continues: Vec<u64>,
    /// The start is known to be code, so an unknown encoding is an instruction too.
    certain: bool,
    implausible: bool,
}

fn covers(ranges: &BTreeMap<u64, u64>, address: u64) -> bool {
    ranges
        .range(..=address)
        .next_back()
        .is_some_and(|(_, &end)| address < end)
}

impl Tracer<'_> {
    pub fn trace(&self, start: u64, certain: bool) -> Trace {
        self.trace_all([start].into(), certain)
    }

    /// Traces from several places in one function.
    pub fn trace_all(&self, starts: BTreeSet<u64>, certain: bool) -> Trace {
        let start = starts.first().copied().unwrap_or_default();
        // The lowest address goes first, so that a literal is usually known before it is reached.
        let mut walk = Walk {
            pending: starts,
            certain,
            ..Walk::default()
        };
        while let Some(address) = walk.pending.pop_first() {
            let ours = address == start
                || (address.abs_diff(start) < REACH
                    && !(self.foreign)(address)
                    && self.image.veneer(address).is_none());
            if !self.image.is_code(address) {
                walk.implausible = true;
            } else if ours && !covers(&walk.done, address) {
                self.run(address, &mut walk);
            }
        }
        let ranges = |map: BTreeMap<u64, u64>| {
            let mut ranges: Vec<_> = map.into_iter().map(|(start, end)| start..end).collect();
            coalesce(&mut ranges);
            ranges
        };
        Trace {
            spans: ranges(walk.done),
            data: ranges(walk.data),
            continues: walk.continues,
            implausible: walk.implausible,
        }
    }

    /// Follows the instructions from `start` until they do not fall through.
    fn run(&self, start: u64, walk: &mut Walk) {
        let image = self.image;
        let code_end = image.code_range(start).map_or(start, |code| code.end);
        let limit = walk
            .done
            .range(start..)
            .next()
            .map_or(code_end, |(&next, _)| next.min(code_end));
        let mut end = start;
        let mut after_call = false;
        // An ordinary instruction does not run on into data, whatever a wrongly traced function reads.
        let mut may_end = true;
        let mut table = None;
        coarse::each(image, start..limit, |instruction, ops| {
            let here = image.plain(instruction.address);
            let odd = instruction.class == Class::Unknown || instruction.hint == Hint::Implausible;
            // A call that never returns is followed by padding, data or the next function.
            let overrun = after_call
                && (odd || instruction.hint == Hint::Prologue || walk.taken.contains(&here));
            let foreign = instruction.address != start && (self.foreign)(instruction.address);
            if foreign && !after_call {
                walk.continues.push(instruction.address);
            }
            let data =
                covers(&walk.data, here) || (may_end && containing(self.data, here).is_some());
            if overrun || foreign || data {
                return ControlFlow::Break(());
            }
            walk.implausible |= odd;
            end = instruction.end();
            for op in ops {
                match *op {
                    Op::Load(_, memory)
                        if memory.base.is_none() && image.is_code(memory.offset as u64) =>
                    {
                        let literal = memory.offset as u64;
                        let known = walk.data.entry(literal).or_default();
                        *known = (*known).max(literal + u64::from(memory.size));
                    }
                    Op::Address(_, address) => drop(walk.taken.insert(address)),
                    _ => {}
                }
            }
            after_call &= instruction.hint == Hint::Padding;
            may_end =
                instruction.flow != Flow::Next || (may_end && instruction.hint == Hint::Padding);
            match instruction.flow {
                Flow::Jump(Target::Direct(target)) => drop(walk.pending.insert(target)),
                Flow::Table { .. } => table = Some(*instruction),
                Flow::Call(target) if instruction.condition.is_none() => {
                    if self.never_returns(target) {
                        return ControlFlow::Break(());
                    }
                    after_call = true;
                }
                _ => {}
            }
            if table.is_some() && instruction.falls_through() {
                walk.pending.insert(end);
            }
            // On x86 the length of an unknown instruction is unknown too, and on Arm it is probably data.
            let lost = odd && !walk.certain
                || instruction.class == Class::Unknown
                    && matches!(image.arch, Arch::X86_64 | Arch::Arm);
            match instruction.falls_through() && table.is_none() && !lost {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        });
        if end > start {
            walk.done.insert(start, end);
        }
        if let Some(jump) = table {
            let (targets, data) = table_targets(image, &jump);
            walk.pending.extend(targets);
            walk.data.insert(data.start, data.end);
        }
    }

    fn never_returns(&self, target: Target) -> bool {
        let Target::Direct(address) = target else {
            return false;
        };
        let name = stub::destination(self.image, address).and_then(|to| self.image.name(to));
        name.or(self.image.name(address))
            .is_some_and(|name| imports::role(name).never_returns())
    }
}

/// Whether one of the first instructions at `address` saves the return address.
pub fn has_prologue(image: &Image<'_>, address: u64) -> bool {
    let mut found = false;
    coarse::each(
        image,
        address..address.saturating_add(4),
        |instruction, _| {
            found |= instruction.hint == Hint::Prologue;
            ControlFlow::Continue(())
        },
    );
    found
}

/// Whether `address` is one of Arm code whose first instruction is conditional. No function begins so,
/// since the flags mean nothing there, and most Thumb code that is read as Arm code does.
pub fn begins_with_condition(image: &Image<'_>, address: u64) -> bool {
    const ALWAYS: u64 = 0xe;
    image.arch == Arch::Arm
        && image.plain(address) == address
        && (image.number(address, 4)).is_some_and(|word| word >> 28 < ALWAYS)
}

/// Whether an ordinary instruction ends at `address` and another one follows. Only on aarch64 can the
/// one before an address be found.
pub fn runs_on(image: &Image<'_>, address: u64) -> bool {
    let mut ordinary = 0;
    if image.arch == Arch::Aarch64 {
        coarse::each(image, address.saturating_sub(4)..address + 4, |it, _| {
            let is_odd =
                it.class == Class::Unknown || matches!(it.hint, Hint::Padding | Hint::Implausible);
            ordinary += u8::from(!is_odd && (it.flow == Flow::Next || it.address == address));
            ControlFlow::Continue(())
        });
    }
    ordinary == 2
}

/// Where the direct jumps in `spans` lead.
pub fn jump_targets(image: &Image<'_>, spans: &[Range<u64>]) -> BTreeSet<u64> {
    let mut targets = BTreeSet::new();
    for span in spans.iter().filter(|span| !span.is_empty()) {
        coarse::each(image, span.clone(), |instruction, _| {
            if let Flow::Jump(Target::Direct(target)) = instruction.flow {
                targets.insert(target);
            }
            ControlFlow::Continue(())
        });
    }
    targets
}

/// How far `gap` holds whole blocks of code: up to data, nonsense, or the prologue of another function.
pub fn plausible_run(image: &Image<'_>, gap: Range<u64>, data: &[Range<u64>]) -> u64 {
    let mut end = gap.start;
    coarse::each(image, gap.clone(), |instruction, _| {
        let odd = instruction.class == Class::Unknown
            || matches!(instruction.hint, Hint::Implausible | Hint::Prologue);
        if odd || instruction.end() > gap.end || containing(data, instruction.address).is_some() {
            return ControlFlow::Break(());
        }
        if !instruction.falls_through() || instruction.end() == gap.end {
            end = instruction.end();
        }
        ControlFlow::Continue(())
    });
    end
}

/// The targets of an inline jump table, and the bytes that the table takes. It ends where its
/// first target begins.
pub fn table_targets(image: &Image<'_>, jump: &Instruction) -> (Vec<u64>, Range<u64>) {
    let Flow::Table {
        start,
        entries,
        count,
    } = jump.flow
    else {
        return Default::default();
    };
    let mut targets = Vec::new();
    let (mut at, mut limit) = (start, start + 8192);
    while at < limit && count.is_none_or(|count| targets.len() < count.into()) {
        let (size, target) = match entries {
            Entries::Halfwords(size) => {
                let target = image
                    .number(at, size.into())
                    .map(|count| (start + count * 2) | 1);
                (size.into(), target.filter(|&target| target > at + 1))
            }
            Entries::Offsets => {
                let offset = image.number(at, 4).map(|offset| i64::from(offset as i32));
                let offset = offset.filter(|offset| {
                    offset & 1 == jump.address as i64 & 1
                        && offset.unsigned_abs() >= 4
                        && offset.unsigned_abs() < REACH
                });
                (4, offset.map(|offset| start.wrapping_add_signed(offset)))
            }
            // The last case may stand in the place of its own branch.
            Entries::Branches => {
                targets.push(at);
                match image.number(at, 4) {
                    Some(word) if word >> 24 == 0xea => at += 4,
                    _ => break,
                }
                continue;
            }
        };
        let Some(target) = target else { break };
        if target > at {
            limit = limit.min(target & !1);
        }
        targets.push(target);
        at += size;
    }
    (
        targets,
        start..if entries == Entries::Branches {
            start
        } else {
            at
        },
    )
}
