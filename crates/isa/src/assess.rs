//! Joins what was proved about a file with what was inferred. A proof wins; where there is none,
//! the inferred verdict stands and is marked as assumed.

use plugsmith_cpu::{Cpu, Feature, FeatureSet};
use plugsmith_elf::image::Image;

use rustc_hash::FxHashSet;

use crate::infer::{Annotated, Trace};
use crate::program::Program;
use crate::prove::{self, Focus, Open, Outcome, Outcomes, Prover, Refusal, Selection, Subject};
use crate::symbolizer::Symbolizer;
use crate::{Analysis, Assessment, Cause, Counterexample, Doubt, Error, Options, Proof, Request};
use crate::{Usage, Use, exports, id_registers, infer, wording};

/// In a file with more code than this, no proof is tried for a device that cannot even load it.
const LARGE_FILE: u64 = 1 << 20;

/// Analyses an ELF library, program or object file, and proves what it can for a device.
pub fn assess(file: &[u8], request: &Request<'_>) -> Result<Assessment, Error> {
    assess_image(Image::parse(file)?, request)
}

pub(crate) fn assess_image(image: Image<'_>, request: &Request<'_>) -> Result<Assessment, Error> {
    let program = infer::program(image, &options(request))?;
    let idle = request.only_export.map(|it| exports::idle(&program, it));
    let is_idle = |_, names: &[&str]| {
        (idle.as_ref()).is_some_and(|idle| names.iter().any(|name| idle.contains(name)))
    };
    let mut request = *request;
    if idle.is_some() {
        request.waived = Some(&is_idle);
    }
    let (assessment, _) = assess_program(&program, &request, Company::default());
    infer::release(program);
    Ok(assessment)
}

pub(crate) fn options<'a>(request: &Request<'a>) -> Options<'a> {
    Options {
        cpu: request.cpu.features(),
        probes: request.probes,
        waived: request.waived,
    }
}

/// What one assessment of a file shares with others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Company<'a> {
    /// More CPUs that the proofs are to hold for.
    pub peers: &'a [&'a Cpu],
    pub selection: Option<&'a Selection>,
    pub trace: Option<&'a Trace<'a>>,
    /// No read of an ID register is in reach.
    pub spares_ids: bool,
}

pub(crate) fn assess_program(
    program: &Program<'_>,
    request: &Request<'_>,
    company: Company<'_>,
) -> (Assessment, Option<Selection>) {
    let (mut analysis, focus) = match company.trace {
        Some(trace) => infer::weigh(trace.clone(), &options(request)),
        None => infer::weigh(Trace::new(&Annotated::new(program)), &options(request)),
    };
    let symbolizer = Symbolizer::new(program);
    let offered = analysis
        .per_cpu_exports
        .iter()
        .map(String::as_str)
        .collect::<FxHashSet<_>>();
    let symbols = program.image.symbols.iter().filter(|_| !offered.is_empty());
    let offered = symbols.filter(|it| it.exported && offered.contains(it.name));
    let offered: FxHashSet<u64> = offered.map(|symbol| symbol.address).collect();
    let fatal =
        fatal_at_load(&analysis, request).filter(|_| program.image.code_size() > LARGE_FILE);
    let id_reads = match fatal.is_some() || company.spares_ids {
        true => Vec::new(),
        false => id_registers::unguarded(&symbolizer, &focus, request),
    };
    let (found, left, selection) = match fatal {
        Some(features) => (confirm(program, &analysis, features, request), None, None),
        None => prove(&symbolizer, &analysis, focus, &offered, request, company),
    };
    let uses = analysis.uses.iter_mut();
    let lacking = uses.filter(|it| !request.cpu.features().contains(it.feature));
    let proofs = lacking.map(|used| {
        let outcome = found.features.get(&used.feature);
        let unwaived = left
            .as_ref()
            .and_then(|left| left.features.get(&used.feature));
        let mut proof = judge(&symbolizer, used, outcome, unwaived);
        if let Some(doubt) = &mut proof.doubt {
            doubt.reason = wording::reason(outcome, fatal.is_some(), &offered).into();
        }
        proof
    });
    let assessment = Assessment {
        proofs: proofs.collect(),
        premises: wording::premises(&found),
        id_reads,
        analysis,
        members: Vec::new(),
    };
    (assessment, selection)
}

