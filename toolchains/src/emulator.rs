//! Running a target's programs here: qemu-user, and a root file system for it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::debian::{BASE, Purpose, Tree};
use crate::folder::{children, file_name};
use crate::process::{word, wrapper};
use crate::{
    Error, Libc, Needs, Result, Setup, Target, Toolchain, host_tool, not_installed, packages,
    store, tools,
};

/// qemu-user for a target, with the libraries that its programs need.
#[derive(Clone, Debug)]
pub struct Emulator {
    qemu: PathBuf,
    root: PathBuf,
    library_dirs: Vec<PathBuf>,
    env: BTreeMap<String, OsString>,
}

impl Emulator {
    /// An emulator whose root has the target's C and C++ libraries and `packages`, such as
    /// `pocl` and `lavapipe`.
    pub fn new(target: &Target, packages: &[String], setup: &Setup) -> Result<Self> {
        let setup = &setup.unlocked();
        let debs: Vec<_> = packages
            .iter()
            .flat_map(|name| setup.catalog.package(name).debian)
            .collect();
        let fetch = |purpose, base: &[&str]| {
            let all: Vec<_> = debs
                .iter()
                .map(String::as_str)
                .chain(base.iter().copied())
                .collect();
            let what = match packages {
                [] => format!("a root file system for {target}"),
                _ => format!(
                    "a root file system with {} for {target}",
                    packages.join(", ")
                ),
            };
            Tree::new(purpose, target, &all).fetch(
                &what,
                "give the device's with --sysroot",
                host_tool,
                setup,
            )
        };
        let with_glibc = Target::linux(target.arch());
        let root = match target.libc() {
            Libc::Bionic => {
                return Err(Error::Invalid(format!(
                    "programs for {target} cannot be run here"
                )));
            }
            Libc::Musl => fetch(Purpose::Alone, &["musl"])?,
            Libc::Glibc
                if with_glibc.is_host() && (debs.is_empty() || not_installed(&debs).is_empty()) =>
            {
                "/".into()
            }
            Libc::Glibc if debs.is_empty() => compilers_root(&with_glibc, setup)?,
            Libc::Glibc => fetch(Purpose::Sysroot, &BASE)?,
        };
        Self::with_root(target, &root, setup)
    }

    /// An emulator for what a toolchain builds: in the SDK's sysroot if it has one.
    pub fn for_toolchain(toolchain: &Toolchain, packages: &[String]) -> Result<Self> {
        match toolchain.device_sysroot() {
            Some(root) => Self::with_root(toolchain.target(), root, &toolchain.setup),
            None => Self::new(toolchain.target(), packages, &toolchain.setup),
        }
    }

    /// An emulator in a given root file system.
    pub fn with_root(target: &Target, root: &Path, setup: &Setup) -> Result<Self> {
        let setup = &setup.unlocked();
        let qemu = tools::locate("qemu", (target, false), setup)?;
        let mut emulator = Self {
            qemu,
            root: root.to_owned(),
            library_dirs: Vec::new(),
            env: BTreeMap::new(),
        };
        if root != Path::new("/") {
            emulator.library_dirs = packages::library_dirs(root, target);
            emulator.add_drivers(target, setup)?;
        }
        Ok(emulator)
    }

    /// Points the OpenCL and Vulkan loaders at the root's drivers, and not at this machine's.
    fn add_drivers(&mut self, target: &Target, setup: &Setup) -> Result<()> {
        let mut lavapipe = children(&self.root.join("usr/share/vulkan/icd.d"));
        lavapipe.retain(|file| file_name(file).starts_with("lvp_"));
        if let Some(file) = lavapipe.pop() {
            self.env.insert("VK_ICD_FILENAMES".into(), file.into());
        }
        let vendors = self.root.join("etc/OpenCL/vendors");
        if vendors.join("pocl.icd").exists() {
            self.env.insert("OCL_ICD_VENDORS".into(), vendors.into());
            // PoCL links each kernel by running `ld`, which qemu leaves to this machine.
            let gcc = crate::resolve(
                &Target::linux(target.arch()),
                Some("gcc"),
                &Needs::default(),
                setup,
            )?;
            let ld = gcc
                .cc()
                .with_file_name(format!("{}-ld", target.names().gnu));
            let flags: Vec<_> = gcc
                .library_dirs()
                .iter()
                .map(|folder| format!("-L{}", word(folder)))
                .collect();
            let bin = store::scripts(&[("ld".into(), wrapper(&ld, &flags))], setup)?;
            self.env.insert("COMPILER_PATH".into(), bin.into());
        }
        Ok(())
    }

    /// The qemu program.
    pub fn qemu(&self) -> &Path {
        &self.qemu
    }

    /// The root file system, for qemu's `-L`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// qemu for a CPU model of its own, such as `cortex-a53`, with the root and its drivers set.
    /// Add qemu's further options, then the program and its arguments. The root's libraries are
    /// on the guest's `LD_LIBRARY_PATH`, which the loader searches before a `DT_RUNPATH`, only
    /// if the root has PoCL, which needs that to find its own files.
    pub fn command(&self, model: &str) -> Command {
        let mut command = Command::new(&self.qemu);
        command
            .args(["-cpu", model, "-L"])
            .arg(&self.root)
            .envs(&self.env);
        if self.env.contains_key("OCL_ICD_VENDORS") {
            let folders: Vec<_> = self
                .library_dirs
                .iter()
                .map(|folder| word(folder))
                .collect();
            command
                .arg("-E")
                .arg(format!("LD_LIBRARY_PATH={}", folders.join(":")));
        }
        command
    }
}

/// The folder above the cross compiler's C library, which has the loader in `lib/`.
fn compilers_root(target: &Target, setup: &Setup) -> Result<PathBuf> {
    let gcc = crate::resolve(target, None, &Needs::default(), setup)?;
    let libc = gcc
        .library_dirs()
        .iter()
        .find(|folder| folder.join("libc.so.6").exists());
    let root = libc.and_then(|folder| folder.parent()).map(Path::to_owned);
    root.ok_or_else(|| {
        Error::missing(
            format!("a C library for {target}"),
            "give the device's with --sysroot",
        )
    })
}
