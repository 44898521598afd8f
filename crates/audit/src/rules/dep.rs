//! `dep-missing`, `dep-driver` and `dep-runpath`.

use plugsmith_elf::loader::{Entry, Failure, FileSystem, Link, Reason, Request, Root, expand};
use plugsmith_elf::{Facts, Kind};
use plugsmith_gpu::Gpu;
use plugsmith_input::Format;

use super::android;
use super::words::some;
use crate::layout::{Input, Inputs};
use crate::load::{Load, Remarks};
use crate::remark::FileRemarks;
use crate::target::Packaging;
use crate::view;
use crate::{Finding, Libc, Origin, Rule, Severity, Treatment, policy};

/// `dep-missing`, for every request of a load.
pub(super) fn missing(load: &Load, remarks: &mut Remarks) {
    let building = load.inputs.session.options.bundle;
    for link in load.closure.links() {
        let (asker, name) = (load.name(link.from), &link.name);
        let optional = link.request.is_optional();
        if !load.counts(link.from) {
            continue;
        }
        if let Some(finding) = android::out_of_reach(load, link) {
            load.blame(link.from, finding, remarks);
            continue;
        }
        match &link.outcome {
            Err(_) if optional => {
                let note =
                    format!("{asker} can use {name} through dlopen; the loader would not find it");
                remarks.notes.push((load.owner(link.from), note));
            }
            Err(failure) => load.blame(link.from, not_found(load, link, failure), remarks),
            Ok(object)
                if load.closure.objects[*object].reason == Reason::Stray
                    && load.closure.objects[*object].parent == Some(link.from) =>
            {
                let note = format!(
                    "{name} is in the input, but {asker} has no run path: install it where the loader looks"
                );
                remarks.notes.push((load.owner(link.from), note));
            }
            Ok(object) => {
                let only_in_sdk = building
                    && load.origins[link.from] == Origin::Input
                    && load.origins[*object] == Origin::Device;
                let is_due = link.request != Request::Interpreter
                    && !optional
                    && !load.closure.objects[*object].resident
                    && !is_auxiliary(load, *object);
                if only_in_sdk
                    && is_due
                    && load.target().policy.treatment(name, load.libc) == Treatment::Bundle
                {
                    let message = format!(
                        "{asker} needs {name}, which it finds in the sysroot and not in the bundle"
                    );
                    let help = "bundle it where a run path reaches, or expect it of the device with a [[policy]] entry";
                    load.blame(
                        link.from,
                        Finding::new(Rule::DepMissing, name, message).help(help),
                        remarks,
                    );
                }
            }
        }
    }
}

/// Whether an object was loaded by a file that would have done without it.
fn is_auxiliary(load: &Load, object: usize) -> bool {
    let objects = &load.closure.objects;
    let parent = objects[object].parent.and_then(|it| objects[it].facts());
    parent.is_some_and(|facts| facts.symbols.auxiliaries().contains(&objects[object].name))
}

fn not_found(load: &Load, link: &Link, failure: &Failure) -> Finding {
    let (asker, name) = (load.name(link.from), &link.name);
    let verb = match link.request {
        Request::Needed => "needs",
        Request::Interpreter => "is started by",
        Request::Dlopen(_) => "opens",
    };
    let (severity, fate) = fate(load, name);
    let message = format!("{asker} {verb} {name}, which {fate}");
    let mut finding = Finding::new(Rule::DepMissing, name, message).severity(severity);
    if severity == Severity::Error
        && failure.refused.is_empty()
        && let Some(assumption) = assumption(load, link)
    {
        finding = finding.severity(Severity::Warning).note(assumption);
    }
    finding.notes.extend(search_notes(load, link, failure));
    finding.help(advice(load, link, failure, severity))
}

