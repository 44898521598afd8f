//! Debian's packages, unpacked into the cache without root.

mod apt;
pub(crate) mod mirror;
pub(crate) mod relocate;
pub(crate) mod system;
pub(crate) mod unpack;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_os::At;

use crate::lock::{Pin, Request};
use crate::pinned::{self, Source};
use crate::setup::HostTool;
use crate::watch::{self, StepProgress};
use crate::{Error, Result, Setup, Target, hash, store};

pub(crate) use system::available;

/// What a tree of packages is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Programs that run here, from where they lie, on this machine's C library.
    Host,
    /// A target's root file system, with its C library.
    Sysroot,
    /// A target's headers and libraries, for a compiler that has a C library of its own.
    Overlay,
    /// A target's packages without those that they depend on.
    Alone,
}

/// Packages that others depend on for their installation scripts only.
const INSTALLERS: &[&str] = &[
    "adduser",
    "debconf",
    "dpkg",
    "init-system-helpers",
    "libperl5.36",
    "libperl5.40",
    "lsb-base",
    "netbase",
    "passwd",
    "perl",
    "perl-base",
    "perl-modules-5.36",
    "perl-modules-5.40",
    "procps",
    "sysvinit-utils",
    "tar",
    "ucf",
];

const GLIBC: &[&str] = &["libc6", "libc6-dev", "libc-dev-bin", "libc-bin"];

/// Packages with all that they depend on.
pub(crate) struct Tree {
    purpose: Purpose,
    arch: &'static str,
    packages: Vec<String>,
    /// Whether a lock's files serve on every machine, and not only on the release that chose them.
    is_portable: bool,
    /// Its files, if they are fixed beforehand and apt has no say.
    fixed: Vec<Pin>,
}

impl Tree {
    pub fn new<S: AsRef<str>>(purpose: Purpose, target: &Target, packages: &[S]) -> Self {
        let host = Target::host();
        let runs_on = if purpose == Purpose::Host {
            &host
        } else {
            target
        };
        // Package names have no underscore: the compiler for x86_64 is g++-x86-64-linux-gnu.
        let name = |package: &S| target.expand(package.as_ref()).replace('_', "-");
        let mut packages: Vec<_> = packages.iter().map(name).collect();
        packages.sort();
        packages.dedup();
        Self {
            purpose,
            arch: runs_on.names().debian,
            packages,
            is_portable: false,
            fixed: Vec::new(),
        }
    }

    /// The same, for a toolchain that does not come from this machine.
    pub fn portable(self, is_portable: bool) -> Self {
        Self {
            is_portable,
            ..self
        }
    }

    /// An overlay of just these files of Debian's archive, each with its SHA-256.
    pub fn of_files(target: &Target, files: &BTreeMap<String, String>) -> Self {
        let pin = |(file, sha256): (&String, &String)| {
            // NAME_VERSION_ARCH.deb
            let mut parts = file.rsplit('/').next().unwrap_or_default().split('_');
            let mut part = || parts.next().unwrap_or_default().to_owned();
            let (file, sha256) = (file.clone(), sha256.clone());
            Pin {
                name: part(),
                version: part(),
                file,
                sha256,
            }
        };
        let fixed: Vec<_> = files.iter().map(pin).collect();
        let names = fixed
            .iter()
            .map(|pin| format!("{}={}", pin.name, pin.version));
        Self {
            purpose: Purpose::Overlay,
            arch: target.names().debian,
            packages: names.collect(),
            is_portable: true,
            fixed,
        }
    }

    pub fn packages(&self) -> &[String] {
        &self.packages
    }

    fn category(&self) -> &'static str {
        match self.purpose {
            Purpose::Host => "host",
            Purpose::Sysroot => "sysroot",
            Purpose::Overlay => "overlay",
            Purpose::Alone => "alone",
        }
    }

    pub fn request(&self) -> Request {
        // A cache or a lock may be shared by machines of several releases.
        let release = if self.is_portable {
            "any".to_owned()
        } else {
            system::release()
        };
        let platform = format!("{release} {} {}", self.arch, self.category());
        Request::new("debian", &platform, &self.packages)
    }

    /// Returns the tree's folder, after fetching it if need be. `what` names it for the user,
    /// and `help` says what to do on a machine that cannot fetch it.
    pub fn fetch(
        &self,
        what: &str,
        help: &str,
        host_tool: HostTool,
        setup: &Setup,
    ) -> Result<PathBuf> {
        let odd = self.packages.iter().find(|name| !is_package_name(name));
        if let Some(odd) = odd.filter(|_| self.fixed.is_empty()) {
            return Err(Error::Invalid(format!(
                "`{odd}` is not the name of a package"
            )));
        }
        let download = Download {
            tree: self,
            what,
            help,
            host_tool,
            chosen: Default::default(),
        };
        pinned::fetch(&download, setup).map(|(root, _)| root)
    }

    fn wants(&self, name: &str) -> bool {
        let is_libc = GLIBC.contains(&name) && self.purpose != Purpose::Sysroot;
        self.packages.iter().any(|package| package == name)
            || !(is_libc || self.purpose == Purpose::Alone || INSTALLERS.contains(&name))
    }

    /// patchelf itself needs no relocation: its only library is libstdc++, which apt needs too.
    fn patchelf(&self, what: &str, host_tool: HostTool, setup: &Setup) -> Result<Option<PathBuf>> {
        if self.purpose != Purpose::Host || self.packages == ["patchelf"] {
            return Ok(None);
        }
        match host_tool("patchelf", &setup.unlocked()) {
            Err(Error::Missing { help, .. }) if setup.offline => Err(Error::missing(what, help)),
            other => other.map(Some),
        }
    }
}

