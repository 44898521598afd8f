//! Building for one machine, whose CPU takes the place of the manifest's floor.

use plugsmith_cpu::Cpu;

use crate::Error;
use crate::manifest::{TargetSettings, Variant};

/// The CPU of the machine to build for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Floor {
    /// A core, a level or a Yocto tune.
    Named(String),
    /// Compiler flags, such as Yocto's `TUNE_CCARGS`.
    Flags(String),
}

impl Floor {
    /// What selects the floor alone among variants.
    pub const NAME: &str = "floor";

    /// The floor, and then the wanted variants that go beyond it, each with the floor's features.
    ///
    /// The floor takes the name of the best variant that it can run, so that the manifest's
    /// conditions and `{variant}` give it what the selector would have chosen on that machine.
    pub(super) fn variants(
        &self,
        target: &TargetSettings,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Variant>, Error> {
        let unusable = |error| Error::Input(format!("the floor of {}: {error}", target.name));
        let arch = target.target.arch();
        let cpu = match self {
            Self::Named(name) => Cpu::parse(name, Some(arch)),
            Self::Flags(flags) => Cpu::tuned(arch, flags),
        };
        let cpu = cpu.map_err(unusable)?;
        let runs = |variant: &&Variant| variant.cpu.requires().is_subset(cpu.features());
        let (covered, higher): (Vec<_>, Vec<_>) = target.variants.iter().partition(runs);
        let best = covered.into_iter().reduce(|best, later| {
            let (old, new) = (best.cpu.requires(), later.cpu.requires());
            if new != old && new.is_subset(old) {
                best
            } else {
                later
            }
        });
        let mut variants = vec![Variant {
            name: best.map_or(cpu.name(), |best| &best.name).to_owned(),
            cpu: cpu.clone(),
        }];
        for variant in higher.iter().filter(|variant| is_wanted(&variant.name)) {
            variants.push(Variant {
                name: variant.name.clone(),
                cpu: variant.cpu.raised_to(&cpu).map_err(unusable)?,
            });
        }
        Ok(variants)
    }
}
