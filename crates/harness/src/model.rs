//! Which CPU qemu should emulate.
//!
//! A model's name says little: qemu's `cortex-a53` has AES, its `rv64` has Zbb, and its
//! `Skylake-Server` has no AVX-512. So each candidate is started and asked what it has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use plugsmith_cpu::{Arch, Cpu, Feature, FeatureSet, Probe, Register, arm};

use crate::folder::Folder;
use crate::watchdog::{End, Finished, watch};
use crate::{Error, Result, image};

/// A CPU that this machine's qemu emulates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    /// As qemu's `-cpu` spells it.
    pub name: String,
    /// Those of its features that a kernel would report.
    pub features: FeatureSet,
}

/// The models of one `qemu-user` program.
#[derive(Debug)]
pub struct Models {
    qemu: PathBuf,
    arch: Arch,
    /// Holds the program that asks a model for its features.
    folder: Folder,
    /// `None` for a name that this qemu refuses.
    measured: Mutex<BTreeMap<String, Option<FeatureSet>>>,
}

/// Names that one release of qemu or another accepts. Of two with the same features, the earlier wins.
fn candidates(arch: Arch) -> &'static [&'static str] {
    match arch {
        Arch::Aarch64 => &[
            "cortex-a53",
            "cortex-a76",
            "a64fx",
            "neoverse-v1",
            "neoverse-n2",
            "max,sve=off,sme=off,pauth=off",
            "max,sve=off,sme=off",
            "max,sve=off",
            "max,sme=off",
            "max",
        ],
        Arch::X86_64 => &[
            "qemu64",
            "Penryn",
            "Nehalem",
            "SandyBridge",
            "Haswell",
            "max",
        ],
        Arch::Arm => &[
            "cortex-a9,neon=off,vfp-d32=off",
            "cortex-a9,neon=off",
            "cortex-a8",
            "cortex-a9",
            "cortex-a7,neon=off",
            "cortex-a7",
            "max",
        ],
        Arch::Riscv64 => &["rv64"],
    }
}

/// Cores between which libraries dispatch differently, the weakest first. `max` stands for those
/// that are newer than qemu's models.
fn dispatch_cores(arch: Arch) -> &'static [&'static str] {
    match arch {
        Arch::Aarch64 => &["cortex-a76", "a64fx", "max"],
        Arch::X86_64 => &["Nehalem", "SandyBridge", "Haswell"],
        Arch::Arm => &["cortex-a9", "cortex-a7", "max"],
        Arch::Riscv64 => &[],
    }
}

/// 32-bit `max` runs these, though older releases of qemu set no hwcap for them.
const UNREPORTED_BY_ARM_MAX: FeatureSet =
    FeatureSet::of(&[arm::FP16, arm::FP16FML, arm::DOTPROD, arm::BF16, arm::I8MM]);

/// qemu's name for a `cpuid` bit.
fn x86_flag(feature: Feature) -> &'static str {
    match feature.name() {
        "sse3" => "pni",
        "sahf" => "lahf-lm",
        "bmi" => "bmi1",
        "lzcnt" => "abm",
        "pclmul" => "pclmulqdq",
        "rdrnd" => "rdrand",
        "sha" => "sha-ni",
        name => name,
    }
}

/// The features that a program can ask about.
pub(crate) fn reported(features: FeatureSet) -> FeatureSet {
    features.iter().filter(|f| f.probe().is_some()).collect()
}

impl Models {
    /// The models of `qemu`, which emulates `arch`.
    pub fn new(qemu: &Path, arch: Arch) -> Result<Self> {
        let folder = Folder::new()?;
        let program = match arch {
            Arch::X86_64 => image::cpuid_dump(&leaves()),
            _ => image::stack_dump(arch),
        };
        folder.write("features", program)?;
        let models = Self {
            qemu: qemu.into(),
            arch,
            folder,
            measured: Mutex::default(),
        };
        let trial = models.ask(candidates(arch).last().unwrap_or(&"max"))?;
        if trial.end != End::Exited(image::REACHED_END) {
            let output = format!("it {}\n{}", trial.end, trial.stderr);
            let program = models.qemu;
            return Err(Error::Emulator { program, output });
        }
        Ok(models)
    }

