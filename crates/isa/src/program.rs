//! The functions of a file with their relations: who calls whom, and who comes back.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use plugsmith_cpu::{Cpu, FeatureSet};
use rayon::prelude::*;

use crate::Error;
use crate::table::Table;
use plugsmith_elf::image::{Extern, Image};
use plugsmith_lift::coarse::{self, ir::Flow};
use plugsmith_lift::code::{Code, Function, Use};
use plugsmith_lift::imports::{self, Role};

/// What an address in a call or pointer stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Function(usize),
    /// An import or an ifunc, by its index.
    Extern(usize),
    Nothing,
}

impl Callee {
    pub fn function(self) -> Option<usize> {
        match self {
            Self::Function(function) => Some(function),
            _ => None,
        }
    }
}

/// How a call to a function ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returns,
    /// With the process.
    Fatal,
    /// By an exception, or never.
    Elsewhere,
}

pub struct Program<'a> {
    pub image: Image<'a>,
    pub code: Code,
    /// Of each extern.
    roles: Vec<Role>,
    endings: Vec<Ending>,
    /// For each function and then each extern, the functions that call it or jump to it.
    callers: Table<u32>,
    /// For each function, the [`Self::number`] of all that it calls or jumps to.
    callees: Table<u32>,
    /// Whether each function is called, pointed at or exported. The others are only jumped to, as
    /// the cold part of a function is.
    entries: Vec<bool>,
    object_starts: OnceLock<Vec<u64>>,
    accessed: OnceLock<Vec<u64>>,
}

impl<'a> Program<'a> {
    /// `probes` says which imports are known to describe the CPU.
    pub fn new(image: Image<'a>, probes: &dyn Fn(&str) -> bool) -> Result<Self, Error> {
        let baseline = Cpu::baseline(image.arch).features();
        Self::for_cpu(image, baseline, probes)
    }

