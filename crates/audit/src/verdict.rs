//! The last step: waivers and severities are applied to what the rules raised.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use plugsmith_cpu::Arch;

use crate::binary::File;
use crate::layout::Inputs;
use crate::remark::{FileRemarks, Raised};
use crate::table::ARCHES;
use crate::{
    Certainty, Family, FileReport, Finding, Report, Rule, Severity, Usage, Waived, Waiver,
};

pub(crate) fn report(inputs: &Inputs, remarks: Vec<FileRemarks>) -> Report {
    let options = inputs.session.options;
    let mut unused: Vec<&Waiver> = options.waivers.iter().collect();
    let (mut files, mut proved) = (Vec::new(), Vec::new());
    for (input, remarks) in inputs.all.iter().zip(remarks) {
        let waivers: Vec<_> = input.file.target.waivers(inputs.session).collect();
        proved.push(proved_safe(input.file, &remarks));
        let mut report = file_report(input.file, remarks, &waivers, &mut unused);
        if report.findings.iter().any(is_doubt) && inputs.is_systems_own(input) {
            report.findings.retain(|it| !is_doubt(it));
            let note = "it is the system's own, so only an instruction that it certainly needs is reported";
            report.notes.push(note.into());
        }
        files.push(report);
    }
    unused.retain(|waiver| !note_if_outgrown(waiver, &proved, &mut files));

    let arches: BTreeSet<Arch> = files
        .iter()
        .filter_map(|file| Some(file.cpu.as_ref()?.arch()))
        .collect();
    let arches = Vec::from_iter(arches);
    // A misspelt feature belongs to no architecture, and must be told of.
    unused
        .retain(|it| options.runs(it.family()) && (it.concerns(&arches) || !it.concerns(&ARCHES)));
    Report {
        files,
        unused_waivers: unused.into_iter().cloned().collect(),
        ..Report::default()
    }
}

fn file_report(
    file: &File,
    remarks: FileRemarks,
    waivers: &[&Waiver],
    unused: &mut Vec<&Waiver>,
) -> FileReport {
    let (mut findings, mut waived) = (Vec::new(), Vec::new());
    let path = file.full_name();
    for raised in remarks.raised {
        let accepting = accepting(&raised, &path, waivers);
        unused.retain(|it| !accepting.contains(it) && !raised.excuse.waivers.contains(it));
        let excuse = raised
            .excuse
            .waivers
            .first()
            .filter(|_| raised.excuse.whole);
        let reason = excuse
            .or(accepting.first().copied())
            .map(|it| it.reason.clone());
        let finding = weighed(raised);
        match reason {
            Some(reason) => waived.push(Waived { finding, reason }),
            None => findings.push(finding),
        }
    }
    findings.sort_by_key(|it| (Reverse(it.severity), it.rule.family(), it.rule));
    let (cpu, cpu_source) = file.target.cpu.clone().unzip();
    FileReport {
        path: file.location.file.to_string_lossy().into_owned(),
        member: file.location.member.clone(),
        arch: file.arch(),
        cpu,
        cpu_source,
        isa: remarks.isa,
        isa_summary: remarks.isa_summary,
        device_code: file.gpu.device_code.clone(),
        gpus: file.gpu.gpus.clone(),
        closure: remarks.closure,
        emulation: None,
        notes: remarks.notes,
        skipped: BTreeSet::from_iter(remarks.skipped).into_iter().collect(),
        findings,
        waived,
        location: file.on_disk().map(Into::into),
        key: file.key.clone(),
        facts: file.facts.clone(),
    }
}

fn is_doubt(finding: &Finding) -> bool {
    finding.rule.family() == Family::Isa && finding.rule != Rule::IsaRequired
}

fn weighed(raised: Raised) -> Finding {
    match raised {
        Raised { optional: true, .. } => raised.finding.severity(Severity::Warning),
        Raised { compiled: true, .. } => raised.finding.severity(Severity::Error),
        _ => raised.finding,
    }
}

/// The waivers that accept a finding in the file at `path` without naming a function.
fn accepting<'a>(raised: &Raised, path: &str, waivers: &[&'a Waiver]) -> Vec<&'a Waiver> {
    let Finding { rule, subject, .. } = &raised.finding;
    let fits =
        |it: &&Waiver| it.function.is_none() && it.covers_rule(*rule) && it.covers_subject(subject);
    let fitting = || waivers.iter().copied().filter(fits);
    let own = |it: &Waiver| {
        it.covers_file(path) || raised.library.iter().any(|path| it.covers_file(path))
    };
    let is_covered = |member: &String| fitting().any(|it| it.covers_file(member));
    if !fitting().any(own) || !raised.members.iter().all(is_covered) {
        return Vec::new();
    }
    let has_part = |it: &&Waiver| own(it) || raised.members.iter().any(|path| it.covers_file(path));
    fitting().filter(has_part).collect()
}

/// Each feature that was proved to be guarded in a file or in its libraries, with that one's path.
fn proved_safe(file: &File, remarks: &FileRemarks) -> Vec<(String, String)> {
    let proofs = remarks
        .isa_summary
        .iter()
        .flat_map(|summary| &summary.proof);
    let own = proofs
        .filter(|&(name, proof)| {
            *proof == Certainty::Proved && remarks.isa.get(name) == Some(&Usage::Dispatched)
        })
        .map(|(name, _)| (name.clone(), file.full_name()));
    let others = remarks.proved_in_libraries.iter();
    own.chain(others.map(|(name, path)| ((*name).to_owned(), path.clone())))
        .collect()
}

/// Whether a waiver matched nothing because its feature was proved. The file then says so in a note.
fn note_if_outgrown(
    waiver: &Waiver,
    proved: &[Vec<(String, String)>],
    files: &mut [FileReport],
) -> bool {
    let mut outgrown = false;
    for (file, proved) in files.iter_mut().zip(proved) {
        let covered = proved.iter().find(|(feature, path)| {
            waiver.covers_rule(Rule::IsaUnverified)
                && waiver.covers_subject(feature)
                && (waiver.covers_file(path) || waiver.covers_file(&file.full_name()))
        });
        if let Some((feature, _)) = covered {
            let reason = &waiver.reason;
            file.notes.push(format!(
                "`{feature}` is proved to be guarded, and needs its waiver no longer ({reason})"
            ));
            outgrown = true;
        }
    }
    outgrown
}