/// What a missing library weighs, and the end of the sentence about it.
fn fate(load: &Load, name: &str) -> (Severity, &'static str) {
    let target = load.target();
    let in_bundle = target.packaging == Packaging::Bundle;
    let breaks_tag = target.is_portable_wheel()
        && target.policy.treatment(name, load.libc) == Treatment::Bundle
        && !(load.libc == Libc::Glibc && policy::manylinux_has(name))
        && !load.inputs.lacks_requirement(load.root);
    let severity = if load.view.would_see(name) || in_bundle || breaks_tag {
        Severity::Error
    } else {
        Severity::Warning
    };
    let fate = match load.inputs.named(load.root, name) {
        _ if load.view.would_see(name) && !load.inputs.session.options.bundle => {
            "the device's loader would not find"
        }
        Some(_) => "no run path reaches",
        None if in_bundle && load.view.complete => "is in neither the bundle nor the sysroot",
        None if in_bundle => "the bundle lacks",
        None if breaks_tag => "is in neither the wheel, its requirements nor its tag's policy",
        None => "not every device has",
    };
    (severity, fate)
}

/// How a library of a larger input may work without what the loader would not find. No program of
/// the input links to it, so only the code that opens it knows when and how it is loaded.
fn assumption(load: &Load, link: &Link) -> Option<String> {
    let (root, neighbours) = (load.root, &load.inputs.neighbours);
    if !root.is_among_others() || root.file.loadable()?.kind != Kind::Library {
        return None;
    }
    if lies_beside(load, link) {
        let asker = &load.inputs.all[load.input(link.from)?];
        let program = neighbours.program_with(asker.home.tree, asker.file)?;
        return Some(format!(
            "it is assumed that a program that comes with it, such as {program}, sets the library path or loads {} first",
            link.name
        ));
    }
    let device = &load.inputs.session.options.device;
    let mut gpus = (device.gpus.iter()).chain(device.profile.iter().flat_map(|it| &it.gpus));
    let is_due = policy::is_nvidias(&link.name) && gpus.any(|it| matches!(it, Gpu::Nvidia(_)));
    let in_load = || {
        load.origins
            .iter()
            .filter(|it| **it == Origin::Input)
            .count()
    };
    let is_optional = policy::is_driver(&link.name, load.libc)
        && !is_due
        && in_load() < neighbours.size(root.home.tree);
    is_optional.then(|| {
        let opened = load.name(0);
        format!("it is assumed that {opened} is opened only on a device that has this driver")
    })
}

/// Whether the library lies in the folder of the file that asks for it.
fn lies_beside(load: &Load, link: &Link) -> bool {
    let asker = load.closure.objects[link.from].file.as_ref();
    asker.is_some_and(|(place, _)| {
        !link.name.contains('/')
            && matches!(
                load.view.open(&place.parent().join(&link.name)),
                Entry::Elf(_)
            )
    })
}

/// Where the loader looked, and what it passed over.
fn search_notes(load: &Load, link: &Link, failure: &Failure) -> Vec<String> {
    let refused = failure.refused.iter();
    let mut notes: Vec<_> = refused
        .map(|(place, why)| format!("{} was not taken: {why}", load.show(place)))
        .collect();
    let mut searched: Vec<_> = failure.searched.iter().map(|it| load.show(it)).collect();
    searched.dedup();
    if !searched.is_empty() {
        notes.push(format!("searched {}", some(&searched, 6)));
    }
    let facts = |object: usize| load.closure.objects[object].facts();
    let mut above = load.closure.ancestry(link.from).skip(1).filter_map(facts);
    if load.libc != Libc::Musl
        && above.any(|facts| facts.runpath.is_some())
        && facts(link.from).is_some_and(|facts| facts.run_path().is_empty())
    {
        notes.push(format!(
            "{} has no run path, and a RUNPATH does not pass on to a library's own libraries",
            load.name(link.from)
        ));
    }
    notes
}

fn advice(load: &Load, link: &Link, failure: &Failure, severity: Severity) -> String {
    let (asker, name) = (load.name(link.from), &link.name);
    if !failure.refused.is_empty() {
        format!("replace it with a library for {}", load.root.file.arch())
    } else if lies_beside(load, link) {
        format!("it lies beside {asker}: link that with -Wl,-rpath,'$ORIGIN'")
    } else if let Some(other) = load.inputs.named(load.root, name) {
        let path = &other.file.key;
        format!("it lies at {path}: give {asker} a run path from $ORIGIN to there")
    } else if load.target().policy.treatment(name, load.libc) == Treatment::Forbid {
        "it comes with the vendor's driver: install that, or open the library with dlopen and go on without it".into()
    } else if severity == Severity::Warning {
        "ship it beside the file, or describe the device with --sysroot, --device or --provided"
            .into()
    } else {
        "bundle it or install it; if the host application loads it first, name it with --provided"
            .into()
    }
}