    /// The weakest model that has all the features of `cpu`; else those that no model has.
    pub fn weakest_with(&self, cpu: &Cpu) -> Result<Result<Model, FeatureSet>> {
        let wanted = cpu.requires();
        let models = self.shaped_like(wanted)?;
        let lacks = |model: &Model| wanted - model.features;
        let rank = |model: &Model| (lacks(model).len(), model.features.len());
        let best = models
            .into_iter()
            .filter(|model| self.runs_unreported(model, cpu));
        Ok(match best.min_by_key(rank) {
            Some(model) if lacks(&model).is_empty() => Ok(model),
            other => Err(other.as_ref().map_or(wanted, lacks)),
        })
    }

    /// The well-known cores that have all the features of `cpu`, and differ from its weakest model.
    pub fn above(&self, cpu: &Cpu) -> Result<Vec<Model>> {
        let Ok(weakest) = self.weakest_with(cpu)? else {
            return Ok(Vec::new());
        };
        let mut models = Vec::new();
        for name in dispatch_cores(self.arch) {
            models.extend(self.measure(name)?);
        }
        if self.arch == Arch::Riscv64 {
            models.extend(self.strongest()?);
        }
        models.retain(|model| {
            cpu.requires().is_subset(model.features)
                && model.features != weakest.features
                && self.runs_unreported(model, cpu)
        });
        Ok(models)
    }

    /// The model that stands best for `device`: it has all of `keeping`, and lacks as many of
    /// `lacking` as any such model does.
    pub(crate) fn closest(
        &self,
        device: &Cpu,
        keeping: FeatureSet,
        lacking: FeatureSet,
    ) -> Result<Option<Model>> {
        let wanted = device.requires();
        let mut models = self.shaped_like(wanted)?;
        models.retain(|model| reported(keeping).is_subset(model.features));
        Ok(models.into_iter().min_by_key(|model| {
            let has = model.features;
            [lacking & has, wanted - has, has - wanted].map(FeatureSet::len)
        }))
    }

    /// The model with the most features.
    pub(crate) fn strongest(&self) -> Result<Option<Model>> {
        let all = self.shaped_like(Feature::all(self.arch).collect())?;
        Ok(all.into_iter().max_by_key(|model| model.features.len()))
    }

    /// What to give `-cpu` for a model.
    pub(crate) fn argument(&self, model: &str) -> String {
        match self.arch {
            // Otherwise qemu warns of each bit of the model that it does not emulate.
            Arch::X86_64 => format!("{model},check=off"),
            _ => model.into(),
        }
    }

    /// A command that runs a program on `model`, with no arguments yet.
    pub(crate) fn command(&self, model: &str) -> Command {
        let mut command = Command::new(&self.qemu);
        command.args(["-cpu", &self.argument(model)]);
        command
    }

    pub(crate) fn arch(&self) -> Arch {
        self.arch
    }

    /// Armv8's AArch32 instructions and the multiprocessing extension have no hwcap, so the
    /// catalogue has to say which cores have them.
    fn runs_unreported(&self, model: &Model, cpu: &Cpu) -> bool {
        let core = model.name.split(',').next().unwrap_or_default();
        match Cpu::parse(core, Some(self.arch)) {
            Ok(core) if self.arch == Arch::Arm => (cpu.features() - cpu.requires())
                .is_subset(core.features() | model.features.closure()),
            _ => true,
        }
    }

    /// Every candidate, cut down to `wanted` as far as qemu has switches for that.
    fn shaped_like(&self, wanted: FeatureSet) -> Result<Vec<Model>> {
        if self.arch == Arch::Riscv64 {
            return Ok(self.riscv(wanted)?.into_iter().collect());
        }
        let mut models = Vec::new();
        for name in candidates(self.arch) {
            let Some(model) = self.measure(name)? else {
                continue;
            };
            if self.arch == Arch::X86_64 {
                let extra = (model.features - wanted).iter();
                let off: String = extra.map(|f| format!(",-{}", x86_flag(f))).collect();
                models.extend(self.measure(&format!("{name}{off}"))?);
            }
            models.push(model);
        }
        Ok(models)
    }

