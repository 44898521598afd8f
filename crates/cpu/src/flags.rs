//! CPUs as compiler flags state them, in both directions.

use crate::cpu::plus;
use crate::spec::{self, Spelling};
use crate::{Arch, Cpu, Error, Feature, FeatureSet, aarch64, arm, catalogue, riscv};

/// The values of `-mfpu`, best first.
const FPUS: [&str; 13] = [
    "crypto-neon-fp-armv8",
    "neon-fp-armv8",
    "fp-armv8",
    "fpv5-d16",
    "neon-vfpv4",
    "neon-fp16",
    "neon",
    "vfpv4",
    "vfpv4-d16",
    "vfpv3-fp16",
    "vfpv3-d16-fp16",
    "vfpv3",
    "vfpv3-d16",
];

/// The withheld features that plain C can compile to, with or without control-flow protection.
const EMITTED: FeatureSet = FeatureSet::of(&[
    aarch64::PAUTH,
    aarch64::SVE2_BITPERM,
    riscv::ZIMOP,
    riscv::ZCMOP,
]);

/// The withheld features for which both compilers have a `+no`. Only assembly reaches the others.
const SWITCHED: FeatureSet = FeatureSet::of(&[
    aarch64::PAUTH,
    aarch64::RNG,
    aarch64::MEMTAG,
    aarch64::SVE,
    aarch64::SVE2,
    aarch64::SVE2_BITPERM,
]);

/// The cores for which compilers emit APX and AVX10.2. Neither is a feature of the tables, so the
/// selector could not test for them.
const WITH_APX: [&str; 2] = ["diamondrapids", "novalake"];

/// Drops the words that choose a CPU, so that a variant's own can take their place. Those that
/// choose an ABI, such as `-mfloat-abi=hard`, `-mthumb` and `-m64`, stay.
pub fn strip_tune_flags<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Vec<String> {
    let words = words.into_iter().map(|word| word.as_ref().to_owned());
    words.filter(|word| !chooses_cpu(word)).collect()
}

pub(crate) fn chooses_cpu(word: &str) -> bool {
    let options = ["-march=", "-mcpu=", "-mtune=", "-mfpu="];
    options.iter().any(|option| word.starts_with(option)) || x86_extension(word).is_some()
}

/// `-mavx2` as `avx2`, and `-mno-avx2` as `noavx2`.
fn x86_extension(word: &str) -> Option<String> {
    let word = word.strip_prefix("-m")?;
    let (no, name) = word
        .strip_prefix("no-")
        .map_or(("", word), |name| ("no", name));
    let extension = catalogue::of(Arch::X86_64).extension(name)?;
    (!extension.adds.is_empty()).then(|| format!("{no}{name}"))
}

pub(crate) fn read(arch: Arch, cflags: &str) -> Result<Cpu, Error> {
    let unusable = |text: &str, reason| Error::Unusable {
        text: text.into(),
        reason,
    };
    let words = shlex::split(cflags).ok_or_else(|| unusable(cflags, "a quote is not closed"))?;
    let last = |option| {
        words
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix(option))
    };
    // On x86, -mcpu is an old spelling of -mtune.
    let core = last("-mcpu=").filter(|&core| {
        !core.starts_with("generic") && (arch != Arch::X86_64 || model_of_another(core, arch))
    });
    let mut cpu = match last("-march=").or(core) {
        Some(spec) => spec::parse(spec, Some(arch), Spelling::Exact)?,
        None => Cpu::baseline(arch),
    };
    let (named, own) = (cpu.name.clone(), cpu.extensions.len());
    match arch {
        Arch::X86_64 => {
            let size = words
                .iter()
                .rfind(|word| matches!(word.as_str(), "-m32" | "-mx32" | "-m64"));
            if let Some(size) = size.filter(|&size| size != "-m64") {
                return Err(unusable(size, "only 64-bit x86 is supported"));
            }
            for word in words.iter().filter_map(|word| x86_extension(word)) {
                cpu = spec::extend(cpu, &word)?;
            }
        }
        Arch::Arm => {
            if let Some(fpu) = last("-mfpu=").filter(|&fpu| fpu != "auto") {
                cpu = spec::with_fpu(cpu, fpu)?;
            }
        }
        Arch::Aarch64 | Arch::Riscv64 => {}
    }
    cpu.name = plus(&named, &cpu.extensions[own..]);
    Ok(cpu.restoring(EMITTED))
}

fn model_of_another(spec: &str, arch: Arch) -> bool {
    let parsed = spec::parse(spec, Some(arch), Spelling::Exact);
    matches!(parsed, Err(Error::WrongArch { .. }))
}

