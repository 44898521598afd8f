//! Reads the name of a CPU: a level, core, tune or RISC-V ISA string, then its extensions.

use std::str::FromStr;

use plugsmith_spelling::nearest;

use crate::answers::Answers;
use crate::cpu::plus;
use crate::{Arch, Cpu, Error, FeatureSet, aarch64, arm, catalogue, everyday};

/// Whose way of spelling is understood.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// Only that of compilers and Yocto. To GCC, `armv7` is not `armv7-a`.
    Exact,
    /// Also that of people, package managers and the kernel.
    Everyday,
}

pub(crate) fn parse(spec: &str, wanted: Option<Arch>, spelling: Spelling) -> Result<Cpu, Error> {
    let spec = spec.trim().to_ascii_lowercase();
    let mut words = spec.split('+');
    let head = words.next().unwrap_or("").trim_end();
    if head == "native" {
        return Err(Error::Unusable {
            text: spec,
            reason: "it means whichever machine compiles; name the device's core or level",
        });
    }
    // A name that one architecture has is never taken for a loose spelling of another's.
    let is_exact =
        spelling == Spelling::Exact || Arch::ALL.iter().any(|&arch| base(arch, head).is_some());
    let mut failure = None;
    for arch in wanted.into_iter().chain(Arch::ALL) {
        let name = match is_exact {
            true => Some(head.to_owned()),
            false => everyday::cpu(arch, head),
        };
        let Some((cpu, name)) = name.and_then(|name| Some((base(arch, &name)?, name))) else {
            continue;
        };
        if let Some(expected) = wanted.filter(|&expected| expected != arch) {
            let (name, found) = (head.into(), arch);
            return Err(Error::WrongArch {
                name,
                found,
                expected,
            });
        }
        let usual = |word| match spelling {
            Spelling::Exact => vec![String::from(word)],
            Spelling::Everyday => everyday::extension(arch, word),
        };
        let words: Vec<_> = words.clone().flat_map(usual).collect();
        let name = plus(&name, &words);
        match cpu.and_then(|cpu| words.iter().map(String::as_str).try_fold(cpu, extend)) {
            Ok(cpu) => return Ok(Cpu { name, ..cpu }),
            Err(error) if wanted.is_some() => return Err(error),
            // `armv8-a+neon` fails for aarch64, and then is read for 32-bit Arm.
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| unknown_cpu(head, wanted)))
}

fn unknown_cpu(name: &str, wanted: Option<Arch>) -> Error {
    let arches = Arch::ALL.into_iter();
    let arches = arches.filter(|&arch| wanted.is_none_or(|wanted| wanted == arch));
    let usual = |arch| everyday::cpu(arch, name).filter(|usual| base(arch, usual).is_some());
    let as_feature = |arch| {
        let words = everyday::extension(arch, name);
        let mut names = words.iter().map(String::as_str);
        let cpu = names.try_fold(Cpu::baseline(arch), extend).ok()?;
        Some(plus(cpu.name(), &words)).filter(|_| !words.is_empty())
    };
    let meant = (arches.clone().find_map(usual)).or_else(|| arches.clone().find_map(as_feature));
    let known = arches.flat_map(|arch| catalogue::of(arch).names());
    Error::UnknownCpu {
        name: name.into(),
        suggestion: meant.or_else(|| nearest(name, known).map(String::from)),
    }
}

fn unknown_feature(name: &str, arch: Arch) -> Error {
    // On aarch64 `neon` stays unknown, since it is what makes `armv8-a+neon` a 32-bit CPU.
    let near = match (arch, name) {
        (Arch::Aarch64, "neon") => Some("simd"),
        _ => {
            let reported = Answers::of(arch).words.iter().map(|&(word, _)| word);
            nearest(name, catalogue::of(arch).extension_names().chain(reported))
        }
    };
    let usual = near.map(|near| everyday::extension(arch, near).join("+"));
    Error::UnknownFeature {
        name: name.into(),
        arch,
        suggestion: usual.filter(|usual| !usual.is_empty()),
    }
}

/// The CPU that `head` names, unless the name is not one of this architecture.
fn base(arch: Arch, head: &str) -> Option<Result<Cpu, Error>> {
    if let Some(cpu) = model(arch, head) {
        Some(Ok(cpu))
    } else if arch == Arch::Riscv64 && head.starts_with("rv64") {
        Some(isa_string(head))
    } else {
        tune(arch, head)
    }
}

fn model(arch: Arch, name: &str) -> Option<Cpu> {
    let catalogue = catalogue::of(arch);
    if let Some(level) = catalogue.level(name) {
        return Some(Cpu::of(arch, level, false));
    }
    // A big.LITTLE pair has what both have, since threads move between the two.
    let (big, little) = name.split_once('.').unwrap_or((name, name));
    let (big, little) = (catalogue.core(big)?, catalogue.core(little)?);
    let features = big.features & little.features;
    let assumed = (big.features | big.withheld) & (little.features | little.withheld);
    Some(Cpu {
        withheld: assumed - features,
        ..Cpu::plain(arch, name, features, true)
    })
}

