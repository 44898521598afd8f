//! `abi-android`: what Android's linker refuses, and what it knows only from some API level.
//!
//! The sources are bionic's `linker_phdr.cpp`, `linker.cpp`, `linker_relocate.cpp` and
//! `android-changes-for-ndk-developers.md`.

use plugsmith_elf::loader::{Link, Reason, Request};
use plugsmith_elf::{Facts, Kind, Peculiarity};

use super::words::some;
use crate::load::{Load, Remarks};
use crate::target::{Packaging, Target};
use crate::{Finding, Libc, Origin, Rule, Severity, Skipped, android};

/// The first level whose linker reads `DT_RUNPATH`.
const RUNPATH_SINCE: u32 = 24;
/// The first level that takes a path in `DT_NEEDED` as it stands.
const PATHS_SINCE: u32 = 23;
/// The first level that keeps apps from the platform's private libraries.
const PRIVATE_SINCE: u32 = 24;
/// The oldest level that is judged.
const OLDEST: u32 = 21;

/// What the linker makes of a peculiarity.
enum Levels {
    KnownFrom(u32),
    RefusedFrom(u32),
}

/// The levels, the finding's subject, what the file has, and the way out.
fn describe(it: Peculiarity) -> Option<(Levels, &'static str, &'static str, &'static str)> {
    use Levels::{KnownFrom, RefusedFrom};
    const RELINK: &str =
        "link it with the NDK's own flags for the oldest API level that you support";
    const UNTOUCHED: &str = "leave out the tool that strips or rewrites its section headers";
    Some(match it {
        Peculiarity::OnlyGnuHash => (
            KnownFrom(23),
            "gnu-hash",
            "only a GNU hash table",
            "link with -Wl,--hash-style=both",
        ),
        Peculiarity::PackedRelocations => (
            KnownFrom(23),
            "packed-relocations",
            "packed relocations",
            RELINK,
        ),
        Peculiarity::AndroidRelr => (KnownFrom(28), "relr", "RELR relocations", RELINK),
        Peculiarity::Relr => (KnownFrom(30), "relr", "DT_RELR", RELINK),
        Peculiarity::ThreadLocals => (
            KnownFrom(29),
            "elf-tls",
            "ELF thread-local storage",
            "compile with -femulated-tls",
        ),
        Peculiarity::NoHash => (
            RefusedFrom(OLDEST),
            "no-hash",
            "no hash table of its symbols",
            RELINK,
        ),
        Peculiarity::UnusualRelocations => (
            RefusedFrom(OLDEST),
            "relocations",
            "relocations in the form of the other word size",
            RELINK,
        ),
        Peculiarity::CopyRelocation => (
            RefusedFrom(OLDEST),
            "copy-relocation",
            "a copy relocation",
            "compile it with -fPIC",
        ),
        Peculiarity::FixedAddress => (
            RefusedFrom(OLDEST),
            "not-pie",
            "a fixed address",
            "build it with -fPIE -pie",
        ),
        Peculiarity::NoDynamicSection => (
            RefusedFrom(24),
            "section-headers",
            "no section header for .dynamic",
            UNTOUCHED,
        ),
        Peculiarity::DynamicSectionDiffers => (
            RefusedFrom(26),
            "section-headers",
            "a section header for .dynamic that differs from PT_DYNAMIC",
            UNTOUCHED,
        ),
        Peculiarity::NoSectionNames => (
            RefusedFrom(26),
            "section-headers",
            "no table of section names",
            UNTOUCHED,
        ),
        Peculiarity::WritableCode => (
            RefusedFrom(26),
            "writable-code",
            "a segment that is both writable and executable",
            "keep code out of writable sections, and link without -N",
        ),
        _ => return None,
    })
}

