//! Compares what two releases need of one machine.

use std::collections::{BTreeMap, BTreeSet};

use plugsmith_cpu::{Arch, Feature, FeatureSet, devices_lacking, lowest_level};

use super::release::{Files, Needs};
use super::{Change, Effect, Topic};

/// glibc is one package in several files, and has moved functions between them.
const GLIBC: [&str; 8] = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
    "libanl.so.1",
];

#[derive(Default)]
pub(super) struct Changes {
    pub list: Vec<Change>,
    pub arch: Option<String>,
}

impl Changes {
    pub(super) fn push<'a>(
        &mut self,
        effect: Effect,
        topic: Topic,
        subject: &str,
        message: String,
        names: impl IntoIterator<Item = &'a String>,
    ) {
        self.list.push(Change {
            effect,
            topic,
            arch: self.arch.clone(),
            subject: subject.to_owned(),
            message,
            names: names.into_iter().cloned().collect(),
        });
    }

    pub(super) fn machine(&mut self, machine: &str, old: &Needs, new: &Needs) {
        if let Some(arch) = Arch::parse(machine) {
            self.cpu(arch, old, new);
        }
        self.versions(old, new);
        self.dependencies(old, new);
        self.abi(machine, old, new);
        self.contents(old, new);
    }

    fn cpu(&mut self, arch: Arch, old: &Needs, new: &Needs) {
        let keys = |map: &BTreeMap<Feature, Files>| map.keys().copied().collect::<FeatureSet>();
        // A bundle's plugins each have a floor; what all of them ask for is the bundle's.
        let floor = |needs: &Needs| {
            let common = needs
                .plugins
                .values()
                .map(|(_, floor)| *floor)
                .reduce(|a, b| a & b);
            keys(&needs.required) | common.unwrap_or_default()
        };
        let (before, after) = (floor(old), floor(new));
        let files = |needs: &Needs, features: FeatureSet| -> Files {
            features
                .iter()
                .filter_map(|feature| needs.required.get(&feature))
                .flatten()
                .cloned()
                .collect()
        };
        let (gained, lost) = (after - before.closure(), before - after.closure());
        self.floor(
            arch,
            "",
            before,
            after,
            [files(new, gained), files(old, lost)],
        );
        for (name, old, new) in paired(&old.plugins, &new.plugins) {
            if let (Some((_, old)), Some((_, new))) = (old, new)
                && (*new - old.closure(), *old - new.closure()) != (gained, lost)
            {
                self.floor(arch, &format!("{name} "), *old, *new, Default::default());
            }
        }
        for feature in
            (keys(&new.unproven) - keys(&old.unproven) - (before | after).closure()).iter()
        {
            let message = format!("now uses `{feature}` with no check that could be found");
            self.push(
                Effect::Neutral,
                Topic::Cpu,
                feature.name(),
                message,
                &new.unproven[&feature],
            );
        }
    }

    fn floor(
        &mut self,
        arch: Arch,
        who: &str,
        old: FeatureSet,
        new: FeatureSet,
        [gainers, losers]: [Files; 2],
    ) {
        let levels = format!(
            "lowest level {}, was {}",
            lowest_level(arch, new),
            lowest_level(arch, old)
        );
        let names = |features: FeatureSet| join(features.iter().map(|feature| feature.name()));
        let (gained, lost) = (new - old.closure(), old - new.closure());
        if !gained.is_empty() {
            let mut message = format!("{who}now requires {}; {levels}", names(gained));
            let (mut devices, before) = (devices_lacking(arch, new), devices_lacking(arch, old));
            devices.retain(|device| !before.contains(device));
            if !devices.is_empty() {
                message += &format!("; no longer runs on {}", join(devices.iter().take(3)));
            }
            self.push(
                Effect::Raises,
                Topic::Cpu,
                &names(gained),
                message,
                &gainers,
            );
        }
        if !lost.is_empty() {
            let message = format!("{who}no longer requires {}; {levels}", names(lost));
            self.push(Effect::Lowers, Topic::Cpu, &names(lost), message, &losers);
        }
    }

    fn versions(&mut self, old: &Needs, new: &Needs) {
        for (family, old, new) in paired(&old.versions, &new.versions) {
            let (effect, message, files) = match (old, new) {
                (Some((old, _)), Some((new, files))) if old != new => {
                    let effect = if new > old {
                        Effect::Raises
                    } else {
                        Effect::Lowers
                    };
                    (
                        effect,
                        format!("needs {family}_{new}, was {family}_{old}"),
                        files,
                    )
                }
                (None, Some((new, files))) => {
                    (Effect::Raises, format!("now needs {family}_{new}"), files)
                }
                (Some((old, files)), None) => (
                    Effect::Lowers,
                    format!("no longer needs {family}_{old}"),
                    files,
                ),
                _ => continue,
            };
            self.push(effect, Topic::Version, family, message, files);
        }
    }

    fn dependencies(&mut self, old: &Needs, new: &Needs) {
        let is_glibc = |soname: &str| GLIBC.contains(&soname) || soname.starts_with("ld-linux");
        for (soname, old, new) in paired(&old.dependencies, &new.dependencies) {
            let (effect, message, files) = match (old, new) {
                (None, Some(files)) => (
                    Effect::Raises,
                    format!("now needs {soname} on the device"),
                    files,
                ),
                (Some(files), None) => (
                    Effect::Lowers,
                    format!("no longer needs {soname} on the device"),
                    files,
                ),
                _ => continue,
            };
            let effect = if is_glibc(soname) {
                Effect::Neutral
            } else {
                effect
            };
            self.push(effect, Topic::Dependency, soname, message, files);
        }
    }

    fn abi(&mut self, machine: &str, old: &Needs, new: &Needs) {
        if let (Some((old, _)), Some((new, files))) = (&old.page_size, &new.page_size)
            && old != new
        {
            let effect = match machine {
                // Only Arm and POWER kernels come with other pages than 4 KiB.
                "aarch64" | "ppc64le" | "ppc64" if new < old => Effect::Raises,
                "aarch64" | "ppc64le" | "ppc64" => Effect::Lowers,
                _ => Effect::Neutral,
            };
            let message = format!(
                "loads with pages of up to {} KiB, was {} KiB",
                new >> 10,
                old >> 10
            );
            self.push(
                effect,
                Topic::Abi,
                "page-size",
                message,
                files.iter().filter(|_| new < old),
            );
        }
        let (old, new) = (&old.executable_stack, &new.executable_stack);
        if old.is_empty() && !new.is_empty() {
            let message = "now asks for an executable stack, which glibc 2.41 refuses in dlopen";
            self.push(
                Effect::Raises,
                Topic::Abi,
                "execstack",
                message.to_owned(),
                new,
            );
        } else if !old.is_empty() && new.is_empty() {
            let message = "no longer asks for an executable stack";
            self.push(
                Effect::Lowers,
                Topic::Abi,
                "execstack",
                message.to_owned(),
                old,
            );
        }
    }

    fn contents(&mut self, old: &Needs, new: &Needs) {
        for (name, old, new) in paired(&old.plugins, &new.plugins) {
            let message = match (old, new) {
                (Some((old, _)), Some((new, _))) if old == new => continue,
                (Some((old, _)), Some((new, _))) => {
                    format!("has {name} for {}, was for {}", join(new), join(old))
                }
                (Some(_), None) => format!("no longer has the plugin {name}"),
                _ => format!("now has the plugin {name}"),
            };
            self.push(Effect::Neutral, Topic::Contents, name, message, []);
        }
        for (name, old, new) in paired(&old.libraries, &new.libraries) {
            let (Some(old), Some(new)) = (old, new) else {
                let verb = if new.is_some() {
                    "now holds"
                } else {
                    "no longer holds"
                };
                self.push(
                    Effect::Neutral,
                    Topic::Contents,
                    name,
                    format!("{verb} {name}"),
                    [],
                );
                continue;
            };
            for (verb, symbols) in [("no longer exports", old - new), ("now exports", new - old)] {
                let message = match symbols.len() {
                    0 => continue,
                    1 => format!("{name} {verb} 1 symbol"),
                    count => format!("{name} {verb} {count} symbols"),
                };
                self.push(Effect::Neutral, Topic::Exports, name, message, &symbols);
            }
        }
    }

    /// A library that both releases have is compared with itself; one that has gone, or is new,
    /// with all of the other release.
    pub(super) fn gpus(
        &mut self,
        old: &BTreeMap<String, BTreeSet<String>>,
        new: &BTreeMap<String, BTreeSet<String>>,
    ) {
        for (effect, verb, from, to) in [
            (Effect::Raises, "no longer runs on", old, new),
            (Effect::Lowers, "now runs on", new, old),
        ] {
            let all: Vec<String> = to.values().flatten().cloned().collect();
            let mut dropped: BTreeMap<String, Files> = BTreeMap::new();
            for (name, served) in from {
                let served: Vec<String> = served.iter().cloned().collect();
                let other = to
                    .get(name)
                    .map_or(all.clone(), |other| other.iter().cloned().collect());
                for gpu in plugsmith_gpu::dropped(&served, &other) {
                    dropped
                        .entry(gpu.to_string())
                        .or_default()
                        .insert(name.clone());
                }
            }
            for (gpu, files) in dropped {
                self.push(effect, Topic::Gpu, &gpu, format!("{verb} {gpu}"), &files);
            }
        }
        for (name, old, new) in paired(old, new) {
            if let (Some(old), Some(new)) = (old, new)
                && old != new
            {
                let message = format!(
                    "{name} has device code for {}, was for {}",
                    join(new),
                    join(old)
                );
                self.push(Effect::Neutral, Topic::Gpu, name, message, []);
            }
        }
    }
}

/// Every key of either map, with its value in each.
pub(super) fn paired<'a, V>(
    old: &'a BTreeMap<String, V>,
    new: &'a BTreeMap<String, V>,
) -> impl Iterator<Item = (&'a String, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    keys.into_iter()
        .map(|key| (key, old.get(key), new.get(key)))
}

pub(super) fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: Vec<String> = words
        .into_iter()
        .map(|word| word.as_ref().to_owned())
        .collect();
    words.join(", ")
}