/// Adds the extension `word`, or takes it and all that depend on it away if `word` begins with `no`.
pub(crate) fn extend(mut cpu: Cpu, word: &str) -> Result<Cpu, Error> {
    let arch = cpu.arch;
    let catalogue = catalogue::of(arch);
    let negated = word
        .strip_prefix("no")
        .map(|name| name.trim_start_matches('-'));
    let name = negated.unwrap_or(word);
    let extension = catalogue
        .extension(name)
        .ok_or_else(|| unknown_feature(name, arch))?;
    if negated.is_none() {
        cpu.features |= extension.adds.closure();
        // From Armv8.4 on, half precision comes with its widening multiply-add.
        if cpu.features.contains(aarch64::FP16) && cpu.features.contains(aarch64::DIT) {
            cpu.features.insert(aarch64::FP16FML);
        }
        cpu.withheld -= cpu.features;
    } else if matches!(
        (arch, name),
        (Arch::Aarch64, "fp" | "simd") | (Arch::X86_64, "sse" | "sse2")
    ) {
        return Err(Error::Unusable {
            text: format!("+{word}"),
            reason: "the architecture's Linux ABI needs it",
        });
    } else {
        cpu.features = cpu.features.without(extension.removes);
        cpu.withheld = cpu.withheld.without(extension.removes);
    }
    cpu.extensions.push(match negated {
        Some(name) => format!("no{name}"),
        None => word.into(),
    });
    Ok(cpu)
}

/// Gives a 32-bit Arm CPU this floating-point unit instead of its own, as `-mfpu` does.
pub(crate) fn with_fpu(mut cpu: Cpu, fpu: &str) -> Result<Cpu, Error> {
    let unit = extend(Cpu::plain(Arch::Arm, "", FeatureSet::EMPTY, false), fpu)?.features;
    let replaced = FeatureSet::of(&[arm::NEON, arm::FP_ARMV8]).closure() - unit;
    if cpu.features.intersects(replaced) {
        cpu = extend(cpu, "nofp")?;
    }
    extend(cpu, fpu)
}

/// A Yocto tune: a row of the table, then its options after hyphens.
fn tune(arch: Arch, name: &str) -> Option<Result<Cpu, Error>> {
    let catalogue = catalogue::of(arch);
    let cuts = name
        .match_indices('-')
        .map(|(at, _)| at)
        .chain([name.len()]);
    let (spec, options) = cuts.rev().find_map(|at| {
        let (mut stem, options) = name.split_at(at);
        if arch == Arch::Arm {
            stem = stem.strip_suffix("hf").unwrap_or(stem);
            // A tune says `t` for Thumb, where its packages say `t2` from Armv7 on.
            let without_thumb = stem.strip_suffix("t2").or(stem.strip_suffix('t'));
            stem = without_thumb.unwrap_or(stem);
        }
        Some((catalogue.tune(stem)?, options.trim_start_matches('-')))
    })?;
    let cpu = parse(spec, Some(arch), Spelling::Exact).ok()?;
    let tuned = if arch == Arch::Arm && !cpu.features.contains(arm::ARMV8) {
        let fpu = match options {
            "" | "vfp" if !cpu.features.contains(arm::ARMV7) => "vfpv2".into(),
            "" => "vfpv3-d16".into(),
            _ => options.replace("d16", "-d16"),
        };
        with_fpu(cpu, &fpu)
    } else {
        let mut options = options.split('-').filter(|option| !option.is_empty());
        options.try_fold(cpu, extend)
    };
    // A name that only begins like a tune is better answered with the nearest whole name.
    tuned.is_ok().then_some(tuned)
}

/// An ISA string such as `rv64gcv_zba` or `rv64i2p1_m2p0`, from the RISC-V naming conventions.
fn isa_string(string: &str) -> Result<Cpu, Error> {
    let rest = string.trim_start_matches("rv64");
    if !rest.starts_with(['i', 'g']) {
        return Err(Error::Unusable {
            text: string.into(),
            reason: "an ISA string begins with rv64i or rv64g",
        });
    }
    let mut cpu = Cpu::plain(Arch::Riscv64, string, FeatureSet::EMPTY, false);
    for part in rest.split('_') {
        let (mut letters, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
        while let Some(last) = without_version(letters).chars().next_back() {
            letters = without_version(letters);
            let (before, letter) = letters.split_at(letters.len() - last.len_utf8());
            cpu = extend(cpu, letter)?;
            letters = before;
        }
        // Supervisor and vendor extensions hold nothing that the decoder knows.
        if long.starts_with('z') {
            cpu = extend(cpu, without_version(long))?;
        }
    }
    cpu.extensions.clear();
    Ok(cpu)
}

/// Drops a version such as `2` or `2p1` from the end.
fn without_version(word: &str) -> &str {
    let digit = |c: char| c.is_ascii_digit();
    let bare = word.trim_end_matches(digit);
    match bare.strip_suffix('p') {
        Some(major) if bare.len() < word.len() && major.ends_with(digit) => {
            major.trim_end_matches(digit)
        }
        _ => bare,
    }
}

impl Cpu {
    /// Reads a core, a level or a Yocto tune, with any `+feature` and `+nofeature` after it.
    /// Everyday spellings such as `arm64`, `armv8.2` and `+asimddp` are understood too.
    ///
    /// Without `arch`, a name that both Arm architectures have means aarch64.
    pub fn parse(spec: &str, arch: Option<Arch>) -> Result<Self, Error> {
        parse(spec, arch, Spelling::Everyday)
    }
}

impl FromStr for Cpu {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Self, Error> {
        Self::parse(spec, None)
    }
}
