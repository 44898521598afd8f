//! Tells a module that lacks an architecture by mistake from one that the host keeps for other GPUs.
//!
//! cuBLAS has thousands of modules that are each for one generation, and picks among them at run time.
//! The host's choice cannot be seen, so this goes by evidence, and without any a module must run.

use std::collections::{BTreeSet, HashSet};

use crate::targets::Variant;
use crate::{Gpu, Image, Module, Origin, Target};

/// So many kernels must be named after an architecture before that counts as the file's design.
const NAMED_KERNELS: usize = 16;
/// "Few" is one to this many.
const FEW: usize = 8;
const GENERATIONS: [&str; 7] = [
    "maxwell",
    "pascal",
    "volta",
    "turing",
    "ampere",
    "hopper",
    "blackwell",
];

/// What a file's modules for one vendor show about how its host uses them.
pub(crate) struct Evidence<'a> {
    /// The kernels that do run on the GPU in question.
    loaded: HashSet<&'a str>,
    /// If the host picks modules by architecture: how many generations those span that every GPU needs.
    general: Option<usize>,
    /// Many kernels are named after an architecture.
    named: bool,
    /// The kernels that do not run there are few beside those that do.
    mostly_runs: bool,
}

impl<'a> Evidence<'a> {
    pub fn gather(modules: &[&Module], loaded: impl Iterator<Item = &'a Image>) -> Self {
        let widest = modules
            .iter()
            .map(|module| generations(module))
            .max()
            .unwrap_or(0);
        let named = named_for_architectures(modules);
        let general = if named || widest > 1 && !run_together(modules) {
            Some(widest.max(2))
        } else {
            None
        };
        let loaded: HashSet<&str> = loaded.flat_map(Image::kernel_names).collect();
        let all = modules.iter().flat_map(|module| module.kernels());
        let absent: HashSet<&str> = all.filter(|kernel| !loaded.contains(kernel)).collect();
        let mostly_runs = absent.len() * FEW <= loaded.len();
        Evidence {
            loaded,
            general,
            named,
            mostly_runs,
        }
    }

    /// Whether other modules bring all of this one's kernels.
    pub fn replaces(&self, module: &Module) -> bool {
        let mut kernels = module.kernels().peekable();
        kernels.peek().is_some() && kernels.all(|kernel| self.loaded.contains(kernel))
    }

    /// Whether the host seems to keep this module for GPUs other than `gpu`.
    pub fn excuses(&self, module: &Module, gpu: &Gpu) -> bool {
        let narrow = self
            .general
            .is_some_and(|general| generations(module) < general);
        let fast_path = self.mostly_runs
            && module
                .images
                .iter()
                .all(|image| needs_more_than(&image.target, gpu));
        module.origin != Origin::Sycl && (is_bare(module) || narrow || fast_path)
    }

    /// Whether the host may pass over this module even on a GPU that it has an image for.
    pub fn host_picks(&self, module: &Module) -> bool {
        self.named || is_bare(module)
    }
}

/// A bare image is no fat binary: the code that loads it has to choose.
fn is_bare(module: &Module) -> bool {
    module.origin == Origin::Data && module.images.len() == 1
}

/// Whether code for `target` may use features that `gpu` lacks, so that it could not have been built for it.
fn needs_more_than(target: &Target, gpu: &Gpu) -> bool {
    match (target, gpu) {
        (Target::Cubin(sm) | Target::Ptx(sm), Gpu::Nvidia(gpu)) => {
            sm.number > gpu.number || sm.variant != Variant::Portable
        }
        _ => false,
    }
}

/// How many major versions or processor generations a module has images for.
fn generations(module: &Module) -> usize {
    let generation = |image: &Image| match &image.target {
        Target::Cubin(sm) | Target::Ptx(sm) => Some(sm.number / 10),
        Target::Amdgpu(target) => Some(target.generation().into()),
        Target::Spirv(_) => None,
    };
    module
        .images
        .iter()
        .filter_map(generation)
        .collect::<BTreeSet<u16>>()
        .len()
}

/// Whether any GPU runs all the modules. If none does, the host cannot mean to use them all.
fn run_together(modules: &[&Module]) -> bool {
    let targets: BTreeSet<&Target> = modules
        .iter()
        .flat_map(|m| &m.images)
        .map(|image| &image.target)
        .collect();
    let runs =
        |module: &Module, gpu: &Gpu| module.images.iter().any(|image| image.target.runs_on(gpu));
    let mut gpus = targets
        .into_iter()
        .filter_map(Target::gpu)
        .flat_map(|gpu| gpu.members());
    gpus.any(|gpu| modules.iter().all(|module| runs(module, &gpu)))
}

fn named_for_architectures(modules: &[&Module]) -> bool {
    let kernels = modules
        .iter()
        .filter_map(|module| module.images.first())
        .flat_map(Image::kernel_names);
    kernels
        .filter(|kernel| names_an_architecture(kernel))
        .nth(NAMED_KERNELS - 1)
        .is_some()
}

/// As in `sm90_xmma_gemm`, `cutlass::arch::Sm80`, `ampere_sgemm` and `conv_gfx90a`.
fn names_an_architecture(kernel: &str) -> bool {
    let name = kernel.to_ascii_lowercase();
    let numbered = |prefix: &str| {
        name.match_indices(prefix).any(|(at, _)| {
            let apart = !name[..at].ends_with(|c: char| c.is_ascii_alphabetic());
            let digits = name[at + prefix.len()..]
                .trim_start_matches('_')
                .bytes()
                .take_while(u8::is_ascii_digit);
            apart && digits.count() >= 2
        })
    };
    numbered("sm")
        || numbered("gfx")
        || GENERATIONS
            .iter()
            .any(|generation| name.contains(generation))
}