/// What can be proved, and what is left of it without the waived functions.
fn prove(
    symbolizer: &Symbolizer<'_>,
    analysis: &Analysis,
    focus: Focus,
    offered: &FxHashSet<u64>,
    request: &Request<'_>,
    company: Company<'_>,
) -> (Outcomes, Option<Outcomes>, Option<Selection>) {
    let (program, cpu) = (symbolizer.program, request.cpu);
    let used: FeatureSet = analysis.uses.iter().map(|found| found.feature).collect();
    let lacking = used - cpu.features();
    if lacking.is_empty() {
        return Default::default();
    }
    let waivers = |feature, start| {
        let names = program
            .code
            .starting_at(start)
            .map(|it| symbolizer.names(it));
        let names: Vec<_> = names.iter().flatten().map(String::as_str).collect();
        request.waived.is_some_and(|waived| waived(feature, &names))
    };
    let mut subject = Subject::new(program, focus, request.predicates);
    subject.offer(offered.clone());
    let mut prover = Prover::new(subject);
    company
        .selection
        .inspect(|selection| prover.adopt(selection));
    let mut found = prover.prove(cpu, company.peers, lacking, request.at_least);
    distrust(&mut found, &mut prover, analysis);
    let failed = found.with(|outcome| !matches!(outcome, Outcome::Unreachable));
    prover.waivers = Some(&waivers);
    let left = (request.waived).map(|_| prover.prove(cpu, company.peers, failed, request.at_least));
    (found, left, prover.into_selection())
}

/// Evaluates just the constructors that seem to crash.
fn confirm(
    program: &Program<'_>,
    analysis: &Analysis,
    features: FeatureSet,
    request: &Request<'_>,
) -> Outcomes {
    let evidence = analysis.uses.iter().filter_map(|it| it.evidence.as_ref());
    let roots: Vec<&String> = evidence
        .filter(|it| it.at_load)
        .filter_map(|it| it.path.first())
        .collect();
    let startup = program.image.startup.iter().copied();
    let constructors: Vec<_> = startup
        .filter(|it| roots.contains(&&it.0.to_string()))
        .collect();
    let subject = Subject::new(program, Focus::default(), request.predicates);
    Prover::at_load(&subject, request.cpu, features, &constructors)
}

/// The features for which the file seems to die while it loads, if there are any and none is waived.
fn fatal_at_load(analysis: &Analysis, request: &Request<'_>) -> Option<FeatureSet> {
    let dies = |found: &&Use| {
        let at_load = found.evidence.as_ref().is_some_and(|it| it.at_load);
        found.usage == Usage::Required && at_load && found.unwaived.is_none()
    };
    let features = analysis.uses.iter().filter(dies).map(|found| found.feature);
    Some(features.collect::<FeatureSet>() - request.cpu.features()).filter(|it| !it.is_empty())
}

/// That code is out of reach does not clear a file which ends the process first. Nor does it clear
/// code that no CPU would reach: a setting may turn that on, or its way in was not found.
fn distrust(found: &mut Outcomes, prover: &mut Prover<'_>, analysis: &Analysis) {
    let spared = |used: &&Use| {
        found
            .features
            .get(&used.feature)
            .is_some_and(Outcome::spares_device)
    };
    let blamed = analysis
        .uses
        .iter()
        .filter(|it| it.usage != Usage::Dispatched)
        .filter(spared);
    let refused = |used: &&Use| {
        let cause = used.evidence.as_ref().map(|evidence| &evidence.cause);
        found.refusal == Refusal::Certain || matches!(cause, Some(Cause::Refusal | Cause::Note(_)))
    };
    let refused: FeatureSet = blamed
        .clone()
        .filter(refused)
        .map(|it| it.feature)
        .collect();
    let others = blamed.map(|it| it.feature).collect::<FeatureSet>() - refused;
    if found.refusal == Refusal::Possible {
        let open = Outcome::Open(Open {
            is_unforeseen: true,
            ..Open::default()
        });
        found
            .features
            .extend(others.iter().map(|it| (it, open.clone())));
    }
    for feature in (refused | prover.never_reached(others)).iter() {
        found.features.remove(&feature);
    }
}

/// An export that uses a feature with no test at all may leave that test to its caller, as
/// libsodium's AES-GCM does. No run can tell, so there the inferred verdict stands.
fn weigh_untested(used: &Use, outcome: &Outcome) -> Outcome {
    match outcome {
        Outcome::Crash {
            crash,
            users,
            on: prove::Cause::Device,
            ..
        } if !crash.is_tested && crash.startup.is_none() && used.usage != Usage::Required => {
            Outcome::Open(Open {
                users: users.clone(),
                way: crash.calls.clone(),
                site: Some(crash.site),
                ..Open::default()
            })
        }
        _ => outcome.clone(),
    }
}

