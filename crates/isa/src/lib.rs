//! Which CPU features a binary requires, and which it only dispatches to.
//!
//! `program` relates the file's functions. `prove` evaluates them for a device, `infer` guesses where
//! that fails, and `assess` joins the two. `fleet` shares the work between devices.

mod archive;
mod assess;
mod assessment;
mod exports;
mod fleet;
mod id_registers;
mod infer;
mod names;
mod program;
mod prove;
mod shapes;
mod source;
mod symbolizer;
mod table;
mod wording;

use plugsmith_cpu::{Arch, Feature, FeatureSet};
use plugsmith_elf::image;

pub use archive::assess_archive;
pub use assess::assess;
pub use assessment::{Assessment, Counterexample, Doubt, Predicate, Proof, Request};
pub use fleet::assess_each;
pub use infer::analyse;

/// Why a file could not be analysed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It is sound, but of a kind that the analysis does not read.
    #[error("{0} is not analysed")]
    Unsupported(String),
    /// It is no sound ELF file.
    #[error("{0}")]
    Damaged(String),
    /// Its functions share their code so often that following them would not end in good time.
    #[error("its functions overlap too much to be followed")]
    Tangled,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<image::Error> for Error {
    fn from(error: image::Error) -> Self {
        match error {
            image::Error::Unsupported(what) => Self::Unsupported(what),
            image::Error::Damaged(why) => Self::Damaged(why),
        }
    }
}

impl From<plugsmith_lift::Tangled> for Error {
    fn from(_: plugsmith_lift::Tangled) -> Self {
        Self::Tangled
    }
}

/// Whether a feature is accepted in the function that has these names.
pub type Waived<'a> = &'a dyn Fn(Feature, &[&str]) -> bool;

/// What is known beside the file.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The device's features. A check that tests only these protects nothing else.
    pub cpu: FeatureSet,
    /// Imports that are known to describe the CPU: the [`Analysis::probes`] of the file's libraries.
    pub probes: &'a [String],
    /// Paths through these functions do not count, for the features that the device lacks.
    pub waived: Option<Waived<'a>>,
}

/// How a file uses a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// Only behind a check of the CPU.
    Dispatched,
    /// Neither a guard nor an unguarded path could be shown.
    Unproven,
    /// With no check.
    Required,
}

/// What a file does with the CPU.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// Its architecture.
    pub arch: Arch,
    /// Every feature above the architecture's baseline that it uses.
    pub uses: Vec<Use>,
    /// Reachable code that the decoder does not know, by encoding.
    pub unknown: Vec<Unknown>,
    /// Exports that need a feature and are meant for a caller who has checked the CPU. Sorted.
    pub per_cpu_exports: Vec<String>,
    /// Exports that describe the CPU, for the files that import them.
    pub probes: Vec<String>,
    /// Of an object file that checks the CPU, what it takes from other objects.
    pub choices: Vec<String>,
}

impl Analysis {
    /// The features with this usage.
    pub fn features(&self, usage: Usage) -> FeatureSet {
        self.uses
            .iter()
            .filter(|found| found.usage == usage)
            .map(|found| found.feature)
            .collect()
    }
}

/// One feature of a file.
#[derive(Clone, Debug)]
pub struct Use {
    /// The feature.
    pub feature: Feature,
    /// The verdict, whatever is waived.
    pub usage: Usage,
    /// Why, unless the feature is dispatched or the device has it.
    pub evidence: Option<Evidence>,
    /// What is left of the verdict without the waived functions, if any lead to the feature.
    pub unwaived: Option<(Usage, Option<Evidence>)>,
    /// Where the file records that some part of it was compiled for the feature.
    pub declared_in: Option<&'static str>,
}

/// How a feature comes to be needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Calls and jumps lead to its instructions.
    Calls,
    /// The way to them goes through a function pointer, or past a branch that may be a guard.
    Pointers,
    /// The file tests for the feature, and ends the process without it.
    Refusal,
    /// The file tells the loader that it needs this level.
    Note(String),
    /// Nothing that was found leads to its instructions.
    NoPath,
}

/// Where a feature is used, and how that code comes to run.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The kind of the path.
    pub cause: Cause,
    /// The path is taken while the file loads.
    pub at_load: bool,
    /// From a constructor or an export to the first site.
    pub path: Vec<String>,
    /// A few sites, each in another function.
    pub sites: Vec<Site>,
    /// The instructions in the functions that no check is known to protect.
    pub count: usize,
    /// How many such functions there are.
    pub functions: usize,
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Site {
    /// Its address.
    pub address: u64,
    /// Its text.
    pub instruction: String,
    /// The function that holds it, if a symbol names that.
    pub function: Option<String>,
    /// Its source file and line.
    pub source: Option<(String, u32)>,
}

/// An encoding that the decoder does not know.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// Its bytes in hexadecimal.
    pub encoding: String,
    /// Where it first is in each function, with every name of that function.
    pub sites: Vec<(Site, Vec<String>)>,
}
