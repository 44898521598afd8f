//! The rules. Each is a function from facts and a device to findings, and has a row in one of the
//! tables here. The rows of a table run in order, each only if its family does.

pub mod abi;
mod alternatives;
mod android;
mod assumptions;
mod clash;
pub mod closure_isa;
mod dep;
pub mod gpu;
pub mod isa;
mod symbols;
mod versions;
mod words;

use plugsmith_elf::Facts;

use crate::Family;
use crate::layout::{Input, Inputs};
use crate::load::{Load, Remarks};
use crate::remark::FileRemarks;

type OfFile = fn(&Inputs, &Input, &Facts, &mut FileRemarks);
type OfLoad = fn(&Load, &mut Remarks);
type OfAll = fn(&Inputs, &mut [FileRemarks]);

/// The rules about one library or program.
pub(crate) const OF_FILE: &[(Family, OfFile)] = &[
    (Family::Abi, abi::of_file),
    (Family::Dep, dep::packed_driver),
    (Family::Dep, dep::run_path),
    (Family::Dep, dep::hints),
];

/// The rules about a file with the libraries that it loads.
pub(crate) const OF_LOAD: &[(Family, OfLoad)] = &[
    (Family::Dep, dep::missing),
    (Family::Dep, symbols::check),
    (Family::Dep, clash::of_load),
    (Family::Abi, versions::check),
    (Family::Abi, abi::of_dependencies),
    (Family::Abi, android::check),
];

/// The rules about all the inputs together. They run last, and get the remarks on each input.
pub(crate) const OF_ALL: &[(Family, OfAll)] = &[
    (Family::Isa, alternatives::for_cpus),
    (Family::Isa, assumptions::for_members),
    (Family::Isa, assumptions::for_installations),
    (Family::Dep, alternatives::for_libraries),
    (Family::Dep, clash::of_all),
];
