//! Complete, reproducible and verifiable plugin bundles.
//!
//! [`stage`] takes a [`Spec`] through closure, edits and assembly to an audited tree, which
//! [`Staged::write`] or [`Staged::install`] then names. [`verify`] and [`unpack`] read bundles,
//! and [`diff`] compares two releases of anything.
//!
//! Invariants: a bundle's bytes depend on the contents of its inputs and not on their paths, the
//! time or the umask; nothing is written under its final name before it has passed the audit;
//! a user's folder is changed only through a [`Destination`].

mod archive;
mod assemble;
mod closure;
mod consistency;
mod debug;
mod destination;
mod diff;
mod edit;
mod error;
mod fallback;
mod gate;
mod gather;
mod licenses;
pub mod manifest;
mod names;
mod part;
mod records;
mod release;
mod resolver;
mod rewrite;
mod sbom;
mod signature;
mod spec;
mod staged;
mod tree;
mod verify;

pub use archive::unpack;
pub use debug::unpack_debug;
pub use destination::Destination;
pub use diff::{Change, Effect, Topic, diff};
pub use error::Error;
pub use manifest::Manifest;
pub use release::Release;
#[doc(hidden)]
pub use release::is_package;
pub use signature::{PublicKey, SigningKey};
pub use spec::{
    Component, Data, Dlopen, Extras, FindOrigin, FindTool, Origin, Plugin, Spec, Tool, Variant,
};
pub use staged::{Staged, VariantSummary, merge, stage, stage_with};
pub use verify::{Mismatch, Signature, Verified, verify, verify_contents};

/// The doctor's path in a bundle.
pub const DOCTOR: &str = "bin/plugsmith-doctor";

/// The selector as a shared library, in a bundle that has an SDK or is to become a wheel.
pub const SELECTOR: &str = "lib/libplugsmith_select.so";

/// The selector as a static library, in a folder where a link finds nothing else.
pub const STATIC_SELECTOR: &str = "lib/plugsmith/libplugsmith_select.a";

/// An installed bundle has no archive to sign. Its manifest stands for it.
const MANIFEST_SIGNATURE: &str = "manifest.json.minisig";

const GENERATOR: &str = concat!("plugsmith ", env!("CARGO_PKG_VERSION"));

fn json(value: &impl serde::Serialize) -> String {
    // Our types have only string keys, which is all that could make this fail.
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}
