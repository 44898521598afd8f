//! `gpu-no-image` and `gpu-driver`: whether each GPU finds code that it can run.

use std::collections::{BTreeSet, HashSet};

use plugsmith_gpu::{
    Coverage, DeviceCode, Environment, Gpu, Image, Module, Origin, Target, demangle,
};
use plugsmith_spelling::count;

use super::subject::{Choices, Subject};
use crate::binary::GpuRemarks;
use crate::rules::words::some;
use crate::{Finding, GpuSupport, Rule, Service, Severity};

pub(super) fn check(
    subject: &Subject,
    code: &DeviceCode,
    choices: &Choices,
    remarks: &mut GpuRemarks,
) {
    remarks.notes.extend(vulkan_note(code));
    // A package may hold one such file for each architecture, for its libraries to choose among.
    let one_of_many = !subject.alone
        && code
            .modules
            .iter()
            .any(|module| module.origin == Origin::File);
    for (gpu, coverage) in choices {
        let promised = subject
            .promised
            .iter()
            .any(|promise| promise.members().contains(gpu));
        let idle = coverage.loaded.is_empty() && coverage.stranded.is_empty();
        if idle && !promised {
            continue;
        }
        let support = support(gpu, coverage);
        let finding = if support.served == Service::None {
            (promised || !one_of_many).then(|| no_image(subject, code, gpu, coverage))
        } else {
            in_doubt(subject, gpu, coverage, promised)
        };
        remarks
            .findings
            .extend(finding.map(|finding| match promised {
                true => finding.note(format!("its project's `gpus` promises {gpu}")),
                false => finding,
            }));
        remarks.findings.extend(old_driver(subject, gpu, coverage));
        remarks.gpus.push(support);
    }
}

fn vulkan_note(code: &DeviceCode) -> Option<String> {
    let is_shader = |image: &&Image| image.target == Target::Spirv(Environment::Shader);
    let newest = code
        .images()
        .filter(is_shader)
        .max_by_key(|image| image.version)?;
    let spirv = newest.version?;
    let needs = match newest.needs_vulkan() {
        Some(vulkan) if spirv.minor == 4 => {
            format!("Vulkan {vulkan}, or 1.1 with VK_KHR_spirv_1_4")
        }
        Some(vulkan) => format!("Vulkan {vulkan}"),
        None => "a later Vulkan than 1.4".to_owned(),
    };
    Some(format!("its shaders in SPIR-V {spirv} need {needs}"))
}

fn support(gpu: &Gpu, coverage: &Coverage) -> GpuSupport {
    let images = coverage.loaded.iter().map(|(_, image)| *image);
    let (mut compiled, native): (Vec<&Image>, Vec<&Image>) =
        images.partition(|image| image.target.is_compiled_at_run_time());
    if !compiled.is_empty() && !native.is_empty() {
        // SYCL keeps each architecture of the same kernels in a module of its own.
        let ready: HashSet<&str> = native
            .iter()
            .flat_map(|image| image.kernel_names())
            .collect();
        compiled.retain(|image| {
            image.kernels.is_none() || image.kernel_names().any(|k| !ready.contains(k))
        });
    }
    let served = match (native.is_empty(), compiled.is_empty()) {
        _ if !coverage.is_whole() => Service::None,
        (true, _) => Service::Jit,
        (false, true) => Service::Native,
        (false, false) => Service::PartlyJit,
    };
    let targets = targets(native.into_iter().chain(compiled));
    GpuSupport {
        gpu: gpu.to_string(),
        served,
        images: targets.iter().map(ToString::to_string).collect(),
        modules_for_others: coverage.alternatives.len(),
    }
}

fn targets<'a>(images: impl Iterator<Item = &'a Image>) -> BTreeSet<&'a Target> {
    images.map(|image| &image.target).collect()
}

fn no_image(subject: &Subject, code: &DeviceCode, gpu: &Gpu, coverage: &Coverage) -> Finding {
    let name = subject.name;
    let stranded: Vec<&Module> = coverage
        .stranded
        .iter()
        .map(|(module, _)| *module)
        .collect();
    let has = targets(stranded.iter().flat_map(|module| &module.images));
    let mut finding = if !coverage.loaded.is_empty() {
        in_part(subject, gpu, &stranded)
    } else {
        let finding = Finding::new(
            Rule::GpuNoImage,
            gpu.to_string(),
            format!("{name} has no image that runs on {gpu}"),
        );
        finding
            .help(advice(gpu))
            .note(match (has.is_empty(), code.modules.is_empty()) {
                (true, true) => "it holds no device code".to_owned(),
                (true, false) => "its device code holds no kernel".to_owned(),
                _ => format!("it has images for {}", some(&has, 24)),
            })
    };
    let too_new = coverage.stranded.iter().filter_map(|(_, image)| *image);
    finding = with_needed_driver(finding, subject, gpu, too_new);
    finding.notes.extend(jetson_note(gpu, &has));
    finding
}

