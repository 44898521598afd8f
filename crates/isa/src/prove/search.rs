//! Looks for a run of the file that comes to an instruction which the device lacks.
//!
//! A survey mixes all that any caller might do, so what it reaches need not happen. A search follows
//! single runs: the constructors, perhaps one export that sets something up, and then another.

use std::collections::BTreeMap;

use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_elf::image::Startup;
use rustc_hash::FxHashSet;

use super::machine::{Crash, Machine, Root, Search};
use super::state::{Cell, State};
use super::value::{CPU, Value};

/// So many exports are tried as the one that sets something up, and so many of their results.
const MOST_WRITERS: usize = 64;
const MOST_WORLDS: usize = 8;
/// Such an export is called with unknown arguments, then with a context and no options, then with none.
const ZEROES: [u8; 3] = [0, !1, !0];

impl Machine<'_> {
    /// Finds a crash for as many of `wanted` as it can.
    pub fn find_crashes(&mut self, wanted: FeatureSet) -> BTreeMap<Feature, Crash> {
        let users = self.reach.uses.iter().filter(|it| it.1.intersects(wanted));
        let search = Search {
            wanted,
            ..Search::default()
        };
        self.run_search(search, users.map(|it| *it.0).collect())
            .crashes
    }

    /// Finds the reads of an ID register that a run comes to, of those in `readers`.
    pub fn find_id_reads(&mut self, readers: Vec<usize>) -> FxHashSet<u64> {
        let search = Search {
            wants_id_reads: true,
            ..Search::default()
        };
        self.run_search(search, readers).id_reads
    }

    /// Tries the runs that may lead to the functions `goals`.
    fn run_search(&mut self, mut search: Search, goals: Vec<usize>) -> Search {
        let subject = self.subject;
        let general = |export: u64| !subject.offered.contains(&export);
        let leading = subject.callers(goals, &self.reach.edges);
        let mut writers: Vec<_> = self.reach.writers.iter().copied().collect();
        writers.retain(|it| self.selected.is_none() || subject.focus.functions.contains(it));
        writers.sort_unstable_by_key(|it| (!subject.focus.functions.contains(it), *it));
        let writers = subject.callers(writers, &self.reach.edges);
        let exports = |functions: &[usize]| {
            let starts = functions.iter().map(|&function| subject.start(function));
            let exported =
                |start: &u64| self.known.contains(&Root::Export(*start)) && general(*start);
            starts.filter(exported).collect::<Vec<_>>()
        };
        let (mut entries, preparers) = (exports(&leading), exports(&writers));
        let symbols = subject.image.symbols.iter().filter(|it| it.exported);
        let ifuncs = symbols
            .map(|it| it.address)
            .filter(|&it| subject.is_ifunc(it) && general(it));
        entries.extend(ifuncs);
        let programs = subject
            .image
            .startup
            .iter()
            .filter(|it| it.0 == Startup::Entry);
        entries.extend(programs.map(|root| root.1));

        search.relevant = leading.into_iter().chain(writers).collect();
        self.begin_search(search);
        let mut worlds = vec![(None, self.after_loading())];
        self.try_entries(&worlds[0], &entries);
        let preparers = preparers.into_iter().take(MOST_WRITERS);
        for (export, zeroes) in preparers.flat_map(|it| ZEROES.map(|zeroes| (it, zeroes))) {
            let Some(after) = self.call_export(&worlds[0], export, zeroes) else {
                continue;
            };
            // An export that sets a kernel without asking the CPU leaves that to its caller.
            let is_new = worlds.iter().all(|world| world.1.global != after.global);
            if is_new && self.consulted > 0 && worlds.len() < MOST_WORLDS {
                worlds.push((Some(export), after));
                self.try_entries(&worlds[worlds.len() - 1], &entries);
            }
        }
        self.end_search()
    }

    /// Looks only at some constructors, with no survey before it and so with no variable known.
    pub fn find_crashes_at_load(
        &mut self,
        wanted: FeatureSet,
        constructors: &[(Startup, u64)],
    ) -> BTreeMap<Feature, Crash> {
        let functions = self.subject.program.code.functions.iter().enumerate();
        let users = functions.filter(|it| it.1.scan.features.intersects(wanted));
        self.globals.is_unknown = true;
        self.begin_search(Search {
            wanted,
            relevant: users.map(|it| it.0).collect(),
            ..Search::default()
        });
        for &(why, address) in constructors {
            self.construct(&mut State::new(), why, address, |_, _| {});
        }
        self.end_search().crashes
    }

    /// The variables after the constructors, in a run in which nothing that they call calls an export.
    fn after_loading(&mut self) -> State {
        let mut world = self.start_up();
        if world.disturbed {
            for (address, size) in self.globals.written_inside.clone() {
                let value = self.peek(&world, address, size);
                let value = value.unwrap_or(Value::unknown(size)).marked(CPU);
                self.put(&mut world, Cell::new(address, size, value));
            }
            world.disturbed = false;
        }
        world
    }

    fn begin_search(&mut self, search: Search) {
        self.device = self.device.with_vendor();
        self.spent.clear();
        self.root = Root::Load;
        self.search = Some(search);
    }

    fn end_search(&mut self) -> Search {
        self.search.take().unwrap_or_default()
    }

    fn try_entries(&mut self, world: &(Option<u64>, State), entries: &[u64]) {
        for &entry in entries {
            self.call_export(world, entry, 0);
        }
    }

    /// Returns the variables after the call. `zeroes` is a mask of the arguments that are zero.
    fn call_export(
        &mut self,
        world: &(Option<u64>, State),
        export: u64,
        zeroes: u8,
    ) -> Option<State> {
        let search = self.search.as_mut().filter(|search| !search.is_over())?;
        (search.startup, search.after) = (None, world.0);
        let mut state = Box::new(world.1.clone());
        self.pass_arguments(&mut state, export);
        for (index, &register) in self.convention.arguments.iter().enumerate().take(8) {
            if zeroes >> index & 1 == 1 {
                state.set(register, Value::exact(0));
            }
        }
        let mut after = self.enter(state, export)?;
        self.hand_back(&mut after);
        let next = self.leave_behind(&after);
        self.settle(&mut after);
        after.path.doubt_until.is_none().then_some(next)
    }
}
