//! Which image a driver loads, module by module.

use std::collections::BTreeSet;

use crate::alternatives::Evidence;
use crate::targets::Variant;
use crate::{DeviceCode, Gpu, Image, Module, Sm, Target, Version};

/// What a driver does with one module.
enum Choice<'a> {
    /// It loads one of these. There are several only if the choice turns on a mode of the GPU that is not known.
    Loads(Vec<&'a Image>),
    /// It would take this image, but is too old for its PTX version or its compression.
    TooOld(&'a Image),
    /// No image is for this GPU.
    Nothing,
}

impl Module {
    /// Chooses as the driver of `gpu` would, if it is for CUDA version `cuda`.
    ///
    /// Machine code wins over code that must be compiled, and then the nearest architecture.
    /// The driver looks no further: an image that lacks a kernel is chosen all the same.
    fn choose(&self, gpu: &Gpu, cuda: Option<Version>) -> Choice<'_> {
        let too_new = |image: &&Image| cuda.is_some_and(|cuda| image.is_too_new_for(cuda));
        let rank = |image: &Image| match &image.target {
            Target::Cubin(sm) => (2, Some(*sm)),
            Target::Ptx(sm) => (1, Some(*sm)),
            Target::Amdgpu(target) => (if target.is_generic() { 1 } else { 2 }, None),
            Target::Spirv(_) => (0, None),
        };
        let fitting = self.images.iter().filter(|image| {
            let since = image.target.jetson_takes_since(gpu);
            image.target.runs_on(gpu) || since.is_some() && since <= cuda
        });
        let (refused, mut usable): (Vec<&Image>, Vec<&Image>) = fitting.partition(too_new);
        if let Some(best) = usable.iter().map(|image| rank(image)).max() {
            usable.retain(|image| rank(image) == best);
            return Choice::Loads(usable);
        }
        refused
            .into_iter()
            .min_by_key(|image| image.needs_cuda())
            .map_or(Choice::Nothing, Choice::TooOld)
    }
}

/// How a file serves one GPU.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Coverage<'a> {
    /// The modules that run, each with the image that is loaded.
    pub loaded: Vec<(&'a Module, &'a Image)>,
    /// The modules whose kernels cannot run there, each with the image that a newer driver would take.
    pub stranded: Vec<(&'a Module, Option<&'a Image>)>,
    /// The modules that cannot run there and seem not meant to: other GPUs' versions of the same work.
    pub alternatives: Vec<&'a Module>,
    /// The modules that only a newer driver would run there, each with its image, and that the host may never use there.
    pub too_new: Vec<(&'a Module, &'a Image)>,
}

impl Coverage<'_> {
    /// Whether everything that is meant to run does.
    pub fn is_whole(&self) -> bool {
        !self.loaded.is_empty() && self.stranded.is_empty()
    }
}

impl DeviceCode {
    /// Chooses an image for `gpu` in each module that has kernels for its vendor.
    ///
    /// If there is no such module, all are judged: shaders run anywhere, and the rest is stranded.
    pub fn coverage(&self, gpu: &Gpu, cuda: Option<Version>) -> Coverage<'_> {
        let working = || self.modules.iter().filter(|module| module.has_work());
        let ours = |module: &&Module| {
            module
                .images
                .iter()
                .any(|image| image.target.is_for_vendor_of(gpu))
        };
        let any_ours = working().any(|module| ours(&module));
        let mut coverage = Coverage::default();
        let judged: Vec<&Module> = working()
            .filter(|module| !any_ours || ours(module))
            .collect();
        for &module in &judged {
            match module.choose(gpu, cuda) {
                Choice::Loads(images) => coverage
                    .loaded
                    .extend(images.into_iter().map(|image| (module, image))),
                Choice::TooOld(image) => coverage.stranded.push((module, Some(image))),
                Choice::Nothing => coverage.stranded.push((module, None)),
            }
        }
        if !coverage.loaded.is_empty() && !coverage.stranded.is_empty() {
            let evidence =
                Evidence::gather(&judged, coverage.loaded.iter().map(|(_, image)| *image));
            coverage
                .stranded
                .retain(|(module, _)| any_ours && !evidence.replaces(module));
            // A module with an image for this GPU is not for others, whatever else the file holds.
            let spare = |(module, image): &mut (&Module, Option<&Image>)| {
                evidence.excuses(module, gpu) && (image.is_none() || evidence.host_picks(module))
            };
            for (module, image) in coverage.stranded.extract_if(.., spare) {
                match image {
                    Some(image) => coverage.too_new.push((module, image)),
                    None => coverage.alternatives.push(module),
                }
            }
        }
        coverage
    }

    /// The architectures that the file serves in whole: `sm_80`, `compute_80`, `gfx90a:xnack-`, `spir64`.
    pub fn served(&self) -> Vec<String> {
        let working = self.modules.iter().filter(|module| module.has_work());
        let targets: BTreeSet<&Target> = working
            .flat_map(|m| &m.images)
            .map(|image| &image.target)
            .collect();
        let whole = |gpu: &Gpu| self.coverage(gpu, None).is_whole();
        let served = |target: &&Target| match target {
            // PTX stands for every later GPU too, which it serves only if the other modules do.
            Target::Ptx(_) => gpus_of(target).iter().all(whole),
            _ => target
                .gpu()
                .is_none_or(|gpu| gpu.members().iter().all(whole)),
        };
        targets
            .into_iter()
            .filter(served)
            .map(Target::to_string)
            .collect()
    }
}

impl Module {
    /// Compilers also emit modules with no kernel, which nothing launches.
    fn has_work(&self) -> bool {
        !self.registered.is_empty()
            || self
                .images
                .iter()
                .any(|i| i.kernels.as_ref().is_none_or(|k| !k.is_empty()))
    }
}

/// The GPUs that code for `target` runs on.
fn gpus_of(target: &Target) -> Vec<Gpu> {
    let own = target.gpu().map(|gpu| gpu.members()).unwrap_or_default();
    let plain = own.into_iter().map(|gpu| match gpu {
        Gpu::Nvidia(sm) => Gpu::Nvidia(Sm {
            variant: Variant::Portable,
            ..sm
        }),
        other => other,
    });
    let later = Sm::released()
        .map(Gpu::Nvidia)
        .filter(|gpu| target.is_for_vendor_of(gpu) && target.runs_on(gpu));
    plain.chain(later).collect()
}

/// The GPUs that a file served and no longer does, from two lists that [`DeviceCode::served`] gave.
///
/// A name that is not understood, or SPIR-V, counts as dropped unless the new list has it too.
pub fn dropped(old: &[String], new: &[String]) -> Vec<String> {
    let targets: Vec<Target> = new.iter().filter_map(|name| Target::parse(name)).collect();
    let runs = |gpu: &Gpu| {
        targets
            .iter()
            .any(|target| target.is_for_vendor_of(gpu) && target.runs_on(gpu))
    };
    let (mut gpus, mut others) = (BTreeSet::new(), Vec::new());
    for name in old.iter().filter(|name| !new.contains(name)) {
        let served = Target::parse(name)
            .as_ref()
            .map(gpus_of)
            .unwrap_or_default();
        if served.is_empty() {
            others.push(name.clone());
        }
        for gpu in served {
            match &gpu {
                _ if !runs(&gpu) => gpus.extend([gpu]),
                Gpu::Amd(target) => {
                    gpus.extend(target.refinements().map(Gpu::Amd).filter(|gpu| !runs(gpu)))
                }
                Gpu::Nvidia(_) => {}
            }
        }
    }
    gpus.iter().map(Gpu::to_string).chain(others).collect()
}
