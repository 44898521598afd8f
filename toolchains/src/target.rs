//! Target triples, and the names that each tool has for them.

use std::fmt;
use std::str::FromStr;

use plugsmith_cpu::{Arch, Triple};
use plugsmith_spelling::{did_you_mean, nearest};
use target_lexicon::{Aarch64Architecture, Architecture, Endianness, Environment, OperatingSystem};

use crate::{Error, Result};

/// The C library of a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Libc {
    /// The GNU C library.
    Glibc,
    /// musl.
    Musl,
    /// Android's C library.
    Bionic,
}

/// A Linux or Android target, under the name that the user gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    name: String,
    arch: Arch,
    libc: Libc,
    api: Option<u32>,
    vendor: Option<String>,
}

/// What an architecture is called by the programs that set-up drives.
pub(crate) struct Names {
    pub gnu: &'static str,
    pub debian: &'static str,
    pub qemu: &'static str,
    /// As `uname -m` has it, and with it CMake and wheels.
    pub machine: &'static str,
}

/// Android's first API level with 64-bit ABIs, and the lowest that current NDKs support.
const LOWEST_API: u32 = 21;

impl Target {
    /// One spelling of each target that has a built-in toolchain.
    pub const KNOWN: [&str; 11] = [
        "aarch64-unknown-linux-gnu",
        "x86_64-unknown-linux-gnu",
        "armv7-unknown-linux-gnueabihf",
        "riscv64gc-unknown-linux-gnu",
        "aarch64-unknown-linux-musl",
        "x86_64-unknown-linux-musl",
        "armv7-unknown-linux-musleabihf",
        "riscv64gc-unknown-linux-musl",
        "aarch64-linux-android24",
        "x86_64-linux-android24",
        "armv7a-linux-androideabi24",
    ];

    /// Reads a triple as Rust, GNU, Clang or OpenEmbedded spell it.
    pub fn parse(name: &str) -> Result<Self> {
        Self::read(name).map_err(|why| {
            let known = Self::KNOWN.into_iter().chain(["aarch64-oe-linux"]);
            let arch = match Triple::split(name).machine {
                "arm64" => "aarch64",
                "amd64" | "x86-64" | "x64" => "x86_64",
                other => other,
            };
            let same_arch = || {
                Self::KNOWN
                    .into_iter()
                    .find(|known| Triple::split(known).machine == arch)
            };
            let hint = did_you_mean(nearest(name, known).or_else(same_arch))
                .unwrap_or_else(|| "`plugsmith toolchains` lists the targets".to_owned());
            Error::Invalid(format!("unknown target `{name}`: {why}; {hint}"))
        })
    }

    fn read(name: &str) -> Result<Self, String> {
        // Clang puts Android's API level at the end of the triple; target-lexicon does not.
        let level = Triple::split(name).api_level;
        let triple = target_lexicon::Triple::from_str(&name[..name.len() - level.len()])
            .map_err(|error| error.to_string().to_lowercase())?;
        let little = triple.endianness() == Ok(Endianness::Little);
        let arch = match triple.architecture {
            Architecture::Aarch64(Aarch64Architecture::Aarch64) if name.starts_with("aarch64") => {
                Arch::Aarch64
            }
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Arm(_) if little => Arch::Arm,
            Architecture::Riscv64(_) => Arch::Riscv64,
            _ => return Err("the architectures are aarch64, x86_64, armv7 and riscv64".into()),
        };
        if triple.operating_system != OperatingSystem::Linux {
            return Err("it is neither Linux nor Android".into());
        }
        let vendor = Some(triple.vendor.as_str().to_owned())
            .filter(|vendor| !["unknown", "pc", "none"].contains(&vendor.as_str()));
        if vendor
            .as_ref()
            .is_some_and(|vendor| nearest(vendor, ["unknown"]).is_some())
        {
            return Err("its vendor looks misspelt".into());
        }
        // OpenEmbedded says `gnueabi` for either float ABI, and leaves it to the flags.
        let oe = vendor.is_some();
        let libc = match (triple.environment, arch == Arch::Arm) {
            (Environment::Gnu | Environment::Unknown, false) => Libc::Glibc,
            (Environment::Gnueabihf, true) => Libc::Glibc,
            (Environment::Gnueabi, true) if oe => Libc::Glibc,
            (Environment::Musl, false) | (Environment::Musleabihf, true) => Libc::Musl,
            (Environment::Musleabi, true) if oe => Libc::Musl,
            (Environment::Android, false) | (Environment::Androideabi, true) => Libc::Bionic,
            (other, _) => return Err(format!("the ABI `{other}` is not supported there")),
        };
        let api = match level.parse() {
            _ if libc != Libc::Bionic => None,
            _ if level.is_empty() => Some(LOWEST_API),
            Ok(level @ LOWEST_API..) => Some(level),
            _ => return Err(format!("the lowest API level is {LOWEST_API}")),
        };
        let name = name.to_owned();
        Ok(Self {
            name,
            arch,
            libc,
            api,
            vendor,
        })
    }

