//! The members of a static library are analysed one at a time, but a kernel and the check that
//! guards it usually lie in different ones.

use std::collections::HashMap;

use plugsmith_input::Format;

use super::isa;
use crate::layout::Input;
use crate::{FileReport, Rule, Usage, When};

/// Takes back the certainty of each requirement whose export a member that checks the CPU refers to.
pub(crate) fn reconsider(inputs: &[Input<'_>], mut reports: &mut [FileReport]) {
    for members in inputs.chunk_by(Input::shares_home) {
        let Some(ours) = reports.split_off_mut(..members.len()) else {
            return;
        };
        if members[0].home.tree.format != Format::StaticLibrary {
            continue;
        }
        let mut dispatchers: HashMap<&str, Vec<&FileReport>> = HashMap::new();
        for report in members.iter().map(|member| &member.file.report) {
            for name in report.isa_summary.iter().flat_map(|it| &it.choices) {
                dispatchers.entry(name).or_default().push(report);
            }
        }
        for report in ours {
            let required = report
                .findings
                .iter()
                .filter(|it| it.rule == Rule::IsaRequired);
            let doubtful = required.filter_map(|finding| {
                let evidence = finding
                    .evidence
                    .as_ref()
                    .filter(|it| it.when == Some(When::Call))?;
                let mut referring = dispatchers.get(evidence.path.first()?.as_str())?.iter();
                // One that was compiled with the feature itself is no way around it.
                let dispatcher =
                    referring.find(|it| it.isa.get(&finding.subject) != Some(&Usage::Required))?;
                Some((finding.subject.clone(), dispatcher.name()))
            });
            for (feature, dispatcher) in doubtful.collect::<Vec<_>>() {
                isa::doubt(report, &feature, dispatcher);
            }
        }
    }
}
