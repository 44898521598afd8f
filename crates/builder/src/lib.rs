//! From a manifest to a plan, and from a plan to audited bundles.
//!
//! [`Manifest`] reads `plugsmith.toml`, [`plan`] expands its matrix, and [`build`] carries that
//! out. Nothing here prints: a build tells its caller [`Event`]s.
//!
//! Invariants: planning runs nothing; all jobs, those of sub-builds too, share one limit; work is
//! skipped only if its command, and all that it read or looked for, are unchanged; no job outlives
//! the build; no bundle is written until every target has passed the audit.

mod android;
mod built_in;
mod contents;
mod error;
mod event;
mod folder;
mod formats;
mod init;
mod jobs;
mod language;
mod lock;
pub mod manifest;
mod materials;
mod merge;
mod optional;
mod options;
mod origin;
mod outcome;
mod package;
mod pattern;
mod plan;
mod platform;
mod programs;
mod run;
mod sdk;
mod shard;
mod slots;
mod stamp;
mod surroundings;
mod sync;
mod template;
mod toolchain;
mod trace;
mod words;

pub use error::Error;
pub use event::{Event, Failure};
pub use init::init;
pub use jobs::cmake::serve as serve_cmake;
pub use lock::lock;
pub use manifest::Manifest;
pub use merge::{merge, merge_with};
pub use optional::Skipped;
pub use options::Options;
pub use origin::packaged_origin;
pub use outcome::{Outcome, Test};
pub use package::{Bundle, Render};
pub use plan::{Cell, Floor, Plan, Selection, Shard, plan};
pub use run::build;