    /// RISC-V has a switch for each extension that qemu implements. Older releases cannot report
    /// them to a program, so an extension counts as present if its switch is accepted.
    fn riscv(&self, wanted: FeatureSet) -> Result<Option<Model>> {
        let mut features = Cpu::baseline(self.arch).requires();
        let mut name = "rv64".to_owned();
        for feature in reported(Feature::all(self.arch).collect::<FeatureSet>() - features).iter() {
            // qemu 7 spells some with a capital.
            for switch in [feature.name().into(), feature.name().replacen('z', "Z", 1)] {
                if self.measure(&format!("rv64,{switch}=off"))?.is_none() {
                    continue;
                }
                let on = wanted.contains(feature);
                name += &format!(",{switch}={}", if on { "on" } else { "off" });
                features.extend(on.then_some(feature));
                break;
            }
        }
        let features = reported(features.closure());
        Ok(self.measure(&name)?.map(|_| Model { name, features }))
    }

    fn ask(&self, name: &str) -> Result<Finished> {
        let mut command = self.command(name);
        command.env_clear().arg(self.folder.path().join("features"));
        // The argument makes the stack at least as long as the program writes.
        command.arg("x".repeat(image::STACK_BYTES));
        watch(&mut command, Duration::from_secs(60))
    }

    fn measure(&self, name: &str) -> Result<Option<Model>> {
        let mut measured = self.measured.lock().unwrap_or_else(PoisonError::into_inner);
        if !measured.contains_key(name) {
            let answer = self.ask(name)?;
            let ran = answer.end == End::Exited(image::REACHED_END);
            let hidden = match (self.arch, name) {
                (Arch::Arm, "max") => UNREPORTED_BY_ARM_MAX,
                _ => FeatureSet::EMPTY,
            };
            let features = ran.then(|| read_features(self.arch, &answer.stdout) | hidden);
            measured.insert(name.into(), features);
        }
        let name = name.to_owned();
        Ok(measured[&name].map(|features| Model { name, features }))
    }
}

/// The `cpuid` leaves that hold features, and those that say how many leaves there are.
fn leaves() -> Vec<(u32, u32)> {
    let probed = Feature::all(Arch::X86_64).filter_map(|feature| match feature.probe()? {
        Probe::Cpuid { leaf, subleaf, .. } => Some((leaf, subleaf)),
        _ => None,
    });
    let mut leaves: Vec<_> = probed.chain([(0, 0), (0x8000_0000, 0)]).collect();
    leaves.sort_unstable();
    leaves.dedup();
    leaves
}

fn read_features(arch: Arch, dump: &[u8]) -> FeatureSet {
    let width = if arch == Arch::Arm { 4 } else { 8 };
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |all, &b| all << 8 | u64::from(b));
    let words: Vec<u64> = dump.chunks_exact(width).map(word).collect();
    let leaves = leaves();
    let cpuid = |leaf: u32, subleaf: u32, register: usize| {
        let index = leaves.iter().position(|&known| known == (leaf, subleaf))?;
        words.get(index * 4 + register).copied()
    };
    // The stack holds argc, the arguments, a zero, the environment, a zero, and then pairs.
    let vector = words
        .splitn(3, |&word| word == 0)
        .nth(2)
        .unwrap_or_default();
    let pairs = vector.chunks_exact(2).take_while(|pair| pair[0] != 0);
    let has = |probe| match probe {
        Probe::Hwcap { word, bit } => {
            let kind = [16, 26, 29].get(usize::from(word) - 1)?;
            Some(pairs.clone().find(|pair| pair[0] == *kind)?[1] >> bit & 1 == 1)
        }
        Probe::Cpuid {
            leaf,
            subleaf,
            register,
            bit,
            ..
        } => {
            let order = [Register::Eax, Register::Ebx, Register::Ecx, Register::Edx];
            let register = order.iter().position(|&known| known == register)?;
            let exists = u64::from(leaf) <= cpuid(leaf & 0x8000_0000, 0, 0)?;
            Some(exists && cpuid(leaf, subleaf, register)? >> bit & 1 == 1)
        }
        Probe::Hwprobe { .. } => None,
    };
    Feature::all(arch)
        .filter(|feature| feature.probe().and_then(has) == Some(true))
        .collect()
}
