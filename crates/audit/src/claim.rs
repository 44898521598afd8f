//! What a triple, a wheel's tag, an ABI folder or a bundle's manifest says of the device.

use std::collections::BTreeMap;

use plugsmith_cpu::{Arch, Cpu, Feature, FeatureSet, Triple};
use plugsmith_elf::{Facts, FloatAbi, Kind, Machine};
use plugsmith_gpu::Gpu;
use plugsmith_input::BundleClaim;
use serde::Deserialize;

use crate::{
    Dlopen, FileClaim, Libc, LibraryOverride, Policy, Predicate, Priority, Version, Waiver,
};

/// One source's account of a system.
#[derive(Clone, Debug, Default)]
pub(crate) struct System {
    /// The source, for messages: "the sysroot".
    pub source: String,
    pub machine: Option<Machine>,
    pub float_abi: Option<FloatAbi>,
    pub libc: Option<Libc>,
    pub glibc: Option<Version>,
    pub android_api: Option<u32>,
    pub cpu: Option<Cpu>,
}

impl System {
    pub fn of_triple(triple: &str) -> Self {
        let parts = Triple::split(triple);
        let machine = Machine::from_name(parts.machine).or_else(|| Some(parts.arch()?.into()));
        Self {
            source: format!("the target {triple}"),
            machine,
            // OpenEmbedded writes `gnueabi` for both conventions, so only `hf` tells anything.
            float_abi: parts.environment.ends_with("hf").then_some(FloatAbi::Hard),
            libc: Libc::of_triple(&parts),
            android_api: parts.api_level.parse().ok(),
            ..Self::default()
        }
    }

    /// A wheel must run on every system that any of its tags names. Of those for the file's
    /// machine, the oldest is therefore the claim.
    pub fn of_wheel(tags: &[String], file: Machine) -> Option<Self> {
        let systems = tags.iter().filter_map(|tag| Self::of_wheel_tag(tag));
        systems.min_by_key(|system| {
            (
                system.machine != Some(file),
                system.glibc.is_none(),
                system.glibc,
            )
        })
    }

    fn of_wheel_tag(tag: &str) -> Option<Self> {
        let (family, rest) = tag.split_once('_')?;
        let mut system = Self {
            source: format!("the wheel's tag {tag}"),
            ..Self::default()
        };
        fn number(text: &str) -> Option<(u32, &str)> {
            let (number, rest) = text.split_once('_')?;
            Some((number.parse().ok()?, rest))
        }
        let legacy = [
            ("manylinux1", 5),
            ("manylinux2010", 12),
            ("manylinux2014", 17),
        ];
        let arch = match family {
            "linux" => rest,
            "android" => {
                let (api, arch) = number(rest)?;
                (system.libc, system.android_api) = (Some(Libc::Bionic), Some(api));
                arch
            }
            "manylinux" | "musllinux" => {
                let (major, rest) = number(rest)?;
                let (minor, arch) = number(rest)?;
                system.glibc = (family == "manylinux").then_some(Version::new(major, minor));
                system.libc = Some(if system.glibc.is_some() {
                    Libc::Glibc
                } else {
                    Libc::Musl
                });
                arch
            }
            _ => {
                let (_, minor) = legacy.into_iter().find(|(name, _)| *name == family)?;
                (system.libc, system.glibc) = (Some(Libc::Glibc), Some(Version::new(2, minor)));
                rest
            }
        };
        system.machine = Some(Machine::from_name(arch)?);
        if system.libc == Some(Libc::Bionic) {
            system.cpu = android_cpu(system.machine);
        } else if arch == "armv7l" && system.libc.is_some() {
            system.float_abi = Some(FloatAbi::Hard);
        }
        Some(system)
    }

    pub fn of_android_folder(abi: &str) -> Self {
        let machine = Machine::from_name(abi);
        Self {
            source: format!("the folder {abi}"),
            machine,
            float_abi: abi.starts_with("armeabi").then_some(FloatAbi::Soft),
            libc: Some(Libc::Bionic),
            cpu: android_cpu(machine),
            ..Self::default()
        }
    }

    pub fn of_conda(subdir: &str) -> Self {
        let machine = subdir.strip_prefix("linux-").map(|name| match name {
            "64" => "x86_64",
            "32" => "i686",
            name => name,
        });
        Self {
            source: format!("the package's subdir {subdir}"),
            machine: machine.and_then(Machine::from_name),
            ..Self::default()
        }
    }

