//! The abstract machine that evaluates a file for one device. Its behaviour is spread over the
//! files beside this one; here is what it knows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_elf::image::Startup;
use plugsmith_lift::coarse::{self, ir::Convention};
use plugsmith_lift::code::Mention;
use rustc_hash::{FxHashMap, FxHashSet};

use super::device::Device;
use super::ranges::Ranges;
use super::state::{Cell, Cells};
use super::subject::Subject;
use super::value::{Atom, Atoms, Sets, Value};

/// A function could not be evaluated, so it is taken to do all that it might.
pub struct GaveUp;

/// A way into the file's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// All that the loader runs.
    Load,
    Export(u64),
    /// Code that is called with arguments of which nothing is known.
    Code(u64),
    /// A destructor with the object that it is for, or a program's entry point. Nothing uses its result.
    Final(u64, Option<u64>),
}

/// One call that is being evaluated.
pub struct Frame {
    /// Where its function starts.
    pub function: u64,
    /// The end of its part of the stack.
    pub top: u64,
    /// No branch that may be a guard lies on the way to it.
    pub certain: bool,
    /// One of the calls that led to it lies in a loop.
    pub repeated: bool,
    /// An exception may leave it, after a branch that may be a guard.
    pub may_throw: bool,
    /// Where its arguments on the stack begin, unless its caller has a pointer to that place.
    pub arguments: Option<u64>,
    /// It has called `setjmp`.
    pub sets_jump: bool,
}

/// What a function leaves behind, whatever its arguments are.
#[derive(Clone, PartialEq, Eq)]
pub struct Exit {
    pub results: [Value; 2],
    /// The variables about the CPU of which more is known after the call than at other times.
    pub cells: Vec<Cell>,
    /// How often it has grown.
    pub rounds: u32,
}

/// What holds between all calls from outside. It only grows.
#[derive(Default)]
pub struct Globals {
    /// The variables as the constructors leave them.
    pub loaded: Option<Cells>,
    /// All that is written to each variable after that, by address and size.
    pub written: BTreeMap<(u64, u8), Value>,
    /// Those of them that are written other than in a call of an export.
    pub written_inside: BTreeSet<(u64, u8)>,
    /// What unknown code may read, so that every pointer in it has escaped.
    pub revealed: Ranges,
    /// What unknown code may write.
    pub clobbered: Ranges,
    /// Unknown code may read and write everything.
    pub is_unknown: bool,
    /// The addresses of the code and data that have escaped.
    pub escaped: FxHashSet<u64>,
    /// What each function that was evaluated on its own leaves behind, by its start.
    pub exits: FxHashMap<u64, Exit>,
    /// The roots whose evaluation depends on each address.
    pub readers: BTreeSet<(u64, Root)>,
}

/// Each place that is stored to, with the size and the values of a store.
pub type Stores<Place> = FxHashSet<(Place, u8, Atoms)>;

/// Whether a test of the CPU ends a call from outside without a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    #[default]
    None,
    /// It throws an exception, which a handler that was not seen may catch.
    Possible,
    /// It ends the process, or throws an exception that nothing in the file catches.
    Certain,
}

/// What may run.
#[derive(Default)]
pub struct Reach {
    /// For each function, the features that the device lacks and that it may come to use.
    pub uses: BTreeMap<usize, FeatureSet>,
    /// The first instruction of each feature that an evaluated path came to.
    pub sites: FxHashMap<(usize, Feature), u64>,
    /// An evaluated path came to a read of an ID register.
    pub reads_ids: bool,
    /// What first led to each function and each piece of data.
    pub parents: FxHashMap<u64, u64>,
    pub edges: FxHashSet<(u64, u64)>,
    /// The functions that were not evaluated.
    pub summarised: FxHashSet<usize>,
    /// The functions that write a variable or a field.
    pub writers: FxHashSet<usize>,
    /// What is stored at each offset from a pointer to the heap or from a caller, with its size.
    pub fields: Stores<i64>,
    /// A call leads to code that is part of no known function.
    pub lost: bool,
    pub refusal: Refusal,
    /// The starts of the functions whose calls read something that describes the CPU.
    pub askers: FxHashSet<u64>,
    /// An export that overwrites an answer about the CPU with its argument was taken not to be called.
    pub skips_overrides: bool,
    /// `getenv` was taken to find nothing.
    pub reads_environment: bool,
    /// A field of an export's first argument was taken to be as the file set it.
    pub reads_context: bool,
}

/// Stands for the world outside the file, among the nodes of [`Reach::edges`].
pub const OUTSIDE: u64 = u64::MAX;

/// A path to an instruction that the device lacks, with nothing on it that may be a guard.
#[derive(Clone, Debug)]
pub struct Crash {
    pub startup: Option<Startup>,
    /// The starts of the functions on the way.
    pub calls: Vec<u64>,
    pub site: u64,
    /// The last test of the CPU before it.
    pub test: Option<u64>,
    /// The export that has to be called first.
    pub after: Option<u64>,
    /// The CPU has decided something on the way.
    pub is_tested: bool,
}

/// The search for a [`Crash`], which follows single runs of the file.
#[derive(Default)]
pub struct Search {
    /// The features that have no crash yet.
    pub wanted: FeatureSet,
    pub crashes: BTreeMap<Feature, Crash>,
    /// Whether it is for reads of an ID register, and those that a run has come to.
    pub wants_id_reads: bool,
    pub id_reads: FxHashSet<u64>,
    /// The functions that are worth entering.
    pub relevant: FxHashSet<usize>,
    pub startup: Option<Startup>,
    pub after: Option<u64>,
    /// The address and inputs of each branch on the export's arguments so far.
    pub branches: Vec<(u64, u8)>,
    /// Those of their sides on which the CPU then decided something.
    pub diverted: u64,
}

