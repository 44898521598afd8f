//! AMD's target IDs and their compatibility rules, from LLVM's "User Guide for AMDGPU Backend".

use std::fmt;

/// `EF_AMDGPU_MACH` values.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"), (0x3d, "gfx1035"),
    (0x45, "gfx1036"), (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"), (0x57, "gfx1154"),
    (0x5d, "gfx1170"), (0x5e, "gfx1171"), (0x5c, "gfx1172"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"), (0x50, "gfx1310"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x62, "gfx11-7-generic"), (0x59, "gfx12-generic"), (0x5b, "gfx12-5-generic"),
    (0x63, "gfx13-generic"),
];

/// The table "AMDGPU Generic Processors", with the later rows of LLVM's `GCNProcessors.td`.
#[rustfmt::skip]
const GENERIC: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"]),
    ("gfx11-7-generic", &["gfx1170", "gfx1171", "gfx1172"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
    ("gfx13-generic", &["gfx1310"]),
];

const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// A processor and its modes, which displays as `gfx90a:sramecc+:xnack-`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AmdTarget {
    /// The generation comes first so that gfx906 sorts before gfx1030.
    generation: u8,
    processor: String,
    /// One for each of `FEATURES`. `None` is "any" in code, and "not known" in a GPU.
    modes: [Option<bool>; 2],
}

impl AmdTarget {
    fn new(processor: &str, modes: [Option<bool>; 2]) -> Self {
        let digits = processor.trim_start_matches("gfx");
        let width = if digits.starts_with(['1', '2']) { 2 } else { 1 };
        let generation = digits
            .get(..width)
            .and_then(|d| d.parse().ok())
            .unwrap_or(0);
        AmdTarget {
            generation,
            processor: processor.to_owned(),
            modes,
        }
    }

    /// Reads a target ID. Processors that are not known here are accepted.
    pub(crate) fn parse(id: &str) -> Result<Self, String> {
        let mut parts = id.split(':');
        let processor = parts.next().unwrap_or_default();
        let well_formed = processor.strip_prefix("gfx").is_some_and(|model| {
            match model.strip_suffix("-generic") {
                Some(family) => {
                    (1..6).contains(&family.len())
                        && family.bytes().all(|b| b.is_ascii_digit() || b == b'-')
                }
                None => {
                    (3..=4).contains(&model.len()) && model.bytes().all(|b| b.is_ascii_hexdigit())
                }
            }
        });
        if !well_formed {
            return Err(format!(
                "unknown GPU `{id}`; name it as rocminfo does, such as gfx1030 or gfx90a:xnack-"
            ));
        }
        let mut modes = [None; 2];
        for part in parts {
            let index = FEATURES
                .iter()
                .position(|&f| part.strip_suffix(['+', '-']) == Some(f));
            match index.filter(|&i| modes[i].is_none()) {
                Some(index) => modes[index] = Some(part.ends_with('+')),
                None => {
                    return Err(format!(
                        "`{part}` in `{id}` is not one of xnack+, xnack-, sramecc+ and sramecc-, each feature at most once"
                    ));
                }
            }
        }
        Ok(AmdTarget::new(processor, modes))
    }

    /// Reads a target ID that a user gave: a generic one is of use only if its members are known.
    pub(crate) fn parse_gpu(id: &str) -> Result<Self, String> {
        let target = AmdTarget::parse(id)?;
        if target.is_generic() && target.family().is_none() {
            let known: Vec<&str> = GENERIC.iter().map(|(name, _)| *name).collect();
            return Err(format!(
                "unknown generic target `{id}`; there are {}",
                known.join(", ")
            ));
        }
        Ok(target)
    }

    /// The target that a code object's `e_flags` name.
    pub(crate) fn from_flags(flags: u32, code_object_version: u16) -> Option<Self> {
        let (_, processor) = MACHINES
            .iter()
            .find(|(machine, _)| *machine == flags as u8)?;
        // Two bits each: unsupported, any, off, on. Before version 4 there was no "any" to tell from "off".
        let mode = |shift: u32| {
            (code_object_version >= 4 && flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0)
        };
        Some(AmdTarget::new(processor, [mode(10), mode(8)]))
    }

    pub(crate) fn generation(&self) -> u8 {
        self.generation
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    fn family(&self) -> Option<&'static [&'static str]> {
        GENERIC
            .iter()
            .find(|(name, _)| *name == self.processor)
            .map(|(_, members)| *members)
    }

    pub(crate) fn members(&self) -> Vec<AmdTarget> {
        match self.family() {
            Some(members) => members
                .iter()
                .map(|m| AmdTarget::new(m, self.modes))
                .collect(),
            None => vec![self.clone()],
        }
    }

    /// This GPU with one more of its modes known, in every way.
    pub(crate) fn refinements(&self) -> impl Iterator<Item = AmdTarget> {
        let open = (0..FEATURES.len()).filter(|&i| self.modes[i].is_none());
        open.flat_map(|i| [(i, false), (i, true)])
            .map(|(index, on)| {
                let mut refined = self.clone();
                refined.modes[index] = Some(on);
                refined
            })
    }

    /// A mode that `gpu` leaves open matches either setting.
    pub(crate) fn runs_on(&self, gpu: &AmdTarget) -> bool {
        let member = self
            .family()
            .is_some_and(|members| members.contains(&gpu.processor.as_str()));
        let agree =
            |(code, gpu): (&Option<bool>, Option<bool>)| code.zip(gpu).is_none_or(|(a, b)| a == b);
        (member || self.processor == gpu.processor) && self.modes.iter().zip(gpu.modes).all(agree)
    }
}

impl fmt::Display for AmdTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (feature, mode) in FEATURES.iter().zip(self.modes) {
            if let Some(on) = mode {
                write!(f, ":{feature}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
