//! The `isa-*` rules.

use plugsmith_cpu::{Cpu, Feature, FeatureSet, aarch64, devices_lacking, lowest_level};
use plugsmith_isa::{Cause, Counterexample};

use super::words::some;
use crate::instructions::{Fault, Instructions, Unknown, Use};
use crate::remark::Raised;
use crate::{Certainty, CpuSource, Evidence, Finding, IsaSummary, Rule, Site, Usage, When};

/// A file whose instructions are to be judged.
pub(crate) struct Subject<'a> {
    pub instructions: &'a Instructions,
    /// The file's name, for messages.
    pub name: &'a str,
    pub cpu: &'a Cpu,
    /// This build compiled it.
    pub compiled: bool,
    /// The way by which another file loads it.
    pub chain: Option<&'a str>,
}

impl Subject<'_> {
    /// The verdict on each feature, by its name.
    pub fn usages(&self) -> impl Iterator<Item = (String, Usage)> {
        self.instructions.uses.iter().map(|found| {
            let usage = match found.usage {
                plugsmith_isa::Usage::Dispatched => Usage::Dispatched,
                plugsmith_isa::Usage::Unproven => Usage::Unproven,
                plugsmith_isa::Usage::Required => Usage::Required,
            };
            (found.feature.name().to_owned(), usage)
        })
    }

    pub fn summary(&self) -> IsaSummary {
        let (arch, required) = (self.cpu.arch(), required(self.instructions));
        let proofs = self.instructions.uses.iter().flat_map(|found| &found.proof);
        let proof = proofs.map(|proof| {
            let certainty = if proof.proved {
                Certainty::Proved
            } else {
                Certainty::Assumed
            };
            (proof.feature.name().to_owned(), certainty)
        });
        IsaSummary {
            lowest_level: lowest_level(arch, required),
            rules_out: devices_lacking(arch, required),
            per_cpu_exports: self.instructions.per_cpu_exports.clone(),
            proof: proof.collect(),
        }
    }

    pub fn notes(&self, summary: &IsaSummary, cpu_source: CpuSource) -> Vec<String> {
        let mut notes = Vec::new();
        if cpu_source != CpuSource::Given {
            notes.push(format!(
                "lowest level that runs it: {}",
                summary.lowest_level
            ));
            if !summary.rules_out.is_empty() {
                notes.push(format!("that rules out: {}", summary.rules_out.join(", ")));
            }
        }
        if !summary.per_cpu_exports.is_empty() {
            let names = some(&summary.per_cpu_exports, 3);
            notes.push(format!(
                "exports for a caller who has checked the CPU: {names}"
            ));
        }
        notes.extend(self.instructions.premises.iter().cloned());
        notes
    }

    pub fn findings(&self) -> impl Iterator<Item = Raised> {
        let uses = self.instructions.uses.iter();
        let faults = uses.filter_map(|found| Some(self.feature(found, found.fault.as_ref()?)));
        let unknown = self.instructions.unknown.iter().map(|it| self.unknown(it));
        faults.chain(unknown).chain(self.id_reads())
    }

    fn id_reads(&self) -> Option<Raised> {
        let sites = Some(&self.instructions.id_reads).filter(|it| !it.is_empty())?;
        let message = format!(
            "{} may read an ID register with no test of HWCAP_CPUID, which raises SIGILL before Linux 4.11",
            self.name
        );
        let mut finding = Finding::new(Rule::IsaIdRegister, "cpuid", message)
            .help("test getauxval(AT_HWCAP) & HWCAP_CPUID first, or waive this if no device has such a kernel")
            .evidence(at(sites));
        finding.notes.extend(self.chain.map(str::to_owned));
        Some(finding.into())
    }

    fn feature(&self, found: &Use, fault: &Fault) -> Raised {
        let (proof, feature) = (found.proof.as_ref(), found.feature);
        let crashes_on = proof.and_then(|proof| proof.crashes_on.as_ref());
        let mut finding = self.heading(fault.rule, feature, crashes_on);
        let notes = &mut finding.notes;
        if fault.rule == Rule::IsaUnverified {
            notes.extend(proof.and_then(|proof| Some(proof.doubt.as_ref()?.reason.clone())));
        } else {
            notes.extend(proof.and_then(|proof| proof.test.clone()));
            notes.extend(
                fault
                    .evidence
                    .as_ref()
                    .and_then(|it| cause(&it.cause, feature)),
            );
            let declared =
                |place| format!("{place} say that part of it was compiled for `{feature}`");
            notes.extend(found.declared_in.map(declared));
        }
        if !fault.members.is_empty() {
            let names = fault
                .members
                .iter()
                .filter_map(|path| path.rsplit('/').next());
            notes.push(format!(
                "other members that may share the fault: {}",
                some(names, 6)
            ));
        }
        if fault.rule == Rule::IsaRequired {
            let level = lowest_level(self.cpu.arch(), required(self.instructions));
            notes.push(format!("lowest level that runs this file: {level}"));
        }
        notes.extend(self.chain.map(str::to_owned));
        finding.evidence = fault.evidence.as_ref().map(shown);
        Raised {
            compiled: self.compiled
                && fault.rule == Rule::IsaUnproven
                && !matches!(crashes_on, Some(Counterexample::Mix(_))),
            members: fault.members.clone(),
            excuse: fault.excuse.clone(),
            ..finding.into()
        }
    }

    fn heading(
        &self,
        rule: Rule,
        feature: Feature,
        crashes_on: Option<&Counterexample>,
    ) -> Finding {
        let Self { name, cpu, .. } = self;
        let test_it = format!("test for `{feature}` itself before that code runs");
        let (message, help) = match (rule, crashes_on) {
            (Rule::IsaRequired, Some(Counterexample::Core(core))) => (
                format!("{name} needs `{feature}`, which {core} lacks"),
                format!("{core} has all that {cpu} has, so the file must run there too: {test_it}"),
            ),
            (Rule::IsaRequired, _) => (
                format!("{name} needs `{feature}`, which {cpu} lacks"),
                match (self.compiled, feature) {
                    (true, _) => format!("remove the flag, attribute or library that brings in `{feature}`, or check the CPU before that code runs"),
                    (false, aarch64::LSE) => format!("get a build for `{cpu}`, or one compiled with -moutline-atomics"),
                    (false, _) => format!("get a build for `{cpu}`"),
                },
            ),
            (Rule::IsaUnproven, Some(Counterexample::Mix(mix))) => (
                format!("{name} needs `{feature}` on {mix}; no known core is like that"),
                test_it,
            ),
            (Rule::IsaUnproven, _) => (
                format!("{name} may need `{feature}`, which {cpu} lacks: no check of the CPU was found before it"),
                "if that code runs only on CPUs that have the feature, add a waiver that says why".into(),
            ),
            _ => (
                format!("{name} seems to check the CPU before it uses `{feature}`, which {cpu} lacks, but that was not proved"),
                "declare the function that checks as a [[predicate]], or add a waiver that says what guards the code".into(),
            ),
        };
        Finding::new(rule, feature.name(), message).help(help)
    }

    fn unknown(&self, unknown: &Unknown) -> Raised {
        let Unknown {
            encoding,
            sites,
            excuse,
        } = unknown;
        let message = format!(
            "{} can reach the encoding {encoding}, which plugsmith does not know",
            self.name
        );
        let mut finding = Finding::new(Rule::IsaUnknown, encoding, message)
            .help(
                "it may be a newer instruction, or data among the code; add a waiver if it is safe",
            )
            .evidence(at(sites));
        finding.notes.extend(self.chain.map(str::to_owned));
        Raised {
            compiled: self.compiled,
            excuse: excuse.clone(),
            ..finding.into()
        }
    }
}

