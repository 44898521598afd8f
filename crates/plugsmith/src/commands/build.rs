//! `plugsmith build`.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use plugsmith_audit::{FileReport, Verdict};
use plugsmith_build::{Bundle, Failure, Options, Shard, Skipped};
use serde_json::{Value, json};

use crate::outcome::Outcome;
use crate::output::{self, ERROR, Format, nearby};
use crate::progress;
use crate::project::Build;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    build: Build,
    /// The folder for the bundles [default: dist beside the manifest]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the unpacked bundle here instead; with several targets, in a folder for each
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "shard"])]
    install: Option<PathBuf>,
    /// Install for a distribution's packager: bundle nothing from the sysroot; do not strip or sign
    #[arg(long, requires = "install")]
    system_package: bool,
    /// Build only shard I of N, for `plugsmith merge`
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Sign the bundles with this minisign secret key
    #[arg(long, value_name = "FILE", env = "PLUGSMITH_SIGN_KEY")]
    sign_key: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// How a build starts itself again to run CMake.
    #[arg(long, hide = true)]
    cmake_order: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome> {
    if let Some(order) = &args.cmake_order {
        return Ok(if plugsmith_build::serve_cmake(order)? {
            Outcome::Pass
        } else {
            Outcome::Fail
        });
    }
    let options = Options {
        out: args.out,
        install: args.install,
        system_package: args.system_package,
        shard: args.shard,
        sign_key: args.sign_key,
        ..args.build.options()?
    };
    let (_, outcome) = args.build.run(&options)?;
    report(&outcome, args.format)
}

/// Prints the findings and the closing table.
pub fn report(outcome: &plugsmith_build::Outcome, format: Format) -> Result<Outcome> {
    for warning in outcome.bundles.iter().flat_map(|bundle| &bundle.warnings) {
        output::note(&progress::warning(warning));
    }
    match format {
        Format::Text => output::report(&text(outcome))?,
        Format::Json => output::json(&Report::of(outcome))?,
    }
    if outcome.passed {
        return Ok(Outcome::Pass);
    }
    let cause = if outcome.failures.is_empty() {
        "the audit"
    } else {
        "the build"
    };
    output::note(&format!(
        "{ERROR}error{ERROR:#}: {cause} failed, so there is no bundle"
    ));
    Ok(Outcome::Fail)
}

/// The report of `check`, for the files of all the bundles, with what only a build has to tell.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "BuildReport")]
pub struct Report<'a> {
    schema: u32,
    verdict: Verdict,
    #[schemars(with = "Vec<FileReport>")]
    files: Vec<Value>,
    /// One for each target, unless a job failed.
    #[schemars(with = "Vec<Bundle>")]
    bundles: Vec<Value>,
    /// The optional backends that were left out.
    skipped: &'a [Skipped],
    /// About flags and waivers.
    warnings: &'a [String],
    /// The jobs that failed.
    failures: &'a [Failure],
}

impl<'a> Report<'a> {
    fn of(outcome: &'a plugsmith_build::Outcome) -> Self {
        let bundles = outcome.bundles.iter();
        let doubtful =
            |bundle: &Bundle| bundle.report["verdict"] != "pass" || !bundle.warnings.is_empty();
        let warns = !outcome.warnings.is_empty()
            || !outcome.skipped.is_empty()
            || bundles.clone().any(doubtful);
        let without_report = |bundle| {
            let mut bundle = json!(bundle);
            if let Some(keys) = bundle.as_object_mut() {
                keys.retain(|key, _| key != "report" && key != "findings");
            }
            bundle
        };
        let files = bundles
            .clone()
            .filter_map(|it| it.report["files"].as_array());
        Self {
            schema: 1,
            verdict: match (outcome.passed, warns) {
                (false, _) => Verdict::Fail,
                (true, true) => Verdict::Warn,
                (true, false) => Verdict::Pass,
            },
            files: files.flatten().cloned().collect(),
            bundles: bundles.map(without_report).collect(),
            skipped: &outcome.skipped,
            warnings: &outcome.warnings,
            failures: &outcome.failures,
        }
    }
}

fn text(outcome: &plugsmith_build::Outcome) -> String {
    let mut text = String::new();
    text.extend(
        outcome
            .bundles
            .iter()
            .map(|bundle| bundle.findings.as_str()),
    );
    for skipped in &outcome.skipped {
        text += &format!("skipped: {skipped}\n");
    }
    if outcome.passed {
        text.extend(outcome.bundles.iter().map(table));
    }
    text
}

fn table(bundle: &Bundle) -> String {
    let list = |names: &[String]| {
        if names.is_empty() {
            "-".to_owned()
        } else {
            names.join(" ")
        }
    };
    let mut rows = vec![
        [
            "variant",
            "features found",
            "libraries bundled",
            "size",
            "path",
        ]
        .map(str::to_owned),
    ];
    rows.extend(bundle.variants.iter().map(|line| {
        let path = format!(
            "plugins/{}/",
            line.same_as.as_ref().unwrap_or(&line.variant)
        );
        [
            line.variant.clone(),
            list(&line.features),
            list(&line.libraries),
            HumanBytes(line.size).to_string(),
            path,
        ]
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let [a, b, c, d] = [0, 1, 2, 3].map(width);
    let mut text = format!("\n{}\n", bundle.target);
    for [variant, features, libraries, size, path] in &rows {
        text += &format!("  {variant:a$}  {features:b$}  {libraries:c$}  {size:>d$}  {path}\n");
    }
    text.extend(
        bundle
            .path
            .iter()
            .chain(&bundle.jni_libs)
            .map(|path| format!("  -> {}\n", nearby(path).display())),
    );
    text
}
