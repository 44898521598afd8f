//! An audited bundle: what is told of it, and the files that it is written as.

use std::path::{Path, PathBuf};

use plugsmith_audit::Report;
use plugsmith_bundle::{Destination, SigningKey, Staged, VariantSummary};
use plugsmith_cpu::{Cpu, Feature};
use serde::{Deserialize, Serialize};

use crate::{Error, android};

/// What became of one target.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Bundle {
    /// The target's triple.
    pub target: String,
    /// The archive, installed folder or shard. `None` if the build stopped before writing it.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "Option<String>")]
    pub path: Option<PathBuf>,
    /// For Android, the folder that holds the same libraries as an app wants them.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        serialize_with = "as_text"
    )]
    #[schemars(with = "Option<String>")]
    pub jni_libs: Option<PathBuf>,
    /// A line for each variant.
    pub variants: Vec<VariantSummary>,
    /// What the user should know, apart from findings.
    pub warnings: Vec<String>,
    /// The audit's report, as JSON. This and `findings` can be kept for a build that changes nothing.
    #[schemars(skip)]
    pub report: serde_json::Value,
    /// Its findings, as the caller's [`Render`] gave them.
    #[schemars(skip)]
    pub findings: String,
}

/// JSON cannot hold a path that is not UTF-8.
fn as_text<S: serde::Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// Turns a report's findings into text.
pub type Render = fn(&Report) -> String;

impl Bundle {
    /// `is_whole` is false for a shard, whose variants cannot be compared yet.
    pub(crate) fn of(
        staged: &Staged,
        report: Report,
        is_whole: bool,
        render: Option<Render>,
    ) -> Self {
        let variants = staged.summary();
        let mut warnings: Vec<_> = staged.notes().map(str::to_owned).collect();
        if is_whole && staged.passed() {
            warnings.extend(redundant_variants(staged, &variants));
        }
        Self {
            target: staged.manifest().target.clone(),
            path: None,
            jni_libs: None,
            variants,
            warnings,
            report: serde_json::json!(report),
            // A waiver may be for another target; `unused_waivers` looks at them all.
            findings: render.map_or_else(String::new, |render| {
                render(&Report {
                    unused_waivers: Vec::new(),
                    ..report
                })
            }),
        }
    }
}

/// A warning for each waiver that matched nothing in any of the bundles.
pub(crate) fn unused_waivers(bundles: &[Bundle]) -> Vec<String> {
    let unused = |bundle: &Bundle| {
        bundle.report["unused_waivers"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    let mut waivers = bundles.first().map(unused).unwrap_or_default();
    waivers.retain(|waiver| bundles.iter().all(|bundle| unused(bundle).contains(waiver)));
    waivers
        .iter()
        .map(|waiver| format!("this waiver matches no finding: {waiver}"))
        .collect()
}

/// A warning for each variant whose code would run on the one below it. A prebuilt variant is its
/// vendor's claim, and may differ in tuning or in what it dispatches to.
fn redundant_variants(staged: &Staged, summary: &[VariantSummary]) -> Vec<String> {
    let manifest = staged.manifest();
    let cpu = |line: &VariantSummary| {
        let variant = manifest
            .variants
            .iter()
            .find(|variant| variant.name == line.variant)?;
        Cpu::parse(&variant.cpu, plugsmith_cpu::Arch::parse(&manifest.arch)).ok()
    };
    let warning = |(rank, line): (usize, &VariantSummary)| {
        let own = cpu(line).filter(|_| staged.has_compiled(&line.variant))?;
        let lower = summary[..rank]
            .iter()
            .filter_map(|line| Some((&line.variant, cpu(line)?.features())));
        let (below, features) = lower
            .rev()
            .find(|(_, features)| features.is_subset(own.features()))?;
        let used = line
            .features
            .iter()
            .filter_map(|name| Feature::parse(own.arch(), name));
        let is_redundant = used.into_iter().all(|feature| features.contains(feature));
        is_redundant.then(|| {
            format!(
                "variant `{}` of {} uses nothing beyond `{below}`\n  \
                 help: remove it, or check that the code for its features is compiled in",
                line.variant, manifest.target
            )
        })
    };
    summary.iter().enumerate().filter_map(warning).collect()
}

/// The files that a bundle is written as, whether or not all of them exist.
pub(crate) fn archives(out: &Path, stem: &str) -> Vec<PathBuf> {
    let archives = [
        format!("{stem}.tar.zst"),
        format!("debug/{stem}-debug.tar.zst"),
    ];
    let with_suffixes = |archive: &String| {
        ["", ".sha256", ".minisig"].map(|suffix| out.join(format!("{archive}{suffix}")))
    };
    archives.iter().flat_map(with_suffixes).collect()
}

/// Removes an earlier build's bundle, so that it cannot pass for that of a build which failed.
pub(crate) fn withdraw(out: &Path, stem: &str, package: &str, target: &str) -> Result<(), Error> {
    let mut destination = Destination::without_archives(out, stem);
    android::withdraw(&mut destination, package, target);
    Ok(destination.commit()?)
}

/// The change to `out` that writes a bundle's archives, and for Android its `jniLibs`.
pub(crate) fn publication(
    staged: &Staged,
    out: &Path,
    key: Option<&SigningKey>,
    bundle: &mut Bundle,
) -> Result<Destination, Error> {
    let mut destination = staged.as_archives(out, key)?;
    bundle.jni_libs = android::add(staged, &mut destination)?.map(|folder| out.join(folder));
    bundle.path = Some(out.join(format!("{}.tar.zst", staged.manifest().stem())));
    Ok(destination)
}

/// Makes the changes, once it is known that none of them collides with a user's file.
pub(crate) fn commit_all(changes: Vec<Destination>) -> Result<(), Error> {
    changes.iter().try_for_each(Destination::check)?;
    Ok(changes.into_iter().try_for_each(Destination::commit)?)
}
