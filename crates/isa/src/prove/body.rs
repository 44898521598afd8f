//! A function's instructions as exact operations, in blocks.

use std::cell::OnceCell;
use std::ops::Range;

use plugsmith_cpu::Arch;
use plugsmith_elf::image::containing;
use plugsmith_lift::code::Use;
use plugsmith_lift::exact::ir::{Flow, Instruction, Op, Operand, Reg};
use plugsmith_lift::exact::lift;

use super::graph::{self, Edges};
use crate::program::{Callee, Ending, Program};

/// Set in an [`Operand::Address`] that is only the upper part of one.
pub const PAGE: u64 = 1 << 63;
/// A function is evaluated with at most this many others that are only jumped to, as cold parts are.
const MOST_PARTS: usize = 32;

pub struct Step {
    pub instruction: Instruction,
    ops: Range<u32>,
    pub block: u32,
    /// The function that holds it.
    pub function: u32,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub first: u32,
    pub rank: u32,
    /// How many loops it lies in.
    pub depth: u8,
    /// A path from it returns.
    pub returns: bool,
    /// A path from it returns or throws, and so does not end the process.
    pub leaves: bool,
}

#[derive(Default)]
pub struct Body {
    /// Sorted by address.
    pub steps: Vec<Step>,
    ops: Vec<Op>,
    pub blocks: Vec<Block>,
    edges: Vec<Edges>,
    /// The blocks that leave the function and not the process.
    ends: Vec<u32>,
    /// The calls whose exceptions go to each landing pad.
    pads: Vec<(Range<u64>, u64)>,
    postdominators: OnceCell<Vec<u32>>,
}

