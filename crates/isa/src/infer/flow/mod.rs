//! Follows what a file learns about the CPU, from its probes to the branches that depend on it.
//!
//! Only the functions that such a value reaches are evaluated, and in most files they are few.

mod body;
mod builtins;
mod calls;
mod control;
mod effects;
mod focus;
mod function;
mod knowledge;
mod machine;
mod memory;
mod sources;
mod state;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use effects::{Block, Blocks, Reference, Referent};
pub use value::{Taint, Trust};

use crate::infer::annotated::Annotated;
use crate::infer::heuristics::{
    ACCESSOR_SIZE, BATCH, DISPATCHER_SIZE, FEWEST_REPEATS, FIELD_HOPS, FIELD_SIZE, FUNCTION_COST,
    LEAST_WORK, MOST_FAN_OUT_HOPS, MOST_REPEATED, NEAREST_STRUCTURES, ROUND_SHARE, STRUCTURE_SIZE,
    WIDE_FAN_OUT, WORK_SHARE,
};
use crate::program::Callee;
use effects::Effects;
use knowledge::{Knowledge, Stored, Summary, descriptor};
use plugsmith_elf::image::EXTERN_SIZE;
use plugsmith_lift::code::Use;
use plugsmith_lift::imports::Role;

#[derive(Clone)]
pub struct Guards<'a> {
    program: &'a Annotated<'a>,
    knowledge: Knowledge,
    /// The functions in which a check decides something.
    pub blocks: FxHashMap<usize, Blocks>,
    /// `(address, function, whether it only takes the address)` for each mention of a variable, sorted.
    variables: Vec<(u64, u32, bool)>,
    /// The functions in which weaker evidence counts: those that still lead to a feature.
    lenient: FxHashSet<usize>,
    /// `(offset, function)` for each field that one of those has asked for.
    field_readers: BTreeSet<(u64, usize)>,
    /// `(first value, variable)` for each of `variables` that holds a pointer, sorted.
    pointers: OnceLock<Vec<(u64, u64)>>,
}

impl<'a> Guards<'a> {
    /// Finds the guards whose values can be followed from a probe.
    pub fn trace(program: &'a Annotated<'a>) -> Self {
        let image = &program.image;
        let functions = program
            .code
            .functions
            .par_iter()
            .enumerate()
            .with_min_len(1024);
        let mut variables: Vec<_> = functions
            .flat_map_iter(|(index, function)| {
                let data = function
                    .scan
                    .mentions
                    .iter()
                    .filter(|m| matches!(m.how(), Use::Take | Use::Read));
                let data = data.filter(|m| {
                    image.is_writable(m.address()) || image.extern_index(m.address()).is_some()
                });
                data.map(move |m| (m.address(), index as u32, m.how() == Use::Take))
            })
            .collect();
        variables.par_sort_unstable();
        let mut guards = Self {
            program,
            knowledge: Knowledge::default(),
            blocks: FxHashMap::default(),
            variables,
            pointers: OnceLock::new(),
            lenient: FxHashSet::default(),
            field_readers: BTreeSet::new(),
        };
        let mut pending = sources::find(program, &mut guards.knowledge);
        let imported = program
            .likely_probes()
            .chain(program.externs_with(Role::LoaderState))
            .map(|index| (image.extern_address(index), EXTERN_SIZE));
        let copied = guards
            .knowledge
            .globals
            .iter()
            .map(|stored| (stored.at, stored.size));
        for (at, size) in imported
            .chain(copied)
            .chain(guards.knowledge.builtin.map(|word| (word, 4)))
            .collect::<Vec<_>>()
        {
            pending.extend(guards.readers(at, size));
        }
        guards.settle(pending);
        guards
    }

