//! What a caller tells an audit.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_gpu::Gpu;

use crate::{Dlopen, Family, Policy, Predicate, Profile, System, Version, Waiver};

/// What a caller tells an audit.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where the files are to run.
    pub device: Device,
    /// The rule families to run; all of them if it is empty.
    pub families: Vec<Family>,
    /// Accepted findings.
    pub waivers: Vec<Waiver>,
    /// Which libraries a device is expected to have.
    pub policy: Policy,
    /// Folders on this machine that stand where `LD_LIBRARY_PATH` would.
    pub search: Vec<PathBuf>,
    /// The input is a bundle that is being assembled. The sysroot is then an SDK's and not the
    /// device's: it need not hold the drivers, and what the policy says to bundle must be bundled.
    pub bundle: bool,
    /// What is known of single files, by their path in the folder or archive.
    pub files: BTreeMap<String, FileClaim>,
    /// Warnings and skipped checks fail too.
    pub strict: bool,
    /// List every kernel of the device code.
    pub list_kernels: bool,
}

impl Options {
    pub(crate) fn runs(&self, family: Family) -> bool {
        self.families.is_empty() || self.families.contains(&family)
    }
}

/// What [`audit`](crate::audit) is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The device, the rules and the waivers.
    pub options: &'a Options,
    /// The files must also run on every CPU that has all the features of the device's. A bundle's
    /// variants are always held to that, unless the options name the CPU that would choose them.
    pub at_least: bool,
    /// Functions that are declared to tell what the CPU has.
    pub predicates: &'a [Predicate],
    /// The device's operating system. Its `glibc`, sysroot or profile say more, where it has them.
    pub system: Option<&'static System>,
    /// Counts the binaries that have been examined, for a caller that shows progress.
    pub examined: Option<&'a AtomicUsize>,
}

impl<'a> Request<'a> {
    /// Asks what the options say, and no more.
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            at_least: false,
            predicates: &[],
            system: None,
            examined: None,
        }
    }
}

/// A device. Whatever is left out comes from the profile, the sysroot, the input's own claim or the
/// architecture's baseline, in that order.
#[derive(Clone, Debug, Default)]
pub struct Device {
    /// Its CPU.
    pub cpu: Option<CpuSpec>,
    /// Its triple, which tells the machine, the C library and the float ABI.
    pub target: Option<String>,
    /// Its root file system, or an SDK's sysroot.
    pub sysroot: Option<PathBuf>,
    /// Folders on this machine that hold more of its libraries, as a compiler's own do.
    pub library_folders: Vec<PathBuf>,
    /// Its version of glibc.
    pub glibc: Option<Version>,
    /// Its page size in bytes.
    pub page_size: Option<u64>,
    /// Its GPUs.
    pub gpus: Vec<Gpu>,
    /// The CUDA version of its driver.
    pub cuda: Option<plugsmith_gpu::Version>,
    /// The libraries that the host application has loaded already.
    pub provided: Vec<String>,
    /// What `plugsmith-doctor --capture` saw on it.
    pub profile: Option<Profile>,
}

impl Device {
    /// Its architecture, if its profile or its CPU tells.
    pub fn arch(&self) -> Option<Arch> {
        let profiled = self.profile.as_ref().map(|profile| profile.cpu.arch());
        profiled.or_else(|| Some(self.cpu.as_ref()?.resolve(None, None).ok()?.arch()))
    }
}

/// A CPU, in words whose meaning may depend on the architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuSpec {
    /// This one.
    Exact(Cpu),
    /// A name for [`Cpu::parse`]. `cortex-a53` is a 32-bit CPU on a 32-bit system.
    Named(String),
    /// Compiler flags.
    Flags(String),
}

impl From<Cpu> for CpuSpec {
    fn from(cpu: Cpu) -> Self {
        Self::Exact(cpu)
    }
}

impl CpuSpec {
    /// The CPU, on a system that may be known to be of one architecture, for a file of another.
    pub(crate) fn resolve(
        &self,
        system: Option<Arch>,
        file: Option<Arch>,
    ) -> Result<Cpu, plugsmith_cpu::Error> {
        match self {
            Self::Exact(cpu) => Ok(cpu.clone()),
            Self::Named(name) => {
                let cpu = Cpu::parse(name, system).or_else(|_| Cpu::parse(name, None));
                cpu.map_err(|error| match crate::Board::named(name) {
                    Ok(_) => plugsmith_cpu::Error::Unusable {
                        text: name.clone(),
                        reason: "it is a board and not a CPU; name it with --board",
                    },
                    Err(_) => error,
                })
            }
            Self::Flags(flags) => {
                let first = Cpu::from_cflags(system.or(file).unwrap_or(Arch::Aarch64), flags);
                match first {
                    Err(plugsmith_cpu::Error::WrongArch { found, .. }) => {
                        Cpu::from_cflags(found, flags)
                    }
                    other => other,
                }
            }
        }
    }
}

/// What a build or a manifest knows of one file.
#[derive(Clone, Debug, Default)]
pub struct FileClaim {
    /// The CPU of its variant.
    pub cpu: Option<Cpu>,
    /// This build compiled it, so doubts about its instructions are errors.
    pub compiled: bool,
    /// The GPUs that it promises to serve.
    pub gpus: Vec<Gpu>,
    /// The kernels that it looks up by name.
    pub kernels: Vec<String>,
    /// The libraries that it opens, besides those in its `.note.dlopen`.
    pub dlopen: Vec<Dlopen>,
}
