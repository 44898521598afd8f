//! Chooses the CPUs to evaluate a file for, and how much of the file to evaluate.

use std::collections::BTreeMap;

use plugsmith_cpu::{Cpu, Feature, FeatureSet, cores, devices};
use plugsmith_elf::image::Startup;
use rustc_hash::FxHashSet;

use super::device::{Device, dependents, is_switched};
use super::machine::{Crash, Machine, Refusal, Waivers};
use super::subject::{Subject, WHOLE_FILE};
use super::value::Region;

/// If that leaves a feature open, this much of the code that leads to it is evaluated too.
const NEARBY_CODE: u64 = 96 << 10;
/// So is the code that names an address this close to the last table on the way, which may be no more than a base.
const TABLE_REACH: u64 = 1 << 10;
const MOST_WIDENINGS: u8 = 6;
/// The instructions that one survey or search may evaluate: this many, and one for so many bytes of code.
const LEAST_STEPS: u64 = 1_000_000;
const BYTES_PER_STEP: u64 = 64;
/// A search may take this many.
const SEARCH_STEPS: u64 = 200_000;
/// All that is done for one file may cost as much as this many of those.
const MOST_EVALUATIONS: u64 = 16;
/// Stronger CPUs get this many where they can only turn a warning into an error.
const SEARCHES_ABOVE: u64 = 2;
/// The steps for what the loader runs, in a file that cannot be loaded anyway.
const LOAD_STEPS: u64 = 4_000;
/// Where so few functions use a feature, it was not a compiler's flag that put it there.
const FEW_USERS: usize = 2;
/// A crash is explained if an evaluation takes no more steps than this.
const EXPLAINED_STEPS: u64 = 60_000;

#[derive(Clone, Debug)]
pub enum Outcome {
    Unreachable,
    Crash {
        crash: Crash,
        /// The functions that may come to use the feature.
        users: Vec<usize>,
        on: Cause,
        test: Test,
    },
    Open(Open),
}

impl Outcome {
    /// Whether the feature is out of reach on the device itself.
    pub fn spares_device(&self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::Open(Open { above: true, .. })
        )
    }
}

/// The CPU on which a crash happens.
#[derive(Clone, Debug)]
pub enum Cause {
    Device,
    Core(String),
    /// A mix of features that no core of the tables has.
    Mix,
    /// A system that leaves this feature off, on a CPU that shows it.
    LeftOff(Feature),
}

/// The test of the CPU that lets a crash through.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// None that is known.
    Unknown,
    /// The crash happens only on a CPU that shows these.
    For(FeatureSet),
    /// It happens only on a CPU that does not show the feature.
    Inverted,
}

/// A feature that was neither shown to be out of reach, nor to be reached.
#[derive(Clone, Debug, Default)]
pub struct Open {
    /// The functions that may come to use it. There are none if the evaluation was given up.
    pub users: Vec<usize>,
    /// The functions and tables that lead to the first, and its instruction if that is known.
    pub way: Vec<u64>,
    pub site: Option<u64>,
    /// It is open only for CPUs above the device.
    pub above: bool,
    /// The file deals with the CPU where the focus did not look, so a guard may have been missed.
    pub is_unforeseen: bool,
}

#[derive(Default)]
pub struct Outcomes {
    pub features: BTreeMap<Feature, Outcome>,
    pub refusal: Refusal,
    pub skips_overrides: bool,
    pub reads_environment: bool,
    pub reads_context: bool,
    /// Some exports are left to a caller who has checked the CPU.
    pub trusts_callers: bool,
    pub trusts_unwinder: bool,
}

pub struct Selection {
    functions: FxHashSet<usize>,
    core: Vec<usize>,
}

pub struct Prover<'a> {
    subject: Subject<'a>,
    pub waivers: Waivers<'a>,

    /// The functions to evaluate in a large file.
    selected: Option<FxHashSet<usize>>,
    /// What was selected when a feature was last settled.
    useful: Option<Selection>,
    /// How often the selection may still be widened.
    widenings: u8,
    compared: bool,
    /// The file keeps answers about the CPU where the focus did not look.
    found_more: bool,
    steps: u64,
    budget: u64,
    /// What the last evaluation cost.
    cost: u64,
}