    /// Debian names a machine; OpenEmbedded names a tune, a board or `all`.
    pub fn of_package(architecture: &str) -> Self {
        let named = Machine::from_name(architecture);
        let cpu = Cpu::parse(architecture, None)
            .ok()
            .filter(|_| named.is_none());
        Self {
            source: format!("the package's architecture {architecture}"),
            machine: named.or(cpu.as_ref().map(|cpu| cpu.arch().into())),
            float_abi: match architecture {
                "armhf" => Some(FloatAbi::Hard),
                "armel" => Some(FloatAbi::Soft),
                _ => None,
            },
            cpu,
            ..Self::default()
        }
    }
}

/// Whether a file can be loaded by a C library's loader. One that names none suits them all.
pub(crate) fn suits(facts: &Facts, libc: Option<Libc>) -> bool {
    match (facts.libc(), libc) {
        // A static program brings its own.
        _ if facts.kind == Kind::Program && facts.interpreter.is_none() => true,
        (Some(own), Some(libc)) => own == libc,
        (None, Some(Libc::Glibc)) => !facts.needs_unversioned_libc(),
        _ => true,
    }
}

/// The system that suits a file best.
pub(crate) fn nearest<'a>(systems: &'a [System], facts: &Facts) -> Option<&'a System> {
    systems.iter().min_by_key(|system| {
        let other_float = facts.float_abi.is_some() && system.float_abi != facts.float_abi;
        (
            system.machine != Some(facts.machine),
            !suits(facts, system.libc),
            other_float,
        )
    })
}

/// What the NDK's "Android ABIs" guarantees, where that is more than Linux does.
fn android_cpu(machine: Option<Machine>) -> Option<Cpu> {
    let arch = machine?.arch()?;
    let name = match arch {
        Arch::X86_64 => "x86-64-v2",
        Arch::Arm => "armv7-a+neon",
        Arch::Riscv64 => "rv64gcv_zba_zbb_zbs",
        Arch::Aarch64 => return None,
    };
    Cpu::parse(name, Some(arch)).ok()
}

/// What a bundle's manifest promises.
pub(crate) struct Bundle {
    /// The bundle's folder in its container.
    pub root: String,
    pub system: System,
    /// The operating system that it was built for.
    pub named: Option<&'static crate::System>,
    pub page_size: Option<u64>,
    pub cuda: Option<plugsmith_gpu::Version>,
    pub provided: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub predicates: Vec<Predicate>,
    pub policy: Policy,
    /// By plugin, and then with the floor first.
    pub offers: Vec<Offer>,
    /// By folder, the floor first.
    variants: Vec<(String, Cpu)>,
    plugins: BTreeMap<String, FileClaim>,
}

/// One variant of one plugin, as the selector sees it.
pub(crate) struct Offer {
    pub name: String,
    pub variant: String,
    pub path: String,
    pub requires: Vec<String>,
}

#[derive(Deserialize)]
struct Manifest {
    schema: u64,
    target: Option<String>,
    glibc: Option<Version>,
    system: Option<String>,
    page_size: Option<u64>,
    cuda: Option<String>,
    #[serde(default)]
    provided: Vec<String>,
    #[serde(default)]
    variants: Vec<Variant>,
    plugins: Vec<Plugin>,
    #[serde(default)]
    waivers: Vec<Waiver>,
    #[serde(default)]
    predicates: Vec<Predicate>,
    #[serde(default)]
    policy: Vec<LibraryOverride>,
}

#[derive(Deserialize)]
struct Variant {
    name: String,
    cpu: Option<String>,
}

#[derive(Deserialize)]
struct Plugin {
    #[serde(default)]
    name: String,
    variant: String,
    path: String,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(default)]
    gpus: Vec<String>,
    #[serde(default)]
    kernels: Vec<String>,
    #[serde(default)]
    dlopen: Vec<Opened>,
}

#[derive(Deserialize)]
struct Opened {
    soname: String,
    #[serde(default)]
    optional: bool,
}

