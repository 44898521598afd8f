//! What one release asks of a device, and what it offers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use plugsmith_audit::{Family, FileReport, Options, Usage};
use plugsmith_cpu::{Feature, FeatureSet};
use plugsmith_elf::{Facts, Kind, Version};
use plugsmith_input::{BundleClaim, Claim, Entry, Limits, Location, Member};

use crate::{Error, Manifest};

/// No kernel has larger pages, so alignment beyond this changes nothing.
const LARGEST_PAGE: u64 = 64 << 10;

/// The names of the files that something is true of.
pub(super) type Files = BTreeSet<String>;

#[derive(Default)]
pub(super) struct Release {
    pub machines: BTreeMap<String, Needs>,
    /// The architectures of the device code in each library.
    pub gpus: BTreeMap<String, BTreeSet<String>>,
    /// The platform tags, if it is a wheel.
    pub tags: BTreeSet<String>,
}

/// What the files for one machine need.
#[derive(Default)]
pub(super) struct Needs {
    pub required: BTreeMap<Feature, Files>,
    pub unproven: BTreeMap<Feature, Files>,
    /// The newest symbol version of each family that the device must have.
    pub versions: BTreeMap<String, (Version, Files)>,
    /// The libraries that the device must have.
    pub dependencies: BTreeMap<String, Files>,
    /// The libraries that it brings, without versions or hashes in their names.
    pub libraries: BTreeMap<String, BTreeSet<String>>,
    /// The largest page that all files load with.
    pub page_size: Option<(u64, Files)>,
    pub executable_stack: Files,
    /// In a bundle, each plugin's variants and the features that the lowest asks for.
    pub plugins: BTreeMap<String, (BTreeSet<String>, FeatureSet)>,
}

struct Binary {
    name: String,
    claim: Claim,
    host: Option<Host>,
    gpus: Vec<String>,
}

struct Host {
    facts: Arc<Facts>,
    required: FeatureSet,
    unproven: FeatureSet,
}

impl Release {
    /// Also says whether the release is a lone file.
    pub fn read(path: &Path) -> Result<(Self, bool), Error> {
        // The audit's verdicts, so that `diff` and `check` never disagree. It also refuses an
        // input that is damaged or empty.
        let options = Options {
            families: vec![Family::Isa],
            ..Options::default()
        };
        let report = plugsmith_audit::check(&[path.to_owned()], &options)?;
        let audited: BTreeMap<_, _> = report
            .files
            .iter()
            .map(|file| ((&*file.path, file.member.as_deref()), file))
            .collect();
        let input = plugsmith_input::read(path, &Limits::default(), |member| {
            let Location {
                file,
                member: within,
            } = member.location;
            examine(
                member,
                audited
                    .get(&(&*file.to_string_lossy(), within.as_deref()))
                    .copied(),
            )
        })?;
        // A library is also provided under the names of the links to it.
        let mut provided = BTreeSet::new();
        for container in input.containers() {
            for name in container.entries.keys() {
                if let Some((_, Entry::Binary(_))) = container.resolve(name) {
                    provided.insert(name.rsplit('/').next().unwrap_or(name));
                }
            }
        }
        let binaries = input.binaries();
        provided.extend(
            binaries
                .iter()
                .filter_map(|binary| binary.host.as_ref()?.facts.soname.as_deref()),
        );
        let mut release = Self::default();
        let mut bundles: Vec<&Arc<BundleClaim>> = Vec::new();
        for binary in binaries {
            match &binary.claim {
                Claim::Wheel(tags) => release.tags.extend(tags.iter().cloned()),
                Claim::Bundle(bundle) if !bundles.iter().any(|seen| Arc::ptr_eq(seen, bundle)) => {
                    bundles.push(bundle)
                }
                _ => {}
            }
            release.add(binary, &provided);
        }
        for bundle in bundles {
            release.add_bundle(&Manifest::parse(bundle.manifest.to_string().as_bytes())?);
        }
        Ok((release, input.format == plugsmith_input::Format::File))
    }

