//! Errors about instructions that are only warnings in a larger input, each with what that assumes.

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_input::Format;

use crate::layout::Inputs;
use crate::remark::{FileRemarks, Raised};
use crate::target::Packaging;
use crate::waiver::FEATURE_RULES;
use crate::{CpuSource, Severity, python};

/// Turns the errors about some features into warnings.
pub(super) fn assume(remarks: &mut FileRemarks, assumption: &str, covers: impl Fn(&str) -> bool) {
    for Raised { finding, .. } in &mut remarks.raised {
        let is_error = FEATURE_RULES.contains(&finding.rule) && finding.severity == Severity::Error;
        if is_error && covers(&finding.subject) {
            finding.severity = Severity::Warning;
            finding.notes.insert(0, assumption.to_owned());
        }
    }
}

/// A link takes only the members that it needs, and nothing in a larger input need link any.
pub(super) fn for_members(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    for (input, remarks) in inputs.all.iter().zip(remarks) {
        let is_member = input.home.tree.format == Format::StaticLibrary && input.home.is_nested;
        if is_member && input.file.target.packaging != Packaging::Bundle {
            let assumption = "it is assumed that nothing for this CPU links this member";
            assume(remarks, assumption, |_| true);
        }
    }
}

/// An installed system or Python environment promises no CPU. NumPy and RHEL 9 ask for x86-64-v2.
pub(super) fn for_installations(inputs: &Inputs, remarks: &mut [FileRemarks]) {
    let Ok(usual) = Cpu::parse("x86-64-v2", Some(Arch::X86_64)) else {
        return;
    };
    let assumption = format!("no CPU was named, and it is assumed that the device has {usual}");
    for (input, remarks) in inputs.all.iter().zip(remarks) {
        let (file, home) = (input.file, &input.home);
        let is_unnamed = matches!(&file.target.cpu, Some((cpu, CpuSource::Baseline)) if cpu.arch() == usual.arch());
        let is_installed =
            || home.is_root || home.is_environment || python::package(&file.key, false).is_some();
        if is_unnamed && input.is_among_others() && is_installed() {
            let is_usual = |name: &str| usual.features().contains_named(name);
            assume(remarks, &assumption, is_usual);
        }
    }
}