    /// Looks again at `suspects`, for guards on the fields of structures and on other libraries'
    /// answers. That also drops the addresses that are only compared, or are anchors for others.
    /// Says whether there was anything to look at.
    pub fn widen(&mut self, suspects: &[usize]) -> bool {
        let program = self.program;
        let small = |function: &usize| program.size(*function) <= ACCESSOR_SIZE;
        let callees = suspects
            .iter()
            .flat_map(|&suspect| program.callees(suspect))
            .filter_map(Callee::function);
        let accessors = callees
            .filter(small)
            .filter(|&function| program.is_leaf(function));
        // A constructor may keep another library's answer for later.
        let constructors = program
            .image
            .startup
            .iter()
            .filter_map(|root| program.code.starting_at(root.1));
        let foreign = |callee| matches!(callee, Callee::Extern(index) if program.image.externs[index].is_foreign());
        let asks =
            |&function: &usize| !suspects.is_empty() && program.callees(function).any(foreign);
        let constructors = constructors.filter(small).filter(asks);
        let lenient = suspects
            .iter()
            .copied()
            .chain(accessors)
            .chain(constructors);
        let settled = std::mem::replace(&mut self.lenient, lenient.collect());
        // What the last search settled has news only for a callee that was not part of it.
        let is_new =
            |function: usize| self.lenient.contains(&function) && !settled.contains(&function);
        let concerned = |&function: &usize| {
            is_new(function)
                || program
                    .callees(function)
                    .filter_map(Callee::function)
                    .any(is_new)
        };
        self.settle(self.lenient.iter().copied().filter(concerned).collect());
        !suspects.is_empty()
    }

    /// Whether the file decides anything by the CPU, beyond what every compiler's run-time library does.
    pub fn decides(&self) -> bool {
        let deliberate = |taint: Taint| taint.trust == Trust::Traced && !taint.is_routine();
        let stored = self
            .knowledge
            .fields
            .iter()
            .chain(self.knowledge.globals.iter())
            .map(|stored| stored.taint);
        let guards = self
            .blocks
            .values()
            .flat_map(|function| &function.blocks)
            .filter_map(|block| block.guard);
        let results = self
            .knowledge
            .summaries
            .values()
            .filter_map(|summary| summary.results[0]);
        guards.chain(stored).chain(results).any(deliberate)
            || self.program.probe_callers().next().is_some()
    }

    /// Whether a check replaces the pointer that the loader puts into `slot`.
    pub fn replaces(&self, slot: u64) -> bool {
        self.knowledge.replaced.contains(&slot)
    }

    /// Whether `function` tries instructions and catches the signal.
    pub fn catches(&self, function: usize) -> bool {
        self.knowledge.catchers.contains(&function)
    }

    /// Whether `function` returns an answer about the CPU, whatever its arguments are.
    pub fn answers(&self, function: usize) -> bool {
        let result = self
            .knowledge
            .summaries
            .get(&function)
            .and_then(|summary| summary.results[0]);
        result.is_some_and(|taint| !taint.from_argument && taint.trust == Trust::Traced)
    }

    /// Whether the variable at `address` describes the CPU.
    pub fn describes(&self, address: u64, size: u64) -> bool {
        self.knowledge
            .globals
            .read(address, size)
            .is_some_and(|taint| taint.trust == Trust::Traced)
    }

    /// The functions that read these bytes, or take the address of a structure that may hold them.
    fn readers(&mut self, at: u64, size: u64) -> Vec<usize> {
        let (at, size) = descriptor(at).map_or((at, size), |slot| (slot, 1));
        let end = self
            .variables
            .partition_point(|variable| variable.0 < at.saturating_add(size));
        let near = self.variables[..end]
            .iter()
            .rev()
            .take_while(|variable| variable.0 + STRUCTURE_SIZE > at);
        let mut holders = Vec::new();
        let mut readers = Vec::new();
        for &(address, function, taken) in near {
            if taken && address <= at && holders.last() != Some(&address) {
                holders.push(address);
            }
            if if taken {
                holders.len() <= NEAREST_STRUCTURES
            } else {
                address + FIELD_SIZE > at
            } {
                readers.push(function as usize);
            }
        }
        for &holder in holders.iter().take(NEAREST_STRUCTURES).chain([&at]) {
            if self.knowledge.holders.insert(holder) {
                readers.extend(self.pointer_readers(holder));
            }
        }
        readers
    }

