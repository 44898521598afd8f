//! `plugsmith schema`.

use anyhow::Result;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{build, bundle, devices, diff, explain, plan, toolchains, verify};
use crate::outcome::Outcome;
use crate::{output, render};

#[derive(clap::Args)]
pub struct Args {
    /// A file's format, or the command whose `--format json` to describe
    #[arg(value_name = "NAME")]
    document: Document,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Document {
    /// plugsmith.toml
    Manifest,
    /// A bundle's manifest.json
    BundleManifest,
    /// What `plugsmith-doctor --capture` writes
    Device,
    /// The report of plugsmith-doctor
    Doctor,
    Plan,
    #[value(alias = "merge")]
    Build,
    Check,
    Bundle,
    Verify,
    Diff,
    Test,
    Explain,
    Toolchains,
    Devices,
}

pub fn run(args: Args) -> Result<Outcome> {
    output::json(&match args.document {
        Document::Manifest => plugsmith_build::manifest::schema(),
        Document::BundleManifest => written::<plugsmith_bundle::manifest::Document>(),
        // The doctor is C, and has no types to derive these from.
        Document::Device => serde_json::from_str(include_str!("schema/device.json"))?,
        Document::Doctor => serde_json::from_str(include_str!("schema/doctor.json"))?,
        Document::Plan => written::<plan::Listing<'_>>(),
        Document::Build => written::<build::Report>(),
        Document::Check => render::with_devices(written::<plugsmith_audit::Report>()),
        Document::Bundle => written::<bundle::Report>(),
        Document::Verify => written::<verify::Report>(),
        Document::Diff => written::<diff::Report>(),
        Document::Test => written::<plugsmith_harness::Report>(),
        Document::Explain => written::<explain::Listing>(),
        Document::Toolchains => written::<toolchains::Listing>(),
        Document::Devices => written::<devices::Listing>(),
    })?;
    Ok(Outcome::Pass)
}

/// The schema of a type as plugsmith writes it. Draft 7 is the one that every editor reads.
fn written<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    schema["properties"]["schema"]["const"] = 1.into();
    schema
}