impl<'a> Prover<'a> {
    pub fn new(mut subject: Subject<'a>) -> Self {
        let size = subject.image.code_size();
        let steps = LEAST_STEPS + size / BYTES_PER_STEP;
        subject.complete();
        if size > WHOLE_FILE {
            // Nothing is known of a field unless every store is seen.
            subject.focus.fields.clear();
        }
        Self {
            selected: (size > WHOLE_FILE).then(|| subject.focus.functions.clone()),
            useful: None,
            subject,
            waivers: None,
            widenings: MOST_WIDENINGS,
            compared: false,
            found_more: false,
            steps,
            budget: steps * MOST_EVALUATIONS,
            cost: 0,
        }
    }

    /// Confirms crashes in some of the functions that the loader runs.
    pub fn at_load(
        subject: &Subject<'_>,
        cpu: &Cpu,
        wanted: FeatureSet,
        constructors: &[(Startup, u64)],
    ) -> Outcomes {
        let nothing = FxHashSet::default();
        let mut machine = Machine::new(subject, Device::of(cpu), LOAD_STEPS);
        machine.selected = Some(&nothing);
        let crashes = machine
            .find_crashes_at_load(wanted, constructors)
            .into_iter();
        let outcome = |crash| Outcome::Crash {
            crash,
            users: Vec::new(),
            on: Cause::Device,
            test: Test::Unknown,
        };
        Outcomes {
            features: crashes
                .map(|(feature, crash)| (feature, outcome(crash)))
                .collect(),
            ..Outcomes::default()
        }
    }

    /// What was found worth evaluating in a large file.
    pub fn into_selection(self) -> Option<Selection> {
        self.useful
    }

    fn selection(&self) -> Option<Selection> {
        Some(Selection {
            functions: self.selected.clone()?,
            core: self.subject.core.iter().copied().collect(),
        })
    }

    /// Evaluates what was found worth it for a weaker CPU, and no more.
    pub fn adopt(&mut self, selection: &Selection) {
        self.subject.admit(&selection.core);
        self.selected = Some(selection.functions.clone());
        self.widenings = 0;
    }

    /// Judges `wanted` on one CPU and its `peers` together, and if `at_least` on all that have its features.
    pub fn prove(
        &mut self,
        cpu: &Cpu,
        peers: &[&Cpu],
        wanted: FeatureSet,
        at_least: bool,
    ) -> Outcomes {
        let device =
            (peers.iter().map(|peer| Device::of(peer))).fold(Device::of(cpu), Device::join);
        self.budget = self.steps * MOST_EVALUATIONS;
        let mut found = self.examine(device, wanted, true);
        self.useful = self.selection();
        // Widening may cost as much as one full evaluation, and then begins no other round.
        let least = self.budget.saturating_sub(self.steps);
        while self.widenings > 0
            && self.budget > least
            && self.cost < self.steps
            && self.widen(&found)
        {
            let (before, open) = (found.open_users(), found.open());
            found = self.examine(device, wanted, true);
            if found.open() != open {
                self.useful = self.selection();
            }
            // Another round is worth its cost only if this one has ruled something out.
            self.widenings = if found.open_users() < before {
                self.widenings - 1
            } else {
                0
            };
        }
        if let Some(early) = device.early() {
            let safe = found.with(|outcome| matches!(outcome, Outcome::Unreachable));
            found.take_in(self.examine(early, safe, false), false);
        }
        self.explain(device, &mut found);
        if at_least {
            self.look_above(cpu, &mut found);
        }
        found
    }

    /// Those of `features` that stay out of reach whatever a CPU answers.
    pub fn never_reached(&mut self, features: FeatureSet) -> FeatureSet {
        let arch = self.subject.image.arch;
        let found = self.examine(Device::any(arch).trapping(features), features, false);
        found.with(|outcome| matches!(outcome, Outcome::Unreachable))
    }

    /// Those of `readers` that a run comes to read an ID register in, under a kernel that does not emulate that.
    pub fn id_readers(&self, cpu: &Cpu, readers: Vec<usize>) -> FxHashSet<usize> {
        let device = Device::of(cpu).without_id_registers();
        let mut machine = Machine::new(&self.subject, device, self.steps);
        machine.selected = self.selected.as_ref();
        machine.survey();
        machine.budget = SEARCH_STEPS;
        let reads = machine.find_id_reads(readers).into_iter();
        reads
            .filter_map(|site| self.subject.program.code.holding(site))
            .collect()
    }

