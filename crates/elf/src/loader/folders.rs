//! The folders that each loader knows of by itself, and the tokens in run paths.

use plugsmith_cpu::{Arch, Cpu};

use super::{FileSystem, Place, Reason, Root};
use crate::{FloatAbi, Libc, Machine, Version};

/// Which loader is simulated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    /// The C library that it belongs to.
    pub libc: Libc,
    /// The machine of the process.
    pub machine: Machine,
    /// The float ABI of the process.
    pub float_abi: Option<FloatAbi>,
    /// The subfolders that are tried before each folder itself, the best first.
    pub hwcaps: Vec<String>,
}

/// More configuration files than any system has. Includes can form a cycle.
const MOST_CONFIGURATION_FILES: usize = 256;

impl Platform {
    /// The subfolders in which a version of glibc looks for libraries that suit a CPU.
    pub fn hwcaps_of(cpu: &Cpu, glibc: Option<Version>) -> Vec<String> {
        let has = |name: &str| cpu.features().contains_named(name);
        let reaches = |level: &str| {
            let level = Cpu::parse(level, Some(cpu.arch()));
            level.is_ok_and(|level| level.features().iter().all(|feature| has(feature.name())))
        };
        let mut folders = Vec::new();
        if cpu.arch() == Arch::X86_64 && glibc.is_none_or(|glibc| glibc >= Version::new(2, 33)) {
            let levels = ["x86-64-v4", "x86-64-v3", "x86-64-v2"].into_iter();
            folders.extend(
                levels
                    .filter(|level| reaches(level))
                    .map(|level| format!("glibc-hwcaps/{level}")),
            );
        }
        // The older scheme, which 2.37 dropped, tries every subset of a few names, the longest first.
        if glibc.is_some_and(|glibc| glibc < Version::new(2, 37)) {
            let names: &[&str] = match cpu.arch() {
                Arch::X86_64 => &["tls", "x86_64"],
                Arch::Aarch64 if has("lse") => &["tls", "aarch64", "atomics"],
                Arch::Aarch64 => &["tls", "aarch64"],
                Arch::Arm if has("neon") => &["tls", "v7l", "neon", "vfp"],
                Arch::Arm => &["tls", "v7l", "vfp"],
                Arch::Riscv64 => &["tls"],
            };
            for subset in (1..1_usize << names.len()).rev() {
                let chosen =
                    (0..names.len()).filter(|bit| subset >> (names.len() - 1 - bit) & 1 == 1);
                folders.push(chosen.map(|bit| names[bit]).collect::<Vec<_>>().join("/"));
            }
        }
        folders
    }

    /// The name by which the loader knows its C library.
    pub fn libc_name(&self) -> &'static str {
        if self.libc == Libc::Glibc {
            "libc.so.6"
        } else {
            "libc.so"
        }
    }

    fn is_hard_float_arm(&self) -> bool {
        self.machine.arch() == Some(Arch::Arm) && self.float_abi != Some(FloatAbi::Soft)
    }

    /// Debian's name for the architecture's library folders.
    fn multiarch(&self) -> String {
        match self.machine.to_string().as_str() {
            "arm" if self.is_hard_float_arm() => "arm-linux-gnueabihf".into(),
            "arm" => "arm-linux-gnueabi".into(),
            "i686" => "i386-linux-gnu".into(),
            "ppc64le" => "powerpc64le-linux-gnu".into(),
            name => format!("{name}-linux-gnu"),
        }
    }

    /// musl's loader, which is its C library too, less the `.so.1`.
    pub(super) fn musl_loader(&self) -> String {
        match self.machine.to_string().as_str() {
            "arm" if self.is_hard_float_arm() => "ld-musl-armhf".into(),
            "i686" => "ld-musl-i386".into(),
            name => format!("ld-musl-{name}"),
        }
    }

    /// What `$LIB` may stand for. Distributions differ, so each is tried.
    fn lib_folders(&self) -> Vec<String> {
        let sized = format!("lib{}", self.machine.bits);
        match self.libc {
            Libc::Bionic if self.machine.bits == 64 => vec![sized],
            Libc::Bionic | Libc::Musl => vec!["lib".into()],
            Libc::Glibc if self.machine.arch() == Some(Arch::Riscv64) => {
                vec![
                    format!("lib/{}", self.multiarch()),
                    "lib64/lp64d".into(),
                    sized,
                    "lib".into(),
                ]
            }
            Libc::Glibc => vec![format!("lib/{}", self.multiarch()), sized, "lib".into()],
        }
    }

    /// The folders that are searched after the run paths.
    pub(super) fn system_folders(&self, files: &dyn FileSystem) -> Vec<(Place, Reason)> {
        let device = |path: &str, reason| (Place::new(Root::Device, path), reason);
        let below = |prefixes: &[&str], suffix: &str| -> Vec<_> {
            let libs = self.lib_folders();
            let paths = libs.iter().flat_map(|lib| {
                prefixes
                    .iter()
                    .map(move |top| format!("{top}/{lib}{suffix}"))
            });
            paths.map(|path| device(&path, Reason::Default)).collect()
        };
        match self.libc {
            Libc::Glibc => {
                let mut folders = Vec::new();
                read_ld_so_conf(files, "/etc/ld.so.conf", &mut Vec::new(), &mut folders);
                folders.extend(below(&["", "/usr"], ""));
                folders
            }
            Libc::Musl => {
                let file = format!("/etc/{}.path", self.musl_loader());
                match files.text(&file) {
                    Some(text) => (text.split([':', '\n']).filter(|path| path.starts_with('/')))
                        .map(|path| device(path, Reason::Configured(file.clone())))
                        .collect(),
                    None => below(&["", "/usr/local", "/usr"], ""),
                }
            }
            Libc::Bionic => {
                let mut folders = below(&["/apex/com.android.runtime"], "/bionic");
                folders.extend(below(&["/system", "/system_ext", "/odm", "/vendor"], ""));
                folders
            }
        }
    }
}

