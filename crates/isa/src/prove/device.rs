//! A CPU, or a family of CPUs, as a program's probes see it.

use plugsmith_cpu::answers::{Answers, Word};
use plugsmith_cpu::{Arch, Cpu, Feature, FeatureSet, Probe, Register, x86};

use super::bits::{Bits, mask};

/// The bits of `XCR0` that a system sets to turn on a feature's registers.
const SAVED_STATE: [(Feature, u64); 3] = [
    (x86::AVX, 0x4),
    (x86::AVX512F, 0xe0),
    (x86::AMX_TILE, 0x6_0000),
];
/// No CPU so far has a higher `cpuid` leaf in any range.
const HIGHEST_LEAF: u32 = 0x28;
const HWCAP_CPUID: u64 = 1 << 11;
const INTEL: &[u8; 12] = b"GenuineIntel";
const AMD: &[u8; 12] = b"AuthenticAMD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    pub arch: Arch,
    /// The features whose instructions trap.
    pub absent: FeatureSet,
    /// Those of them of which it tells the truth: all, but in a question about a probe.
    off: FeatureSet,
    /// Those whose instructions run. Any other may do either.
    present: FeatureSet,
    /// The features whose bits are set, and those whose bits are clear. On x86 a CPU shows a feature
    /// even where the system has left it off.
    shown: FeatureSet,
    hidden: FeatureSet,
    vendor: Option<&'static [u8; 12]>,
    /// It is an x86 CPU from before Core 2, whose `cpuid` has no leaf 7.
    early: bool,
    /// Its kernel does not emulate aarch64's ID registers.
    old_kernel: bool,
}

/// A feature, and all that cannot be had without it.
pub fn dependents(feature: Feature) -> FeatureSet {
    let all = Feature::all(feature.arch());
    all.filter(|other| *other == feature || other.implies().contains(feature))
        .collect()
}

/// Whether it is the system, and not the CPU alone, that turns a feature on.
pub fn is_switched(feature: Feature) -> bool {
    feature == x86::XSAVE || SAVED_STATE.iter().any(|state| state.0 == feature)
}

impl Device {
    /// A CPU with just these features.
    pub fn with(arch: Arch, present: FeatureSet) -> Self {
        let absent = Feature::all(arch).collect::<FeatureSet>() - present;
        Self {
            arch,
            absent,
            off: absent,
            present,
            shown: present,
            hidden: absent,
            vendor: None,
            early: false,
            old_kernel: false,
        }
    }

    /// Every CPU of an architecture.
    pub fn any(arch: Arch) -> Self {
        Self {
            absent: FeatureSet::EMPTY,
            off: FeatureSet::EMPTY,
            hidden: FeatureSet::EMPTY,
            ..Self::with(arch, FeatureSet::EMPTY)
        }
    }

    pub fn of(cpu: &Cpu) -> Self {
        let mut device = Self::with(cpu.arch(), cpu.features());
        // `+noxsave` on a core with AVX is a system that has left AVX off.
        let name = cpu.name().to_lowercase();
        if name.contains("+noxsave")
            && let Ok(core) = Cpu::parse(&name.replace("+noxsave", ""), Some(cpu.arch()))
        {
            device.shown |= core.features() - x86::XSAVE.into();
            device.hidden -= device.shown;
        }
        device
    }

    /// The least family that holds this one and `other`.
    pub fn join(self, other: Self) -> Self {
        Self {
            absent: self.absent & other.absent,
            off: self.off & other.off,
            present: self.present & other.present,
            shown: self.shown & other.shown,
            hidden: self.hidden & other.hidden,
            ..self
        }
    }

    /// Every CPU that has all of `floor`, and cannot run `feature`.
    pub fn lacking(floor: FeatureSet, feature: Feature) -> Self {
        let absent = dependents(feature);
        Self {
            arch: feature.arch(),
            absent,
            off: absent,
            present: floor,
            shown: floor,
            hidden: match is_switched(feature) {
                true => absent & x86::XSAVE.into(),
                false => absent,
            },
            vendor: None,
            early: false,
            old_kernel: false,
        }
    }

    /// The member of this family that has the most.
    pub fn richest(self) -> Self {
        let all: FeatureSet = Feature::all(self.arch).collect();
        Self {
            present: all - self.absent,
            shown: all - self.hidden,
            ..self
        }
    }

    /// The same features on a CPU with few `cpuid` leaves, if there can be one.
    pub fn early(self) -> Option<Self> {
        let early = self.arch == Arch::X86_64 && !self.shown.contains(x86::SSSE3);
        early.then_some(Self { early, ..self })
    }

    pub fn without_id_registers(self) -> Self {
        Self {
            old_kernel: true,
            ..self
        }
    }

    /// The same features from one maker. A crash needs only one CPU that fits the description.
    pub fn with_vendor(self) -> Self {
        let amd = self.present.intersects(FeatureSet::of(&[x86::SSE4A]));
        Self {
            vendor: Some(if amd { AMD } else { INTEL }),
            ..self
        }
    }

    /// This device with no trace of `features`.
    pub fn hiding(self, features: FeatureSet) -> Self {
        Self {
            absent: self.absent | features,
            off: self.off | features,
            present: self.present - features,
            shown: self.shown - features,
            hidden: self.hidden | features,
            ..self
        }
    }

