//! The steps of the analysis, in order.

mod annotated;
mod declared;
mod evidence;
#[cfg(test)]
mod fixture;
mod flow;
mod heuristics;
mod naming;
mod paths;
mod pieces;
mod verdict;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plugsmith_cpu::{Arch, FeatureSet};
use plugsmith_decode::Class;
use rustc_hash::FxHashMap;

pub(crate) use crate::infer::annotated::Annotated;
use crate::infer::flow::Guards;
use crate::infer::heuristics::{
    LARGEST_SUSPECT_SHARE, LEAST_SUSPECT_SHARE, MOST_UNKNOWN, SUSPECT_BYTES, SUSPECT_SHARE,
    SUSPECT_SHARES,
};
use crate::infer::paths::{Graph, Node};
use crate::infer::pieces::Pieces;
use crate::infer::verdict::{Exports, Judge, Verdict};
use crate::names::demangle;
use crate::program::{Callee, Program};
use crate::prove::Focus;
use crate::symbolizer::Symbolizer;
use crate::{Analysis, Cause, Error, Evidence, Options, Unknown, Usage, Use, Waived};
use plugsmith_elf::image::{Image, Startup};

/// With more functions than this, freeing them is worth a thread.
const FREED_APART: usize = 10_000;

/// Analyses an ELF library, program or object file.
pub fn analyse(file: &[u8], options: &Options<'_>) -> Result<Analysis, Error> {
    // No features may mean that no device was named, so the baseline is taken for granted here.
    let program = Program::new(Image::parse(file)?, &|name| {
        options.probes.iter().any(|probe| probe == name)
    })?;
    let (analysis, _) = weigh(Trace::new(&Annotated::new(&program)), options);
    release(program);
    Ok(analysis)
}

pub(crate) fn program<'a>(image: Image<'a>, options: &Options<'_>) -> Result<Program<'a>, Error> {
    Program::for_cpu(image, options.cpu, &|name| {
        options.probes.iter().any(|probe| probe == name)
    })
}

pub(crate) fn release(program: Program<'_>) {
    // Freeing the parts of every function is a twentieth of the time, and nothing waits for it.
    let code = program.code;
    if code.functions.len() > FREED_APART {
        let _ = std::thread::Builder::new().spawn(move || drop(code));
    }
}

/// What is found in a file before any device is considered.
#[derive(Clone)]
pub(crate) struct Trace<'a> {
    program: &'a Annotated<'a>,
    guards: Guards<'a>,
    pieces: Arc<Pieces>,
}

impl<'a> Trace<'a> {
    pub fn new(program: &'a Annotated<'a>) -> Self {
        let (guards, pieces) =
            rayon::join(|| Guards::trace(program), || Pieces::new(program).into());
        Self {
            program,
            guards,
            pieces,
        }
    }

    pub fn has_guards(&self) -> bool {
        self.guards.decides()
    }

    pub fn focus(&self) -> Focus {
        self.guards.focus()
    }
}