    /// The glibc target of an architecture, such as `aarch64-unknown-linux-gnu`.
    pub fn linux(arch: Arch) -> Self {
        let mut target = Self {
            name: String::new(),
            arch,
            libc: Libc::Glibc,
            api: None,
            vendor: None,
        };
        target.name = target.rust_triple();
        target
    }

    /// The glibc target of this machine's architecture.
    pub fn host() -> Self {
        Self::linux(match std::env::consts::ARCH {
            "aarch64" => Arch::Aarch64,
            "arm" => Arch::Arm,
            "riscv64" => Arch::Riscv64,
            _ => Arch::X86_64,
        })
    }

    /// The triple as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Its C library.
    pub fn libc(&self) -> Libc {
        self.libc
    }

    /// Android's API level: 21 when the triple names none. `None` on Linux.
    pub fn android_api(&self) -> Option<u32> {
        self.api
    }

    /// Android's name for the ABI, which is the folder in `jniLibs`. `None` on Linux.
    pub fn android_abi(&self) -> Option<&'static str> {
        self.api.map(|_| match self.arch {
            Arch::Aarch64 => "arm64-v8a",
            Arch::X86_64 => "x86_64",
            Arch::Arm => "armeabi-v7a",
            Arch::Riscv64 => "riscv64",
        })
    }

    /// Whether this machine runs the target's programs without an emulator or another C library.
    pub fn is_host(&self) -> bool {
        self.arch == Self::host().arch && self.libc == Libc::Glibc && self.vendor.is_none()
    }

    /// The nearest target that rustc knows.
    pub fn rust_triple(&self) -> String {
        let arch = match self.arch {
            Arch::Arm => "armv7",
            Arch::Riscv64 if self.libc != Libc::Bionic => "riscv64gc",
            _ => self.names().qemu,
        };
        let vendor = if self.libc == Libc::Bionic {
            ""
        } else {
            "-unknown"
        };
        format!("{arch}{vendor}-linux-{}", self.abi())
    }

    /// The triple without vendor or API level, as Debian, the NDK and zig name folders.
    pub(crate) fn multiarch(&self) -> String {
        format!("{}-linux-{}", self.names().qemu, self.abi())
    }

    fn abi(&self) -> &'static str {
        match (self.libc, self.arch == Arch::Arm) {
            (Libc::Glibc, false) => "gnu",
            (Libc::Glibc, true) => "gnueabihf",
            (Libc::Musl, false) => "musl",
            (Libc::Musl, true) => "musleabihf",
            (Libc::Bionic, false) => "android",
            (Libc::Bionic, true) => "androideabi",
        }
    }

    /// The vendor of a triple such as `aarch64-poky-linux`, whose compiler comes in an SDK.
    pub(crate) fn vendor(&self) -> Option<&str> {
        self.vendor.as_deref()
    }

    pub(crate) fn names(&self) -> Names {
        let (gnu, debian, qemu, machine) = match self.arch {
            Arch::Aarch64 => ("aarch64-linux-gnu", "arm64", "aarch64", "aarch64"),
            Arch::X86_64 => ("x86_64-linux-gnu", "amd64", "x86_64", "x86_64"),
            Arch::Arm => ("arm-linux-gnueabihf", "armhf", "arm", "armv7l"),
            Arch::Riscv64 => ("riscv64-linux-gnu", "riscv64", "riscv64", "riscv64"),
        };
        Names {
            gnu,
            debian,
            qemu,
            machine,
        }
    }

    /// Fills in the placeholders of the catalog's strings.
    pub(crate) fn expand(&self, text: &str) -> String {
        let names = self.names();
        text.replace("{gnu}", names.gnu)
            .replace("{debian}", names.debian)
            .replace("{qemu}", names.qemu)
            .replace("{target}", &self.name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::parse(name)
    }
}