/// `dep-driver`.
pub(super) fn packed_driver(_: &Inputs, input: &Input, facts: &Facts, remarks: &mut FileRemarks) {
    let target = &input.file.target;
    let container = match (target.packaging, input.home.tree.format) {
        _ if facts.kind != Kind::Library => return,
        (Packaging::Bundle, _) => "bundle",
        (Packaging::Wheel, _) => "wheel",
        (Packaging::Android, _) | (_, Format::Android) => "Android package",
        _ => return,
    };
    let file = input.file.name();
    let finding = |name: &str| {
        let name = without_hash(name);
        let what = target
            .policy
            .objection_to_packing(&name, target.libc(facts))?;
        let message = format!("{file} is {what}, and is packed into the {container}");
        let finding = Finding::new(Rule::DepDriver, name, message)
            .note("it hides the device's own copy, which is the only one that matches the rest of its system")
            .help("leave it out; link against it or a stub of it, or open it with dlopen");
        Some(finding)
    };
    remarks.raise(
        facts
            .soname
            .as_deref()
            .into_iter()
            .chain([file])
            .find_map(finding),
    );
}

/// auditwheel renames what it copies: `libcuda.so.1` becomes `libcuda-1a2b3c4d.so.1`.
fn without_hash(name: &str) -> String {
    let (stem, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
    match stem.rsplit_once('-') {
        Some((stem, hash))
            if hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
        {
            format!("{stem}{rest}")
        }
        _ => name.to_owned(),
    }
}

/// `dep-runpath`.
pub(super) fn run_path(inputs: &Inputs, input: &Input, facts: &Facts, remarks: &mut FileRemarks) {
    let (name, view) = (input.file.name(), inputs.view(input, facts));
    let platform = input.file.target.platform(facts);
    let mut findings: Vec<Finding> = Vec::new();
    for entry in facts.run_path() {
        let places = expand(entry, &input.place.parent(), &platform);
        let exists = || places.iter().any(|place| view.is_folder(place));
        let (fault, effect) = if entry.is_empty() {
            (
                "has an empty entry in its run path".to_owned(),
                "that means the working folder, whatever it holds",
            )
        } else if places.is_empty() {
            (
                format!("has the run path {entry}, which is relative"),
                "it starts from the working folder, whatever that holds",
            )
        } else if entry.starts_with('/') {
            // What is installed at a fixed place may rely on another.
            if input.home.installed && exists() {
                continue;
            }
            (
                format!("has the run path {entry}, which is absolute"),
                "it is searched on every device, whatever lies there",
            )
        } else if match input.place.root {
            Root::Artifact => places.iter().any(|place| view::leaves(&place.path)),
            Root::Device if input.home.installed => false,
            // A file by itself has no artifact around it; what is there shows the intended layout.
            Root::Host | Root::Device => {
                let below = entry.split_once('/').map_or("", |(_, rest)| rest);
                view::leaves(&format!("{}/{below}", input.file.folder())) && !exists()
            }
        } {
            (
                format!("has the run path {entry}, which leaves the artifact"),
                "what lies there depends on where it is unpacked",
            )
        } else {
            continue;
        };
        if findings.iter().all(|finding| finding.subject != *entry) {
            let finding =
                Finding::new(Rule::DepRunpath, entry, format!("{name} {fault}")).note(effect);
            findings.push(
                finding.help(
                    "keep only entries that start at $ORIGIN and stay inside what is shipped",
                ),
            );
        }
    }
    remarks.raise(findings);
}

/// A line about libraries that the file may open without declaring them.
pub(super) fn hints(_: &Inputs, input: &Input, facts: &Facts, remarks: &mut FileRemarks) {
    let target = &input.file.target;
    let declared = |name: &String| {
        target
            .file
            .dlopen
            .iter()
            .any(|entry| entry.sonames.contains(name))
    };
    let resolved = |name: &String| facts.dlopen.iter().any(|it| it.sonames.contains(name));
    let hints: Vec<_> = facts
        .dlopen_hints
        .iter()
        .filter(|name| !declared(name) && !resolved(name))
        .collect();
    if !hints.is_empty() {
        remarks
            .notes
            .push(format!("calls dlopen, and names {}", some(&hints, 8)));
    }
}
