//! Asks of each instruction that a device lacks: on this CPU, can it be reached?
//!
//! The file is interpreted over values of which some bits are known, and each probe is answered as
//! the device would. A *survey* finds all that may run. What it does not reach is proved unreachable.
//! For the rest a *search* looks for one run that gets there past no branch that may be a guard.
//!
//! Nothing here goes by a name, but for those that the C library's standards define. The constants
//! only bound the work: where one is exceeded, more is taken to be reachable.

mod arithmetic;
mod bits;
mod body;
mod calls;
mod control;
mod device;
mod escape;
mod execute;
mod exit;
mod graph;
mod imports;
mod join;
mod library;
mod machine;
mod memory;
mod procfs;
mod prover;
mod publish;
mod ranges;
mod roots;
mod search;
mod state;
mod subject;
mod survey;
mod text;
mod value;
mod zero;

pub use device::Device;
pub use machine::{Crash, Refusal};
pub use prover::{Cause, Open, Outcome, Outcomes, Prover, Selection, Test};
pub use subject::{Focus, Subject};
