//! What a file's code does on a device's CPU: the facts behind the `isa-*` rules.
//!
//! A waiver that names a function takes ways out of the analysis, so it is part of the question.

use std::cell::RefCell;

use plugsmith_cpu::{Cpu, Feature, FeatureSet};
use plugsmith_isa::{Assessment, Error, Evidence, Predicate, Proof, Request, Site, Usage};

use crate::remark::Excuse;
use crate::session::Session;
use crate::target::Target;
use crate::waiver::FEATURE_RULES;
use crate::{Rule, Waiver};

/// What a file's code does on one CPU.
#[derive(Clone, Default)]
pub(crate) struct Instructions {
    pub uses: Vec<Use>,
    pub unknown: Vec<Unknown>,
    /// Reads of an ID register that no test of the kernel protects.
    pub id_reads: Vec<Site>,
    pub per_cpu_exports: Vec<String>,
    /// Exports that describe the CPU, for the files that import them.
    pub probes: Vec<String>,
    pub premises: Vec<String>,
}

/// A feature above the architecture's baseline.
#[derive(Clone)]
pub(crate) struct Use {
    pub feature: Feature,
    /// The verdict, whatever is waived.
    pub usage: Usage,
    /// There is none for a feature that the CPU has.
    pub proof: Option<Proof>,
    pub declared_in: Option<&'static str>,
    pub fault: Option<Fault>,
}

/// How the CPU may come to run a feature that it lacks.
#[derive(Clone)]
pub(crate) struct Fault {
    /// One of [`FEATURE_RULES`].
    pub rule: Rule,
    pub evidence: Option<Evidence>,
    pub excuse: Excuse,
    /// The other members of its static library that share the fault, by their whole paths.
    pub members: Vec<String>,
}

/// An encoding that the decoder does not know.
#[derive(Clone)]
pub(crate) struct Unknown {
    pub encoding: String,
    pub sites: Vec<Site>,
    pub excuse: Excuse,
}

impl Use {
    pub fn is_proved_safe(&self) -> bool {
        self.usage == Usage::Dispatched && self.proof.as_ref().is_some_and(|proof| proof.proved)
    }
}

/// What a device asks of a file.
pub(crate) struct Question<'a> {
    pub cpu: &'a Cpu,
    /// The file's imports that are known to describe the CPU.
    pub probes: &'a [String],
    at_least: bool,
    predicates: Vec<Predicate>,
    /// Those that name a function and apply to the file.
    waivers: Vec<&'a Waiver>,
}

/// An assessment without the ways through some waivers' functions.
struct Attempt<'a> {
    /// The gravest rule that all of those waivers cover, by its place in [`FEATURE_RULES`].
    rank: usize,
    assessment: Assessment,
    /// Each waiver that named a function on a way to a feature.
    met: Vec<(Feature, &'a Waiver)>,
}

impl<'a> Question<'a> {
    /// The question for the code of the files at `paths`, if the target's CPU is of their architecture.
    pub fn new(session: &Session<'a>, target: &'a Target, paths: &[String]) -> Option<Self> {
        let (cpu, _) = target.cpu.as_ref()?;
        let applies = |waiver: &&Waiver| {
            waiver.function.is_some() && paths.iter().any(|path| waiver.covers_file(path))
        };
        Some(Self {
            cpu,
            probes: &[],
            at_least: target.at_least,
            predicates: target
                .predicates(session)
                .filter_map(|it| it.on(cpu.arch()))
                .collect(),
            waivers: target.waivers(session).filter(applies).collect(),
        })
    }

    pub fn ask(&self, file: &[u8]) -> Result<Instructions, Error> {
        Ok(self
            .ask_with(|request| plugsmith_isa::assess(file, request))?
            .0)
    }

    /// Whether `other` differs in its CPU alone, so that [`Self::ask_each`] can take both.
    pub fn goes_with(&self, other: &Self) -> bool {
        let is_plain = |it: &Self| !it.at_least && it.waivers.is_empty() && it.probes.is_empty();
        is_plain(self)
            && is_plain(other)
            && self.predicates == other.predicates
            && self.cpu.arch() == other.cpu.arch()
    }

    /// The answers to this question for each of `cpus`.
    pub fn ask_each(&self, file: &[u8], cpus: &[&Cpu]) -> Vec<Result<Instructions, Error>> {
        match plugsmith_isa::assess_each(file, cpus, &self.predicates) {
            Ok(all) => (all.iter())
                .map(|assessment| Ok(self.ask_with(|_| Ok(assessment.clone()))?.0))
                .collect(),
            Err(error) => vec![Err(error); cpus.len()],
        }
    }

    /// The features that the CPU lacks and may come to run, if the file is opened and `export` is called.
    pub fn lacking_in(&self, file: &[u8], export: &str) -> Option<FeatureSet> {
        let mut request = Request::new(self.cpu);
        (request.at_least, request.predicates) = (self.at_least, &self.predicates);
        request.only_export = Some(export);
        let assessment = plugsmith_isa::assess(file, &request).ok()?;
        // A constructor may come to an export through a table.
        let uses = assessment.analysis.uses.iter().filter(|used| {
            used.evidence.as_ref().is_some_and(|it| it.at_load)
                || fault(&assessment, used.feature, true).is_some()
        });
        Some(uses.map(|used| used.feature).collect())
    }