    /// This device, on which `features` trap whatever it answers.
    pub fn trapping(self, features: FeatureSet) -> Self {
        Self {
            absent: self.absent | features,
            ..self
        }
    }

    /// This device with `features` too.
    pub fn and(self, features: FeatureSet) -> Self {
        Self {
            absent: self.absent - features,
            off: self.off - features,
            present: self.present | features,
            shown: self.shown | features,
            hidden: self.hidden - features,
            ..self
        }
    }

    pub fn shown(&self) -> FeatureSet {
        self.shown
    }

    /// Whether all of `features` can be used, if that is known.
    pub fn has(&self, features: FeatureSet) -> Option<bool> {
        let (all, not) = (
            features.is_subset(self.present),
            features.intersects(self.off),
        );
        (all || not).then_some(all)
    }

    /// A bit that no feature of the tables explains is unknown.
    pub fn word(&self, word: Word) -> Bits {
        let fields = Answers::of(self.arch).fields.iter();
        let fields: Vec<_> = fields.filter(|field| field.word == word).collect();
        let mut answer = Bits::UNKNOWN;
        for place in &fields {
            let here = fields.iter().filter(|field| field.shift == place.shift);
            let sure = here.clone().filter(|it| it.features.is_subset(self.shown));
            let least = sure.map(|field| field.value).max().unwrap_or(0);
            let bits = here
                .filter(|it| it.value > least && !it.features.intersects(self.hidden))
                .map(|field| Bits::exact(field.value.into()))
                .fold(Bits::exact(least.into()), Bits::join);
            answer.known |= (bits.known & mask(place.width)) << place.shift;
            answer.value |= bits.value << place.shift;
        }
        if self.old_kernel && word == Word::Hwcap(1) {
            answer.known |= HWCAP_CPUID;
        }
        answer
    }

    pub fn xcr0(&self) -> Bits {
        let state = |all: Bits, &(feature, bits): &(Feature, u64)| match self.has(feature.into()) {
            Some(on) => Bits::new(all.known | bits, all.value | if on { bits } else { 0 }),
            None => all,
        };
        SAVED_STATE.iter().fold(Bits::new(3, 3), state)
    }

    /// The values that `cpuid` may leave in a register.
    pub fn cpuid(&self, leaf: u32, subleaf: Option<u32>, register: Register) -> Vec<Bits> {
        let exact = |number: u32| Bits::exact(number.into());
        let name = |at: usize| {
            let letters = self.vendor?.get(at..)?.first_chunk()?;
            Some(exact(u32::from_le_bytes(*letters)))
        };
        let indexed = matches!(leaf, 7 | 0xd);
        let bits = match (leaf, subleaf, register) {
            (0 | 0x8000_0000, _, Register::Eax) => {
                let least = self.highest(|at, _| (at & 0xffff_0000 == leaf).then_some(at));
                return match leaf {
                    0 if self.early => vec![exact(1), exact(5)],
                    0 => vec![exact(least.max(0xa)), exact(HIGHEST_LEAF)],
                    _ => vec![exact(leaf + 8), exact(leaf + HIGHEST_LEAF)],
                };
            }
            (7, Some(0), Register::Eax) => {
                let least = self.highest(|at, subleaf| (at == 7).then_some(subleaf));
                return vec![exact(least), exact(2)];
            }
            (0, _, Register::Ebx) => name(0),
            (0, _, Register::Edx) => name(4),
            (0, _, Register::Ecx) => name(8),
            (_, None, _) if indexed => None,
            _ => {
                let subleaf = subleaf.filter(|_| indexed).unwrap_or(0);
                Some(self.word(Word::Cpuid(leaf, subleaf, register)))
            }
        };
        vec![bits.unwrap_or(Bits::UNKNOWN).extend(32, false)]
    }

    /// The greatest `number` of a leaf and subleaf in which this CPU shows a feature.
    fn highest(&self, number: impl Fn(u32, u32) -> Option<u32>) -> u32 {
        let numbers = self.shown.iter().filter_map(|it| match it.probe()? {
            Probe::Cpuid { leaf, subleaf, .. } => number(leaf, subleaf),
            _ => None,
        });
        numbers.max().unwrap_or(0)
    }

    /// Whether the line of features in `/proc/cpuinfo` holds `text`, if that is known.
    pub fn lists(&self, text: &str) -> Option<bool> {
        let may_be_last = text.ends_with('\n');
        // The last name on the line is followed by its end.
        let text = text.replace('\n', " ");
        let words = Answers::of(self.arch).words.iter();
        let holders: Vec<_> = words
            .filter(|word| format!(" {} ", word.0).contains(&text))
            .collect();
        // Only the whole name of a feature is sure not to be part of a word that the tables lack.
        holders.iter().find(|word| word.0 == text.trim())?;
        let answers = || holders.iter().map(|word| self.has(word.1));
        match answers().any(|has| has == Some(true)) {
            true => (!may_be_last).then_some(true),
            false => answers().all(|has| has == Some(false)).then_some(false),
        }
    }
}
