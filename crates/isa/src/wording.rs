//! Puts what the proof found into words.

use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_decode::Class;
use plugsmith_elf::image::Startup;
use plugsmith_lift::coarse::ir::Instruction;
use rustc_hash::FxHashSet;

use crate::prove::{self, Crash, Open, Outcome, Outcomes, Test};
use crate::symbolizer::{MOST_SITES, Symbolizer};
use crate::{Cause, Counterexample, Evidence};

fn listed(features: FeatureSet) -> String {
    let names: Vec<_> = features.iter().map(|it| format!("`{it}`")).collect();
    names.join(" and ")
}

impl Symbolizer<'_> {
    /// `first` is the instruction to show first, and `users` are the functions with more of them.
    fn sites(&self, feature: Feature, first: Option<u64>, users: &[usize]) -> Evidence {
        let code = &self.program.code;
        let uses =
            |it: &Instruction| matches!(it.class, Class::Needs(set) if set.contains(feature));
        let first = first
            .and_then(|at| Some((code.holding(at)?, Instruction::new(at, 0, Class::Baseline))));
        let others = users
            .iter()
            .filter(|&&it| first.is_none_or(|first| first.0 != it));
        let functions: Vec<usize> = (first.iter().map(|it| &it.0).chain(others.clone()))
            .copied()
            .collect();
        let others =
            others.filter_map(|&it| Some((it, self.find(&code.functions[it].spans, uses)?)));
        let sites = first.into_iter().chain(others).take(MOST_SITES);
        let counts = functions
            .iter()
            .flat_map(|&it| &code.functions[it].scan.counts);
        Evidence {
            cause: Cause::Pointers,
            at_load: false,
            path: Vec::new(),
            sites: sites
                .map(|(function, at)| self.site(function, &at))
                .collect(),
            count: (counts.filter(|it| it.0 == feature).map(|it| it.1 as usize)).sum(),
            functions: functions.len(),
        }
    }

    pub fn crash(&self, feature: Feature, crash: &Crash, users: &[usize]) -> Evidence {
        let loader = crash.startup.as_ref().map(Startup::to_string);
        let mut calls = crash.calls.clone();
        calls.extend(
            self.program
                .code
                .holding(crash.site)
                .map(|it| self.program.code.functions[it].start),
        );
        calls.dedup();
        Evidence {
            cause: Cause::Calls,
            at_load: loader.is_some(),
            path: (loader
                .into_iter()
                .chain(calls.iter().map(|&it| self.label(it))))
            .collect(),
            ..self.sites(feature, Some(crash.site), users)
        }
    }

    pub fn doubt(&self, feature: Feature, open: &Open) -> Option<Evidence> {
        let step = |&node: &u64| match self.program.image.is_code(node) {
            true => self.label(node),
            false => format!("table {}", self.label(node)),
        };
        (!open.users.is_empty()).then(|| Evidence {
            path: open.way.iter().map(step).collect(),
            ..self.sites(feature, open.site, &open.users)
        })
    }

    /// The test that lets a crash through, and the call that has to come first.
    pub fn test(&self, feature: Feature, crash: &Crash, test: Test) -> Option<String> {
        let image = &self.program.image;
        let place = (crash.test).map_or(String::new(), |at| format!(" at {:#x}", image.plain(at)));
        let tests = match test {
            Test::For(tested) if tested.closure().contains(feature) => format!(
                "tests {}{place} but not whether the system has turned it on",
                listed(tested)
            ),
            Test::For(tested) => format!("tests {}{place}", listed(tested)),
            Test::Inverted => format!("tests `{feature}`{place} and finds it missing"),
            Test::Unknown => format!("tests the CPU{place}"),
        };
        if matches!(test, Test::Unknown) && crash.test.is_none() {
            return None;
        }
        let site = self.sites(feature, Some(crash.site), &[]).sites.pop()?;
        let after = (crash.after).map_or(String::new(), |it| {
            format!("after a call of {}, ", self.label(it))
        });
        Some(format!(
            "{after}{tests}, then runs `{}`, which needs `{feature}`",
            site.instruction
        ))
    }
}

pub fn counterexample(feature: Feature, on: &prove::Cause, test: Test) -> Option<Counterexample> {
    Some(match (on, test) {
        (prove::Cause::Device, _) => return None,
        (prove::Cause::Core(core), _) => Counterexample::Core(core.clone()),
        (prove::Cause::LeftOff(switch), _) => {
            Counterexample::Mix(format!("a system that leaves `{switch}` off"))
        }
        (prove::Cause::Mix, Test::For(tested)) => {
            Counterexample::Mix(format!("a CPU with {} and no `{feature}`", listed(tested)))
        }
        (prove::Cause::Mix, _) => {
            Counterexample::Mix(format!("a CPU with every feature but `{feature}`"))
        }
    })
}

/// Why a feature was not proved. `offered` are the exports for a caller who has checked the CPU.
pub fn reason(
    outcome: Option<&Outcome>,
    cannot_load: bool,
    offered: &FxHashSet<u64>,
) -> &'static str {
    let open = match outcome {
        _ if cannot_load => {
            return "no proof was tried, because the file cannot be loaded on this CPU";
        }
        Some(Outcome::Open(open)) if !open.users.is_empty() => open,
        _ => return "the evaluation was given up",
    };
    if open.way.first().is_some_and(|root| offered.contains(root)) {
        "an export leads there with no test, and is taken to be for a caller who has checked the CPU"
    } else if open.above {
        "on some stronger CPUs, the way there depends on values that were not worked out"
    } else {
        "the way there depends on values that were not worked out"
    }
}

/// What the proofs take for granted, if there are any.
pub fn premises(found: &Outcomes) -> Vec<String> {
    let all = [
        (
            found.trusts_unwinder,
            "the proof takes LLVM's unwinder to test for `sme` before it saves ZA",
        ),
        (
            found.trusts_callers,
            "the proof leaves it to the caller to check the CPU before it calls an export that this file itself calls only after a check",
        ),
        (
            found.reads_environment,
            "the proof is for a process in which none of the environment variables that this file reads is set",
        ),
        (
            found.skips_overrides,
            "the proof is for a caller who does not replace the file's answer about the CPU with one of its own",
        ),
        (
            found.reads_context,
            "the proof takes an export's first argument for a context that this file has set up",
        ),
    ];
    let holds = found
        .features
        .values()
        .any(|it| matches!(it, Outcome::Unreachable));
    all.into_iter()
        .filter(|it| it.0 && holds)
        .map(|it| it.1.into())
        .collect()
}