    /// The functions that use a variable whose first value is `target`.
    fn pointer_readers(&self, target: u64) -> Vec<usize> {
        let image = &self.program.image;
        let by_target = self.pointers.get_or_init(|| {
            let used = self
                .variables
                .chunk_by(|a, b| a.0 == b.0)
                .map(|same| same[0].0)
                .filter(|&slot| !image.is_got(slot));
            let mut pairs: Vec<_> = used
                .filter_map(|slot| Some((image.target(slot)?, slot)))
                .collect();
            pairs.sort_unstable();
            pairs
        });
        let slots = by_target[by_target.partition_point(|pair| pair.0 < target)..]
            .iter()
            .take_while(|pair| pair.0 == target);
        let users = |&(_, slot): &(u64, u64)| {
            let first = self.variables.partition_point(|variable| variable.0 < slot);
            self.variables[first..]
                .iter()
                .take_while(move |variable| variable.0 == slot)
                .map(|variable| variable.1 as usize)
        };
        slots.flat_map(users).collect()
    }

    /// Of many functions that a value reaches, those that may be dispatchers.
    fn narrow(&self, mut functions: Vec<usize>, hops: u8) -> Vec<usize> {
        let program = self.program;
        let is_kernel = |address| {
            program.is_kernel(program.code.resolve(address))
                && !program.is_outline_atomic(program.code.resolve(address))
        };
        let dispatches = |&function: &usize| {
            let function = &program.code.functions[function];
            is_kernel(function.start)
                || function
                    .scan
                    .mentions
                    .iter()
                    .any(|m| is_kernel(m.address()))
        };
        if functions.len() > WIDE_FAN_OUT {
            functions.retain(|function| {
                hops <= MOST_FAN_OUT_HOPS
                    && (program.size(*function) <= DISPATCHER_SIZE || dispatches(function))
            });
        }
        functions
    }

    /// Evaluates `pending` and all that this concerns.
    fn settle(&mut self, mut pending: Vec<usize>) {
        let program = self.program;

        let mut evaluations = FxHashMap::default();
        let mut budget = LEAST_WORK + program.image.code_size() / WORK_SHARE;
        while !pending.is_empty() {
            // A cold part is evaluated with the function that it belongs to.
            let parts = pending.iter().filter(|&&part| !program.is_entry(part));
            let owners: Vec<usize> = parts
                .flat_map(|&part| program.callers(Callee::Function(part)))
                .collect();
            pending.extend(owners);
            pending.retain(|function| self.lenient.is_empty() || self.lenient.contains(function));
            pending.sort_unstable();
            pending.dedup();
            pending.retain(|&function| {
                let count = evaluations.entry(function).or_insert(0_u64);
                *count += 1;
                *count <= (MOST_REPEATED / (program.size(function) + 1)).max(FEWEST_REPEATS)
            });
            // Where there is too much, the small functions go first: probes and dispatchers are small.
            pending.sort_by_key(|&function| program.size(function));
            let floor = budget / ROUND_SHARE;
            pending.retain(|&function| {
                let left = budget
                    .checked_sub(program.size(function) + FUNCTION_COST)
                    .filter(|&left| left >= floor);
                budget = left.unwrap_or(budget);
                left.is_some()
            });
            let mut next = Vec::new();

            for batch in pending.chunks(BATCH) {
                let evaluate = |&function: &usize| {
                    let body = body::Body::new(program, function)?;
                    function::evaluate(
                        program,
                        &self.knowledge,
                        function,
                        &body,
                        self.lenient.contains(&function),
                    )
                };
                // The largest go first, so that no core is left alone with one at the end.
                let evaluated = batch.iter().enumerate().rev().par_bridge();
                let mut results: Vec<_> = evaluated
                    .map(|(place, function)| (place, *function, evaluate(function)))
                    .collect();
                results.sort_by_key(|result| result.0);
                for (_, function, effects) in &results {
                    let asked = effects.iter().flat_map(|effects| &effects.asked);
                    self.field_readers
                        .extend(asked.map(|&offset| (offset, *function)));
                }
                for (_, function, effects) in results {
                    if let Some(effects) = effects {
                        self.learn(function, effects, &mut next);
                    }
                }
            }

            pending = next;
        }
    }