    fn add(&mut self, binary: &Binary, provided: &BTreeSet<&str>) {
        let name = &binary.name;
        if !binary.gpus.is_empty() {
            self.gpus
                .entry(unversioned_name(name))
                .or_default()
                .extend(binary.gpus.iter().cloned());
        }
        let Some(Host {
            facts,
            required,
            unproven,
        }) = &binary.host
        else {
            return;
        };
        let needs = self.machines.entry(facts.machine.to_string()).or_default();
        for (features, files) in [
            (required, &mut needs.required),
            (unproven, &mut needs.unproven),
        ] {
            for feature in features.iter() {
                files.entry(feature).or_default().insert(name.clone());
            }
        }
        let is_device = |library: &str| !provided.contains(library);
        for library in facts.needed.iter().filter(|library| is_device(library)) {
            needs
                .dependencies
                .entry(library.clone())
                .or_default()
                .insert(name.clone());
        }
        for note in facts
            .dlopen
            .iter()
            .filter(|note| note.priority == plugsmith_elf::Priority::Required)
        {
            if note.sonames.iter().all(|library| is_device(library)) {
                needs
                    .dependencies
                    .entry(note.sonames.join(" or "))
                    .or_default()
                    .insert(name.clone());
            }
        }
        let versions = facts
            .version_needs
            .iter()
            .filter(|need| !need.weak && is_device(&need.library));
        for (family, version) in versions.filter_map(|need| Version::of_symbol(&need.version)) {
            let newest = needs
                .versions
                .entry(family.to_owned())
                .or_insert((version, Files::new()));
            extreme(newest, version, version > newest.0, name);
        }
        if let Some(page) = facts.page_size().map(|page| page.min(LARGEST_PAGE)) {
            let smallest = needs.page_size.get_or_insert((page, Files::new()));
            extreme(smallest, page, page < smallest.0, name);
        }
        if facts.kind == Kind::Library {
            if facts.stack == plugsmith_elf::Stack::Executable {
                needs.executable_stack.insert(name.clone());
            }
            // A version is exported as a symbol of its own name.
            let exports = facts
                .symbols
                .exports()
                .filter(|symbol| symbol.version != Some(symbol.name));
            let library = needs.libraries.entry(unversioned_name(name)).or_default();
            library.extend(exports.map(|symbol| symbol.name.to_owned()));
        }
    }

    fn add_bundle(&mut self, manifest: &Manifest) {
        let Some(arch) = manifest.arch() else { return };
        let needs = self.machines.entry(arch.to_string()).or_default();
        for plugin in &manifest.plugins {
            let requires: FeatureSet = plugin
                .requires
                .iter()
                .filter_map(|name| Feature::parse(arch, name))
                .collect();
            let (variants, floor) = needs
                .plugins
                .entry(plugin.name.clone())
                .or_insert((BTreeSet::new(), requires));
            variants.insert(plugin.variant.clone());
            if requires.len() < floor.len() {
                *floor = requires;
            }
            for need in plugin
                .dlopen
                .iter()
                .filter(|need| need.path.is_none() && !need.optional)
            {
                needs
                    .dependencies
                    .entry(need.soname.clone())
                    .or_default()
                    .insert(plugin.name.clone());
            }
        }
    }

    /// Gives a lone library another name.
    pub fn rename(&mut self, name: &str) {
        fn rename<T>(map: &mut BTreeMap<String, T>, name: &str) {
            *map = std::mem::take(map)
                .into_values()
                .map(|value| (name.to_owned(), value))
                .collect();
        }
        rename(&mut self.gpus, name);
        self.machines
            .values_mut()
            .for_each(|needs| rename(&mut needs.libraries, name));
    }
}

/// Keeps the most extreme value, and the files that have it.
fn extreme<T: PartialEq>(so_far: &mut (T, Files), value: T, is_beyond: bool, file: &str) {
    if is_beyond {
        *so_far = (value, Files::from([file.to_owned()]));
    } else if value == so_far.0 {
        so_far.1.insert(file.to_owned());
    }
}

fn examine(member: &Member<'_>, audited: Option<&FileReport>) -> Binary {
    let host = audited.and_then(|audited| {
        let facts = audited
            .facts
            .clone()
            .filter(|facts| !facts.machine.is_coprocessor())?;
        let arch = facts.machine.arch().filter(|_| !is_chosen_by_cpu(member));
        let features = |wanted: Usage| {
            let named = audited.isa.iter().filter(|(_, usage)| **usage == wanted);
            named
                .filter_map(|(name, _)| Feature::parse(arch?, name))
                .collect()
        };
        Some(Host {
            required: features(Usage::Required),
            unproven: features(Usage::Unproven),
            facts,
        })
    });
    Binary {
        name: member
            .path
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned(),
        claim: member.claim.clone(),
        host,
        gpus: plugsmith_gpu::read(member.bytes).served(),
    }
}

/// A bundle's variants are held to the manifest, and glibc's `glibc-hwcaps` folders to their names.
fn is_chosen_by_cpu(member: &Member<'_>) -> bool {
    let in_variant = match member.claim {
        Claim::Bundle(bundle) => {
            let within = member.path.strip_prefix(&bundle.root).unwrap_or_default();
            within.trim_start_matches('/').starts_with("plugins/")
        }
        _ => false,
    };
    in_variant
        || member
            .path
            .split('/')
            .any(|folder| folder == "glibc-hwcaps")
}

/// A library's name without what changes from release to release: `libarrow.so.2200`,
/// `libgomp-a34b3233.so.1`, `libfoo-1.2.so` and `lib.cpython-312-aarch64-linux-gnu.so` lose their ends.
pub(super) fn unversioned_name(name: &str) -> String {
    let Some((stem, _)) = name.split_once(".so") else {
        return name.to_owned();
    };
    let mut stem = stem.split(".cpython-").next().unwrap_or(stem);
    while let Some((rest, last)) = stem.rsplit_once(['-', '.']) {
        let is_hash = last.len() == 8 && last.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hash && !last.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        }
        stem = rest;
    }
    format!("{stem}.so")
}
