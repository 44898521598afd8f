//! What all the files of one audit share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_elf::Facts;
use plugsmith_input::BundleClaim;

use crate::claim::{self, Bundle, System};
use crate::disk::{Disk, Memo};
use crate::{Error, Libc, Options, Predicate, Request};

/// The facts of all inputs stay in memory together. Those of a whole distribution take far less.
const MOST_KEPT: usize = 1 << 30;

/// About what a file's report and target take.
const KEPT_PER_FILE: usize = 2048;

type ReadBundle = Result<Arc<Bundle>, String>;

/// What all the files of one audit share.
pub(crate) struct Session<'a> {
    pub options: &'a Options,
    pub at_least: bool,
    pub predicates: &'a [Predicate],
    pub system: Option<&'static crate::System>,
    pub disk: Disk,
    /// With links followed.
    pub sysroot: Option<PathBuf>,
    /// The systems whose C library is in the sysroot; several if it is multi-arch.
    pub installed: Vec<System>,
    /// The named CPU, by the architectures of the system and of a file.
    pub cpus: Memo<(Option<Arch>, Option<Arch>), Result<Cpu, String>>,
    /// The bytes that the facts of the inputs take so far.
    kept: AtomicUsize,
    /// By the address of the claim, which is kept so that the address is not used again.
    bundles: Memo<usize, (Arc<BundleClaim>, ReadBundle)>,
}

impl<'a> Session<'a> {
    pub fn new(request: &Request<'a>) -> Result<Self, Error> {
        let options = request.options;
        let sysroot = options.device.sysroot.as_ref().map(|path| {
            let unusable = |why: String| {
                Error::Device(format!("cannot use the sysroot {}: {why}", path.display()))
            };
            let real = path
                .canonicalize()
                .map_err(|error| unusable(error.to_string()))?;
            real.is_dir()
                .then_some(real)
                .ok_or_else(|| unusable("it is not a folder".into()))
        });
        if let Some(spec) = &options.device.cpu {
            // x86-64 is reached through `None`; asked directly, it would ignore any -mcpu.
            let arches = [None, Some(Arch::Arm), Some(Arch::Riscv64)];
            if arches.iter().all(|&arch| spec.resolve(arch, None).is_err()) {
                spec.resolve(None, None)
                    .map_err(|error| Error::Device(error.to_string()))?;
            }
        }
        Ok(Self {
            options,
            at_least: request.at_least,
            predicates: request.predicates,
            system: request.system,
            disk: Disk::default(),
            sysroot: sysroot.transpose()?,
            installed: Vec::new(),
            cpus: Memo::default(),
            bundles: Memo::default(),
            kept: AtomicUsize::new(0),
        })
    }

    /// Whether the same waivers and predicates go into the analysis of instructions.
    pub fn asks_as(&self, other: &Self) -> bool {
        let (own, theirs) = (self.options, other.options);
        (&own.families, &own.waivers, self.predicates)
            == (&theirs.families, &theirs.waivers, other.predicates)
    }

    /// Counts facts against the limit on what is kept.
    pub fn keep(&self, facts: Option<&Facts>) -> Result<(), String> {
        let size = KEPT_PER_FILE + facts.map_or(0, Facts::footprint);
        let within = self.kept.fetch_add(size, Ordering::Relaxed) + size <= MOST_KEPT;
        within
            .then_some(())
            .ok_or_else(|| "refused: the inputs' symbol tables exceed the limit of 1 GiB".into())
    }

    pub fn bundle(&self, claim: &Arc<BundleClaim>) -> ReadBundle {
        let read = || (claim.clone(), Bundle::read(claim).map(Arc::new));
        let (_, bundle) = self.bundles.get(Arc::as_ptr(claim).addr(), read);
        bundle.map_err(|why| format!("its bundle's manifest.json is invalid: {why}"))
    }

    /// What the options say of the system. Of those in a multi-arch sysroot, a file gets its own.
    pub fn systems(&self, facts: Option<&Facts>) -> Vec<System> {
        let device = &self.options.device;
        let profiled = device.profile.as_ref().map(|profile| System {
            source: "the device".into(),
            machine: Some(profile.cpu.arch().into()),
            float_abi: profile.float_abi,
            libc: profile.libc,
            cpu: Some(profile.cpu.clone()),
            ..System::default()
        });
        let installed = facts.and_then(|facts| claim::nearest(&self.installed, facts));
        let limited = device.glibc.map(|version| System {
            source: format!("a device with glibc {version}"),
            libc: Some(Libc::Glibc),
            ..System::default()
        });
        let triple = device.target.as_deref().map(System::of_triple);
        let named = self.system.map(|system| System {
            source: system.name().to_owned(),
            libc: Some(system.libc()),
            android_api: system.android_api(),
            ..System::default()
        });
        [profiled, triple, installed.cloned(), limited, named]
            .into_iter()
            .flatten()
            .collect()
    }
}
