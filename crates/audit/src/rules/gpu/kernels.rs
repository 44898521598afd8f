//! `gpu-missing-kernel` and `gpu-missing-twin`: whether the chosen images have what the host asks for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use plugsmith_gpu::{DeviceCode, Gpu, Image, Module, Origin, Target, demangle};
use plugsmith_spelling::count;

use super::subject::{Choices, Subject};
use crate::binary::GpuRemarks;
use crate::rules::words::some;
use crate::{Finding, Rule, Severity, Skipped};

const TWIN: &str = "_with_offset";
/// In the names of kernels that DPC++ adds for some targets only.
const SERVICE_KERNEL: &str = "__sycl_service_kernel__";

/// Who asks for a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    Host,
    EntryTable,
    Project,
}

/// The kernels that are asked for in vain, each with the architectures that lack it.
#[derive(Default)]
struct Absences<'a>(BTreeMap<&'a str, (Asker, BTreeSet<&'a Target>)>);

impl<'a> Absences<'a> {
    fn add(
        &mut self,
        kernel: &'a str,
        asker: Asker,
        targets: impl IntoIterator<Item = &'a Target>,
    ) {
        self.0
            .entry(kernel)
            .or_insert((asker, BTreeSet::new()))
            .1
            .extend(targets);
    }

    /// Adds a kernel that any one of these images could supply, if none does.
    fn need(&mut self, kernel: &'a str, asker: Asker, images: &[&'a Image]) {
        if images.iter().all(|image| image.lacks(kernel)) {
            self.add(kernel, asker, images.iter().map(|image| &image.target));
        }
    }
}

pub(super) fn check(
    subject: &Subject,
    code: &DeviceCode,
    choices: &Choices,
    remarks: &mut GpuRemarks,
) {
    let images: Vec<(&Module, &Image)> = if subject.gpus.is_empty() {
        let modules = code.modules.iter();
        modules
            .flat_map(|module| module.images.iter().map(move |image| (module, image)))
            .collect()
    } else {
        choices
            .iter()
            .flat_map(|(_, coverage)| coverage.loaded.iter().copied())
            .collect()
    };
    let mut absences = Absences::default();
    for (module, image) in &images {
        let asker = if module.origin == Origin::Sycl {
            Asker::EntryTable
        } else {
            Asker::Host
        };
        for kernel in module
            .registered
            .iter()
            .filter(|kernel| image.lacks(kernel))
        {
            absences.add(kernel, asker, [&image.target]);
        }
    }
    across_modules(subject, code, choices, &mut absences);
    for (kernel, (asker, targets)) in &absences.0 {
        remarks.findings.push(missing_kernel(
            subject, code, choices, kernel, *asker, targets,
        ));
    }
    remarks
        .findings
        .extend(missing_twins(subject, code, &images));

    let unknown = code.modules.iter().filter(|module| {
        module.origin == Origin::Runtime
            && module.registered.is_empty()
            && module.kernels().next().is_some()
    });
    if let number @ 1.. = unknown.count() {
        let reason = format!(
            "no code was found that registers the kernels of {}",
            count(number, "module")
        );
        remarks
            .skipped
            .push(Skipped::new(Rule::GpuMissingKernel, reason));
    }
}

/// Checks the kernels that are looked up in the whole file: those of SYCL, and those that a project lists.
fn across_modules<'a>(
    subject: &Subject<'a>,
    code: &'a DeviceCode,
    choices: &Choices<'a>,
    absences: &mut Absences<'a>,
) {
    let sycl = || {
        code.modules
            .iter()
            .filter(|module| module.origin == Origin::Sycl)
    };
    if sycl().next().is_none() && subject.kernels.is_empty() {
        return;
    }
    let mut own = Vec::new();
    if choices.is_empty() {
        let targets: BTreeSet<&Target> = code.images().map(|image| &image.target).collect();
        let gpus: BTreeSet<Gpu> = targets
            .iter()
            .filter_map(|t| t.gpu())
            .flat_map(|gpu| gpu.members())
            .collect();
        own.extend(
            gpus.into_iter()
                .map(|gpu| (gpu.clone(), code.coverage(&gpu, None))),
        );
        if own.is_empty() {
            let all: Vec<&Image> = code.images().collect();
            subject
                .kernels
                .iter()
                .for_each(|kernel| absences.need(kernel, Asker::Project, &all));
        }
    }
    for (gpu, coverage) in choices
        .iter()
        .chain(&own)
        .filter(|(_, coverage)| !coverage.loaded.is_empty())
    {
        let loaded: Vec<&Image> = coverage.loaded.iter().map(|(_, image)| *image).collect();
        subject
            .kernels
            .iter()
            .for_each(|kernel| absences.need(kernel, Asker::Project, &loaded));

        // The compiler's pass for this vendor may not have seen a kernel that the others did.
        let loaded = coverage
            .loaded
            .iter()
            .filter(|(module, _)| module.origin == Origin::Sycl);
        let targets: BTreeSet<&Target> = loaded.map(|(_, image)| &image.target).collect();
        let ours = sycl().filter(|module| {
            module
                .images
                .iter()
                .any(|image| image.target.is_for_vendor_of(gpu))
        });
        let listed: HashSet<&String> = ours.flat_map(|module| &module.registered).collect();
        for kernel in sycl().flat_map(|module| &module.registered) {
            if !targets.is_empty() && !listed.contains(kernel) && !kernel.contains(SERVICE_KERNEL) {
                absences.add(kernel, Asker::EntryTable, targets.iter().copied());
            }
        }
    }
}

