//! What an audit says of each of several devices.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use plugsmith_cpu::{Cpu, Feature};
use serde::Serialize;

use crate::claim::{Bundle, Offer};
use crate::layout::{Input, Inputs};
use crate::{FileReport, Report, Service, Severity};

/// The result of an audit for one device of a fleet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceReport {
    /// What an audit for this device alone would say.
    pub report: Report,
    /// Each plugin of the bundles among the inputs.
    pub plugins: Vec<Choice>,
}

/// What a device does with one plugin of a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The plugin's name.
    pub name: String,
    /// The variant that the selector would try first, unless the CPU suits none.
    pub variant: Option<String>,
    /// Why that would not work, or why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The [full name](FileReport::full_name) of that variant's file.
    #[serde(skip)]
    pub file: Option<String>,
}

/// `files` has one report for each input.
pub(crate) fn choices(inputs: &Inputs, files: &[FileReport]) -> Vec<Choice> {
    let (mut choices, mut seen) = (Vec::new(), HashSet::new());
    for input in &inputs.all {
        let Some(bundle) = input
            .file
            .target
            .bundle
            .as_ref()
            .filter(|it| seen.insert(Arc::as_ptr(it)))
        else {
            continue;
        };
        let members = inputs
            .all
            .iter()
            .zip(files)
            .filter(|(other, _)| is_in(other, bundle));
        let members: BTreeMap<_, _> = members
            .map(|(other, file)| (bundle.relative(&other.file.key), file))
            .collect();
        let cpu = input
            .file
            .target
            .systems
            .iter()
            .find_map(|it| it.cpu.as_ref());
        let plugins = bundle.offers.chunk_by(|a, b| a.name == b.name);
        choices.extend(plugins.map(|offers| choose(bundle, offers, cpu, &members)));
    }
    choices
}

fn is_in(input: &Input, bundle: &Arc<Bundle>) -> bool {
    (input.file.target.bundle.as_ref()).is_some_and(|own| Arc::ptr_eq(own, bundle))
}

/// `offers` are one plugin's, the floor first.
fn choose(
    bundle: &Bundle,
    offers: &[Offer],
    cpu: Option<&Cpu>,
    files: &BTreeMap<&str, &FileReport>,
) -> Choice {
    let lacks = |name: &&String| {
        cpu.is_some_and(|cpu| {
            Feature::parse(cpu.arch(), name).is_none_or(|it| !cpu.features().contains(it))
        })
    };
    let machine = bundle
        .system
        .machine
        .filter(|&own| cpu.is_some_and(|cpu| own != cpu.arch().into()));
    let best = offers
        .iter()
        .rfind(|offer| !offer.requires.iter().any(|it| lacks(&it)));
    let best = best.filter(|_| machine.is_none());
    let problem = match (machine, best) {
        (Some(machine), _) => Some(format!("the bundle is for {machine}")),
        (_, None) => {
            let lacking: Vec<_> = offers[0]
                .requires
                .iter()
                .filter(lacks)
                .map(String::as_str)
                .collect();
            Some(format!("the CPU lacks {}", lacking.join(", ")))
        }
        (_, Some(best)) => files
            .get(best.path.as_str())
            .and_then(|file| problem(file, files)),
    };
    Choice {
        name: offers[0].name.clone(),
        variant: best.map(|offer| offer.variant.clone()),
        file: best.and_then(|offer| Some(files.get(offer.path.as_str())?.full_name())),
        problem,
    }
}

/// The first error in a plugin or in a bundled library that it loads, or a GPU that it has no code for.
fn problem(plugin: &FileReport, files: &BTreeMap<&str, &FileReport>) -> Option<String> {
    let needed = plugin.closure.iter().filter(|library| !library.optional);
    let libraries = needed.filter_map(|library| files.get(library.path.as_deref()?).copied());
    let mut findings = [plugin]
        .into_iter()
        .chain(libraries)
        .flat_map(|file| &file.findings);
    let error = findings.find(|finding| finding.severity == Severity::Error);
    let unserved = || {
        let first = plugin.gpus.first()?;
        let none = plugin.gpus.iter().all(|gpu| gpu.served == Service::None);
        none.then(|| format!("it has no code for {}", first.gpu))
    };
    error
        .map(|finding| finding.message.clone())
        .or_else(unserved)
}
