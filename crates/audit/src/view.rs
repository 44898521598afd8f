//! The file system that the simulated loader sees from one container.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugsmith_elf::loader::{Entry, FileSystem, Host, Loader, Place, Platform, Root};
use plugsmith_elf::{Dlopen, Facts, FloatAbi, Machine, Priority};
use plugsmith_gpu::Gpu;
use plugsmith_input::{CONTAINER_MARK, Container, Entry as Stored};

use crate::binary::{Examined, File};
use crate::claim::System;
use crate::session::Session;
use crate::target::{Packaging, Target};
use crate::{Libc, Treatment, policy};

pub(crate) type Tree = Container<Examined>;

pub(crate) fn files(tree: &Tree) -> impl Iterator<Item = &File> {
    tree.entries.values().filter_map(|entry| match entry {
        Stored::Binary(Examined::File(file)) => Some(&**file),
        _ => None,
    })
}

type ByName<'a> = &'a dyn Fn(&str) -> Option<Place>;

/// A container, as part of one of the loader's trees.
#[derive(Clone)]
pub(crate) struct Layer<'a> {
    pub tree: &'a Tree,
    /// The folder in it that stands at the top.
    pub top: &'a str,
}

impl Layer<'_> {
    fn path(&self, place: &Place) -> String {
        format!("{}{}", self.top, place.path)
    }
}

/// What is known of a root file system.
pub(crate) struct RootFs {
    /// Those whose C library it has.
    pub systems: Vec<System>,
    pub is_container: bool,
    /// Where its loader lies, if no C library is in a usual folder. Nix installs both elsewhere.
    pub loader_folder: Option<Place>,
}

pub(crate) struct View<'a> {
    pub session: &'a Session<'a>,
    /// The device's files, unless the input is a system of its own.
    pub sysroot: Option<&'a Path>,
    pub root: Option<&'a RootFs>,
    /// What lies in [`Root::Artifact`].
    pub artifact: Vec<Layer<'a>>,
    /// What lies in [`Root::Device`], above the sysroot.
    pub installed: Vec<Layer<'a>>,
    /// The libraries that may be taken by name alone.
    pub strays: Option<ByName<'a>>,
    /// The file being loaded and its C library, for what a device is expected to have.
    pub target: Option<(&'a Target, Libc)>,
    /// The device's libraries are all known, from a sysroot, a profile or the input itself.
    pub complete: bool,
}

impl<'a> View<'a> {
    pub fn of_device(session: &'a Session) -> Self {
        let profile = session.options.device.profile.as_ref();
        Self {
            session,
            sysroot: session.sysroot.as_deref(),
            root: None,
            artifact: Vec::new(),
            installed: Vec::new(),
            strays: None,
            target: None,
            complete: session.sysroot.is_some()
                || profile.is_some_and(|profile| profile.libraries.is_some()),
        }
    }

    /// The platform of a file's target, with the C library that it has here.
    pub fn platform(&self, target: &Target, facts: &Facts) -> Platform {
        let mut platform = target.platform(facts);
        platform.libc = self.target.map_or(platform.libc, |(_, libc)| libc);
        platform
    }

    /// The `LD_LIBRARY_PATH` of the container image that is the input or the sysroot.
    pub fn library_path(&self) -> Vec<Place> {
        let text = self.text(CONTAINER_MARK).unwrap_or_default();
        let folders = text.split([':', ';']).filter(|it| it.starts_with('/'));
        folders.map(|it| Place::new(Root::Device, it)).collect()
    }

    /// Whether a container's runtime brings this library from the device.
    fn is_mounted(&self, name: &str) -> bool {
        self.root.is_some_and(|root| root.is_container) && policy::is_nvidias(name)
    }

    /// Whether a library is certainly absent if it is not found.
    pub fn would_see(&self, name: &str) -> bool {
        match self.is_mounted(name) {
            true => View::of_device(self.session).complete,
            false => self.complete,
        }
    }

    /// The file that a process gets for a name if it has no run path.
    pub fn by_default(&self, platform: Platform, name: &str) -> Option<Arc<Facts>> {
        let loader = Loader::new(self, platform, &[]);
        let (place, libc) = loader.c_library()?;
        let wanted = [Dlopen {
            sonames: vec![name.to_owned()],
            priority: Priority::Required,
            description: None,
        }];
        let closure = loader.load(&place, &libc, &Host::default(), &wanted);
        closure.objects[closure.answer(0, name)?].facts().cloned()
    }