    /// Weaker evidence is followed only towards the functions that it could clear.
    fn concerns(&self, taint: Option<Taint>, other: usize) -> bool {
        taint.is_none_or(|taint| taint.trust == Trust::Traced) || self.lenient.contains(&other)
    }

    /// Adds to `next` the functions that a new `summary` of `function` concerns.
    fn tell_callers(&mut self, function: usize, summary: &Summary, next: &mut Vec<usize>) {
        let program = self.program;
        let taints = summary
            .results
            .iter()
            .flatten()
            .chain(summary.outputs.iter().map(|output| &output.1.taint));
        let strongest = taints.copied().min_by_key(|taint| taint.weakness());
        // Callers that were never evaluated pass nothing that describes the CPU.
        let for_all =
            summary.address.is_some() || strongest.is_some_and(|taint| !taint.from_argument);
        let passes_function = |caller: usize| {
            let mentions = program.code.functions[caller].scan.mentions.iter();
            let mut taken = mentions.filter(|m| m.how() == Use::Take);
            summary.chooses != 0 && taken.any(|m| program.is_kernel(m.address()))
        };
        if for_all && self.answers(function) {
            next.extend(self.pointer_readers(program.code.functions[function].start));
        }
        let callers = program.callers(Callee::Function(function));
        let callers = callers.filter(|&caller| {
            passes_function(caller)
                || ((for_all || self.knowledge.propagators.contains(&caller))
                    && self.concerns(strongest, caller))
        });
        next.extend(self.narrow(callers.collect(), strongest.map_or(0, |taint| taint.hops)));
    }

    /// Takes in what `function` does, and adds the functions that this concerns to `next`.
    fn learn(&mut self, function: usize, effects: Effects, next: &mut Vec<usize>) {
        let program = self.program;
        let recorded = |stored: &Stored, hops| {
            Some(Stored {
                taint: Taint {
                    from_argument: false,
                    ..stored.taint.passed(hops)?
                },
                ..*stored
            })
        };
        for stored in effects
            .globals
            .iter()
            .filter_map(|stored| recorded(stored, 1))
        {
            if (stored.taint.trust == Trust::Traced || program.size(function) <= ACCESSOR_SIZE)
                && (program.image.is_writable(stored.at) || descriptor(stored.at).is_some())
                && self.knowledge.globals.insert(stored)
            {
                let readers = self.readers(stored.at, stored.size);
                next.extend(self.narrow(readers, stored.taint.hops));
            }
        }
        for stored in effects
            .fields
            .iter()
            .filter_map(|stored| recorded(stored, FIELD_HOPS))
        {
            if stored.taint.trust == Trust::Traced && self.knowledge.fields.insert(stored) {
                let bytes = self.knowledge.fields.extent(stored.at);
                let field_readers = self.field_readers.range((bytes.start, 0)..(bytes.end, 0));
                next.extend(field_readers.map(|reader| reader.1));
            }
        }
        for &(callee, index, argument) in &effects.arguments {
            if self.concerns(argument.value.or(argument.points_at), callee)
                && self.knowledge.arguments.entry(callee).or_default()[index].absorb(argument)
            {
                next.push(callee);
            }
        }
        let summary = &effects.summary;
        if *summary != Default::default()
            && self
                .knowledge
                .summaries
                .entry(function)
                .or_default()
                .absorb(summary)
        {
            self.tell_callers(function, summary, next);
        }
        if !effects.arguments.is_empty() {
            self.knowledge.propagators.insert(function);
        }
        self.knowledge.replaced.extend(effects.replaced);
        let chooses = |block: &Block| {
            block
                .references
                .iter()
                .any(|reference| reference.0 == Reference::Chosen)
        };
        if effects.guarded
            || self.lenient.contains(&function)
            || effects.graph.blocks.iter().any(chooses)
        {
            self.blocks.insert(function, effects.graph);
        }
    }
}
