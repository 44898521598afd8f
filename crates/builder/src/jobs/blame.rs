//! Traces a finding about an instruction to the source file and the flag that brought it.

use std::collections::HashMap;
use std::path::Path;

use plugsmith_audit::{FileReport, Finding, Report, Site};
use plugsmith_bundle::Staged;
use plugsmith_cpu::{Arch, Cpu, Feature, strip_tune_flags};
use plugsmith_elf::image::{Image, Symbol};
use plugsmith_input::Bytes;
use plugsmith_os::shell;
use rayon::prelude::*;

use super::database::Entry;
use super::objects::{self, Function};
use crate::words;

/// A bundle's report, in which each finding about code of these compilations says where that came
/// from. `folder` holds the jobs of the bundle's target. Objects are read only for such a finding.
pub(super) fn explain(
    staged: &Staged,
    compilations: &[Entry],
    folder: &Path,
    root: &Path,
) -> Report {
    let mut report = staged.report().clone();
    for file in &mut report.files {
        if file.findings.iter().any(|it| it.evidence.is_some()) {
            let compilations = compilations_of(staged, file, compilations, folder);
            if let Ok(bytes) = Bytes::map(&staged.folder().join(&file.key))
                && let Ok(image) = Image::parse(&bytes)
            {
                Objects::read(&image, &file.findings, &compilations, root)
                    .explain(&mut file.findings);
            }
        }
    }
    report
}

/// A plugin's own compilations, or else all those of the file's variant.
fn compilations_of<'a>(
    staged: &Staged,
    file: &FileReport,
    all: &'a [Entry],
    folder: &Path,
) -> Vec<&'a Entry> {
    let variant = file
        .key
        .strip_prefix("plugins/")
        .and_then(|it| it.split_once('/'));
    let Some((variant, _)) = variant.filter(|it| staged.has_compiled(it.0)) else {
        return Vec::new();
    };
    let folder = folder.join(variant);
    let below = |folder: &Path| Vec::from_iter(all.iter().filter(|it| it.job.starts_with(folder)));
    let plugin = staged
        .manifest()
        .plugins
        .iter()
        .find(|it| it.path == file.key);
    let own = plugin.map(|plugin| below(&folder.join(&plugin.name)));
    own.filter(|own| !own.is_empty())
        .unwrap_or_else(|| below(&folder))
}

/// A linked file, and the objects that it may have been linked from.
struct Objects<'a> {
    image: &'a Image<'a>,
    root: &'a Path,
    /// Each compilation, with its copies of the functions that the findings name.
    compiled: Vec<(&'a Entry, HashMap<&'a str, Function>)>,
}

/// A function that holds a site, in the object that gave it to the linker.
struct Origin<'a> {
    wide: &'a Entry,
    /// An object that has the same function without the feature, and whose callers now get the other.
    plain: Option<&'a Entry>,
}

impl<'a> Objects<'a> {
    fn read(
        image: &'a Image<'a>,
        findings: &[Finding],
        compilations: &[&'a Entry],
        root: &'a Path,
    ) -> Self {
        let sites = findings
            .iter()
            .flat_map(|it| &it.evidence)
            .flat_map(|it| &it.sites);
        let names: Vec<_> = sites
            .filter_map(|site| Some(symbol(image, site)?.name))
            .collect();
        let read = |&entry: &&'a Entry| {
            let object = match entry.output.as_str() {
                "" => Path::new(Path::new(&entry.file).file_name().unwrap_or_default())
                    .with_extension("o"),
                output => output.into(),
            };
            let bytes = Bytes::map(&entry.directory.join(object));
            (
                entry,
                bytes
                    .map(|it| objects::functions(&it, &names))
                    .unwrap_or_default(),
            )
        };
        Self {
            image,
            root,
            compiled: compilations.par_iter().map(read).collect(),
        }
    }