pub(crate) fn write(cpu: &Cpu) -> Vec<String> {
    let option = if cpu.is_core { "-mcpu" } else { "-march" };
    match cpu.arch {
        Arch::Aarch64 => {
            let off = cpu.withheld & SWITCHED;
            let roots = off.iter().filter(|it| !it.implies().intersects(off));
            let mut words: Vec<_> = roots.map(|feature| format!("no{feature}")).collect();
            words.extend(cpu.extensions.iter().cloned());
            // GCC knows this one only by its longer name, which Clang takes too.
            for word in words.iter_mut().filter(|word| word.ends_with("rdm")) {
                word.push('a');
            }
            // Clang turns a core's optional cryptography on.
            let crypto = FeatureSet::of(&[aarch64::AES, aarch64::SHA2, aarch64::SM4]);
            if cpu.is_core && !cpu.features.intersects(crypto) {
                words.push("nocrypto".into());
            }
            vec![format!("{option}={}", plus(&cpu.base, &words))]
        }
        Arch::X86_64 => write_x86(cpu),
        Arch::Arm => {
            let mut base = cpu.base.clone();
            if !cpu.is_core {
                if base == "armv7-a" && cpu.features.contains(arm::IDIV) {
                    base = "armv7ve".into();
                }
                let level = catalogue::of(Arch::Arm)
                    .level(&base)
                    .map(|level| level.features);
                let beyond = cpu.features - level.unwrap_or_default() - fpu(cpu.features).1;
                base = plus(
                    &base,
                    &beyond
                        .minimal()
                        .iter()
                        .map(Feature::name)
                        .collect::<Vec<_>>(),
                );
            }
            vec![
                format!("{option}={base}"),
                format!("-mfpu={}", fpu(cpu.features).0),
            ]
        }
        Arch::Riscv64 if cpu.base.starts_with("rv64") && cpu.extensions.is_empty() => {
            vec![format!("-march={}", cpu.base)]
        }
        Arch::Riscv64 => vec![format!("-march={}", isa_string(cpu.features))],
    }
}

fn write_x86(cpu: &Cpu) -> Vec<String> {
    let mut flags = vec![format!("-march={}", cpu.base)];
    if WITH_APX.contains(&cpu.base.as_str()) {
        flags.extend(["-mno-apxf", "-mno-avx10.2"].map(String::from));
    }
    for word in &cpu.extensions {
        let (no, name) = word
            .strip_prefix("no")
            .map_or(("", &word[..]), |name| ("no-", name));
        let name = match name {
            // Compilers have no switch for these.
            "rdtscp" | "padlock" => continue,
            // Only their AVX-512 features can be tested for, and older compilers know those too.
            _ if name == "apxf" || name.starts_with("avx10") => {
                let extension = catalogue::of(cpu.arch).extension(name);
                let adds = extension.filter(|_| no.is_empty()).map(|it| it.adds);
                flags.extend(adds.unwrap_or_default().iter().map(|it| format!("-m{it}")));
                continue;
            }
            "sse4" => name,
            _ => Feature::parse(cpu.arch, name).map_or(name, |feature| feature.name()),
        };
        flags.push(format!("-m{no}{name}"));
    }
    flags
}

/// The best value of `-mfpu` that asks for no more than `features`, and what it gives.
pub(crate) fn fpu(features: FeatureSet) -> (&'static str, FeatureSet) {
    let units = FPUS.into_iter().filter_map(|name| {
        Some((
            name,
            catalogue::of(Arch::Arm).extension(name)?.adds.closure(),
        ))
    });
    let mut fitting = units.filter(|(_, unit)| unit.is_subset(features));
    fitting.next().unwrap_or(("vfp", FeatureSet::EMPTY))
}

/// The RISC-V ISA string with exactly these features.
pub(crate) fn isa_string(features: FeatureSet) -> String {
    let (letters, long): (Vec<_>, Vec<_>) = features
        .iter()
        .map(Feature::name)
        .partition(|name| name.len() == 1);
    let head = format!("rv64i{}", letters.concat()).replace("imafd", "g");
    long.iter().fold(head, |string, name| string + "_" + name)
}

impl Cpu {
    /// The CPU that compiler flags state, such as Yocto's `TUNE_CCARGS`; the baseline if they
    /// state none. As in the compilers, `-march` wins over `-mcpu`, and the last of each counts.
    pub fn from_cflags(arch: Arch, cflags: &str) -> Result<Self, Error> {
        read(arch, cflags)
    }

    /// As [`Cpu::from_cflags`], and its [`compiler_flags`](Self::compiler_flags) are the very words
    /// that chose it, so that the tuning is kept.
    pub fn tuned(arch: Arch, cflags: &str) -> Result<Self, Error> {
        let words = shlex::split(cflags).unwrap_or_default().into_iter();
        Ok(Self {
            stated: words.filter(|word| chooses_cpu(word)).collect(),
            ..read(arch, cflags)?
        })
    }

    /// The `-march`, `-mcpu`, `-mfpu` and `-m<feature>` words that make GCC or Clang compile for it.
    pub fn compiler_flags(&self) -> Vec<String> {
        match self.stated.is_empty() {
            true => write(self),
            false => self.stated.clone(),
        }
    }
}
