//! What is asked of the audit. A bundle's manifest carries its claims, waivers and policy, so the
//! gate, `verify` and `check` all hold it to the same things.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use plugsmith_audit::{Device, Family, FileClaim, Finding, Options, Report, Severity, check};
use plugsmith_cpu::Cpu;

use crate::Error;
use crate::assemble::Assembled;
use crate::edit::Placed;
use crate::manifest::{self, Manifest};
use crate::resolver::opened;
use crate::tree::Tree;

/// Audits an assembled bundle. The report names its files from the bundle's folder down.
pub(crate) fn audit(
    bundle: &Assembled,
    compiled: &BTreeSet<String>,
    device: &Device,
) -> Result<Report, Error> {
    let options = Options {
        device: Device {
            cpu: None,
            ..device.clone()
        },
        // The manifest has them too, but only those given here are reported if they go unused.
        waivers: bundle.manifest.waivers.clone(),
        ..gate(&bundle.manifest, compiled)
    };
    let mut report = check(std::slice::from_ref(&bundle.tree.root), &options)?;
    let work = bundle.tree.root.parent().unwrap_or(&bundle.tree.root);
    let paths = report.files.iter_mut().map(|file| &mut file.path);
    for path in paths.chain(report.ignored.iter_mut().map(|file| &mut file.path)) {
        if let Ok(within) = Path::new(path).strip_prefix(work) {
            *path = within.to_string_lossy().into_owned();
        }
    }
    Ok(report)
}

/// Marks the `compiled` files for the audit. A claim given here replaces the manifest's claim about
/// that file, so it repeats the manifest's.
fn gate(manifest: &Manifest, compiled: &BTreeSet<String>) -> Options {
    let claim = |path: &String| {
        let variant = manifest
            .variants
            .iter()
            .find(|variant| path.split('/').nth(1) == Some(&variant.name));
        let mut claim = FileClaim {
            cpu: variant.and_then(|variant| Cpu::parse(&variant.cpu, manifest.arch()).ok()),
            compiled: true,
            ..FileClaim::default()
        };
        if let Some(plugin) = manifest.plugins.iter().find(|plugin| plugin.path == *path) {
            claim.gpus = plugin
                .gpus
                .iter()
                .filter_map(|gpu| gpu.parse().ok())
                .collect();
            claim.kernels = plugin.kernels.clone();
            claim.dlopen = plugin
                .dlopen
                .iter()
                .map(|need| opened(&need.soname, need.optional))
                .collect();
        }
        (path.clone(), claim)
    };
    Options {
        bundle: true,
        files: compiled.iter().map(claim).collect(),
        ..Options::default()
    }
}

/// Takes the findings about instructions again from the files as they were before stripping, for
/// their source lines. A clean bundle costs nothing here.
pub(crate) fn add_source_lines(
    report: &mut Report,
    bundle: &Assembled,
    index: &crate::part::Index,
    placed: &BTreeMap<String, Placed>,
    work: &Path,
) -> Result<(), Error> {
    let mut unstripped = Tree::create(work.join("unstripped"))?;
    for file in &report.files {
        if index.debug.contains_key(&file.key)
            && file
                .findings
                .iter()
                .any(|finding| finding.evidence.is_some())
            && let Some(placed) = placed.get(&file.key)
        {
            unstripped.copy(&file.key, &placed.file.source, false)?;
        }
    }
    if unstripped.files.is_empty() {
        return Ok(());
    }
    unstripped.copy(
        manifest::FILE_NAME,
        &bundle.tree.root.join(manifest::FILE_NAME),
        false,
    )?;
    let options = Options {
        families: vec![Family::Isa],
        ..gate(&bundle.manifest, &index.compiled)
    };
    for original in check(&[unstripped.root], &options)?.files {
        let files = report
            .files
            .iter_mut()
            .filter(|file| file.key == original.key);
        for finding in files.flat_map(|file| &mut file.findings) {
            let is_same = |other: &&Finding| {
                (other.rule, other.severity, &other.subject)
                    == (finding.rule, finding.severity, &finding.subject)
            };
            if let Some(located) = original.findings.iter().find(is_same) {
                *finding = located.clone();
            }
        }
    }
    Ok(())
}

/// Audits a finished bundle with nothing but its manifest.
pub(crate) fn audit_as_claimed(bundle: &Path) -> Result<Report, Error> {
    Ok(check(&[bundle.to_owned()], &Options::default())?)
}

/// The same for the rules that depend on where files lie. The others look only at a file's bytes,
/// and the hashes have shown those to be the ones that passed.
pub(crate) fn first_loading_error(bundle: &Path) -> Result<Option<String>, Error> {
    let options = Options {
        families: vec![Family::Dep, Family::Abi],
        ..Options::default()
    };
    let report = check(&[bundle.to_owned()], &options)?;
    let error = report
        .findings()
        .find(|finding| finding.severity == Severity::Error);
    Ok(error.map(|finding| finding.message.clone()))
}
