//! Loads a library on an emulated CPU, to see whether its constructors survive there.
//!
//! The host is a few bytes of our own that name the library as `DT_NEEDED`. The root file
//! system's loader does the rest.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use plugsmith_cpu::{Arch, Cpu, FeatureSet};
use plugsmith_os::At;
use plugsmith_toolchains::{Emulator, Setup, Target};

use crate::fault::{self, Fault};
use crate::folder::Folder;
use crate::model::{Model, Models, reported};
use crate::watchdog::{End, Finished, watch};
use crate::{Result, image};

/// A library to load, and the device to stand in for.
#[derive(Clone, Debug)]
pub struct Question<'a> {
    /// Its file.
    pub library: &'a Path,
    /// The files of the libraries that it needs, by soname. Others are sought in the root.
    pub dependencies: &'a [(String, PathBuf)],
    /// The device's CPU.
    pub device: &'a Cpu,
    /// The features that it is known to need.
    pub required: FeatureSet,
    /// Every feature that it uses.
    pub used: FeatureSet,
}

/// What came of loading a library.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The emulated CPU.
    pub model: Model,
    /// The features that the library uses and that neither the device nor the model has.
    pub lacks: FeatureSet,
    /// The libraries that were nowhere to be found, and for which empty ones were loaded.
    pub stand_ins: Vec<String>,
    /// How it ended.
    pub outcome: Outcome,
}

/// How the loading of a library ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// Every constructor returned.
    Loaded,
    /// The process died, for want of something that the device lacks too.
    Died {
        /// Such as "crashed with SIGILL".
        how: String,
        /// The illegal instruction, if that is what it was.
        fault: Option<Fault>,
        /// A stronger model on which the library loads, if there is one.
        loads_on: Option<String>,
    },
    /// Nothing was learned, and why.
    Inconclusive(String),
}

/// qemu-user and a glibc root file system, for one architecture.
#[derive(Debug)]
pub struct Loader {
    models: Models,
    root: PathBuf,
    folders: Vec<PathBuf>,
    interpreter: PathBuf,
    limit: Duration,
}

/// Debian's name for an architecture's library folder, and glibc's for its loader.
fn names(arch: Arch) -> (&'static str, &'static str) {
    match arch {
        Arch::Aarch64 => ("aarch64-linux-gnu", "ld-linux-aarch64.so.1"),
        Arch::X86_64 => ("x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
        Arch::Arm => ("arm-linux-gnueabihf", "ld-linux-armhf.so.3"),
        Arch::Riscv64 => ("riscv64-linux-gnu", "ld-linux-riscv64-lp64d.so.1"),
    }
}

/// Follows the links of a file as the device would: an absolute one starts at its root.
fn follow(root: &Path, mut path: PathBuf) -> Option<PathBuf> {
    for _ in 0..40 {
        let Ok(target) = path.read_link() else {
            return path.is_file().then_some(path);
        };
        path = match target.strip_prefix("/") {
            Ok(inside) => root.join(inside),
            Err(_) => path.parent()?.join(target),
        };
    }
    None
}

/// A C library for `target`, without a compiler where one can be had alone.
fn any_root(target: &Target, setup: &Setup) -> plugsmith_toolchains::Result<Emulator> {
    let installed = Path::new("/usr").join(names(target.arch()).0);
    if target.is_host() {
        Emulator::new(target, &[], setup)
    } else if installed.join("lib/libc.so.6").exists() {
        Emulator::with_root(target, &installed, setup)
    } else {
        Emulator::new(target, &["libstdc++6".into()], setup)
            .or_else(|_| Emulator::new(target, &[], setup))
    }
}

impl Loader {
    /// A loader in `sysroot`, or with Debian's C library. Each load may take as long as `limit`.
    pub fn new(arch: Arch, sysroot: Option<&Path>, limit: Duration, setup: &Setup) -> Result<Self> {
        let target = Target::linux(arch);
        let emulator = match sysroot {
            Some(root) => Emulator::with_root(&target, root, setup)?,
            None => any_root(&target, setup)?,
        };
        let root = emulator.root();
        let root = root.canonicalize().at("read", root)?;
        let (multiarch, loader) = names(arch);
        let multiarch = ["lib", "usr/lib"].map(|lib| root.join(lib).join(multiarch));
        let plain = ["lib64", "usr/lib64", "lib", "usr/lib"].map(|lib| root.join(lib));
        let folders: Vec<_> = multiarch.into_iter().chain(plain).collect();
        let mut found = folders.iter().filter_map(|f| follow(&root, f.join(loader)));
        let interpreter = found
            .next()
            .ok_or(std::io::ErrorKind::NotFound.into())
            .at("find glibc's loader", root.join("lib").join(loader))?;
        Ok(Self {
            models: Models::new(emulator.qemu(), arch)?,
            root,
            folders,
            interpreter,
            limit,
        })
    }

    /// Loads a library on the model nearest to the device. `None` if no model has the features
    /// that the library requires and the device has.
    pub fn load(&self, question: &Question) -> Result<Option<Trial>> {
        let has = question.device.features();
        let lacking = reported(question.used - has);
        let closest = self
            .models
            .closest(question.device, question.required & has, lacking)?;
        let Some(model) = closest else {
            return Ok(None);
        };
        let mut attempt = Attempt::new(self, question)?;
        let outcome = attempt.conclude(&model, question.device)?;
        Ok(Some(Trial {
            stand_ins: attempt.stand_ins,
            lacks: lacking - model.features,
            model,
            outcome,
        }))
    }
}

/// One library, with a folder that holds its host and links to its dependencies.
struct Attempt<'a> {
    loader: &'a Loader,
    library: PathBuf,
    folder: Folder,
    stand_ins: Vec<String>,
}