pub(crate) fn check(load: &Load, remarks: &mut Remarks) {
    if load.libc != Libc::Bionic {
        return;
    }
    let target = load.target();
    let shipped = |object: usize| matches!(load.origins[object], Origin::Input | Origin::Beside);
    for (object, facts) in load.loaded().filter(|it| shipped(it.0)) {
        let name = load.name(object);
        let mut findings = refusals(name, facts, target);
        let needs = needs(load, object, facts);
        match target.android_api() {
            Some((api, source)) => {
                let unmet = needs.into_iter().filter(|need| need.since > api);
                findings.extend(unmet.map(|need| need.finding(name, api, source)));
                if findings.is_empty() {
                    findings.extend(built_for_later(name, facts, api, source));
                }
            }
            None => {
                let highest = needs.into_iter().max_by_key(|need| need.since);
                let skipped = highest.map(|need| (load.owner(object), need.skipped(name)));
                remarks.skipped.extend(skipped);
            }
        }
        for finding in findings {
            load.blame(object, finding, remarks);
        }
    }
}

/// `dep-missing`, for a library that no Android device would load, whatever its maker has added.
pub(super) fn out_of_reach(load: &Load, link: &Link) -> Option<Finding> {
    let (target, name) = (load.target(), link.name.as_str());
    if load.libc != Libc::Bionic
        || link.request != Request::Needed
        || load.origins[link.from] == Origin::Device
        || target.policy.exception(name).is_some()
    {
        return None;
    }
    let origin = link.outcome.as_ref().ok().map(|&it| load.origins[it]);
    let soname = name.rsplit('/').next()?;
    let in_package = target.packaging == Packaging::Android;
    // A whole app has `lib/ABI`, and a part of one has `jni/ABI` or the like.
    let in_app = in_package && load.root.file.folder().rsplit('/').nth(1) == Some("lib");
    // What the app has loaded is found by its soname, whatever the file's name.
    let is_unsupplied = || in_app && load.inputs.named(load.root, soname).is_none();
    let is_stray_path = name.contains(['/', '\\']) && !android::is_on_device(name);
    let (since, why, help) = match origin {
        Some(Origin::Provided) => return None,
        _ if is_stray_path && (in_package || origin.is_none() && name.starts_with('/')) => (
            PATHS_SINCE,
            "is a path that no device has",
            "give that library a soname with -Wl,-soname, and link to it again",
        ),
        None | Some(Origin::Device) if android::is_private(soname) && is_unsupplied() => (
            PRIVATE_SINCE,
            "is private to Android, and closed to apps",
            "use the NDK's public libraries, or pack a copy of your own",
        ),
        None if name.contains(".so.") && is_unsupplied() => (
            OLDEST,
            "the app lacks, and Android's libraries have no number after .so",
            "link to the NDK's library, or pack one that was built for Android",
        ),
        _ => return None,
    };
    let message = format!("{} needs {name}, which {why}", load.name(link.from));
    let mut finding = Finding::new(Rule::DepMissing, name, message).help(help);
    if since > OLDEST {
        finding = finding.note(format!("the linker refuses it from API level {since}"));
    }
    let is_refused = target.system_api.is_none_or(|api| api >= since);
    is_refused.then(|| finding.severity(Severity::Error))
}

fn refusals(name: &str, facts: &Facts, target: &Target) -> Vec<Finding> {
    let refusal = |&peculiarity: &Peculiarity| {
        let (Levels::RefusedFrom(since), subject, what, help) = describe(peculiarity)? else {
            return None;
        };
        // The kernel maps a program, so the linker never reads its headers.
        if facts.kind == Kind::Program && since > OLDEST {
            return None;
        }
        let from = match since {
            OLDEST => String::new(),
            _ => format!(" from API level {since}"),
        };
        let message = format!("{name} has {what}, which Android refuses{from}");
        let finding = Finding::new(Rule::AbiAndroid, subject, message).help(help);
        // A claim is a floor, and takes in every later level.
        let is_earlier = target.system_api.is_some_and(|api| api < since);
        Some(finding.severity(if is_earlier {
            Severity::Warning
        } else {
            Severity::Error
        }))
    };
    let peculiarities = facts.structure().peculiarities.iter();
    let mut findings: Vec<_> = peculiarities.filter_map(refusal).collect();
    let is_extracted = name.starts_with("lib") && name.ends_with(".so");
    if target.packaging == Packaging::Android && facts.kind == Kind::Library && !is_extracted {
        let message = format!(
            "{name} is not named lib*.so, so Android does not extract it before API level 36"
        );
        let finding = Finding::new(Rule::AbiAndroid, "file-name", message);
        findings.push(
            finding
                .severity(Severity::Warning)
                .help("rename it, and its soname too"),
        );
    }
    findings
}