fn missing_kernel(
    subject: &Subject,
    code: &DeviceCode,
    choices: &Choices,
    kernel: &str,
    asker: Asker,
    targets: &BTreeSet<&Target>,
) -> Finding {
    let asks = match asker {
        Asker::Host => "registers",
        Asker::EntryTable => "lists",
        Asker::Project => "looks up",
    };
    let lack = match targets.len() {
        0 => "but holds no device code".to_owned(),
        1 => format!("which its image for {} lacks", some(targets, 1)),
        _ => format!("which its images for {} lack", some(targets, 12)),
    };
    let message = format!(
        "{} {asks} the kernel `{}`, {lack}",
        subject.name,
        demangle(kernel)
    );
    let mut finding = Finding::new(Rule::GpuMissingKernel, kernel, message);
    let others = code
        .images()
        .filter(|image| image.kernels.is_some() && !image.lacks(kernel));
    let others: BTreeSet<&Target> = others
        .map(|image| &image.target)
        .filter(|t| !targets.contains(t))
        .collect();
    if !others.is_empty() {
        finding = finding.note(format!(
            "it is there for {}, but a driver looks only in the image that it chose",
            some(&others, 12)
        ));
        // cuDNN has no half-precision kernels for Maxwell, and does not launch them there.
        let is_asked_about = subject.alone || subject.in_bundle || !choices.is_empty();
        if asker == Asker::Host && !is_asked_about {
            let note =
                "that may be meant; to know whether it concerns your GPU, name that with --gpu";
            finding = finding.severity(Severity::Warning).note(note);
        }
    }
    let affected = choices.iter().filter(|(_, coverage)| {
        let chosen = |(_, image): &(&Module, &Image)| targets.contains(&image.target);
        !subject.gpus.is_empty() && coverage.loaded.iter().any(chosen)
    });
    let affected: Vec<&Gpu> = affected.map(|(gpu, _)| gpu).collect();
    if !affected.is_empty() {
        finding = finding.note(format!("launching it fails on {}", some(affected, 12)));
    }
    if asker != Asker::Project {
        return finding.help("let every compiler pass see the kernel and its launch: keep both out of #if blocks on the architecture");
    }
    let is_mangled_form =
        |symbol: &&str| symbol.starts_with(&format!("_Z{}{kernel}", kernel.len()));
    finding.help(
        match code
            .images()
            .flat_map(Image::kernel_names)
            .find(is_mangled_form)
        {
            Some(symbol) => {
                format!("its symbol is {symbol}: look that up, or declare the kernel extern \"C\"")
            }
            None => "compile the kernel for each GPU, or take it out of the plugin's `kernels`"
                .to_owned(),
        },
    )
}

/// A kernel has a twin if it asks for its global index, which `single_task` never does.
fn missing_twins(
    subject: &Subject,
    code: &DeviceCode,
    images: &[(&Module, &Image)],
) -> Vec<Finding> {
    let sycl = code
        .modules
        .iter()
        .filter(|module| module.origin == Origin::Sycl)
        .flat_map(|module| &module.images);
    let twinned = sycl.flat_map(|image| {
        let has_twin = image
            .kernel_names()
            .filter_map(|kernel| kernel.strip_suffix(TWIN));
        has_twin.chain(image.indexed.iter().map(String::as_str))
    });
    let twinned: HashSet<&str> = twinned.collect();
    let mut absences = Absences::default();
    for (module, image) in images {
        if module.origin == Origin::Sycl && !matches!(image.target, Target::Spirv(_)) {
            for kernel in module
                .registered
                .iter()
                .filter(|kernel| twinned.contains(kernel.as_str()))
            {
                if !image.lacks(kernel) && image.lacks(&format!("{kernel}{TWIN}")) {
                    absences.add(kernel, Asker::EntryTable, [&image.target]);
                }
            }
        }
    }
    let finding = |(kernel, (_, targets)): (&str, (Asker, BTreeSet<&Target>))| {
        let (name, targets) = (demangle(kernel), some(targets, 12));
        let message = format!(
            "the SYCL kernel `{name}` in {} has no `{TWIN}` twin for {targets}",
            subject.name
        );
        Finding::new(Rule::GpuMissingTwin, kernel, message)
            .note("a launch with a global offset needs it, and a runtime that insists on it says \"named symbol not found\"")
            .help("build without -enable-global-offset=false, or waive this if no launch has an offset")
    };
    absences.0.into_iter().map(finding).collect()
}