/// Gathers the folders that `ldconfig` would index.
fn read_ld_so_conf(
    files: &dyn FileSystem,
    path: &str,
    seen: &mut Vec<String>,
    folders: &mut Vec<(Place, Reason)>,
) {
    if seen.len() == MOST_CONFIGURATION_FILES || seen.iter().any(|earlier| earlier == path) {
        return;
    }
    seen.push(path.to_owned());
    for line in files.text(path).unwrap_or_default().lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let mut words = line.split_whitespace();
        if words.next() == Some("include") {
            for pattern in words {
                let pattern = match pattern.starts_with('/') {
                    true => Place::new(Root::Device, pattern),
                    false => Place::new(Root::Device, path).parent().join(pattern),
                };
                let Ok(wanted) = glob::Pattern::new(pattern.name()) else {
                    continue;
                };
                let mut names = files.list(&pattern.parent().path);
                names.sort();
                for name in names
                    .iter()
                    .filter(|name| !name.starts_with('.') && wanted.matches(name))
                {
                    read_ld_so_conf(files, &pattern.parent().join(name).path, seen, folders);
                }
            }
        } else if line.starts_with('/') {
            // `folder=type` is an old way to state the kind of library in a folder.
            let folder = line.split('=').next().unwrap_or(line).trim_end();
            folders.push((
                Place::new(Root::Device, folder),
                Reason::Configured(path.to_owned()),
            ));
        }
    }
}

/// The places that an entry of a run path can mean for a file in the folder `origin`. An entry that
/// depends on the working folder means none.
pub fn expand(entry: &str, origin: &Place, platform: &Platform) -> Vec<Place> {
    let replace = |text: &str, token: &str, value: &str| {
        text.replace(&format!("${{{token}}}"), value)
            .replace(&format!("${token}"), value)
    };
    let mut spellings = vec![entry.to_owned()];
    if entry.contains("LIB") && platform.libc != Libc::Musl {
        spellings = platform
            .lib_folders()
            .iter()
            .map(|lib| replace(entry, "LIB", lib))
            .collect();
        spellings.dedup();
    }
    let place = |mut text: String| {
        if platform.libc == Libc::Glibc {
            let name = platform.machine.to_string();
            text = replace(&text, "PLATFORM", if name == "arm" { "v7l" } else { &name });
        }
        match text
            .strip_prefix("$ORIGIN")
            .or_else(|| text.strip_prefix("${ORIGIN}"))
        {
            Some(rest) => Some(Place::new(origin.root, &format!("{}{rest}", origin.path))),
            None => text
                .starts_with('/')
                .then(|| Place::new(Root::Device, &text)),
        }
    };
    spellings.into_iter().filter_map(place).collect()
}
