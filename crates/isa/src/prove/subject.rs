//! The file under proof, with all that does not depend on the device.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use plugsmith_cpu::{FeatureSet, aarch64, x86};
use plugsmith_elf::image::{Extern, Image, THREAD_LOCAL};
use plugsmith_lift::coarse::{self, ir::Op};
use plugsmith_lift::code::{Function, Use};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use super::imports::{self, Model};
use super::ranges::Ranges;
use crate::names::demangle;
use crate::program::{Callee, Program};
use crate::{Predicate, shapes};

/// Lifted functions are kept until they have this many instructions between them.
const MOST_KEPT: usize = 8_000;
/// A file that is evaluated whole comes back to its functions more often.
const MOST_KEPT_OF_WHOLE: usize = 40_000;
/// The callers of a probe belong to the core, to this depth, of this many bytes and this many at each depth.
const WRAPPER_DEPTH: usize = 2;
const WRAPPER_SIZE: u64 = 512;
const MOST_WRAPPERS: usize = 32;
/// A file with this much code is evaluated whole. Of a larger one, only the focus is at first.
pub const WHOLE_FILE: u64 = 96 << 10;
/// Readers with more bytes than this would use up the steps that the rest of the core needs.
const MOST_READERS: u64 = 64 << 10;
/// More pointers to variables than this are a table of them.
const MOST_ALIASES: usize = 4;
/// In bytes.
const SMALL_PROBE: u64 = 128;

/// Where a file deals with the CPU, by a cheaper analysis. It says where evaluation pays. A function
/// that it leaves out is taken to do all that it might, so an omission only loses a proof.
#[derive(Clone, Default)]
pub struct Focus {
    pub functions: FxHashSet<usize>,
    /// Those of them that ask the CPU or the kernel themselves.
    pub probers: FxHashSet<usize>,
    /// The variables that hold an answer about the CPU.
    pub variables: Vec<Range<u64>>,
    /// The offsets and sizes of the fields that do, in structures on the heap.
    pub fields: Vec<(u64, u8)>,
    /// The arguments in which the file's own code passes such an answer to a function, as masks.
    pub arguments: FxHashMap<usize, u8>,
    /// The functions that try an instruction and catch the signal.
    pub catchers: FxHashSet<usize>,
    /// Some branch was found to depend on the CPU.
    pub has_guards: bool,
}

pub struct Subject<'a> {
    pub program: &'a Program<'a>,
    pub image: &'a Image<'a>,
    pub focus: Focus,
    /// The functions that probe the CPU, or use a variable of the focus.
    pub core: FxHashSet<usize>,
    /// The large functions that use a variable and seem to choose nothing. They are left out at first.
    readers: Vec<usize>,
    pub variables: Ranges,
    /// Something about the CPU is stored where neither a variable nor a field accounts for it.
    pub leaks: bool,
    /// The single bytes that a small probe writes by name. They are part of no array.
    flags: FxHashSet<u64>,
    /// The variables that point at those of the focus. They are part of no structure.
    aliases: FxHashSet<u64>,
    /// The starts of the tables of checks.
    tables: FxHashSet<u64>,
    /// The unwinder's use of SME was taken to be guarded.
    pub trusts_unwinder: Cell<bool>,
    /// The exports that seem to be for a caller who has checked the CPU. No search starts at them.
    pub offered: FxHashSet<u64>,
    /// Those of them that the file's own code uses too. Only its own calls of them count.
    pub internal: FxHashSet<u64>,
    /// Of each extern.
    models: Vec<Model>,
    /// The features behind each function or import that the user has declared.
    predicates: FxHashMap<u64, FeatureSet>,
    bodies: RefCell<FxHashMap<usize, Option<Rc<Body>>>>,
    kept: Cell<usize>,
    is_protected: OnceCell<bool>,
    exempt: RefCell<FxHashMap<usize, FeatureSet>>,
}

