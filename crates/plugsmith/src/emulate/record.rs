//! Writes the result of an emulated load into a file's report.

use plugsmith_audit::{FileReport, Finding, Rule, Skipped, Usage};
use plugsmith_cpu::{Cpu, FeatureSet};
use plugsmith_harness::{Fault, Outcome, Trial};
use serde_json::json;

use super::verdicts::suspect_features;

/// Says that emulation showed nothing, and why.
pub fn skip(file: &mut FileReport, reason: &str) {
    file.emulation = Some(json!({"result": "skipped", "reason": reason}));
    file.skipped.push(Skipped::new("emulate", reason));
}

fn place(trial: &Trial) -> String {
    let mut place = format!("qemu's {}", trial.model.name);
    if !trial.lacks.is_empty() {
        place += &format!(" (no {})", trial.lacks);
    }
    if !trial.stand_ins.is_empty() {
        place += &format!(" with an empty {}", trial.stand_ins.join(", "));
    }
    place
}

/// A crash becomes an error. A load that succeeds clears nothing: it ran only the constructors.
pub fn record(file: &mut FileReport, trial: &Trial) {
    let place = place(trial);
    let mut summary =
        json!({"cpu": trial.model.name, "lacks": trial.lacks, "stand_ins": trial.stand_ins});
    match &trial.outcome {
        Outcome::Inconclusive(why) => return skip(file, &format!("on {place}, {why}")),
        Outcome::Loaded => {
            let untested = suspect_features(file) - trial.lacks;
            if !untested.is_empty() {
                skip(
                    file,
                    &format!("no CPU of this qemu is known to lack {untested}"),
                );
                if untested == suspect_features(file) {
                    return;
                }
            }
            summary["result"] = "loaded".into();
            file.notes.push(format!(
                "emulated: it loads on {place}; nothing in it was called"
            ));
        }
        Outcome::Died {
            how,
            fault,
            loads_on,
        } => {
            let mut account = format!("while loading on {place}, it {how}");
            if let Some(fault) = fault {
                let address = format!("{:#x}", fault.address);
                account += &format!(" at {}+{address}, `{}`", fault.library, fault.instruction);
                summary["fault"] = json!({
                    "library": fault.library,
                    "address": address,
                    "instruction": fault.instruction,
                    "needs": fault.needs,
                });
            }
            if let Some(stronger) = loads_on {
                account += &format!("; it loads on {stronger}");
            }
            if !blame(file, trial, fault.as_ref(), format!("emulated: {account}")) {
                return skip(
                    file,
                    &format!("{account}, but the device has more than that model"),
                );
            }
            summary["result"] = "crashed".into();
            summary["reason"] = how.as_str().into();
            summary["loads_on"] = json!(loads_on);
        }
    }
    file.emulation = Some(summary);
}

/// Puts a crash on the finding that foretold it, or on a new one. Returns `false` if it may be the
/// model's fault and not the device's.
fn blame(file: &mut FileReport, trial: &Trial, fault: Option<&Fault>, account: String) -> bool {
    let Some(device) = file.cpu.clone() else {
        return false;
    };
    let needs = fault.map_or(FeatureSet::EMPTY, |fault| fault.needs - device.features());
    let suspects = if needs.is_empty() { trial.lacks } else { needs };
    let foretold = |finding: &Finding| {
        finding.rule == Rule::IsaRequired && suspects.contains_named(&finding.subject)
    };
    if let Some(finding) = file.findings.iter_mut().find(|finding| foretold(finding)) {
        finding.notes.push(account);
    } else if file.waived.iter().any(|waived| foretold(&waived.finding)) {
        file.notes.push(account);
    } else if needs.is_empty() && !device.requires().is_subset(trial.model.features) {
        return false;
    } else {
        let finding = unpredicted_crash(file, &device, needs, fault);
        file.findings.push(finding.note(account));
    }
    true
}

/// The finding for a crash that the analysis left unproven, or missed.
fn unpredicted_crash(
    file: &mut FileReport,
    device: &Cpu,
    needs: FeatureSet,
    fault: Option<&Fault>,
) -> Finding {
    let name = file.name().to_owned();
    let (Some(feature), Some(fault)) = (needs.iter().next(), fault) else {
        return Finding::new(
            Rule::IsaRequired,
            "unknown",
            format!("{name} does not load on {device}"),
        );
    };
    let mut culprit = format!("{name}, through {},", fault.library);
    if fault.library == name {
        culprit = name;
        file.isa.insert(feature.name().into(), Usage::Required);
        let is_doubt = |rule| matches!(rule, Rule::IsaUnproven | Rule::IsaUnverified);
        file.findings
            .retain(|f| !is_doubt(f.rule) || f.subject != feature.name());
    }
    let message = format!("{culprit} needs `{feature}`, which {device} lacks");
    Finding::new(Rule::IsaRequired, feature.name(), message)
}
