//! Finds all that can run on a device, whatever a caller does.

use std::collections::BTreeSet;

use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_elf::image::Startup;
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{Machine, OUTSIDE, Root, Stores};
use super::state::{Cell, State, bytes};
use super::value::{CONTEXT, Region, UNWRITTEN, Value, space};

impl Machine<'_> {
    /// Evaluates every way into the file, until nothing changes.
    pub fn survey(&mut self) {
        let (subject, image) = (self.subject, self.subject.image);
        // Unknown pointers may lead to a context, and only a whole evaluation sees every store.
        self.reveal(space(CONTEXT));
        if self.selected.is_some() {
            self.clobber(space(CONTEXT));
        }
        image
            .copies
            .iter()
            .for_each(|copy| self.clobber(copy.0.clone()));
        self.reach.lost = !image.unrelocated.is_empty();
        self.known.insert(Root::Load);
        self.visit(Root::Load);
        self.current = OUTSIDE;
        for symbol in image.symbols.iter().filter(|symbol| symbol.exported) {
            let object = symbol.address..symbol.address + symbol.size.max(1);
            if subject.internal.contains(&symbol.address) {
                continue;
            } else if image.is_code(symbol.address) || subject.is_ifunc(symbol.address) {
                self.globals.escaped.insert(symbol.address);
                self.enqueue(Root::Export(symbol.address));
            } else if subject.variables.overlaps(&object) {
                self.reveal(object);
            } else {
                self.clobber(object);
            }
        }
        for &(why, address) in &image.startup {
            if matches!(why, Startup::Entry | Startup::Fini | Startup::FiniArray(_)) {
                self.enqueue(Root::Final(address, None));
            }
        }
        loop {
            self.escape_revealed();
            if let Some(function) = self.unevaluated.pop() {
                self.summarise(function);
            } else if let Some((root, function)) = self.cheap.pop_front() {
                self.called_inside = self.is_called_inside(root, function);
                self.current = OUTSIDE;
                self.summarise_later(function);
                self.called_inside = false;
            } else if let Some(root) = self.queue.pop_front() {
                self.queued.remove(&root);
                self.visit(root);
            } else if !self.give_up_waiting() {
                return;
            }
        }
    }

    /// A field that is read and never written is the caller's to fill.
    fn give_up_waiting(&mut self) -> bool {
        let awaited = std::mem::take(&mut self.awaited);
        for &address in &awaited {
            if self.or_written(None, address, 1).is_none() {
                self.clobber(bytes(address, 1));
            }
        }
        !awaited.is_empty()
    }

    fn visit(&mut self, root: Root) {
        self.root = root;
        if !self.saturated.is_empty() {
            self.saturated = FxHashMap::default();
        }
        let mut state = Box::new(State::new());
        state.disturbed = true;
        let address = match root {
            Root::Load => return self.load_file(),
            Root::Export(address) => {
                self.pass_arguments(&mut state, address);
                address
            }
            Root::Final(address, Some(object)) => {
                state.set(self.convention.arguments[0], Value::pointer(object));
                address
            }
            Root::Code(address) | Root::Final(address, None) => address,
        };
        let function = self.subject.function(address);
        if function.is_some_and(|function| self.reach.summarised.contains(&function)) {
            return;
        }
        self.called_inside = function.is_some_and(|it| self.is_called_inside(root, it));
        if let Some(mut after) = self.enter(Self::doubtful(state), address) {
            self.current = function.map_or(address, |it| self.subject.start(it));
            if root == Root::Code(self.current) {
                self.record_exit(address, &after);
            }
            if !matches!(root, Root::Final(..)) {
                self.hand_back(&mut after);
            }
            self.publish(&mut after);
        }
        self.called_inside = false;
    }

    /// Whether what led to a root's function was noted when the root was queued.
    fn is_called_inside(&self, root: Root, function: usize) -> bool {
        matches!(root, Root::Code(_))
            && self
                .reach
                .parents
                .contains_key(&self.subject.start(function))
    }

    fn load_file(&mut self) {
        self.ran_unknown_code = false;
        let mut world = self.start_up();
        let mut cells = Vec::new();
        for cell in world.global.all().to_vec() {
            // Another thread has the first values, and so has code that a constructor calls early.
            if Region::of(cell.address) != Region::File || self.globals.loaded.is_some() {
                self.publish_cell(cell);
                continue;
            }
            let value = cell.value.unmarked(UNWRITTEN);
            if self.ran_unknown_code && !self.subject.is_ifunc(cell.address) {
                let first = self.peek(&State::new(), cell.address, cell.size);
                first
                    .into_iter()
                    .for_each(|value| self.publish_cell(Cell { value, ..cell }));
            }
            if self.globals.revealed.overlaps(&cell.bytes()) {
                self.lose(value);
            }
            cells.push(Cell { value, ..cell });
        }
        self.globals.loaded.get_or_insert(cells.into());
        self.settle(&mut world);
    }

    /// What the file stores in its variables and in fields, by address or offset and size.
    pub fn stores(self) -> (Stores<u64>, Stores<i64>) {
        let loaded = self.globals.loaded.iter().flat_map(|cells| cells.all());
        let loaded = loaded.map(|cell| ((cell.address, cell.size), cell.value));
        let written = self
            .globals
            .written
            .iter()
            .map(|(&place, &value)| (place, value));
        let own = loaded
            .chain(written)
            .filter(|it| Region::of(it.0.0) != Region::Context);
        let variables = own.map(|((at, size), value)| (at, size, self.sets.members(value.atom)));
        (variables.collect(), self.reach.fields)
    }

    /// The features that the device lacks, and that may be reached.
    pub fn reached(&self) -> FeatureSet {
        let all = match self.reach.lost {
            true => self.device.absent,
            false => (self.reach.uses.values()).fold(FeatureSet::EMPTY, |all, &some| all | some),
        };
        let hidden = |&feature: &Feature| self.users(feature).is_empty() && !self.reach.lost;
        match self.waivers {
            Some(_) => all - all.iter().filter(hidden).collect(),
            None => all,
        }
    }

    /// The functions that may come to use a feature, by a way that is not waived.
    pub fn users(&self, feature: Feature) -> Vec<usize> {
        let users = self.reach.uses.iter().filter(|it| it.1.contains(feature));
        let users = users.map(|(&function, _)| function);
        let Some(waived) = self.waivers else {
            return users.collect();
        };
        let mut edges: FxHashMap<u64, BTreeSet<u64>> = FxHashMap::default();
        for &(from, to) in &self.reach.edges {
            edges.entry(from).or_default().insert(to);
        }
        let (mut seen, mut pending) = (FxHashSet::default(), vec![OUTSIDE]);
        while let Some(node) = pending.pop() {
            let next = edges.remove(&node).into_iter().flatten();
            pending.extend(next.filter(|&to| !waived(feature, to) && seen.insert(to)));
        }
        users
            .filter(|&function| seen.contains(&self.subject.start(function)))
            .collect()
    }

    /// The functions and tables that first led to a function.
    pub fn way_to(&self, function: usize) -> Vec<u64> {
        let parent = |node: &u64| {
            self.reach
                .parents
                .get(node)
                .copied()
                .filter(|&it| it != OUTSIDE)
        };
        let nodes = std::iter::successors(Some(self.subject.start(function)), parent);
        let mut seen = FxHashSet::default();
        let mut way: Vec<u64> = nodes.take_while(|&node| seen.insert(node)).collect();
        way.retain(|&node| Region::of(node) == Region::File);
        way.reverse();
        way
    }
}