fn has_loaded(finished: &Finished) -> bool {
    finished.end == End::Exited(image::REACHED_END)
}

fn describe(finished: &Finished) -> String {
    // The loader warns of each stand-in that has no symbol versions.
    match finished
        .last_message()
        .filter(|words| !words.contains("/host: "))
    {
        Some(words) => format!("{} ({words:.300})", finished.end),
        None => finished.end.to_string(),
    }
}

impl<'a> Attempt<'a> {
    fn new(loader: &'a Loader, question: &Question) -> Result<Self> {
        let absolute = |path: &Path| std::path::absolute(path).at("read", path);
        let folder = Folder::new()?;
        let links = folder.path().join("lib");
        std::fs::create_dir(&links).at("write", &links)?;
        for (soname, file) in question.dependencies {
            if !soname.contains('/') {
                // The first of two that share a name is the one that the loader would take.
                let _ = symlink(absolute(file)?, links.join(soname));
            }
        }
        let library = absolute(question.library)?;
        let beside = folder.path().join("beside");
        symlink(library.parent().unwrap_or(&library), &beside).at("write", beside)?;
        Ok(Self {
            stand_ins: Vec::new(),
            loader,
            library,
            folder,
        })
    }

    fn write_host(&self, with_library: bool, symbols: &[String]) -> Result<()> {
        let needed = [b"libc.so.6", self.library.as_os_str().as_bytes()];
        let needed = &needed[..1 + usize::from(with_library)];
        let host = image::host(self.loader.models.arch(), needed, symbols);
        self.folder.write("host", host).map(drop)
    }

    /// The library gets none of our environment, and a home and working folder of its own.
    fn run(&self, model: &Model, qemu_options: &[&str]) -> Result<Finished> {
        let (loader, folder) = (self.loader, self.folder.path());
        let mut search = OsString::from(folder.join("lib"));
        // A host has often loaded a library from the plugin's own folder, which no run path names.
        let last = ["beside", "empty"].map(|name| folder.join(name));
        for library_folder in loader.folders.iter().chain(&last) {
            search.push(":");
            search.push(library_folder);
        }
        let mut command = loader.models.command(&model.name);
        command.env_clear().env("HOME", folder).current_dir(folder);
        command.args(qemu_options).arg("-L").arg(&loader.root);
        command
            .arg(&loader.interpreter)
            .arg("--library-path")
            .arg(search);
        watch(command.arg(folder.join("host")), loader.limit)
    }

    /// Stands in for the libraries and symbols that only the real host or device has, such as a
    /// GPU's driver, or Python for an extension. Constructors rarely call them.
    fn stand_in(&mut self, model: &Model) -> Result<()> {
        let listing = ["-E", "LD_TRACE_LOADED_OBJECTS=1,LD_WARN=1,LD_BIND_NOW=1"];
        let listed = self.run(model, &listing)?;
        for line in String::from_utf8_lossy(&listed.stdout).lines() {
            let absent = line.trim().strip_suffix(" => not found");
            let is_new = |name: &&str| !self.stand_ins.iter().any(|known| known == name);
            if let Some(soname) = absent.filter(|name| !name.contains('/')).filter(is_new) {
                let empty = image::empty_library(self.loader.models.arch());
                self.folder.write(&format!("empty/{soname}"), empty)?;
                self.stand_ins.push(soname.into());
            }
        }
        let name = |line: &str| {
            let rest = line.strip_prefix("undefined symbol: ")?;
            rest.split(['\t', ',']).next().map(str::to_owned)
        };
        let complaints = self.run(model, &listing)?.stderr;
        self.write_host(true, &Vec::from_iter(complaints.lines().filter_map(name)))
    }

    fn conclude(&mut self, model: &Model, device: &Cpu) -> Result<Outcome> {
        let inconclusive = |why: String| Ok(Outcome::Inconclusive(why));
        self.write_host(true, &[])?;
        let mut weak = self.run(model, &[])?;
        if weak.end == End::Exited(127) {
            self.stand_in(model)?;
            weak = self.run(model, &[])?;
        }
        if has_loaded(&weak) {
            return Ok(Outcome::Loaded);
        }
        let how = describe(&weak);
        match (weak.end, weak.last_message()) {
            (End::TimedOut(_), _) => return inconclusive(format!("it {how}")),
            (End::Exited(127), Some(words)) if words.contains("/host: ") => {
                let (_, words) = words.split_once("/host: ").unwrap_or_default();
                return inconclusive(format!("the loader refused it: {words:.500}"));
            }
            _ => {}
        }

        let fault = match weak.end {
            End::Signalled(libc::SIGILL) => {
                let traced = self.run(model, &fault::TRACING)?;
                fault::locate(device.arch(), &traced.stderr, model.features)
            }
            _ => None,
        };
        let strongest = self.loader.models.strongest()?.filter(|best| best != model);
        let loads_on = match strongest {
            Some(best) if has_loaded(&self.run(&best, &[])?) => Some(best.name),
            _ => None,
        };
        self.write_host(false, &[])?;
        let bare = self.run(model, &[])?;
        if !has_loaded(&bare) {
            return inconclusive(format!("the C library alone {}", describe(&bare)));
        }

        let needs = fault.as_ref().map_or(FeatureSet::EMPTY, |f| f.needs);
        if !needs.is_empty() && needs.is_subset(device.features()) {
            return inconclusive(format!(
                "it needs {needs}, which the device has and the model lacks"
            ));
        }
        if needs.is_empty() && loads_on.is_none() {
            return inconclusive(format!("it {how}, and loads on no stronger model either"));
        }
        Ok(Outcome::Died {
            how,
            fault,
            loads_on,
        })
    }
}
