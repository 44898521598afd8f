//! A folder may hold a library or a program in several builds, of which one is chosen at run time.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use plugsmith_cpu::{Cpu, Feature, FeatureSet};
use plugsmith_elf::Kind;
use plugsmith_input::Format;

use super::assumptions::assume;
use crate::binary::File;
use crate::layout::{Input, Inputs};
use crate::remark::{FileRemarks, Raised};
use crate::target::Packaging;
use crate::waiver::FEATURE_RULES;
use crate::{Rule, Severity, policy};

/// The folder in which glibc's loader itself chooses among builds.
const HWCAPS: &str = "glibc-hwcaps";

/// Excuses the instructions of each build that cannot run, where another can.
pub(super) fn for_cpus(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    let fails = |remarks: &FileRemarks| {
        let mut rules = remarks.raised.iter().map(|it| it.finding.rule);
        rules.any(|rule| matches!(rule, Rule::IsaRequired | Rule::IsaUnproven))
    };
    let mut families: BTreeMap<_, Vec<(usize, Option<&str>)>> = BTreeMap::new();
    for (index, input) in inputs.all.iter().enumerate() {
        if let Some((path, cpu)) = family(input) {
            let is_program = (input.file.loadable()).is_some_and(|it| it.kind == Kind::Program);
            let tree = std::ptr::from_ref(input.home.tree);
            let key = (tree, input.file.arch(), is_program, path);
            families.entry(key).or_default().push((index, cpu));
        }
    }
    let mut unchosen = BTreeMap::new();
    for members in families.values() {
        let (failing, running): (Vec<_>, Vec<_>) =
            members.iter().partition(|it| fails(&remarks[it.0]));
        unchosen.extend(failing.iter().filter_map(|&&(index, cpu)| {
            let mut files = running.iter().map(|it| inputs.all[it.0].file);
            let name = inputs.all[index].file.name();
            // `libfoo.so.1` does not stand in for `libfoo.so.2`.
            let runs = files.find(|it| it.name() == name || stem(it.name()) != stem(name))?;
            Some((index, (cpu?, runs)))
        }));
    }
    // What a file needs is loaded with it.
    let others = inputs
        .all
        .iter()
        .enumerate()
        .filter(|it| !unchosen.contains_key(&it.0));
    let needed = others
        .filter_map(|it| it.1.file.loadable())
        .flat_map(|it| &it.needed);
    let needed: HashSet<&str> = needed.map(String::as_str).collect();
    for (index, (cpu, runs)) in unchosen {
        let file = inputs.all[index].file;
        let soname = file.loadable().and_then(|it| it.soname.as_deref());
        let mut names = soname.into_iter().chain([file.name()]);
        let (remarks, named) = (&mut remarks[index], named_features(file, cpu));
        let device = file.target.cpu.as_ref().map(|it| it.0.features());
        let fits = named
            .zip(device)
            .is_some_and(|(named, device)| named.is_subset(device));
        let runs = match runs.name() == file.name() {
            true => &runs.key,
            false => runs.name(),
        };
        if file.folder().split('/').any(|it| it == HWCAPS) {
            // A stronger CPU gets this build, and may have no more than the folder's level.
            let counts = |name: &str| file.target.at_least && !has(named, name);
            if !fits {
                excuse(runs, counts, remarks);
            }
        } else if names.any(|it| needed.contains(it)) {
            continue;
        } else if fits && file.scoring.is_none() {
            let assumption = format!(
                "it is assumed that {runs} is chosen instead, although this CPU has what `{cpu}` asks for"
            );
            assume(remarks, &assumption, |_| true);
        } else {
            excuse(runs, |name| has(file.scoring, name), remarks);
        }
    }
}

fn has(features: Option<FeatureSet>, name: &str) -> bool {
    features.is_some_and(|all| all.contains_named(name))
}

/// Drops the findings about all features but those that still `count`.
fn excuse(runs: &str, counts: impl Fn(&str) -> bool, remarks: &mut FileRemarks) {
    remarks.raised.retain(|Raised { finding, .. }| {
        !FEATURE_RULES.contains(&finding.rule) || counts(&finding.subject)
    });
    remarks.notes.push(format!(
        "it cannot run on this CPU and {runs} can; what chooses between them is taken to check the CPU"
    ));
}