impl<'a> Subject<'a> {
    pub fn new(program: &'a Program<'a>, focus: Focus, predicates: &[Predicate]) -> Self {
        let image = &program.image;
        let model = |known: &Extern<'_>| match known {
            Extern::Import { name, .. } => imports::model(name),
            Extern::Ifunc(_) => Model::Unknown,
        };
        let mut subject = Self {
            program,
            image,
            variables: focus.variables.iter().cloned().collect(),
            focus,
            leaks: false,
            flags: FxHashSet::default(),
            aliases: FxHashSet::default(),
            tables: FxHashSet::default(),
            trusts_unwinder: Cell::new(false),
            offered: FxHashSet::default(),
            internal: FxHashSet::default(),
            core: FxHashSet::default(),
            readers: Vec::new(),
            models: image.externs.iter().map(model).collect(),
            predicates: declared(image, predicates),

            bodies: RefCell::default(),
            kept: Cell::new(0),
            is_protected: OnceCell::new(),
            exempt: RefCell::default(),
        };
        let declared = subject.predicates.keys();
        let callers = declared.flat_map(|&address| program.callers(program.callee(address)));
        subject.core = callers
            .chain(subject.focus.probers.iter().copied())
            .collect();
        // What a small probe writes is its answer, as the flag of the outline atomics is.
        for &prober in subject
            .focus
            .probers
            .iter()
            .filter(|&&it| program.size(it) <= SMALL_PROBE)
        {
            let mentions = program.code.functions[prober].scan.mentions.iter();
            let is_flag = stores_only_bytes(program, prober);
            for written in mentions
                .filter(|it| it.how() == Use::Write)
                .map(|it| it.address())
            {
                subject.variables.insert(written..written + 1);
                subject.flags.extend(is_flag.then_some(written));
            }
        }
        // A library may call its probe through a variable, so that its tests can replace it.
        for &(slot, target) in image.pointers.iter().filter(|it| !image.is_constant(it.0)) {
            let function = program.code.starting_at(target);
            if function.is_some_and(|it| subject.focus.probers.contains(&it)) && !image.is_got(slot)
            {
                subject.variables.insert(slot..slot + image.word);
            }
        }
        // It may reach its flags through a variable too, so that a setting can turn them all off.
        let writable = image
            .pointers
            .iter()
            .filter(|it| !image.is_constant(it.0) && !image.is_got(it.0));
        let slots: Vec<_> = writable.filter(|it| subject.holds_variable(it.1)).collect();
        if slots.len() <= MOST_ALIASES {
            for &(slot, _) in slots {
                subject.aliases.insert(slot);
                subject.variables.insert(slot..slot + image.word);
            }
        }
        // What a probe finds is often handed up through a few small functions.
        let mut layer = Vec::from_iter(subject.focus.probers.iter().copied());
        layer.sort_unstable();
        for _ in 0..WRAPPER_DEPTH {
            let callers = layer
                .iter()
                .flat_map(|&it| program.callers(Callee::Function(it)));
            let small = callers.filter(|&it| program.size(it) <= WRAPPER_SIZE);
            layer = small
                .filter(|&it| subject.core.insert(it))
                .take(MOST_WRAPPERS)
                .collect();
        }
        subject
    }

    /// Of the exports at these addresses, leaves to the file's own code those that it calls or takes.
    pub fn offer(&mut self, exports: FxHashSet<u64>) {
        if exports.is_empty() {
            return;
        }
        let program = self.program;
        let taken = self
            .program
            .mentioned(|address, how| how == Use::Take && exports.contains(&address));
        let tabled = self
            .image
            .pointers
            .iter()
            .filter(|it| !self.image.is_got(it.0))
            .map(|it| it.1);
        let called = exports
            .iter()
            .filter(|&&it| program.callers(program.callee(it)).next().is_some());
        let used = taken.into_iter().chain(tabled).chain(called.copied());
        self.internal = used.filter(|it| exports.contains(it)).collect();
        self.offered = exports;
    }

    /// Adds the users of the variables to the core, and the core to the focus.
    pub fn complete(&mut self) {
        let mut users: Vec<usize> = self.users().collect();
        if self.image.code_size() > WHOLE_FILE {
            // Most of them only call through a pointer, and a summary says as much.
            let is_reader = |it: &mut usize| !self.may_choose(*it) && !self.core.contains(it);
            self.readers = users.extract_if(.., is_reader).collect();
            for reader in &self.readers {
                self.focus.functions.remove(reader);
            }
        }
        self.core.extend(users);
        self.focus.functions.extend(&self.core);
        let (image, program) = (self.image, self.program);
        let is_check = |function: usize| {
            self.core.contains(&function) && program.size(function) <= SMALL_PROBE
        };
        let slots = image.pointers.iter().filter(|&&(slot, target)| {
            program.code.starting_at(target).is_some_and(is_check)
                && !image.is_got(slot)
                && self.is_constant(slot)
        });
        self.tables = slots.map(|slot| self.object(slot.0).start).collect();
    }

    /// The readers whose summaries may be what has `clobbered` a variable.
    pub fn clobbering_readers(&self, clobbered: &Ranges) -> Vec<usize> {
        let spoils = |address: u64| clobbered.contains(address) && self.holds_variable(address);
        let takes = |&reader: &usize| {
            let mut mentions = self.program.code.functions[reader].scan.mentions.iter();
            mentions.any(|it| it.how() == Use::Take && spoils(it.address()))
        };
        let readers: Vec<usize> = self.readers.iter().copied().filter(takes).collect();
        let size: u64 = readers.iter().map(|&it| self.program.size(it)).sum();
        if size <= MOST_READERS {
            readers
        } else {
            Vec::new()
        }
    }

    /// Adds some of the readers to the core. The others stay out for good.
    pub fn admit(&mut self, readers: &[usize]) {
        self.readers.clear();
        self.core.extend(readers);
        self.focus.functions.extend(readers);
    }

    /// Whether a function is small, writes a variable of the focus, or has or names a kernel.
    fn may_choose(&self, function: usize) -> bool {
        let (program, scan) = (self.program, &self.program.code.functions[function].scan);
        let chooses = |address: u64, how| match how {
            Use::Write => self
                .variables
                .overlaps(&(address..address.saturating_add(16))),
            _ => program.is_kernel(program.code.resolve(address)),
        };
        program.size(function) <= WRAPPER_SIZE
            || !scan.features.is_empty()
            || (scan.mentions.iter()).any(|it| chooses(it.address(), it.how()))
    }

    /// Whether a constant table starts at this address and holds a small function of the core.
    pub fn lists_checks(&self, address: u64) -> bool {
        self.tables.contains(&address)
    }

    pub fn model(&self, index: usize) -> Model {
        self.models[index]
    }

    pub fn predicate(&self, address: u64) -> Option<FeatureSet> {
        self.predicates.get(&address).copied()
    }

    /// Whether nothing writes these bytes after the loader. The C library writes some of its own
    /// before they are protected.
    pub fn is_constant(&self, address: u64) -> bool {
        let image = self.image;
        let protected =
            |at: u64, how| how == Use::Write && image.is_constant(at) && image.is_writable(at);
        image.is_constant(address)
            && (!image.is_writable(address)
                || image.is_got(address)
                || *self
                    .is_protected
                    .get_or_init(|| self.program.mentioned(protected).is_empty()))
    }

    /// Whether a variable that describes the CPU lies at an address, or in the object from there.
    pub fn holds_variable(&self, address: u64) -> bool {
        self.variables.contains(address)
            || (self.variables.overlaps(&(address..u64::MAX))
                && self.image.is_writable(address)
                && self
                    .variables
                    .overlaps(&(address..self.object(address).end)))
    }

    /// The first pointer to a variable that lies behind the start of `range`, and that code names.
    pub fn alias_in(&self, range: &Range<u64>) -> Option<u64> {
        let later = self
            .aliases
            .iter()
            .filter(|&&it| range.start < it && it < range.end);
        later
            .filter(|it| self.program.accessed().binary_search(it).is_ok())
            .min()
            .copied()
    }

    /// Whether a write by the function at `writer` has run over the end of an array into a flag. That
    /// happens only here, where a loop's end is not known exactly.
    pub fn is_overrun(&self, writer: u64, bytes: &Range<u64>) -> bool {
        let names = |function: usize| {
            let mut mentions = self.program.code.functions[function].scan.mentions.iter();
            mentions.any(|it| it.how() == Use::Write && it.address() == bytes.start)
        };
        self.flags.contains(&bytes.start)
            && !self.variables.contains(bytes.end - 1)
            && !self.program.code.starting_at(writer).is_some_and(names)
    }

    /// The functions that ask the CPU for more than a flag such as that of the outline atomics.
    pub fn own_probers(&self) -> impl Iterator<Item = &usize> {
        let sets_flag = move |prober: usize| {
            let mut mentions = self.program.code.functions[prober].scan.mentions.iter();
            mentions.any(|it| it.how() == Use::Write && self.flags.contains(&it.address()))
        };
        self.focus.probers.iter().filter(move |&&it| !sets_flag(it))
    }

    /// Whether any of the file's code catches a C++ exception.
    pub fn has_handlers(&self) -> bool {
        let mut externs = self.image.externs.iter();
        externs.any(|it| matches!(it, Extern::Import { name, .. } if *name == "__cxa_begin_catch"))
    }

    pub fn is_ifunc(&self, address: u64) -> bool {
        (self.image.extern_index(address))
            .is_some_and(|index| matches!(self.image.externs[index], Extern::Ifunc(_)))
    }

    pub fn body(&self, function: usize) -> Option<Rc<Body>> {
        let mut bodies = self.bodies.borrow_mut();
        let most_kept = || match self.image.code_size() {
            ..=WHOLE_FILE => MOST_KEPT_OF_WHOLE,
            _ => MOST_KEPT,
        };
        if !bodies.contains_key(&function) && self.kept.get() > most_kept() {
            bodies.clear();
            self.kept.set(0);
        }
        let lift = || {
            let body = Body::new(self.program, function)?;
            self.kept.set(self.kept.get() + body.steps.len());
            Some(Rc::new(body))
        };
        bodies.entry(function).or_insert_with(lift).clone()
    }

    /// The features that a function uses only as the unwinder does.
    pub fn exempt(&self, function: usize) -> FeatureSet {
        let find = || {
            let exempt = shapes::exempt(self.program, function);
            self.trusts_unwinder
                .set(self.trusts_unwinder.get() || exempt.contains(aarch64::SME));
            exempt - x86::XSAVE.into()
        };
        *self
            .exempt
            .borrow_mut()
            .entry(function)
            .or_insert_with(find)
    }

    /// The object around an address. A stripped file does not say where one ends, so it is taken
    /// to end at the next address that anything takes or points at.
    pub fn object(&self, address: u64) -> Range<u64> {
        let image = self.image;
        let starts = self.program.object_starts();
        let next = starts.partition_point(|&start| start <= address);
        let around = starts[next - 1]..starts.get(next).copied().unwrap_or(address);
        let before = &image.symbols[..image.symbols.partition_point(|it| it.address <= address)];
        let sized = before
            .iter()
            .rev()
            .take(4)
            .find(|symbol| !symbol.function && address - symbol.address < symbol.size);
        sized.map_or(around, |symbol| {
            symbol.address..symbol.address + symbol.size
        })
    }

    /// The bytes that an instruction which names this address may read or write.
    pub fn variable(&self, address: u64, width: u64) -> Range<u64> {
        address..self.unnamed(address).end.max(address.saturating_add(width))
    }

    /// The bytes of an object from `address` up to the next that an instruction names.
    pub fn unnamed(&self, address: u64) -> Range<u64> {
        let named = self.program.accessed();
        let next = named.get(named.partition_point(|&other| other <= address));
        address
            ..next
                .map_or(u64::MAX, |&next| next)
                .min(self.object(address).end)
    }

    /// An object is taken to end at the next address that is taken, and so takes in the variables
    /// behind it that code only names. Those of them that describe the CPU are left out here.
    pub fn without_later_variables(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut parts, mut start) = (Vec::new(), range.start);
        for variable in self
            .variables
            .starting_in(range.start.saturating_add(1)..range.end)
        {
            let is_named = self
                .program
                .accessed()
                .binary_search(&variable.start)
                .is_ok();
            if self.flags.contains(&variable.start)
                || (is_named && self.object(variable.start).start != variable.start)
            {
                parts.push(std::mem::replace(&mut start, variable.end)..variable.start);
            }
        }
        parts.push(start..range.end);
        parts
    }

    /// The functions that may use a variable of the focus.
    fn users(&self) -> impl Iterator<Item = usize> {
        // A wide store may begin before the variable.
        let near = self.variables.starting_in(0..u64::MAX).map(|variable| {
            let first = match variable.start < THREAD_LOCAL {
                true => self.object(variable.start).start,
                false => THREAD_LOCAL,
            };
            (
                first.min(variable.start.saturating_sub(24))..variable.end,
                variable.start,
            )
        });
        let near: Vec<_> = near.collect();
        let taken: Ranges = near.iter().map(|it| it.0.clone()).collect();
        let named: Ranges = (near.iter().map(|it| it.1.saturating_sub(24)..it.0.end)).collect();
        let functions = self.program.code.functions.iter().enumerate();
        let uses = move |(index, function): (usize, &Function)| {
            let mut data = function.scan.mentions.iter().filter(|it| !it.transfers());
            let ranges = |how| if how == Use::Take { &taken } else { &named };
            (data.any(|it| ranges(it.how()).contains(it.address()))).then_some(index)
        };
        functions.filter_map(uses)
    }

    /// The function that holds the code at an address.
    pub fn function(&self, address: u64) -> Option<usize> {
        self.program.callee(address).function()
    }

    pub fn start(&self, function: usize) -> u64 {
        self.program.code.functions[function].start
    }

    /// The functions that take the address of a kernel among these, or one in one of `tables`.
    pub fn takers(&self, functions: &[usize], tables: &Ranges) -> Vec<usize> {
        let starts = functions.iter().map(|&it| self.start(it));
        let kernels: FxHashSet<u64> = starts.filter(|&it| self.program.is_kernel(it)).collect();
        let image = self.image;
        let takes = |function: &Function| {
            let mut mentions = function.scan.mentions.iter().filter(|it| !it.transfers());
            mentions.any(|mention| {
                let address = mention.address();
                let held = image.is_got(address).then(|| image.pointer(address));
                kernels.contains(&held.flatten().unwrap_or(address)) || tables.contains(address)
            })
        };
        let functions = self.program.code.functions.par_iter().with_min_len(1024);
        functions.positions(takes).collect()
    }

    /// `functions`, and all that call them or are called before them along `edges`, nearest first.
    pub fn callers(&self, functions: Vec<usize>, edges: &FxHashSet<(u64, u64)>) -> Vec<usize> {
        let mut back: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
        for &(from, to) in edges {
            back.entry(to).or_default().push(from);
        }
        back.values_mut().for_each(|from| from.sort_unstable());
        let mut seen: FxHashSet<usize> = functions.iter().copied().collect();
        let (mut order, mut next) = (functions, 0);
        while let Some(&function) = order.get(next) {
            next += 1;
            let followed = back.get(&self.start(function)).into_iter().flatten();
            let followed = followed.filter_map(|&from| self.program.code.starting_at(from));
            let callers = self.program.callers(Callee::Function(function));
            order.extend(
                callers
                    .chain(followed)
                    .filter(|&caller| seen.insert(caller)),
            );
        }
        order
    }
}