    fn explain(&self, findings: &mut [Finding]) {
        for finding in findings {
            let feature = Feature::parse(self.image.arch, &finding.subject);
            let Some((feature, evidence)) = feature.zip(finding.evidence.as_ref()) else {
                continue;
            };
            let origins = evidence
                .sites
                .iter()
                .filter_map(|site| Some((site, self.origin(site, feature)?)));
            let mut notes = Vec::new();
            for (site, Origin { wide, plain }) in origins {
                let (source, name) = (
                    self.source(wide),
                    site.function.as_deref().unwrap_or("the function"),
                );
                let from = format!(
                    "`{feature}` comes from {source}, {}",
                    cause(wide, self.image.arch, feature)
                );
                if !notes.contains(&from) {
                    notes.push(from);
                }
                if let Some(plain) = plain {
                    let plain = self.source(plain);
                    notes.push(format!("{plain} has `{name}` too, without `{feature}`, but the linker kept the copy of {source} for all callers"));
                    finding.help = Some(format!(
                        "give each copy a name of its own: make it `static`, or put it in a namespace for each instruction set; \
                         or compile {source} without the flag, and mark its kernels with a `target` attribute"
                    ));
                }
            }
            finding.notes.extend(notes);
        }
    }

    fn origin(&self, site: &Site, feature: Feature) -> Option<Origin<'a>> {
        let linked = symbol(self.image, site);
        let copies = self
            .compiled
            .iter()
            .filter_map(|(entry, own)| Some((*entry, own.get(linked?.name)?)));
        let (wide, plain): (Vec<_>, Vec<_>) =
            copies.partition(|it| it.1.features.contains(feature));
        let is_source = |entry: &Entry| {
            site.file
                .as_ref()
                .is_some_and(|file| entry.directory.join(&entry.file) == self.root.join(file))
        };
        // Static functions of one name may be several.
        let mismatch = |it: &&(&Entry, &Function)| {
            (
                !is_source(it.0),
                linked.map(|it| it.size) != Some(it.1.size),
            )
        };
        match wide.iter().min_by_key(mismatch) {
            Some(&(wide, kept)) => {
                let plain = plain.iter().find(|it| kept.weak && it.1.weak);
                Some(Origin {
                    wide,
                    plain: plain.map(|it| it.0),
                })
            }
            // An object for link-time optimisation holds no code, but the line tables name its source.
            None => {
                let (wide, _) = self.compiled.iter().find(|it| is_source(it.0))?;
                Some(Origin { wide, plain: None })
            }
        }
    }

    fn source(&self, entry: &Entry) -> String {
        let path = words::normalise(&entry.directory.join(&entry.file));
        path.strip_prefix(self.root)
            .unwrap_or(&path)
            .display()
            .to_string()
    }
}

/// The function that holds a site.
fn symbol<'a>(image: &'a Image<'a>, site: &Site) -> Option<&'a Symbol<'a>> {
    let before = image
        .symbols
        .partition_point(|it| image.plain(it.address) <= site.address);
    let nearest = image.symbols[..before].iter().rfind(|it| it.function)?;
    let offset = site.address - image.plain(nearest.address);
    (nearest.size == 0 || offset < nearest.size).then_some(nearest)
}

/// The rest of the sentence about a source file that holds a feature.
fn cause(entry: &Entry, arch: Arch, feature: Feature) -> String {
    let chooses_cpu = |word: &&String| strip_tune_flags([word]).is_empty();
    let flags: Vec<_> = entry.arguments.iter().filter(chooses_cpu).collect();
    // A flag that the tables lack, such as -march=native, may allow anything.
    let allows = |count: usize| {
        let cpu = Cpu::from_cflags(arch, &shell::join(&flags[..count]));
        cpu.ok().is_none_or(|cpu| cpu.features().contains(feature))
    };
    // A later flag can take away what an earlier one gave.
    let without = (0..=flags.len()).rfind(|&count| !allows(count));
    match without.and_then(|count| flags.get(count)) {
        Some(flag) => format!("which was compiled with `{flag}`"),
        None => {
            "whose flags do not allow it: an attribute, a pragma or assembly there does".to_owned()
        }
    }
}