/// The feature or level that a word such as `avx2` or `x86_64_v3` names.
fn named_features(file: &File, word: &str) -> Option<FeatureSet> {
    let arch = file.target.cpu.as_ref()?.0.arch();
    let feature = Feature::parse(arch, word).map(FeatureSet::from);
    feature.or_else(|| Some(Cpu::parse(word, Some(arch)).ok()?.features()))
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The parts of a library's path that its other builds share, and the part that names a CPU.
fn family<'a>(input: &Input<'a>) -> Option<(Vec<&'a str>, Option<&'a str>)> {
    let file = input.file;
    if input.home.tree.format == Format::File || file.target.packaging == Packaging::Bundle {
        return None;
    }
    file.loadable()?;
    let names_build = |word: &str| policy::names_a_cpu(word) || policy::names_the_baseline(word);
    let folders = file.folder().split('/');
    let (words, mut shared): (Vec<_>, Vec<_>) = folders
        .filter(|&it| !it.is_empty() && it != HWCAPS)
        .partition(|it| names_build(it));
    let stem = stem(file.name());
    let mut separators = stem.match_indices(['-', '_']).map(|it| it.0);
    let cut = match file.scoring {
        // As in `libggml-cpu-haswell`.
        Some(_) => stem.match_indices('-').nth(1).map(|it| it.0),
        None => separators.find(|&at| names_build(&stem[at + 1..])),
    };
    shared.push(&stem[..cut.unwrap_or(stem.len())]);
    let mut words = cut.map(|at| &stem[at + 1..]).into_iter().chain(words);
    Some((shared, words.find(|it| !policy::names_the_baseline(it))))
}

/// A file that is named after a version of a library that it needs, as `gdb-python3.9-tui` is.
struct Build<'a> {
    index: usize,
    library: &'a str,
}

/// Excuses a missing library where a folder has a build for each of its versions, and another
/// file whose name starts as theirs do lacks nothing.
pub(super) fn for_libraries(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    let mut families: BTreeMap<_, Vec<Build>> = BTreeMap::new();
    let mut whole = BTreeSet::new();
    for (index, input) in inputs.all.iter().enumerate() {
        let Some(facts) = input.file.loadable().filter(|_| input.is_among_others()) else {
            continue;
        };
        let (tree, name) = (std::ptr::from_ref(input.home.tree), input.file.name());
        let place = (tree, input.file.folder(), facts.kind == Kind::Program);
        let mut findings = remarks[index].raised.iter().map(|it| &it.finding);
        if findings.all(|it| it.rule != Rule::DepMissing && it.severity != Severity::Error) {
            whole.insert((place, name));
        }
        for library in &facts.needed {
            if let Some(parts) = around_version(name, library) {
                let builds = families.entry((place, parts)).or_default();
                builds.push(Build { index, library });
            }
        }
    }
    for (&(place, [start, ..]), builds) in &families {
        // Outside a root file system, an input that ships one version is meant to ship them all.
        let is_shipped = |build: &Build| {
            let input = &inputs.all[build.index];
            let library = inputs.named(input, build.library);
            !input.home.is_root && library.is_some_and(|it| it.shares_home(input))
        };
        let next = whole.range((place, start)..).next();
        let runs = next.filter(|(own, name)| *own == place && name.starts_with(start));
        let Some((_, runs)) = runs.filter(|_| builds.len() > 1 && !builds.iter().any(is_shipped))
        else {
            continue;
        };
        for build in builds {
            let findings = remarks[build.index]
                .raised
                .iter_mut()
                .map(|it| &mut it.finding);
            for finding in
                findings.filter(|it| it.rule == Rule::DepMissing && it.subject == build.library)
            {
                finding.severity = Severity::Warning;
                finding.notes.insert(0, format!(
                    "it is one of {} builds for versions of that library, and it is assumed that {runs} is chosen instead",
                    builds.len()
                ));
            }
        }
    }
}

/// For `gdb-python3.9-tui` and `libpython3.9.so.1.0`, this is `gdb-`, `python` and `-tui`.
fn around_version<'a>(name: &'a str, library: &'a str) -> Option<[&'a str; 3]> {
    let versioned = library.strip_prefix("lib")?.split(".so").next()?;
    let stem = versioned.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let (start, end) = name.split_once(versioned)?;
    (stem != versioned && !matches!(start, "" | "lib")).then_some([start, stem, end])
}