/// Something in a file that came with an API level.
struct Need {
    since: u32,
    subject: String,
    /// A verb and its object.
    what: String,
    help: &'static str,
}

impl Need {
    fn finding(self, name: &str, api: u32, source: &str) -> Finding {
        let Self { since, what, .. } = &self;
        let message =
            format!("{name} {what}, which came with API level {since}, but {source} is for {api}");
        Finding::new(Rule::AbiAndroid, self.subject, message).help(self.help)
    }

    fn skipped(self, name: &str) -> Skipped {
        let Self { since, what, .. } = self;
        let reason = format!(
            "{name} {what}, which came with API level {since}; name the device's with --system"
        );
        Skipped::new(Rule::AbiAndroid, reason)
    }
}

fn needs(load: &Load, object: usize, facts: &Facts) -> Vec<Need> {
    let peculiarities = facts.structure().peculiarities.iter();
    let format = peculiarities.filter_map(|&it| match describe(it)? {
        (Levels::KnownFrom(since), subject, what, help) => Some(Need {
            since,
            subject: subject.into(),
            what: format!("has {what}"),
            help,
        }),
        _ => None,
    });
    let mut needs: Vec<_> = format.collect();
    for soname in &facts.needed {
        let Some(library) = load.closure.answer(object, soname) else {
            continue;
        };
        let found = &load.closure.objects[library];
        if matches!(found.reason, Reason::Runpath(..)) && found.parent == Some(object) {
            needs.push(Need {
                since: RUNPATH_SINCE,
                subject: "runpath".into(),
                what: format!("finds {soname} through DT_RUNPATH"),
                help: "put both in the app's folder of libraries",
            });
        }
        // A root file system shows what the device has, but an SDK's stubs do not.
        let is_assumed = found.file.is_none() || !load.counts(library);
        let is_androids = is_assumed && !load.target().provided.contains(soname);
        let since = android::library_since(soname).filter(|_| is_androids);
        needs.extend(since.map(|since| Need {
            since,
            subject: soname.clone(),
            what: format!("needs {soname}"),
            help: "open it with dlopen, and go on without it",
        }));
    }
    needs.extend(newest_symbols(facts));
    needs
}

fn newest_symbols(facts: &Facts) -> Option<Need> {
    let imports = facts.symbols.imports();
    let imports = imports.filter(|it| !it.weak && it.version == Some("LIBC"));
    let levels = imports.filter_map(|it| Some((android::symbol_since(it.name)?, it.name)));
    let mut levels: Vec<_> = levels.collect();
    levels.sort_unstable();
    let since = levels.last()?.0;
    let names: Vec<_> = levels
        .iter()
        .filter(|it| it.0 == since)
        .map(|it| it.1)
        .collect();
    Some(Need {
        since,
        subject: names[0].into(),
        what: format!("uses {}", some(&names, 5)),
        help: "build it for the oldest API level that you support",
    })
}

/// The symbols of Android's other libraries have no versions to tell their level by.
fn built_for_later(name: &str, facts: &Facts, api: u32, source: &str) -> Option<Finding> {
    let own = facts.structure().android_api.filter(|&own| own > api)?;
    let message = format!("{name} was built for API level {own}, but {source} is for {api}");
    let finding = Finding::new(Rule::AbiAndroid, "api-level", message)
        .severity(Severity::Warning)
        .note("it may use functions that came later");
    Some(finding.help("build it for the oldest API level that you support"))
}