    /// The same for whatever `assess` analyses, with one of its assessments.
    pub fn ask_with(
        &self,
        assess: impl Fn(&Request) -> Result<Assessment, Error>,
    ) -> Result<(Instructions, Assessment), Error> {
        // A waiver must not hide a way that is graver than its rule, so each rank is asked apart.
        let mut ranks: Vec<usize> = self.waivers.iter().filter_map(|it| rank_of(it)).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let mut attempts = vec![self.attempt(ranks.first().copied().unwrap_or(0), &assess)?];
        for &rank in ranks.iter().skip(1) {
            attempts.push(self.attempt(rank, &assess)?);
        }
        let first = &attempts[0].assessment;
        let analysis = &first.analysis;
        let uses = analysis.uses.iter().map(|found| Use {
            feature: found.feature,
            usage: found.usage,
            proof: proof(first, found.feature).cloned(),
            declared_in: found.declared_in,
            fault: what_is_left(&attempts, found.feature),
        });
        let instructions = Instructions {
            uses: uses.collect(),
            unknown: analysis.unknown.iter().map(|it| self.unknown(it)).collect(),
            id_reads: first.id_reads.clone(),
            per_cpu_exports: analysis.per_cpu_exports.clone(),
            probes: analysis.probes.clone(),
            premises: first.premises.clone(),
        };
        Ok((instructions, attempts.swap_remove(0).assessment))
    }

    fn attempt(
        &self,
        rank: usize,
        assess: impl Fn(&Request) -> Result<Assessment, Error>,
    ) -> Result<Attempt<'a>, Error> {
        let in_force = |waiver: &&Waiver| rank_of(waiver).is_some_and(|own| own <= rank);
        let waivers: Vec<&Waiver> = self.waivers.iter().copied().filter(in_force).collect();
        let met = RefCell::new(Vec::new());
        let waived = |feature: Feature, names: &[&str]| {
            let mut any = false;
            for &waiver in &waivers {
                if waiver.covers_subject(feature.name()) && waiver.names_function(names) {
                    any = true;
                    if !met.borrow().contains(&(feature, waiver)) {
                        met.borrow_mut().push((feature, waiver));
                    }
                }
            }
            any
        };
        let mut request = Request::new(self.cpu);
        request.at_least = self.at_least;
        request.probes = self.probes;
        request.predicates = &self.predicates;
        request.waived = (!waivers.is_empty()).then_some(&waived);
        Ok(Attempt {
            rank,
            assessment: assess(&request)?,
            met: met.take(),
        })
    }

    fn unknown(&self, unknown: &plugsmith_isa::Unknown) -> Unknown {
        let covers = |waiver: &Waiver, names: &[String]| {
            waiver.covers_rule(Rule::IsaUnknown)
                && waiver.covers_subject(&unknown.encoding)
                && waiver.names_function(names)
        };
        let (waived, left): (Vec<_>, Vec<_>) = (unknown.sites.iter())
            .partition(|(_, names)| self.waivers.iter().any(|it| covers(it, names)));
        let is_met = |waiver: &&Waiver| waived.iter().any(|(_, names)| covers(waiver, names));
        let excuse = Excuse {
            waivers: self
                .waivers
                .iter()
                .copied()
                .filter(is_met)
                .cloned()
                .collect(),
            whole: left.is_empty(),
        };
        let shown = if excuse.whole { waived } else { left };
        Unknown {
            encoding: unknown.encoding.clone(),
            sites: shown.into_iter().map(|(site, _)| site.clone()).collect(),
            excuse,
        }
    }
}

fn rank_of(waiver: &Waiver) -> Option<usize> {
    FEATURE_RULES
        .iter()
        .position(|&rule| waiver.covers_rule(rule))
}

fn proof(assessment: &Assessment, feature: Feature) -> Option<&Proof> {
    assessment.proofs.iter().find(|it| it.feature == feature)
}

/// The gravest fault that the waivers leave, or the one that they excuse as a whole.
fn what_is_left(attempts: &[Attempt], feature: Feature) -> Option<Fault> {
    let whole = fault(&attempts.first()?.assessment, feature, false)?;
    let (mut left, mut waivers) = (Some(whole.clone()), Vec::new());
    for attempt in attempts {
        if left
            .as_ref()
            .is_none_or(|left| FEATURE_RULES[..attempt.rank].contains(&left.rule))
        {
            break;
        }
        left = fault(&attempt.assessment, feature, true);
        let met = attempt.met.iter().filter(|met| met.0 == feature);
        waivers.extend(met.map(|met| met.1.clone()));
    }
    Some(Fault {
        excuse: Excuse {
            waivers,
            whole: left.is_none(),
        },
        ..left.unwrap_or(whole)
    })
}

fn fault(assessment: &Assessment, feature: Feature, heed_waivers: bool) -> Option<Fault> {
    let found = assessment
        .analysis
        .uses
        .iter()
        .find(|it| it.feature == feature)?;
    let (usage, evidence) = match &found.unwaived {
        Some((usage, evidence)) if heed_waivers => (*usage, evidence),
        _ => (found.usage, &found.evidence),
    };
    let (rule, evidence) = match (usage, evidence) {
        (Usage::Required, Some(_)) => (Rule::IsaRequired, evidence),
        (Usage::Unproven, Some(_)) => (Rule::IsaUnproven, evidence),
        _ => {
            let doubt = proof(assessment, feature)?.doubt.as_ref();
            let doubt = doubt.filter(|doubt| !(heed_waivers && doubt.waived))?;
            (Rule::IsaUnverified, &doubt.evidence)
        }
    };
    Some(Fault {
        rule,
        evidence: evidence.clone(),
        excuse: Excuse::default(),
        members: Vec::new(),
    })
}
