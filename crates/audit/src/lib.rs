//! Rules that turn facts about a binary and a device into findings.
//!
//! [`audit`] works in two passes. The first streams the inputs and keeps only what was learnt of each
//! file, which never changes afterwards. The second simulates the loader over those facts and runs
//! the rules. Last, waivers and severities are applied to what the rules raised, once.

mod android;
mod binary;
mod board;
mod claim;
mod declarations;
mod disk;
mod error;
mod examine;
mod finding;
mod fleet;
mod instructions;
mod layout;
mod link;
mod load;
mod neighbours;
mod options;
mod page_size;
mod pattern;
mod policy;
mod predicate;
mod profile;
mod python;
mod relevance;
mod remark;
mod report;
mod root;
mod rule;
mod rules;
mod run;
mod session;
mod static_library;
mod system;
mod table;
mod target;
mod tree;
mod verdict;
mod view;
mod waiver;

use std::path::PathBuf;

pub use board::Board;
pub use declarations::Declarations;
pub use error::Error;
pub use finding::{Evidence, Finding, Site, Skipped, When};
pub use fleet::{Choice, DeviceReport};
pub use options::{CpuSpec, Device, FileClaim, Options, Request};
pub use page_size::PageSize;
pub use plugsmith_elf::{Dlopen, Libc, Priority, Version};
pub use policy::{LibraryOverride, Policy, Treatment};
pub use predicate::Predicate;
pub use profile::Profile;
pub use report::gpu::{DeviceCodeRow, GpuSupport, KernelName, Service};
pub use report::isa::{Certainty, IsaSummary, Usage};
pub use report::{CpuSource, Dependency, FileReport, Origin, Report, Unchecked, Verdict, Waived};
pub use rule::{Family, Rule, Severity};
pub use system::{System, glibc_release};
pub use waiver::Waiver;

/// Audits files, folders and archives against a device. Nothing in them is run.
pub fn check(paths: &[PathBuf], options: &Options) -> Result<Report, Error> {
    audit(paths, &Request::new(options))
}

/// The same as [`check`], with all that can be asked.
pub fn audit(paths: &[PathBuf], request: &Request<'_>) -> Result<Report, Error> {
    let mut reports = run::run(paths, std::slice::from_ref(request))?;
    Ok(reports.swap_remove(0).report)
}

/// The same for several devices, in their order. Each file is read once.
pub fn audit_fleet(
    paths: &[PathBuf],
    requests: &[Request<'_>],
) -> Result<Vec<DeviceReport>, Error> {
    run::run(paths, requests)
}
