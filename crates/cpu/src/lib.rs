//! CPU features, levels, cores and tunes, and what implies what.
//!
//! The facts are the tables in `data/`. Each feature is also a constant, such as [`aarch64::LSE`].
//!
//! ```
//! use plugsmith_cpu::{Cpu, aarch64};
//!
//! let cpu = Cpu::parse("armv8.2-a+dotprod", None)?;
//! assert!(cpu.features().contains(aarch64::LSE));
//! assert_eq!(cpu.compiler_flags(), ["-march=armv8.2-a+dotprod"]);
//! # Ok::<(), plugsmith_cpu::Error>(())
//! ```

// It serves plugsmith's own crates, and may change in any release.
#[doc(hidden)]
pub mod answers;
mod arch;
mod catalogue;
mod cpu;
mod error;
mod everyday;
mod feature;
mod flags;
mod floor;
mod set;
mod spec;
mod table;
mod triple;

pub use arch::Arch;
pub use cpu::Cpu;
pub use error::Error;
pub use feature::{Feature, Probe, Register};
pub use flags::strip_tune_flags;
pub use floor::{cores, devices, devices_lacking, levels, lowest_level};
pub use set::FeatureSet;
pub use triple::Triple;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));