/// The verdicts, and where a proof of them should look.
pub(crate) fn weigh(trace: Trace<'_>, options: &Options<'_>) -> (Analysis, Focus) {
    let focus = trace.focus();
    let (program, mut guards, pieces) = (trace.program, trace.guards, trace.pieces);
    let cpu = options.cpu | program.code.baseline;
    let traced = Graph::new(program, &guards, &pieces, cpu, None);
    let exports = Exports::new(program, &traced);
    let scanned = program
        .code
        .functions
        .iter()
        .map(|function| function.scan.features);
    let features = scanned.fold(traced.features(), |all, some| all | some);
    let no_cuts = FxHashMap::default();
    let widened = SUSPECT_SHARES.map(|_| OnceCell::new());
    let mut graph = &traced;
    let mut judge = Judge::new(program, graph, &exports, features, &no_cuts);
    let mut verdicts = judge.verdicts();
    for (share, widened) in SUSPECT_SHARES.into_iter().zip(&widened) {
        let open: Vec<&Verdict<'_>> = verdicts
            .iter()
            .filter(|verdict| verdict.is_open())
            .collect();
        if !guards.widen(&suspects(program, &judge, &open, share)) {
            continue;
        }
        let open = open.iter().map(|verdict| verdict.feature).collect();
        graph = widened.get_or_init(|| Graph::new(program, &guards, &pieces, cpu, Some(&traced)));
        judge = Judge::new(program, graph, &exports, open, &no_cuts);
        verdicts.retain(|verdict| !verdict.is_open());
        verdicts.extend(judge.verdicts());
        // The rest of the doubts hardly matter in a file that cannot load on the device anyway.
        let fatal = |verdict: &Verdict<'_>| {
            verdict.usage == Usage::Required && !verdict.is_open() && !cpu.contains(verdict.feature)
        };
        if share <= LEAST_SUSPECT_SHARE && verdicts.iter().any(fatal) {
            break;
        }
    }
    verdicts.sort_by_key(|verdict| verdict.feature);
    let symbolizer = Symbolizer::new(program);
    verdict::reconcile(&mut verdicts);

    let explain = |verdict: &Verdict<'_>| {
        let path = verdict
            .path
            .as_ref()
            .filter(|_| !cpu.contains(verdict.feature));
        path.map(|path| symbolizer.evidence(verdict.feature, path, &verdict.exposed))
    };
    let mut uses: Vec<Use> = verdicts
        .iter()
        .map(|verdict| Use {
            feature: verdict.feature,
            usage: verdict.usage,
            evidence: explain(verdict),
            unwaived: None,
            declared_in: None,
        })
        .collect();
    if let Some(waived) = options.waived {
        let judge = |features, cuts: &_| Judge::new(program, graph, &exports, features, cuts);
        waive(&mut uses, graph, &symbolizer, waived, judge, explain);
    }
    add_declarations(&program.image, cpu, program.code.baseline, &mut uses);
    let offered: BTreeSet<&str> = verdicts
        .iter()
        .filter(|verdict| verdict.usage != Usage::Required)
        .flat_map(|verdict| verdict.offered.iter().copied())
        .collect();
    let analysis = Analysis {
        arch: program.image.arch,
        uses,
        unknown: unknown(&judge, &symbolizer),
        per_cpu_exports: offered.into_iter().map(String::from).collect(),
        probes: probes(program, &guards),
        choices: choices(&program.image, traced.decides),
    };
    (analysis, focus)
}

/// Adds to each use what is left of it without the waived functions.
fn waive<'a>(
    uses: &mut [Use],
    graph: &Graph,
    symbolizer: &Symbolizer<'_>,
    waived: Waived<'_>,
    judge: impl Fn(FeatureSet, &FxHashMap<Node, FeatureSet>) -> Judge<'a>,
    explain: impl Fn(&Verdict<'_>) -> Option<Evidence>,
) {
    let faulty = uses
        .iter()
        .filter(|found| found.evidence.is_some())
        .map(|found| found.feature)
        .collect();
    let strict = judge(faulty, &FxHashMap::default());
    let cuts = cuts(graph, symbolizer, strict.leading_to(faulty), waived);
    let cut = cuts
        .values()
        .fold(FeatureSet::EMPTY, |all, &some| all | some);
    let lenient = judge(cut, &cuts);
    for found in uses.iter_mut().filter(|found| cut.contains(found.feature)) {
        // Code that only the waived functions lead to is waived with them.
        let verdict = lenient.judge(found.feature);
        let left = verdict
            .path
            .as_ref()
            .is_some_and(|path| path.root.is_some());
        found.unwaived = Some(if left {
            (verdict.usage, explain(&verdict))
        } else {
            (Usage::Dispatched, None)
        });
    }
}