/// A tree on its way into the cache.
struct Download<'a> {
    tree: &'a Tree,
    what: &'a str,
    help: &'a str,
    host_tool: HostTool,
    /// Whether apt has just chosen the files, and so has them in its lists.
    chosen: std::cell::Cell<bool>,
}

impl Download<'_> {
    /// Gets every file that the pool lacks or has damaged.
    fn get(&self, pins: &[Pin], pool: &Path, setup: &Setup) -> Result<()> {
        let is_absent = |pin: &&Pin| !pinned::is_whole(&pool.join(pin.file_name()), &pin.sha256);
        let absent: Vec<_> = pins.iter().filter(is_absent).collect();
        if absent.is_empty() {
            return Ok(());
        }
        setup.online_for(self.what)?;
        let (arch, words) = (self.tree.arch, (self.what, self.help));
        let name = pool.join(hash::digest(absent.iter().map(|pin| &pin.sha256)));
        let _lock = store::lock(&name, setup)?;
        let draft = store::draft(&name)?;
        let files: Vec<_> = absent
            .iter()
            .map(|it| draft.path().join(it.file_name()))
            .collect();
        let by_apt = || apt::download(arch, &absent, draft.path(), words, setup);
        let by_path = || {
            let wanted = absent.iter().zip(&files);
            let wanted: Vec<_> = wanted
                .map(|(pin, file)| (&*pin.file, &*pin.sha256, &**file))
                .collect();
            mirror::download(&wanted, words, self.host_tool, setup)
        };
        match if self.chosen.get() {
            by_apt()
        } else {
            by_path()
        } {
            // A locked package may be of a source that is no mirror of Debian.
            Err(error @ Error::Missing { .. })
                if !self.chosen.get() && !self.tree.is_portable && available() =>
            {
                by_apt().map_err(|_| error)?;
            }
            other => other?,
        }
        for (pin, file) in absent.iter().zip(&files) {
            pinned::verify(file, &pin.file, &pin.sha256)?;
            fs::rename(file, pool.join(pin.file_name())).at("rename", file)?;
        }
        Ok(())
    }
}

impl Source for Download<'_> {
    fn category(&self) -> (&str, &str) {
        (self.tree.category(), self.tree.arch)
    }

    fn request(&self) -> Request {
        self.tree.request()
    }

    fn may_have_more(&self) -> bool {
        matches!(self.tree.purpose, Purpose::Sysroot | Purpose::Overlay)
            && self.tree.fixed.is_empty()
    }

    fn resolve(&self, setup: &Setup) -> Result<Vec<Pin>> {
        let tree = self.tree;
        if !tree.fixed.is_empty() {
            return Ok(tree.fixed.clone());
        }
        if !available() {
            let named = tree.packages.iter().map(String::as_str);
            let named: Vec<_> = named.filter(|name| !BASE.contains(name)).collect();
            let help = format!("{} (Debian has it in {})", self.help, named.join(", "));
            return Err(Error::missing(self.what, help));
        }
        let mut pins = apt::closure(tree.arch, &tree.packages, (self.what, self.help), setup)?;
        pins.retain(|pin| tree.wants(&pin.name));
        self.chosen.set(true);
        Ok(pins)
    }

    fn fill(&self, pins: &[Pin], root: &Path, _: &Path, setup: &Setup) -> Result<()> {
        let patchelf = self.tree.patchelf(self.what, self.host_tool, setup)?;
        let pool = setup.root()?.join("debs");
        self.get(pins, &pool, setup)?;
        let files: Vec<_> = pins.iter().map(|pin| pool.join(pin.file_name())).collect();
        let sizes = files.iter().filter_map(|file| file.metadata().ok());
        watch::ensure_room(sizes.map(|file| 2 * file.len()).sum(), self.what, setup)?;
        let doing = format!("unpacking {}", self.what);
        let mut progress = StepProgress::start(&doing, setup);
        for (index, (pin, file)) in pins.iter().zip(&files).enumerate() {
            progress.tick(|| format!("{index} of {} packages", pins.len()));
            unpack::package(pin, file, root)?;
        }
        relocate::links(root)?;
        relocate::merged_usr(root)?;
        match self.tree.purpose {
            Purpose::Host => relocate::linker_scripts(root)?,
            Purpose::Overlay => relocate::pkg_config_files(root)?,
            Purpose::Sysroot | Purpose::Alone => {}
        }
        patchelf.map_or(Ok(()), |patchelf| relocate::run_paths(root, &patchelf))
    }
}

/// Debian Policy 5.6.1. It also keeps a name from being taken for an option of apt-get.
fn is_package_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.starts_with(plain) && name.chars().all(|c| plain(c) || "+-.".contains(c))
}

/// What makes a root file system of a tree of packages: the C library, and GCC's own.
pub(crate) const BASE: [&str; 3] = ["libc6-dev", "libstdc++6", "libgomp1"];
