//! `dep-clash`: libraries that will share a process, and each bring a runtime of which it can have one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use plugsmith_elf::{Facts, Kind};

use crate::layout::Inputs;
use crate::load::{Load, Remarks};
use crate::remark::FileRemarks;
use crate::{Finding, Rule};

const LIBSTDCXX: &str = "libstdc++.so.6";
/// `std::locale::classic()`. Only a copy of libstdc++ defines it, and its state is what gets mixed up.
const LOCALE: &str = "_ZNSt6locale7classicEv";
const OPENMP: [&str; 3] = ["libgomp", "libomp", "libiomp5"];

/// The number by which a finding is filed, and the name of the file that it is about.
type Member<'a> = (usize, &'a str);

/// The runtimes of one process.
#[derive(Default)]
struct Process<'a> {
    /// The libraries that export a copy of libstdc++.
    leaks: Vec<Member<'a>>,
    /// The names of the files that use the shared one.
    sharers: Vec<&'a str>,
    /// The first user of each OpenMP runtime.
    openmp: BTreeMap<&'a str, Member<'a>>,
}

/// A file is in one process with all that it loads.
pub(super) fn of_load(load: &Load, remarks: &mut Remarks) {
    let mut process = Process::default();
    for (index, object) in load.closure.objects.iter().enumerate() {
        let Some(facts) = object.facts() else {
            continue;
        };
        let member = (index, load.name(index));
        process.add(member, facts);
        for link in &object.links {
            // One runtime may stand in for another, through a link with the other's name.
            let answer = link.outcome.as_ref();
            process.add_use(member, answer.map_or(&link.name, |&it| load.name(it)));
        }
    }
    for (object, finding) in process.clashes() {
        load.blame(object, finding, remarks);
    }
}

/// Libraries that are shipped together, or named together, are for one process. A whole system is not.
pub(super) fn of_all(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    let mut processes: BTreeMap<_, Process> = BTreeMap::new();
    let (mut first_wheels, mut uses) = (HashMap::new(), Vec::new());
    for (index, input) in inputs.all.iter().enumerate() {
        let library = input.file.loadable().filter(|it| it.kind == Kind::Library);
        let Some(facts) = library.filter(|_| !input.home.is_root) else {
            continue;
        };
        let home = Arc::as_ptr(&input.home).addr();
        let system = (input.file.arch(), input.file.target.libc(facts).to_string());
        // Wheels are installed together wherever they lie, but only one of each package is.
        let is_apart = match &input.home.distribution {
            Some(it) => {
                *first_wheels
                    .entry((&it.name, system.clone()))
                    .or_insert(home)
                    != home
            }
            None => input.home.is_nested,
        };
        let key = (is_apart.then_some(home), system);
        let process = processes.entry(key.clone()).or_default();
        process.add((index, input.file.name()), facts);
        let runtimes = remarks[index]
            .closure
            .iter()
            .filter(|it| is_runtime(&it.soname));
        uses.extend(runtimes.map(|it| (key.clone(), index, it)));
    }
    // A finding goes to the file that is nearest to the runtime.
    uses.sort_by_key(|(.., it)| it.depth);
    for (key, index, it) in uses {
        let process = processes.entry(key).or_default();
        process.add_use((index, &it.needed_by), &it.soname);
    }
    let clashes: Vec<_> = processes.into_values().flat_map(Process::clashes).collect();
    for (index, finding) in clashes {
        remarks[index].raise([finding]);
    }
    // A library is in many processes, and one of them is enough to show its clash.
    for file in remarks {
        let mut seen = HashSet::new();
        file.raised.retain(|it| {
            it.finding.rule != Rule::DepClash || seen.insert(it.finding.subject.clone())
        });
    }
}

fn is_runtime(soname: &str) -> bool {
    soname == LIBSTDCXX || OPENMP.contains(&soname.split(['.', '-']).next().unwrap_or_default())
}

impl<'a> Process<'a> {
    fn add(&mut self, member: Member<'a>, facts: &Facts) {
        if facts.kind == Kind::Library
            && !member.1.starts_with("libstdc++")
            && facts.symbols.definitions(LOCALE).next().is_some()
        {
            self.leaks.push(member);
        }
    }

    fn add_use(&mut self, user: Member<'a>, soname: &'a str) {
        if soname == LIBSTDCXX {
            self.sharers.push(user.1);
        } else if is_runtime(soname) {
            self.openmp.entry(soname).or_insert(user);
        }
    }

    fn clashes(mut self) -> Vec<(usize, Finding)> {
        self.sharers.dedup();
        let leaked = |&(number, name): &Member| {
            let other = self.sharers.iter().find(|&&it| it != name)?;
            let message =
                format!("{name} exports its own copy of libstdc++, and {other} uses {LIBSTDCXX}");
            let finding = Finding::new(Rule::DepClash, LIBSTDCXX, message)
                .note("in one process the two copies share part of their state, and streams and locales stop working")
                .help("link it with -Wl,--exclude-libs,ALL, or to the shared libstdc++");
            Some((number, finding))
        };
        let mut clashes: Vec<_> = self.leaks.iter().filter_map(leaked).collect();
        if let Some((first, (_, other))) = self.openmp.pop_first() {
            clashes.extend(self.openmp.into_iter().map(|(runtime, (number, name))| {
                let message =
                    format!("{name} uses the OpenMP runtime {runtime}, and {other} uses {first}");
                let finding = Finding::new(Rule::DepClash, runtime, message)
                    .note("in one process each starts a thread for every core, and LLVM's and Intel's may refuse to start")
                    .help("link both to one runtime");
                (number, finding)
            }));
        }
        clashes
    }
}