impl Body {
    /// `None` if the function's flow of control cannot be known.
    pub fn new(program: &Program<'_>, function: usize) -> Option<Self> {
        let mut body = Self::default();
        let mut parts = vec![function];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            body.add(program, part)?;
            let mentions = program.code.functions[part].scan.mentions.iter();
            for jump in mentions.filter(|mention| mention.how() == Use::Jump) {
                if let Callee::Function(other) = program.callee(jump.address())
                    && !(program.is_entry(other)
                        && program.code.functions[other].start == jump.address())
                    && !parts.contains(&other)
                    && parts.len() < MOST_PARTS
                {
                    parts.push(other);
                }
            }
        }
        body.steps.sort_by_key(|step| step.instruction.address);
        body.steps.dedup_by_key(|step| step.instruction.address);
        body.steps.shrink_to_fit();
        body.ops.shrink_to_fit();
        body.pads.sort_by_key(|pad| pad.0.start);
        let entry = body.index(program.code.functions[function].start)?;
        body.connect(program, entry);
        Some(body)
    }

    fn add(&mut self, program: &Program<'_>, part: usize) -> Option<()> {
        let (image, function) = (&program.image, &program.code.functions[part]);
        let frames = &image.frames;
        let frame = frames[..frames.partition_point(|frame| frame.start <= function.start)].last();
        if let Some(frame) = frame.filter(|frame| frame.catches && function.start < frame.end) {
            self.pads.extend(image.landing_pads(frame)?);
        }
        for span in &function.spans {
            let bytes = image.bytes(image.plain(span.start));
            lift(image.arch, bytes, span.clone(), &mut |instruction, ops| {
                let is_page = match image.arch {
                    Arch::Aarch64 => (image.number(instruction.address, 4))
                        .is_some_and(|it| it >> 24 & 0x9f == 0x90),
                    arch => arch == Arch::Riscv64,
                };
                let start = self.ops.len() as u32;
                self.ops.extend(ops.iter().map(|&op| match op {
                    Op::Move(to, Operand::Address(page)) if is_page => {
                        Op::Move(to, Operand::Address(page | PAGE))
                    }
                    op => op,
                }));
                self.steps.push(Step {
                    instruction,
                    ops: start..self.ops.len() as u32,
                    block: 0,
                    function: part as u32,
                });
            });
        }
        Some(())
    }

    pub fn index(&self, address: u64) -> Option<u32> {
        let found = (self.steps).binary_search_by_key(&address, |step| step.instruction.address);
        found.ok().map(|index| index as u32)
    }

    /// The step that follows this one in memory.
    pub fn after(&self, index: u32) -> Option<u32> {
        let end = self.steps[index as usize].instruction.end();
        match self.steps.get(index as usize + 1) {
            Some(next) if next.instruction.address == end => Some(index + 1),
            _ => self.index(end),
        }
    }

    /// Whether a step is a call, or padding behind one.
    pub fn ends_in_call(&self, index: u32) -> bool {
        let steps = self.steps[..=index as usize].iter().rev();
        let mut flows = steps.filter(|it| it.instruction.flow != Flow::Next || !it.ops.is_empty());
        flows
            .next()
            .is_some_and(|it| matches!(it.instruction.flow, Flow::Call(_)))
    }

    pub fn ops(&self, step: &Step) -> &[Op] {
        &self.ops[step.ops.start as usize..step.ops.end as usize]
    }

    pub fn block(&self, index: u32) -> Block {
        self.blocks[self.steps[index as usize].block as usize]
    }

    /// The register through which the block of this step jumps or calls first, if it does.
    pub fn target(&self, index: u32) -> Option<Reg> {
        let block = self.steps[index as usize].block;
        let steps = self.steps[index as usize..]
            .iter()
            .take_while(|step| step.block == block);
        match steps
            .map(|step| step.instruction.flow)
            .find(|&flow| flow != Flow::Next)?
        {
            Flow::Jump(Operand::Reg(register)) | Flow::Call(Operand::Reg(register)) => {
                Some(register)
            }
            _ => None,
        }
    }

    /// Where an exception goes that this call throws.
    pub fn pad(&self, call: &Instruction) -> Option<u64> {
        let before = self.pads.partition_point(|pad| pad.0.start < call.end());
        let (calls, pad) = self.pads[..before].last()?;
        containing(std::slice::from_ref(calls), call.end() - 1).map(|_| *pad)
    }

    /// Whether it has a handler of exceptions from which it returns.
    pub fn catches(&self) -> bool {
        let mut pads = self.pads.iter().filter_map(|pad| self.index(pad.1));
        pads.any(|pad| self.block(pad).returns)
    }

    /// The block where the arms of the branch at this step meet again.
    pub fn meeting(&self, index: u32) -> u32 {
        let all =
            (self.postdominators).get_or_init(|| graph::postdominators(&self.edges, &self.ends));
        all[self.steps[index as usize].block as usize]
    }

    fn connect(&mut self, program: &Program<'_>, entry: u32) {
        let ending = |to: u64| program.ending(program.callee(to));
        let goes_on = |instruction: &Instruction| match instruction.flow {
            Flow::Call(Operand::Address(to)) => ending(to) == Ending::Returns,
            flow => matches!(flow, Flow::Next | Flow::Call(_)),
        };
        let firsts = self.number_blocks(entry, goes_on);
        let (mut returning, mut switches) = (Vec::new(), Vec::new());
        let mut targeted = vec![false; firsts.len()];
        let lasts = firsts
            .iter()
            .skip(1)
            .copied()
            .chain([self.steps.len() as u32]);
        for (block, last) in (0..).zip(lasts.map(|next| next - 1)) {
            let instruction = self.steps[last as usize].instruction;
            let skips = instruction.test.is_some() || instruction.predicate.is_some();
            let mut edges: Edges = (self.after(last).filter(|_| skips || goes_on(&instruction)))
                .into_iter()
                .collect();
            let leaves = match instruction.flow {
                Flow::Jump(Operand::Address(to)) if self.index(to).is_some() => {
                    edges.extend(self.index(to));
                    None
                }
                Flow::Jump(Operand::Address(to)) => Some(ending(to)),
                Flow::Call(Operand::Address(to)) if !goes_on(&instruction) => Some(ending(to)),
                Flow::Jump(_) => {
                    switches.push(block);
                    Some(Ending::Returns)
                }
                Flow::Return => Some(Ending::Returns),
                Flow::Next if edges.is_empty() => Some(Ending::Returns),
                _ => None,
            };
            returning.extend((leaves == Some(Ending::Returns)).then_some(block));
            (self.ends).extend(leaves.filter(|&it| it != Ending::Fatal).map(|_| block));
            for to in &mut edges {
                *to = self.steps[*to as usize].block;
                targeted[*to as usize] = true;
            }
            self.edges.push(edges);
        }
        // The cases of a switch are not known yet. They are among the blocks that nothing leads to.
        let entry = self.steps[entry as usize].block;
        if let Some(&last) = switches.last() {
            for case in (0..firsts.len() as u32).filter(|&it| !targeted[it as usize] && it != entry)
            {
                let before = &switches[..switches.partition_point(|&switch| switch < case)];
                self.edges[*before.last().unwrap_or(&last) as usize].push(case);
            }
        }
        let returns = graph::leading_to(&self.edges, &returning);
        let leaves = graph::leading_to(&self.edges, &self.ends);
        let blocks = firsts.into_iter().zip(graph::order(&self.edges, entry));
        self.blocks = (blocks.enumerate())
            .map(|(block, (first, (rank, depth)))| Block {
                first,
                rank,
                depth,
                returns: returns[block],
                leaves: leaves[block],
            })
            .collect();
    }

    /// Gives each step its block, and returns the first step of each block.
    fn number_blocks(&mut self, entry: u32, goes_on: impl Fn(&Instruction) -> bool) -> Vec<u32> {
        let mut firsts = vec![0, entry];
        firsts.extend(self.pads.iter().filter_map(|pad| self.index(pad.1)));
        for (index, step) in (0..).zip(&self.steps) {
            let instruction = &step.instruction;
            if let Flow::Jump(Operand::Address(to)) = instruction.flow {
                firsts.extend(self.index(to));
            }
            let Some(next) = self.steps.get(index as usize + 1) else {
                continue;
            };
            // The states that a run of predicated instructions tells apart are joined after it,
            // unless a branch follows that may tell the same cases apart.
            let run_ends = instruction.predicate.is_some()
                && next.instruction.predicate.is_none()
                && next.instruction.test.is_none();
            if !goes_on(instruction) || run_ends || next.instruction.address != instruction.end() {
                firsts.extend([index + 1].into_iter().chain(self.after(index)));
            }
        }
        firsts.sort_unstable();
        firsts.dedup();
        let mut block = 0;
        for (index, step) in (0..).zip(&mut self.steps) {
            block += u32::from(firsts.get(block as usize + 1) == Some(&index));
            step.block = block;
        }
        firsts
    }
}