/// The functions in which weaker evidence of a guard could change a verdict. A guard is close to
/// what it protects, so they are taken nearest first, up to a share of the code.
fn suspects(
    program: &Program<'_>,
    judge: &Judge<'_>,
    open: &[&Verdict<'_>],
    share: u64,
) -> Vec<usize> {
    let whole = SUSPECT_BYTES.max(program.image.code_size() / SUSPECT_SHARE);
    let (mut budget, largest) = (
        whole / share,
        whole / share.min(LEAST_SUSPECT_SHARE) / LARGEST_SUSPECT_SHARE,
    );
    let fits = |&function: &usize| {
        budget = budget.saturating_sub(program.size(function));
        budget > 0
    };
    judge
        .suspects(open)
        .filter(|&function| program.size(function) <= largest)
        .take_while(fits)
        .collect()
}

/// The nodes of the waived functions, each with the features that it is waived for.
fn cuts(
    graph: &Graph,
    symbolizer: &Symbolizer<'_>,
    leads: impl Iterator<Item = (Node, FeatureSet)>,
    waived: Waived<'_>,
) -> FxHashMap<Node, FeatureSet> {
    let mut names = FxHashMap::default();
    let accepted = leads.filter_map(|(node, needed)| {
        let function = graph.function(node)?;
        let names = names
            .entry(function)
            .or_insert_with(|| symbolizer.names(function));
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        Some((
            node,
            needed
                .iter()
                .filter(|&feature| waived(feature, &names))
                .collect::<FeatureSet>(),
        ))
    });
    accepted.filter(|cut| !cut.1.is_empty()).collect()
}

fn add_declarations(image: &Image<'_>, cpu: FeatureSet, baseline: FeatureSet, uses: &mut Vec<Use>) {
    let declared = declared::read(image);
    if let Some((place, features)) = declared.compiled {
        for found in uses
            .iter_mut()
            .filter(|found| features.contains(found.feature))
        {
            found.declared_in = Some(place);
            // Code that nothing was seen to reach, in a file that never checks and says it may use the feature.
            if found
                .evidence
                .as_ref()
                .is_some_and(|evidence| evidence.cause == Cause::NoPath)
            {
                found.usage = Usage::Required;
            }
        }
    }
    let Some((level, features)) = declared.needed else {
        return;
    };
    for feature in (features - baseline).iter() {
        let cause = Cause::Note(level.clone());
        let evidence = Evidence {
            cause,
            at_load: true,
            path: Vec::new(),
            sites: Vec::new(),
            count: 0,
            functions: 0,
        };
        let evidence = (!cpu.contains(feature)).then_some(evidence);
        let noted = Use {
            feature,
            usage: Usage::Required,
            evidence,
            unwaived: None,
            declared_in: None,
        };
        match uses.binary_search_by_key(&feature, |found| found.feature) {
            Ok(index) if uses[index].usage == Usage::Required && uses[index].unwaived.is_none() => {
            }
            Ok(index) => uses[index] = noted,
            Err(index) => uses.insert(index, noted),
        }
    }
}

fn unknown(judge: &Judge<'_>, symbolizer: &Symbolizer<'_>) -> Vec<Unknown> {
    let (image, functions) = (
        &symbolizer.program.image,
        &symbolizer.program.code.functions,
    );
    if !functions.iter().any(|function| function.scan.unknown) {
        return Vec::new();
    }
    let reachable = judge.reachable();
    // A cold part is reached with the function that jumps to it.
    let reached = |function: usize| {
        let mut jumpers = symbolizer.program.callers(Callee::Function(function));
        reachable.contains(function as Node)
            || (!symbolizer.program.is_entry(function)
                && jumpers.any(|from| {
                    reachable.contains(from as Node) || !symbolizer.program.is_entry(from)
                }))
    };
    let mut found: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for function in (0..functions.len())
        .filter(|&f| functions[f].scan.unknown && reached(f))
        .take(MOST_UNKNOWN)
    {
        let Some(instruction) =
            symbolizer.find(&functions[function].spans, |i| i.class == Class::Unknown)
        else {
            continue;
        };
        let bytes = image
            .bytes(image.plain(instruction.address))
            .iter()
            .take(instruction.length.into());
        let mut digits: Vec<String> = bytes.map(|byte| format!("{byte:02x}")).collect();
        // Manuals write an instruction as one number, or as halfwords for Thumb.
        match image.arch {
            Arch::X86_64 => {}
            Arch::Arm if instruction.address & 1 == 1 => {
                digits.chunks_mut(2).for_each(<[String]>::reverse)
            }
            _ => digits.reverse(),
        }
        let site = (
            symbolizer.site(function, &instruction),
            symbolizer.names(function),
        );
        found
            .entry(format!("0x{}", digits.concat()))
            .or_default()
            .push(site);
    }
    found
        .into_iter()
        .map(|(encoding, sites)| Unknown { encoding, sites })
        .collect()
}

fn choices(image: &Image<'_>, decides: bool) -> Vec<String> {
    let resolves = image.startup.iter().any(|root| root.0 == Startup::Resolver);
    if !(image.object && (decides || resolves)) {
        return Vec::new();
    }
    let imports =
        (0..image.externs.len()).filter_map(|index| image.import(image.extern_address(index)));
    imports.map(|name| demangle(name).into_owned()).collect()
}

fn probes(program: &Program<'_>, guards: &Guards<'_>) -> Vec<String> {
    let exports = program
        .image
        .symbols
        .iter()
        .filter(|symbol| symbol.exported);
    let describing = exports.filter(|symbol| match program.code.starting_at(symbol.address) {
        Some(function) => guards.answers(function),
        None => !symbol.function && guards.describes(symbol.address, symbol.size),
    });
    describing.map(|symbol| symbol.name.to_owned()).collect()
}
