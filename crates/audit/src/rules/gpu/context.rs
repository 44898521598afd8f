//! What a missing image means for a file that lies in a larger input.

use plugsmith_gpu::Gpu;
use plugsmith_input::Format;

use crate::layout::Input;
use crate::remark::FileRemarks;
use crate::{Finding, Rule, Severity};

/// Raises what the `gpu-*` rules say of a file, as far as its neighbours leave it a fault.
pub(crate) fn raise(input: &Input, building: bool, remarks: &mut FileRemarks) {
    let (file, home) = (input.file, &input.home);
    for finding in file.gpu.findings.iter().cloned() {
        let gpu = &finding.subject;
        let mut promised = file.target.file.gpus.iter().flat_map(Gpu::members);
        let stands = finding.rule != Rule::GpuNoImage
            || building
            || home.tree.format == Format::File
            || promised.any(|it| it.to_string() == *gpu);
        let own_kinds: &[&str] = match gpu.parse() {
            Ok(Gpu::Nvidia(_)) => &["cubin", "ptx"],
            _ => &["amdgpu"],
        };
        let is_vendors = file
            .gpu
            .device_code
            .iter()
            .any(|row| own_kinds.contains(&row.kind));
        let is_served = home.served.contains(gpu);
        let is_member = home.tree.format == Format::StaticLibrary;
        if !stands && is_member && (is_served || home.is_nested) {
            remarks.notes.push(format!(
                "it has no code for {gpu}, but nothing need link it"
            ));
        } else if stands || is_member || is_vendors {
            remarks.raise([finding]);
        } else if is_served {
            remarks
                .notes
                .push(format!("it is for another vendor's GPUs than {gpu}"));
        } else {
            let note =
                format!("it is for another vendor's GPUs, and nothing beside it serves {gpu}");
            remarks.raise([finding.severity(Severity::Warning).note(note)]);
        }
    }
    remarks.raise(unserved(input));
}

/// A bare image may be one of several, each for its own GPUs. But one of them must be for this GPU.
fn unserved(input: &Input) -> impl Iterator<Item = Finding> {
    let file = input.file;
    let is_reported = |gpu: &str| {
        let mut findings = file.gpu.findings.iter();
        findings.any(|it| it.rule == Rule::GpuNoImage && it.subject == gpu)
    };
    let gpus = file.gpu.gpus.iter().map(|it| &it.gpu);
    let gpus = gpus.filter(move |gpu| !input.home.served.contains(*gpu) && !is_reported(gpu));
    gpus.map(|gpu| {
        let message = format!(
            "neither {} nor any file beside it runs on {gpu}",
            file.name()
        );
        Finding::new(Rule::GpuNoImage, gpu, message)
            .severity(Severity::Warning)
            .help("add the file for that GPU, unless another package has it")
    })
}