/// The modules that cannot run on a GPU that is otherwise served, unless they may be passed over.
fn in_doubt(subject: &Subject, gpu: &Gpu, coverage: &Coverage, promised: bool) -> Option<Finding> {
    let (mut modules, too_new): (Vec<&Module>, Vec<&Image>) =
        coverage.too_new.iter().copied().unzip();
    if promised {
        modules.extend(&coverage.alternatives);
    }
    if modules.is_empty() {
        return None;
    }
    let finding = with_needed_driver(
        in_part(subject, gpu, &modules),
        subject,
        gpu,
        too_new.into_iter(),
    );
    Some(match promised && subject.compiled {
        true => finding.severity(Severity::Error),
        false => finding.severity(Severity::Warning).note(
            "the host seems to pick modules by architecture, and may never launch these there",
        ),
    })
}

/// Says which driver would take the images that this one is too old for.
fn with_needed_driver<'a>(
    mut finding: Finding,
    subject: &Subject,
    gpu: &Gpu,
    too_new: impl Iterator<Item = &'a Image>,
) -> Finding {
    if let Some(image) = too_new.max_by_key(|image| image.needs_cuda())
        && let (Some(needs), Some(cuda)) = (image.needs_cuda(), subject.cuda)
    {
        let (cause, cure) = match image
            .version
            .filter(|_| image.needs_cuda() != image.packed_for)
        {
            Some(ptx) if image.target.is_compiled_at_run_time() => {
                (format!("PTX {ptx}"), advice(gpu))
            }
            Some(_) => ("its toolkit".into(), "leave it uncompressed".into()),
            None => (
                "its compression".into(),
                "do without --concat and --compress-mode".into(),
            ),
        };
        let target = &image.target;
        finding = finding
            .note(format!("{target} would do, but {cause} needs a driver for CUDA {needs}, and this one is for {cuda}"))
            .help(format!("{cure}, or build with CUDA {cuda}, or update the driver"));
    }
    finding
}

fn jetson_note(gpu: &Gpu, has: &BTreeSet<&Target>) -> Option<String> {
    let later = |target: &&Target| Some((target.to_string(), target.jetson_takes_since(gpu)?));
    if let Some((target, since)) = has.iter().rev().find_map(later) {
        return Some(format!(
            "this Jetson takes the cubin for {target} only with a driver for CUDA {since} or later; if it has one, say so with --cuda"
        ));
    }
    let is_tegra = matches!(gpu, Gpu::Nvidia(sm) if sm.is_tegra());
    (is_tegra && has.iter().any(|target| matches!(target, Target::Cubin(_))))
        .then(|| "a Tegra or Jetson GPU needs cubins of its own architecture".to_owned())
}

/// Some modules run on the GPU, and these do not.
fn in_part(subject: &Subject, gpu: &Gpu, modules: &[&Module]) -> Finding {
    const SHOWN: usize = 3;
    let message = format!(
        "{} of {} cannot run on {gpu}",
        count(modules.len(), "module"),
        subject.name
    );
    let mut finding = Finding::new(Rule::GpuNoImage, gpu.to_string(), message).help(advice(gpu));
    for module in modules.iter().take(SHOWN) {
        let kernels: BTreeSet<&str> = module.kernels().collect();
        let shown: Vec<String> = kernels
            .iter()
            .take(2)
            .map(|kernel| format!("`{}`", demangle(kernel)))
            .collect();
        finding = finding.note(format!(
            "at offset {:#x}, only for {}: {}{}",
            module.offset,
            some(targets(module.images.iter()), 12),
            shown.join(", "),
            if kernels.len() > shown.len() {
                ", …"
            } else {
                ""
            }
        ));
    }
    finding
}

fn advice(gpu: &Gpu) -> String {
    match gpu {
        Gpu::Nvidia(sm) => {
            format!("compile every device source with -gencode arch=compute_{sm},code=sm_{sm}")
        }
        _ => format!("compile every device source with --offload-arch={gpu}"),
    }
}

fn old_driver(subject: &Subject, gpu: &Gpu, coverage: &Coverage) -> Option<Finding> {
    let cuda = subject.cuda?;
    let image = coverage
        .loaded
        .iter()
        .map(|(_, image)| image)
        .max_by_key(|image| image.needs_cuda())?;
    let needs = image.needs_cuda().filter(|&needs| needs > cuda)?;
    let message = format!(
        "the {} cubin of {} was made by CUDA {}, and needs a driver for CUDA {needs}; this one is for {cuda}",
        image.target, subject.name, image.toolkit?
    );
    let help = format!(
        "build with CUDA {}, or update the driver, or install NVIDIA's forward compatibility package",
        cuda.major
    );
    Some(Finding::new(Rule::GpuDriver, gpu.to_string(), message).help(help))
}