    /// Whether one of `readers` may come to read an ID register on one of `cpus`, under such a kernel.
    pub fn may_read_ids(&self, cpus: &[&Cpu], mut readers: impl Iterator<Item = usize>) -> bool {
        let Some(family) = cpus.iter().map(|cpu| Device::of(cpu)).reduce(Device::join) else {
            return false;
        };
        let mut machine = Machine::new(&self.subject, family.without_id_registers(), self.steps);
        machine.selected = self.selected.as_ref();
        machine.survey();
        let reach = &machine.reach;
        reach.lost || reach.reads_ids || readers.any(|it| reach.summarised.contains(&it))
    }

    /// Selects the code that leads to what is open. Says whether there is any.
    fn widen(&mut self, found: &Outcomes) -> bool {
        let (subject, program) = (&self.subject, self.subject.program);
        let open = found.features.values().filter_map(|outcome| match outcome {
            Outcome::Open(open) => Some(open),
            _ => None,
        });
        let ways = open.clone().flat_map(|open| &open.way);
        let tables = ways
            .clone()
            .rev()
            .find(|&&node| !program.image.is_code(node));
        let tables = tables.map(|&at| at.saturating_sub(TABLE_REACH)..at + TABLE_REACH);
        let ways = ways.filter_map(|&node| program.code.starting_at(node));
        let mut near: Vec<usize> = ways
            .chain(open.flat_map(|open| open.users.clone()))
            .collect();
        near.extend(subject.takers(&near, &tables.into_iter().collect()));
        let Some(selected) = self.selected.as_mut().filter(|_| !near.is_empty()) else {
            return false;
        };

        let mut room = NEARBY_CODE;
        let fits = |&function: &usize| {
            room = room.saturating_sub(program.size(function));
            room > 0
        };
        // A kernel is not where its guard is.
        let callers = subject.callers(near, &FxHashSet::default()).into_iter();
        let callers =
            callers.filter(|&it| !program.is_leaf(it) || !program.is_kernel(subject.start(it)));
        let new: Vec<usize> = callers
            .filter(|it| !selected.contains(it))
            .take_while(fits)
            .collect();
        selected.extend(&new);
        !new.is_empty()
    }

    /// Surveys the file for a device, and then perhaps searches it.
    fn examine(&mut self, device: Device, wanted: FeatureSet, searches: bool) -> Outcomes {
        // A summary of every function costs something too.
        let overhead = self.subject.program.code.functions.len() as u64;
        if wanted.is_empty() || self.budget < overhead.max(self.cost) {
            let open = |feature| (feature, Outcome::Open(Open::default()));
            return Outcomes {
                features: wanted.iter().map(open).collect(),
                ..Outcomes::default()
            };
        }
        let mut machine = Machine::new(&self.subject, device, self.steps);
        (machine.selected, machine.waivers) = (self.selected.as_ref(), self.waivers);
        machine.survey();
        let (reached, refusal) = (machine.reached() & wanted, machine.reach.refusal);
        let mut cost = overhead + self.steps - std::mem::replace(&mut machine.budget, SEARCH_STEPS);
        if self.selected.is_none() && !self.compared && !reached.is_empty() {
            self.compare(device);
            return self.examine(device, wanted, searches);
        }
        let readers = match reached.is_empty() {
            true => Vec::new(),
            false => self.subject.clobbering_readers(&machine.globals.clobbered),
        };
        if !readers.is_empty() {
            self.subject.admit(&readers);
            self.selected
                .iter_mut()
                .for_each(|all| all.extend(&readers));
            return self.examine(device, wanted, searches);
        }
        let mut crashes = BTreeMap::new();
        if searches && !reached.is_empty() {
            crashes = machine.find_crashes(reached);
            cost += SEARCH_STEPS - machine.budget;
        }
        let outcome = |feature| {
            let users = reached.contains(feature).then(|| machine.users(feature));
            let outcome = match (users, crashes.remove(&feature)) {
                (None, _) => Outcome::Unreachable,
                (Some(users), Some(crash)) => Outcome::Crash {
                    crash,
                    users,
                    on: Cause::Device,
                    test: Test::Unknown,
                },
                (Some(users), None) => Outcome::Open(self.open(&machine, feature, users)),
            };
            (feature, outcome)
        };
        let found = Outcomes {
            features: wanted.iter().map(outcome).collect(),
            refusal,
            skips_overrides: machine.reach.skips_overrides,
            trusts_unwinder: self.subject.trusts_unwinder.get(),
            trusts_callers: !self.subject.internal.is_empty(),
            reads_environment: machine.reach.reads_environment,
            reads_context: machine.reach.reads_context,
        };
        (self.cost, self.budget) = (cost, self.budget.saturating_sub(cost));
        found
    }

