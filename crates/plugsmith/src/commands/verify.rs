//! `plugsmith verify`.

use std::path::PathBuf;

use anyhow::Result;
use plugsmith_audit::Verdict;
use plugsmith_bundle::{Mismatch, PublicKey, Signature, Verified};
use plugsmith_input::printable;

use crate::outcome::Outcome;
use crate::output::{self, ERROR, Format};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A bundle's archive, or the folder that it was unpacked to
    bundle: PathBuf,
    /// Require a signature by this minisign public key: a .pub file, or the key itself
    #[arg(long, value_name = "KEY")]
    public_key: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    let key = args
        .public_key
        .as_deref()
        .map(PublicKey::read)
        .transpose()?;
    let verified = plugsmith_bundle::verify(&args.bundle, key.as_ref())?;
    match args.format {
        Format::Text => output::report(&text(&verified))?,
        Format::Json => output::json(&Report::of(&verified))?,
    }
    Ok(if verified.passed() {
        Outcome::Pass
    } else {
        Outcome::Fail
    })
}

/// The report of `check`, with what only `verify` knows.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "VerifyReport")]
pub struct Report<'a> {
    #[serde(flatten)]
    audit: plugsmith_audit::Report,
    /// Its name, version and target.
    bundle: String,
    signature: Signature,
    mismatches: &'a [Mismatch],
}

impl<'a> Report<'a> {
    fn of(verified: &'a Verified) -> Self {
        let mut audit = verified.report.clone().unwrap_or_default();
        if !verified.passed() {
            audit.verdict = Verdict::Fail;
        } else if verified.signature == Signature::Unchecked {
            audit.verdict = Verdict::Warn;
        }
        Self {
            audit,
            bundle: verified.manifest.stem(),
            signature: verified.signature,
            mismatches: &verified.mismatches,
        }
    }
}

/// Tells why nothing is made of a bundle. `what` would have been.
pub fn refuse(verified: &Verified, what: &str) -> Outcome {
    let findings = verified.report.iter().map(render::report);
    let mismatches = verified.mismatches.iter();
    let mismatches =
        mismatches.map(|it| printable(&format!("{} {}", it.path, it.problem)).into_owned() + "\n");
    let faults: String = findings.chain(mismatches).collect();
    output::note(&format!(
        "{faults}{ERROR}error{ERROR:#}: the bundle fails `plugsmith verify`, so there is no {what}"
    ));
    Outcome::Fail
}

pub fn text(verified: &Verified) -> String {
    let mut text = verified
        .report
        .as_ref()
        .map(|report| render::audit(report, false))
        .unwrap_or_default();
    for mismatch in &verified.mismatches {
        let (path, problem) = (printable(&mismatch.path), printable(&mismatch.problem));
        text += &format!("{ERROR}error{ERROR:#}: {path} {problem}\n");
    }
    let files = match verified.mismatches.is_empty() {
        true => format!(
            "all {} files match the manifest",
            verified.manifest.files.len()
        ),
        false if verified.report.is_some() => "it is not as it was made".to_owned(),
        false => "it is not as it was made, so it was not audited".to_owned(),
    };
    let signature = match verified.signature {
        Signature::Absent => "not signed",
        Signature::Unchecked => "its signature was not checked: give --public-key",
        Signature::Valid => "its signature is valid",
        Signature::Invalid => "its signature is not valid",
    };
    text + &format!(
        "{}: {files}; {signature}\n",
        printable(&verified.manifest.stem())
    )
}