pub(super) fn required(instructions: &Instructions) -> FeatureSet {
    let uses = instructions.uses.iter();
    let required = uses.filter(|found| found.usage == plugsmith_isa::Usage::Required);
    required.map(|found| found.feature).collect()
}

fn cause(cause: &Cause, feature: Feature) -> Option<String> {
    Some(match cause {
        Cause::Calls => return None,
        Cause::Pointers => {
            "the path goes through a function pointer or a branch that could not be followed".into()
        }
        Cause::Refusal => {
            format!("the file tests for `{feature}` there, and ends the process without it")
        }
        Cause::Note(level) => {
            format!("its ISA note asks for {level}, and glibc refuses to load it on less")
        }
        Cause::NoPath => "nothing in the file was seen to lead to that code".into(),
    })
}

fn shown(evidence: &plugsmith_isa::Evidence) -> Evidence {
    let when = if evidence.at_load {
        When::Load
    } else {
        When::Call
    };
    Evidence {
        when: (evidence.cause != Cause::NoPath).then_some(when),
        path: evidence.path.clone(),
        sites: evidence.sites.iter().map(site).collect(),
        count: evidence.count,
        functions: evidence.functions,
    }
}

/// Each of the sites is in another function.
fn at(sites: &[plugsmith_isa::Site]) -> Evidence {
    Evidence {
        count: sites.len(),
        functions: sites.len(),
        sites: sites.iter().map(site).collect(),
        ..Evidence::default()
    }
}

fn site(site: &plugsmith_isa::Site) -> Site {
    let (file, line) = site.source.clone().unzip();
    Site {
        address: site.address,
        instruction: site.instruction.clone(),
        function: site.function.clone(),
        file: file.as_deref().map(source_path),
        line,
    }
}

/// A build that maps its project's folder to `.` makes a source's whole path look relative. A reader
/// of the debug information then puts the compiler's folder, which is mapped too, in front of it.
fn source_path(joined: &str) -> String {
    match joined.rsplit_once("/./") {
        Some((folder, own)) if !folder.starts_with('/') => own.to_owned(),
        _ => joined.replace("/./", "/"),
    }
}