    fn open(&self, machine: &Machine<'_>, feature: Feature, users: Vec<usize>) -> Open {
        let first = users.first().copied();
        let way = first.map_or(Vec::new(), |first| machine.way_to(first));
        let asks = way.iter().any(|it| machine.reach.askers.contains(it));
        let shares_root = |&prober: &usize| machine.way_to(prober).first() == way.first();
        let is_kernel =
            users.len() <= FEW_USERS && (asks || self.subject.own_probers().any(shares_root));
        Open {
            site: first.and_then(|first| machine.reach.sites.get(&(first, feature)).copied()),
            is_unforeseen: self.found_more || is_kernel || (asks && !self.subject.focus.has_guards),
            above: false,
            users,
            way,
        }
    }

    /// Completes the focus with what the file stores differently on a CPU with no feature and on one
    /// with all of them.
    fn compare(&mut self, device: Device) {
        self.compared = true;
        let all = Feature::all(device.arch).collect();
        let [poor, rich] = [FeatureSet::EMPTY, all].map(|features| {
            let mut machine = Machine::new(
                &self.subject,
                Device::with(device.arch, features),
                self.steps,
            );
            machine.survey();
            machine.stores()
        });
        let (variables, fields) = (
            poor.0.symmetric_difference(&rich.0),
            poor.1.symmetric_difference(&rich.1),
        );
        let subject = &mut self.subject;
        let known = subject.focus.fields.len();
        for &(address, size, _) in variables {
            self.found_more |= Region::of(address) == Region::File
                && !subject.is_ifunc(address)
                && !subject.variables.contains(address);
            subject
                .variables
                .insert(address..address.saturating_add(size.into()));
        }
        for &(offset, size, _) in fields {
            match u32::try_from(offset) {
                Ok(offset) => subject.focus.fields.push((offset.into(), size)),
                Err(_) => subject.leaks = true,
            }
        }
        subject.focus.fields.sort_unstable();
        subject.focus.fields.dedup();
        self.found_more |= subject.focus.fields.len() > known;
        subject.complete();
    }

    /// Finds the test behind each crash, by taking one feature after another from the device.
    /// That sees through whatever flags and levels the file turns the CPU's bits into.
    fn explain(&mut self, device: Device, found: &mut Outcomes) {
        let crashed = found.with(|outcome| matches!(outcome, Outcome::Crash { .. }));
        if crashed.is_empty()
            || self.cost > EXPLAINED_STEPS
            || self.subject.focus.functions.is_empty()
        {
            return;
        }
        let budget = std::mem::replace(&mut self.budget, u64::MAX);
        let mut spared = |device, wanted| {
            let found = self.examine(device, wanted, true);
            found.with(|outcome| !matches!(outcome, Outcome::Crash { .. }))
        };
        let shown = device.shown().iter();
        let without: Vec<_> = shown
            .map(|it| (it, spared(device.hiding(dependents(it)), crashed)))
            .collect();
        for (&feature, outcome) in &mut found.features {
            let Outcome::Crash { test, .. } = outcome else {
                continue;
            };
            let tested = without
                .iter()
                .filter(|it| it.1.contains(feature))
                .map(|it| it.0);
            let tested = tested.collect::<FeatureSet>().minimal();
            let showing = device
                .and(FeatureSet::from(feature).closure())
                .trapping(feature.into());
            if !tested.is_empty() {
                *test = Test::For(tested);
            } else if !spared(showing, feature.into()).is_empty() {
                *test = Test::Inverted;
            }
        }
        self.budget = budget;
    }