    /// Whether the device has a driver to mount, as far as anything but a profile tells.
    fn has_driver(&self, target: &Target, name: &str) -> bool {
        let (session, device) = (self.session, &self.session.options.device);
        if session.sysroot.is_none() {
            let mut gpus =
                (device.gpus.iter()).chain(device.profile.iter().flat_map(|it| &it.gpus));
            return target.packaging == Packaging::Bundle
                || gpus.any(|it| matches!(it, Gpu::Nvidia(_)));
        }
        let mut platforms = session.installed.iter().filter_map(|system| {
            Some(Platform {
                libc: system.libc?,
                machine: system.machine?,
                float_abi: system.float_abi,
                hwcaps: Vec::new(),
            })
        });
        platforms.any(|it| View::of_device(session).by_default(it, name).is_some())
    }

    /// The folder on this machine at which a place's path starts.
    fn top(&self, place: &Place) -> Option<&Path> {
        let sysroot = self.sysroot;
        match place.root {
            Root::Device => sysroot,
            // A run path that climbs all the way up would find this machine's own libraries.
            Root::Host => Some(Path::new("/"))
                .filter(|&top| sysroot == Some(top) || !climbs_to(0, &place.path)),
            Root::Artifact => None,
        }
    }

    /// The file on this machine, if it lies in no container.
    pub fn on_disk(&self, place: &Place) -> Option<PathBuf> {
        self.session.disk.resolve(self.top(place)?, &place.path)
    }

    fn layers(&self, place: &Place) -> &[Layer<'a>] {
        match place.root {
            Root::Device => &self.installed,
            // A container takes `..` at its top to be the top again. Here it leads to the unknown.
            Root::Artifact if !leaves(&place.path) => &self.artifact,
            _ => &[],
        }
    }

    fn stored(&self, place: &Place) -> Option<&'a Stored<Examined>> {
        self.layers(place)
            .iter()
            .find_map(|layer| Some(layer.tree.resolve(&layer.path(place))?.1))
    }
}

/// Whether a path climbs above the top of its tree.
pub(crate) fn leaves(path: &str) -> bool {
    climbs_to(-1, path)
}

fn climbs_to(level: isize, path: &str) -> bool {
    let mut depth = 0;
    path.split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .any(|part| {
            depth += if part == ".." { -1 } else { 1 };
            depth <= level
        })
}

