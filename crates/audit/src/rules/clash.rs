//! `dep-clash`: libraries that will share a process, and each bring a runtime of which it can have one.

use std::collections::BTreeMap;
use std::sync::Arc;

use plugsmith_elf::{Facts, Kind};
use plugsmith_input::Format;

use crate::layout::Inputs;
use crate::remark::FileRemarks;
use crate::{Finding, Rule};

const LIBSTDCXX: &str = "libstdc++.so.6";
/// `std::locale::classic()`. Only a copy of libstdc++ defines it, and its state is what gets mixed up.
const LOCALE: &str = "_ZNSt6locale7classicEv";
const OPENMP: [&str; 3] = ["libgomp", "libomp", "libiomp5"];

struct Library<'a> {
    index: usize,
    name: &'a str,
    facts: &'a Facts,
}

pub(super) fn check(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    // What is shipped together, or named together, is for one process. A whole system is not.
    let mut processes: BTreeMap<_, Vec<Library>> = BTreeMap::new();
    for (index, input) in inputs
        .all
        .iter()
        .enumerate()
        .filter(|it| !it.1.home.is_root)
    {
        if let Some(facts) = input.file.loadable().filter(|it| it.kind == Kind::Library) {
            let home =
                (input.home.tree.format != Format::File).then(|| Arc::as_ptr(&input.home).addr());
            let name = input.file.name();
            let process = processes.entry((home, input.file.arch())).or_default();
            process.push(Library { index, name, facts });
        }
    }
    let each =
        |libraries: &Vec<Library>| [leaked_libstdcxx(libraries), second_openmp(libraries)].concat();
    for (index, finding) in processes.values().flat_map(each) {
        remarks[index].raise([finding]);
    }
}

fn leaked_libstdcxx(libraries: &[Library]) -> Vec<(usize, Finding)> {
    let users = libraries
        .iter()
        .filter(|it| it.facts.needed.iter().any(|name| name == LIBSTDCXX));
    let users: Vec<&str> = users.map(|it| it.name).collect();
    let leaks = |library: &&Library| {
        !library.name.starts_with("libstdc++")
            && library.facts.symbols.definitions(LOCALE).next().is_some()
    };
    let finding = |library: &Library| {
        let (name, other) = (library.name, users.iter().find(|&&it| it != library.name)?);
        let message =
            format!("{name} exports its own copy of libstdc++, and {other} uses {LIBSTDCXX}");
        let finding = Finding::new(Rule::DepClash, LIBSTDCXX, message)
            .note("in one process the two copies share part of their state, and streams and locales stop working")
            .help("link it with -Wl,--exclude-libs,ALL, or to the shared libstdc++");
        Some((library.index, finding))
    };
    libraries.iter().filter(leaks).filter_map(finding).collect()
}

fn second_openmp(libraries: &[Library]) -> Vec<(usize, Finding)> {
    let is_runtime =
        |name: &&String| OPENMP.contains(&name.split(['.', '-']).next().unwrap_or_default());
    let mut users: BTreeMap<&str, &Library> = BTreeMap::new();
    for library in libraries {
        for runtime in library.facts.needed.iter().filter(is_runtime) {
            users.entry(runtime).or_insert(library);
        }
    }
    let Some((first, other)) = users.pop_first() else {
        return Vec::new();
    };
    let finding = |(runtime, library): (&str, &Library)| {
        let message = format!(
            "{} uses the OpenMP runtime {runtime}, and {} uses {first}",
            library.name, other.name
        );
        let finding = Finding::new(Rule::DepClash, runtime, message)
            .note("in one process each starts a thread for every core, and LLVM's and Intel's may refuse to start")
            .help("link both to one runtime");
        (library.index, finding)
    };
    users.into_iter().map(finding).collect()
}