    /// Takes in every CPU above the floor. One evaluation covers all that lack a feature, with their
    /// other bits unknown. Only where that fails are real cores tried, and then a mix.
    fn look_above(&mut self, floor: &Cpu, found: &mut Outcomes) {
        let wanted = found.with(|outcome| !matches!(outcome, Outcome::Crash { .. }));
        let switches = (wanted.closure() - floor.features())
            .iter()
            .filter(|&it| is_switched(it));
        let open_on_floor = found.open();
        let mut families = Vec::new();
        for lacking in (wanted | switches.collect()).iter() {
            let family = Device::lacking(floor.features(), lacking);
            let covered = if is_switched(lacking) {
                family.absent
            } else {
                lacking.into()
            };
            let open = found.open() & covered;
            if !(covered & wanted).is_subset(open) {
                found.take_in(self.examine(family, covered & wanted, false), true);
            }
            families.push((lacking, family, covered));
        }
        // What is open on the floor itself gets its warning anyway, so only a few costly searches are made for it.
        if found.open() == open_on_floor {
            self.budget = self.budget.min(self.steps * SEARCHES_ABOVE);
        }
        for core in real_cores(floor, wanted.closure()) {
            let on = Cause::Core(core.name().into());
            self.try_cpu(Device::of(&core), found.open() - core.features(), on, found);
        }
        for (lacking, family, covered) in families {
            let on = if is_switched(lacking) {
                Cause::LeftOff(lacking)
            } else {
                Cause::Mix
            };
            self.try_cpu(family.richest(), found.open() & covered, on, found);
        }
    }

    fn try_cpu(&mut self, device: Device, wanted: FeatureSet, cause: Cause, found: &mut Outcomes) {
        if wanted.is_empty() {
            return;
        }
        let mut there = self.examine(device, wanted, true);
        self.explain(device, &mut there);
        for (feature, mut outcome) in there.features {
            if let Outcome::Crash { on, .. } = &mut outcome {
                *on = cause.clone();
                found.features.insert(feature, outcome);
            }
        }
    }
}

impl Outcomes {
    pub fn with(&self, wanted: impl Fn(&Outcome) -> bool) -> FeatureSet {
        let features = self.features.iter().filter(|it| wanted(it.1));
        features.map(|it| *it.0).collect()
    }

    fn open(&self) -> FeatureSet {
        self.with(|outcome| matches!(outcome, Outcome::Open(_)))
    }

    /// How many functions may still come to use a feature that is open.
    fn open_users(&self) -> usize {
        let users = self.features.values().map(|outcome| match outcome {
            Outcome::Open(open) => open.users.len(),
            _ => 0,
        });
        users.sum()
    }

    /// What is open for a family of CPUs is open for all.
    fn take_in(&mut self, family: Self, above: bool) {
        self.reads_environment |= family.reads_environment;
        self.reads_context |= family.reads_context;
        self.skips_overrides |= family.skips_overrides;
        for (feature, outcome) in family.features {
            if let (Outcome::Open(open), Some(own @ Outcome::Unreachable)) =
                (outcome, self.features.get_mut(&feature))
            {
                *own = Outcome::Open(Open { above, ..open });
            }
        }
    }
}

/// The cores and devices of the tables that lie above a floor, weakest first. Of those with the
/// same features, one stands for all. Those that differ in what the file `uses` come before the rest.
fn real_cores(floor: &Cpu, uses: FeatureSet) -> Vec<Cpu> {
    let arch = floor.arch();
    let mut all = cores(arch);
    let extended = |core: &Cpu| Cpu::parse(&format!("{core}+crypto"), Some(arch)).ok();
    all.extend(all.iter().filter_map(extended).collect::<Vec<_>>());
    all.extend(devices(arch).into_iter().map(|device| device.1));
    let mut seen = FxHashSet::from_iter([floor.features()]);
    all.retain(|core| floor.features().is_subset(core.features()) && seen.insert(core.features()));
    all.sort_by_key(|core| core.features().len());
    let mut seen = FxHashSet::from_iter([floor.features() & uses]);
    let (mut first, rest): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|core| seen.insert(core.features() & uses));
    first.extend(rest);
    first
}