impl Search {
    pub fn is_over(&self) -> bool {
        self.wanted.is_empty() && !self.wants_id_reads
    }
}

/// Whether a feature is accepted in the function that starts at an address.
pub type Waivers<'a> = Option<&'a dyn Fn(Feature, u64) -> bool>;

pub struct Machine<'a> {
    pub subject: &'a Subject<'a>,
    pub convention: &'static Convention,
    /// The size of a pointer.
    pub word: u8,
    pub device: Device,
    /// The functions to evaluate, unless it is all of them.
    pub selected: Option<&'a FxHashSet<usize>>,
    pub waivers: Waivers<'a>,
    pub sets: Sets,
    pub globals: Globals,
    pub reach: Reach,
    /// While there is one, nothing is added to `reach`.
    pub search: Option<Search>,

    /// The roots that are only summarised, with their functions. They go first, so that the others are evaluated less often.
    pub cheap: VecDeque<(Root, usize)>,
    pub queue: VecDeque<Root>,
    pub queued: FxHashSet<Root>,
    pub known: FxHashSet<Root>,
    pub root: Root,
    pub frames: Vec<Frame>,
    /// The function or data that is being looked at.
    pub current: u64,
    /// Pointers that no value stands for any longer, and that have yet to escape.
    pub lost: Vec<Atom>,
    /// Those that lie in data which unknown code may read, each with the address of that data.
    pub revealed: Vec<(u64, Atom)>,
    /// The functions that have yet to be summarised.
    pub unevaluated: Vec<usize>,
    /// What the summarised functions have mentioned so far.
    pub mentioned: FxHashSet<Mention>,
    /// How often what is written to each variable has grown.
    pub changes: FxHashMap<u64, u32>,
    /// The values that already take in all that is written to their variables, for the present root.
    pub saturated: FxHashMap<(u64, u8), Value>,
    /// Code that was not followed has run, and may have called into the file.
    pub ran_unknown_code: bool,
    /// The present root is no way in from outside, but one from the file's own code.
    pub called_inside: bool,
    pub allocations: u32,
    /// How often this call from outside has read something that describes the CPU.
    pub consulted: u64,
    /// The path ends at this instruction.
    pub stopped: bool,
    /// The fields at which a path has ended until something writes them.
    pub awaited: FxHashSet<u64>,
    /// The instructions that may still be evaluated.
    pub budget: u64,
    /// So many of them are kept for the core.
    reserve: u64,
    /// The instructions that were evaluated in calls of each function.
    pub spent: FxHashMap<usize, u64>,
}

impl<'a> Machine<'a> {
    pub fn new(subject: &'a Subject<'a>, device: Device, budget: u64) -> Self {
        Self {
            subject,
            convention: coarse::convention(device.arch),
            word: subject.image.word as u8,
            device,
            selected: None,
            waivers: None,
            sets: Sets::default(),
            globals: Globals::default(),
            reach: Reach::default(),
            search: None,
            cheap: VecDeque::new(),
            queue: VecDeque::new(),
            queued: FxHashSet::default(),
            known: FxHashSet::default(),
            root: Root::Load,
            frames: Vec::new(),
            current: OUTSIDE,
            lost: Vec::new(),
            revealed: Vec::new(),
            unevaluated: Vec::new(),
            mentioned: FxHashSet::default(),
            changes: FxHashMap::default(),
            saturated: FxHashMap::default(),
            ran_unknown_code: false,
            called_inside: false,
            allocations: 0,
            consulted: 0,
            stopped: false,
            awaited: FxHashSet::default(),
            budget,
            reserve: budget / 2,
            spent: FxHashMap::default(),
        }
    }

    pub fn is_short_of_steps(&self) -> bool {
        self.search.is_none() && self.budget < self.reserve
    }

    pub fn enqueue(&mut self, root: Root) {
        if !self.known.insert(root) {
            return;
        }
        let function = match root {
            Root::Load | Root::Final(..) => None,
            Root::Export(at) | Root::Code(at) => self.subject.function(at),
        };
        if let Some(function) =
            function.filter(|it| self.selected.is_some_and(|all| !all.contains(it)))
        {
            self.cheap.push_back((root, function));
        } else {
            self.queued.insert(root);
            self.queue.push_back(root);
        }
    }

    /// Has the present root evaluated again when something changes at `address`.
    pub fn depend(&mut self, address: u64) {
        if self.search.is_none() {
            self.globals.readers.insert((address, self.root));
        }
    }

    pub fn wake(&mut self, changed: &Range<u64>) {
        let first = (changed.start.saturating_sub(7), Root::Load);
        for &(_, root) in self.globals.readers.range(first..(changed.end, Root::Load)) {
            if self.queued.insert(root) {
                self.queue.push_back(root);
            }
        }
    }

    /// Notes that what is being looked at leads to `node`.
    pub fn lead_to(&mut self, node: u64) {
        let noted = self.current == OUTSIDE && self.called_inside;
        if self.search.is_some() || node == self.current || noted {
            return;
        }
        self.reach.parents.entry(node).or_insert(self.current);
        // The rest of the edges are many, and only waivers need them.
        if !self.frames.is_empty() || self.waivers.is_some() {
            self.reach.edges.insert((self.current, node));
        }
    }
}