impl FileSystem for View<'_> {
    fn open(&self, file: &Place) -> Entry {
        let unusable = |why: &str| Entry::Unusable(why.to_owned());
        match self.stored(file) {
            Some(Stored::Binary(Examined::File(found))) => found
                .facts
                .clone()
                .map_or_else(|| unusable("it is not an ELF file"), Entry::Elf),
            Some(Stored::Skipped(why)) => unusable(&format!("it is {why}")),
            Some(Stored::Binary(Examined::Ignored(why))) => unusable(why),
            Some(Stored::Damaged(why) | Stored::Binary(Examined::Damaged(why))) => unusable(why),
            Some(_) => unusable("it is not an ELF file"),
            None => {
                // A package's link may lead into the sysroot.
                let linked = self.layers(file).iter().find_map(|layer| {
                    let path = layer.path(file);
                    matches!(
                        layer.tree.entries.get(path.trim_start_matches('/')),
                        Some(Stored::Symlink(_))
                    )
                    .then(|| layer.tree.canonical(&path))?
                });
                let path = linked.as_deref().unwrap_or(&file.path);
                self.top(file)
                    .map_or(Entry::Absent, |top| self.session.disk.open(top, path))
            }
        }
    }

    fn is_folder(&self, folder: &Place) -> bool {
        self.layers(folder)
            .iter()
            .any(|layer| layer.tree.is_folder(&layer.path(folder)))
            || self
                .top(folder)
                .is_some_and(|top| self.session.disk.is_folder(top, &folder.path))
    }

    fn text(&self, path: &str) -> Option<String> {
        if let Some(Stored::LoaderConfig(text)) = self.stored(&Place::new(Root::Device, path)) {
            return Some(text.clone());
        }
        let text = self
            .sysroot
            .and_then(|top| self.session.disk.text(top, path));
        // A package adds to ld.so.conf.d, and relies on the device to have the file that reads it.
        let assumed = !self.complete && path == "/etc/ld.so.conf";
        text.or_else(|| assumed.then(|| "include ld.so.conf.d/*.conf\n/usr/local/lib".to_owned()))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let mut names = self
            .sysroot
            .map(|top| self.session.disk.list(top, folder))
            .unwrap_or_default();
        for layer in &self.installed {
            let Some(prefix) = layer.tree.canonical(folder).map(|folder| folder + "/") else {
                continue;
            };
            let below = layer
                .tree
                .entries
                .range(prefix.clone()..)
                .map_while(|(path, _)| path.strip_prefix(&prefix));
            names.extend(below.filter(|name| !name.contains('/')).map(str::to_owned));
        }
        names
    }

    fn has_unseen(&self, name: &str) -> bool {
        let Some((target, libc)) = self.target else {
            return false;
        };
        let options = self.session.options;
        let profiled = options
            .device
            .profile
            .as_ref()
            .and_then(|profile| profile.libraries.as_ref());
        if self.root.is_some() {
            let is_listed = profiled.map(|libraries| libraries.contains_key(name));
            return self.is_mounted(name)
                && is_listed.unwrap_or_else(|| self.has_driver(target, name));
        }
        // A program names its loader by a path. Any other path holds only where it is seen to.
        let (is_path, soname) = name
            .rsplit_once('/')
            .map_or((false, name), |(_, file)| (true, file));
        let is_loader = is_path
            && ["ld-", "ld.", "ld64.", "linker"]
                .iter()
                .any(|stem| soname.starts_with(stem));
        if let Some(libraries) = profiled {
            let listed = libraries
                .get(soname)
                .is_some_and(|library| !is_path || library.path.as_deref() == Some(name));
            return listed || is_loader || libc != Libc::Glibc && name == "libc.so";
        }
        // An SDK need not hold the drivers, but has the C and C++ libraries if its device does.
        // Android's is a set of stubs, which may be made for one plugin.
        let in_any_sdk = libc != Libc::Bionic
            && policy::is_system_library(soname, libc)
            && target.policy.exception(soname).is_none();
        if self.complete && (!options.bundle || in_any_sdk && !is_path) {
            return false;
        }
        match target.policy.treatment(soname, libc) {
            _ if is_path => is_loader,
            Treatment::Expect => true,
            Treatment::Forbid => target.packaging == Packaging::Bundle,
            Treatment::Bundle
                if !options.bundle && target.named.is_some_and(|it| it.has(soname)) =>
            {
                true
            }
            Treatment::Bundle if target.manylinux => policy::manylinux_has(soname),
            // The one library that a musllinux tag adds (PEP 656).
            Treatment::Bundle => {
                target.packaging == Packaging::Wheel && libc == Libc::Musl && soname == "libz.so.1"
            }
        }
    }

    fn stray(&self, soname: &str) -> Option<Place> {
        self.strays?(soname)
    }
}

/// The systems whose C library lies where their loader would look.
pub(crate) fn survey(view: &View, source: &str) -> Vec<System> {
    let mut systems = Vec::new();
    for machine in Machine::hosts() {
        let is_arm = machine.arch() == Some(plugsmith_cpu::Arch::Arm);
        let float_abis: &[_] = if is_arm {
            &[Some(FloatAbi::Hard), Some(FloatAbi::Soft)]
        } else {
            &[None]
        };
        for libc in [Libc::Glibc, Libc::Bionic, Libc::Musl] {
            for &float_abi in float_abis {
                let platform = Platform {
                    libc,
                    machine,
                    float_abi,
                    hwcaps: Vec::new(),
                };
                let Some((_, facts)) = Loader::new(view, platform, &[]).c_library() else {
                    continue;
                };
                systems.push(System {
                    source: source.to_owned(),
                    machine: Some(machine),
                    float_abi: facts.float_abi,
                    libc: Some(libc),
                    glibc: facts.newest_defined("GLIBC"),
                    ..System::default()
                });
            }
        }
    }
    systems
}