    /// The same, for a device with the features `cpu`, which may lie below the baseline.
    pub fn for_cpu(
        image: Image<'a>,
        cpu: FeatureSet,
        probes: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let code = Code::find_for(&image, cpu)?;
        let role = |known: &Extern<'_>| match known {
            Extern::Import { name, .. } => match imports::role(name) {
                Role::Ordinary if probes(name) => Role::Probe,
                role => role,
            },
            Extern::Ifunc(_) => Role::Ordinary,
        };
        let mut program = Self {
            roles: image.externs.iter().map(role).collect(),
            endings: Vec::new(),
            callers: Table::default(),
            callees: Table::default(),
            entries: vec![false; code.functions.len()],
            object_starts: OnceLock::new(),
            accessed: OnceLock::new(),
            image,
            code,
        };
        program.relate();
        program.find_endings();
        Ok(program)
    }

    pub fn callee(&self, address: u64) -> Callee {
        if let Some(function) = self.code.starting_at(address) {
            return Callee::Function(function);
        }
        let address = self.code.resolve(address);
        match self.image.extern_index(address) {
            Some(index) => Callee::Extern(index),
            None if !self.image.is_code(address) => Callee::Nothing,
            None => self
                .code
                .holding(address)
                .map_or(Callee::Nothing, Callee::Function),
        }
    }

    /// A number for each function and extern.
    pub fn number(&self, callee: Callee) -> Option<usize> {
        match callee {
            Callee::Function(index) => Some(index),
            Callee::Extern(index) => Some(self.code.functions.len() + index),
            Callee::Nothing => None,
        }
    }

    pub fn callers(&self, callee: Callee) -> impl Iterator<Item = usize> {
        let callers = self
            .number(callee)
            .map_or(&[][..], |number| self.callers.row(number));
        callers.iter().map(|&caller| caller as usize)
    }

    /// The functions and externs that `function` calls or jumps to.
    pub fn callees(&self, function: usize) -> impl Iterator<Item = Callee> {
        let functions = self.code.functions.len();
        self.callees.row(function).iter().map(move |&number| {
            match (number as usize).checked_sub(functions) {
                None => Callee::Function(number as usize),
                Some(index) => Callee::Extern(index),
            }
        })
    }

    pub fn role(&self, callee: Callee) -> Role {
        match callee {
            Callee::Extern(index) => self.roles[index],
            _ => Role::Ordinary,
        }
    }

    pub fn externs_with(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(move |&index| self.roles[index] == role)
    }

    /// The functions that call an import with this role.
    pub fn callers_of(&self, role: Role) -> impl Iterator<Item = usize> {
        self.externs_with(role)
            .flat_map(|index| self.callers(Callee::Extern(index)))
    }

    pub fn ending(&self, callee: Callee) -> Ending {
        match (callee, self.role(callee)) {
            (Callee::Function(index), _) => self.endings[index],
            (_, Role::Aborts) => Ending::Fatal,
            (_, role) if role.never_returns() => Ending::Elsewhere,
            _ => Ending::Returns,
        }
    }

    pub fn is_entry(&self, function: usize) -> bool {
        self.entries[function]
    }

    /// Whether `address` starts a function that has instructions above the baseline.
    pub fn is_kernel(&self, address: u64) -> bool {
        self.code
            .starting_at(address)
            .is_some_and(|function| !self.code.functions[function].scan.features.is_empty())
    }

    pub fn is_leaf(&self, function: usize) -> bool {
        !self.code.functions[function]
            .scan
            .mentions
            .iter()
            .any(|mention| mention.transfers())
    }

    pub fn size(&self, function: usize) -> u64 {
        self.code.functions[function]
            .spans
            .iter()
            .map(|span| span.end - span.start)
            .sum()
    }

    /// The addresses that instructions take, read or write, of those that are `wanted`.
    pub fn mentioned(&self, wanted: impl Fn(u64, Use) -> bool) -> Vec<u64> {
        let mentions = self
            .code
            .functions
            .iter()
            .flat_map(|function| function.scan.mentions.iter());
        let found = mentions.filter(|it| !it.transfers() && wanted(it.address(), it.how()));
        found.map(|mention| mention.address()).collect()
    }

    /// Where the objects in the data begin, sorted: at each address that is taken, pointed at or named.
    pub fn object_starts(&self) -> &[u64] {
        self.object_starts.get_or_init(|| {
            let image = &self.image;
            let mut starts = self.mentioned(|_, how| how == Use::Take);
            starts.extend(image.pointers.iter().map(|pointer| pointer.1));
            let symbols = image.symbols.iter().filter(|symbol| !symbol.function);
            starts
                .extend(symbols.flat_map(|symbol| [symbol.address, symbol.address + symbol.size]));
            starts.extend(image.got.iter().flat_map(|got| [got.start, got.end]));
            starts.extend([0, image.extern_address(0)]);
            sorted(starts)
        })
    }

    /// Each address that an instruction reads or writes, sorted.
    pub fn accessed(&self) -> &[u64] {
        (self.accessed).get_or_init(|| sorted(self.mentioned(|_, how| how != Use::Take)))
    }

    fn relate(&mut self) {
        let functions = self
            .code
            .functions
            .par_iter()
            .enumerate()
            .with_min_len(1024);
        let parts: Vec<_> = functions
            .fold(
                Default::default,
                |(mut calls, mut entries): (Vec<_>, Vec<_>), (index, function)| {
                    for mention in &function.scan.mentions {
                        let address = mention.address();
                        match mention.how() {
                            Use::Take => entries.extend(self.code.starting_at(address)),
                            how @ (Use::Call | Use::Jump) => {
                                let Some(number) = self.number(self.callee(address)) else {
                                    continue;
                                };
                                calls.push((number as u32, index as u32));
                                entries.extend((how == Use::Call).then_some(number));
                            }
                            Use::Read | Use::Write => {}
                        }
                    }
                    (calls, entries)
                },
            )
            .collect();
        let rows = self.code.functions.len() + self.roles.len();
        let calls = || parts.iter().flat_map(|part| part.0.iter().copied());
        (self.callers, self.callees) = rayon::join(
            || Table::grouped(rows, calls()),
            || {
                Table::grouped(
                    self.code.functions.len(),
                    calls().map(|(to, from)| (from, to)),
                )
            },
        );
        let pointed = self.image.pointers.iter().map(|pointer| pointer.1);
        let exported = self
            .image
            .symbols
            .iter()
            .filter(|s| s.exported)
            .map(|s| s.address);
        let started = self.image.startup.iter().map(|root| root.1);
        let named = pointed
            .chain(exported)
            .chain(started)
            .filter_map(|address| self.code.starting_at(address));
        for index in parts.into_iter().flat_map(|part| part.1).chain(named) {
            if let Some(entry) = self.entries.get_mut(index) {
                *entry = true;
            }
        }
    }

    fn find_endings(&mut self) {
        let functions = &self.code.functions;
        let returns = |function: &Function| match function.scan.returns {
            true => Ending::Returns,
            false => Ending::Elsewhere,
        };
        self.endings = functions.iter().map(returns).collect();
        // A function without a return still returns when it jumps to one that does.
        self.endings = self.spread(Ending::Returns, |ending, function| {
            let mentions = self.code.functions[function].scan.mentions.iter();
            let mut jumps = mentions.filter(|m| m.how() == Use::Jump);
            jumps.any(|m| ending(self.callee(m.address())) == Ending::Returns)
        });
        self.endings = self.endings_with(|function| self.only_traps(function));
    }

    /// Whether a function calls nothing, and has a trap for its last instruction.
    fn only_traps(&self, function: usize) -> bool {
        let (mut calls, mut last) = (!self.is_leaf(function), None);
        for span in &self.code.functions[function].spans {
            coarse::each(&self.image, span.clone(), |instruction, _| {
                calls |= matches!(instruction.flow, Flow::Call(_));
                last = Some(instruction.flow);
                if calls {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        }
        !calls && last == Some(Flow::Trap)
    }

    /// The ending of each function, if those that never return and that `traps` accepts end the process.
    pub fn endings_with(&self, traps: impl Fn(usize) -> bool) -> Vec<Ending> {
        self.spread(Ending::Fatal, |ending, function| {
            let fatal = |to| ending(to) == Ending::Fatal || self.role(to) == Role::Raises;
            (traps(function) || self.callees(function).any(fatal))
                && !self
                    .callees(function)
                    .any(|to| self.role(to) == Role::Throws)
        })
    }

    /// Gives `ending` to every function of unknown ending for which `holds`, until none is left.
    fn spread(
        &self,
        ending: Ending,
        holds: impl Fn(&dyn Fn(Callee) -> Ending, usize) -> bool,
    ) -> Vec<Ending> {
        let known = |&it: &Ending| {
            if it == Ending::Fatal {
                Ending::Elsewhere
            } else {
                it
            }
        };
        let mut endings: Vec<_> = self.endings.iter().map(known).collect();
        let mut pending: Vec<usize> = (0..endings.len()).collect();
        while let Some(function) = pending.pop() {
            let so_far = |to: Callee| {
                to.function()
                    .map_or_else(|| self.ending(to), |f| endings[f])
            };
            if endings[function] == Ending::Elsewhere && holds(&so_far, function) {
                endings[function] = ending;
                pending.extend(self.callers(Callee::Function(function)));
            }
        }
        endings
    }
}

/// It runs while other threads may wait for its result, so it must not hand work to them.
fn sorted(mut addresses: Vec<u64>) -> Vec<u64> {
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