/// Whether all that a function stores outside its frame is single bytes.
fn stores_only_bytes(program: &Program<'_>, function: usize) -> bool {
    let stack = Some(coarse::convention(program.image.arch).stack);
    let is_wider = |op: &Op| matches!(op, Op::Store(_, to) if to.size > 1 && to.base != stack);
    let mut wider = false;
    for span in &program.code.functions[function].spans {
        coarse::each(&program.image, span.clone(), |_, ops| {
            wider |= ops.iter().any(is_wider);
            ControlFlow::Continue(())
        });
    }
    !wider
}

fn declared(image: &Image<'_>, predicates: &[Predicate]) -> FxHashMap<u64, FeatureSet> {
    if predicates.is_empty() {
        return FxHashMap::default();
    }
    let addresses = (0..image.externs.len()).map(|index| image.extern_address(index));
    let imports = addresses.filter_map(|address| Some((image.import(address)?, address)));
    let symbols = image.symbols.iter().filter(|symbol| symbol.function);
    let names = imports.chain(symbols.map(|symbol| (symbol.name, symbol.address)));
    let features = |(name, address): (&str, u64)| {
        let plain = demangle(name);
        let spellings = [name, &plain, plain.split('(').next().unwrap_or(name)];
        let declared = (predicates.iter()).filter(|it| spellings.contains(&it.function.as_str()));
        Some((
            address,
            declared.map(|it| it.features).reduce(|a, b| a | b)?,
        ))
    };
    names.filter_map(features).collect()
}