/// Corrects one inferred verdict by what the proof found, with and without the waived functions.
fn judge(
    symbolizer: &Symbolizer<'_>,
    used: &mut Use,
    outcome: Option<&Outcome>,
    unwaived: Option<&Outcome>,
) -> Proof {
    let feature = used.feature;
    let [outcome, unwaived] = [outcome, unwaived].map(|it| it.map(|it| weigh_untested(used, it)));
    let (outcome, unwaived) = (outcome.as_ref(), unwaived.as_ref());
    let noted = (used.evidence.as_ref()).is_some_and(|it| matches!(it.cause, Cause::Note(_)));
    let mut proof = Proof {
        feature,
        proved: noted,
        crashes_on: None,
        test: None,
        doubt: None,
    };
    let inferred = (used.usage, used.evidence.clone());
    let lenient = used.unwaived.take();
    let (whole, mut settled) = (
        verdict(symbolizer, feature, inferred.clone(), outcome),
        outcome,
    );
    used.unwaived = match unwaived {
        Some(Outcome::Unreachable) => Some((Usage::Dispatched, None)),
        Some(_) => {
            settled = unwaived;
            Some(verdict(
                symbolizer,
                feature,
                lenient.unwrap_or(inferred),
                unwaived,
            ))
        }
        None => lenient.filter(|_| whole.0 != Usage::Dispatched),
    };
    (used.usage, used.evidence) = whole;
    if let Some(Outcome::Crash {
        crash, on, test, ..
    }) = settled.filter(|_| !noted)
    {
        proof.test = symbolizer.test(feature, crash, *test);
        proof.crashes_on = wording::counterexample(feature, on, *test);
        // A file that seems to need the feature on the floor itself is no better on a mix.
        proof
            .crashes_on
            .take_if(|on| matches!(on, Counterexample::Mix(_)) && used.usage == Usage::Required);
    }
    proof.proved |= match outcome {
        Some(Outcome::Crash { on, .. }) => {
            matches!(on, prove::Cause::Device | prove::Cause::Core(_))
        }
        outcome => matches!(outcome, Some(Outcome::Unreachable)),
    };
    let remains = used.unwaived.as_ref().map_or(used.usage, |left| left.0);
    let waived = matches!(unwaived, Some(Outcome::Unreachable));
    if (used.usage == Usage::Dispatched && !proof.proved)
        || (remains == Usage::Dispatched && unwaived.is_some() && !waived)
    {
        let evidence = match settled {
            Some(Outcome::Open(open)) => symbolizer.doubt(feature, open),
            _ => None,
        };
        proof.doubt = Some(Doubt {
            reason: String::new(),
            evidence,
            waived,
        });
    }
    proof
}

type Verdict = (Usage, Option<crate::Evidence>);

fn verdict(
    symbolizer: &Symbolizer<'_>,
    feature: Feature,
    inferred: Verdict,
    outcome: Option<&Outcome>,
) -> Verdict {
    match outcome {
        Some(Outcome::Unreachable) => (Usage::Dispatched, None),
        Some(Outcome::Crash {
            crash, users, on, ..
        }) => {
            let real = matches!(on, prove::Cause::Device | prove::Cause::Core(_));
            let usage = if real {
                Usage::Required
            } else {
                Usage::Unproven
            };
            let is_as_good = |known: &crate::Evidence| {
                let untested = matches!(on, prove::Cause::Device) && crash.test.is_none();
                !real
                    || (untested
                        && known.cause != Cause::Pointers
                        && known.at_load >= crash.startup.is_some())
            };
            match inferred {
                (Usage::Required, Some(known)) if is_as_good(&known) => {
                    (Usage::Required, Some(known))
                }
                _ => (usage, Some(symbolizer.crash(feature, crash, users))),
            }
        }
        Some(Outcome::Open(open)) if open.above => (Usage::Dispatched, None),
        Some(Outcome::Open(open))
            if open.is_unforeseen && inferred.1.as_ref().is_some_and(|it| !it.at_load) =>
        {
            (inferred.0.min(Usage::Unproven), inferred.1)
        }
        Some(Outcome::Open(_)) | None => inferred,
    }
}