impl Manifest {
    /// Each variant with its CPU, the floor first.
    fn cpus(&self, arch: Option<Arch>) -> Result<Vec<(String, Cpu)>, String> {
        let listed = self
            .variants
            .iter()
            .map(|v| (&v.name, v.cpu.as_ref().unwrap_or(&v.name)));
        let implied = self
            .plugins
            .iter()
            .map(|plugin| (&plugin.variant, &plugin.variant));
        let mut variants: Vec<(String, Cpu)> = Vec::new();
        for (name, cpu) in listed.chain(implied) {
            if variants.iter().all(|(known, _)| known != name) {
                let cpu = Cpu::parse(cpu, arch).map_err(|error| error.to_string())?;
                // The selector goes by `requires`, which may ask for more than a core's name brings.
                let plugins = self.plugins.iter().filter(|it| it.variant == *name);
                let required = plugins.map(|plugin| {
                    let names = plugin.requires.iter();
                    names
                        .filter_map(|it| Feature::parse(cpu.arch(), it))
                        .collect()
                });
                let required = required.reduce(FeatureSet::intersection);
                variants.push((name.clone(), cpu.restoring(required.unwrap_or_default())));
            }
        }
        Ok(variants)
    }
}

impl Plugin {
    fn claim(&self, variants: &[(String, Cpu)]) -> Result<FileClaim, String> {
        let gpus: Result<_, _> = self.gpus.iter().map(|name| name.parse::<Gpu>()).collect();
        let opened = |opened: &Opened| Dlopen {
            sonames: vec![opened.soname.clone()],
            priority: if opened.optional {
                Priority::Recommended
            } else {
                Priority::Required
            },
            description: None,
        };
        let variant = variants.iter().find(|(name, _)| *name == self.variant);
        Ok(FileClaim {
            cpu: variant.map(|(_, cpu)| cpu.clone()),
            compiled: false,
            gpus: gpus.map_err(|error| error.to_string())?,
            kernels: self.kernels.clone(),
            dlopen: self.dlopen.iter().map(opened).collect(),
        })
    }
}

impl Bundle {
    pub fn read(claim: &BundleClaim) -> Result<Self, String> {
        let manifest = Manifest::deserialize(&claim.manifest).map_err(|error| error.to_string())?;
        if manifest.schema != 1 {
            return Err(format!(
                "it has schema {}, and this plugsmith reads schema 1",
                manifest.schema
            ));
        }
        let mut system = manifest
            .target
            .as_deref()
            .map(System::of_triple)
            .unwrap_or_default();
        system.source = "the bundle's manifest".into();
        system.glibc = manifest.glibc;
        let variants = manifest.cpus(system.machine.and_then(Machine::arch))?;
        let offers = manifest.plugins.iter().map(|plugin| Offer {
            name: plugin.name.clone(),
            variant: plugin.variant.clone(),
            path: plugin.path.clone(),
            requires: plugin.requires.clone(),
        });
        let offers = offers.collect();
        let mut plugins = BTreeMap::new();
        for plugin in manifest.plugins {
            let claim = plugin.claim(&variants)?;
            // Identical variants are stored once, and the file must run on the lowest of them.
            plugins.entry(plugin.path).or_insert(claim);
        }
        system.cpu = variants.first().map(|(_, cpu)| cpu.clone());
        let cuda = manifest
            .cuda
            .as_deref()
            .map(str::parse::<plugsmith_gpu::Version>)
            .transpose();
        Ok(Self {
            root: claim.root.clone(),
            system,
            // A later release may know more systems, and states their glibc too.
            named: manifest
                .system
                .and_then(|name| crate::System::named(&name).ok()),
            page_size: manifest.page_size,
            cuda: cuda.map_err(|error| error.to_string())?,
            provided: manifest.provided,
            waivers: manifest.waivers,
            predicates: manifest.predicates,
            policy: Policy::new(manifest.policy),
            offers,
            variants,
            plugins,
        })
    }

    /// A path in the container, as a path in the bundle.
    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .trim_start_matches('/')
    }

    pub fn is_plugin(&self, path: &str) -> bool {
        self.plugins.contains_key(self.relative(path))
    }

    /// What is promised of a file. Whatever belongs to no variant must run on the floor.
    pub fn file(&self, path: &str) -> FileClaim {
        let path = self.relative(path);
        self.plugins.get(path).cloned().unwrap_or_else(|| {
            let folder = path
                .strip_prefix("plugins/")
                .and_then(|rest| rest.split('/').next());
            let variant = self
                .variants
                .iter()
                .find(|(name, _)| Some(name.as_str()) == folder);
            FileClaim {
                cpu: variant.map(|(_, cpu)| cpu.clone()),
                ..FileClaim::default()
            }
        })
    }
}
