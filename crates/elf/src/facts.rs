//! What a dynamic loader would learn from a file.

use std::fmt;

use crate::{FloatAbi, Machine, Symbols, Version};

/// What a dynamic loader would learn from a file.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The processor.
    pub machine: Machine,
    /// The calling convention for floats, where the header states one.
    pub float_abi: Option<FloatAbi>,
    /// Library, program or other.
    pub kind: Kind,
    /// `PT_INTERP`.
    pub interpreter: Option<String>,
    /// `DT_SONAME`.
    pub soname: Option<String>,
    /// `DT_NEEDED`, in order.
    pub needed: Vec<String>,
    /// The entries of `DT_RPATH`.
    pub rpath: Option<Vec<String>>,
    /// The entries of `DT_RUNPATH`.
    pub runpath: Option<Vec<String>>,
    /// `DF_1_NODEFLIB`: the default folders are not searched for its libraries.
    pub no_default_folders: bool,
    /// The `PT_LOAD` segments.
    pub segments: Vec<Segment>,
    /// `PT_GNU_STACK`.
    pub stack: Stack,
    /// Whether the loader must write to its code.
    pub text_relocations: bool,
    /// The size of its thread-local block, if that must lie in static TLS space.
    pub static_tls: Option<u64>,
    /// The symbol versions that it asks for.
    pub version_needs: Vec<VersionNeed>,
    /// The symbol versions that it defines, less the base entry that names the file.
    pub version_definitions: Vec<String>,
    /// The dynamic symbols.
    pub symbols: Symbols,
    /// Whether they come with `DT_GNU_HASH`.
    pub gnu_hash: bool,
    /// The GNU build ID.
    pub build_id: Option<Vec<u8>>,
    /// Whether it has the note that Android's start files add.
    pub android: bool,
    /// The libraries that `.note.dlopen` declares.
    pub dlopen: Vec<Dlopen>,
    /// Strings that look like library names, in a file that calls `dlopen`.
    pub dlopen_hints: Vec<String>,
}

/// The sorts of ELF file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A shared library.
    Library,
    /// An executable, position-independent or not.
    Program,
    /// A relocatable object.
    Object,
    /// Debug information that was split from its code.
    DebugOnly,
    /// A core dump, or a type that is specific to some system.
    Other,
}

/// A loadable segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where it starts in the file.
    pub offset: u64,
    /// Its virtual address.
    pub address: u64,
    /// How many of its bytes the file holds.
    pub file_size: u64,
    /// Its stated alignment.
    pub align: u64,
}

impl Segment {
    /// The largest page that it can be mapped with: no more than it states, and such that
    /// address and offset agree modulo the page.
    pub fn page_size(&self) -> u64 {
        let skew = self.address.wrapping_sub(self.offset);
        1 << (skew | self.align.max(1)).trailing_zeros()
    }
}

/// What a file asks of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    /// It has no `PT_GNU_STACK`, so the architecture's default holds.
    Unstated,
    /// It needs to run code there.
    Executable,
    /// It does not.
    Data,
}

/// A symbol version that a file asks of one of its libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionNeed {
    /// The library, as `DT_NEEDED` names it.
    pub library: String,
    /// Such as `GLIBC_2.34`.
    pub version: String,
    /// The loader goes on without it.
    pub weak: bool,
}

/// One entry of `.note.dlopen`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Dlopen {
    /// Alternatives, the preferred one first.
    #[serde(rename = "soname")]
    pub sonames: Vec<String>,
    /// How much the file needs it.
    #[serde(default)]
    pub priority: Priority,
    /// What the library is for.
    #[serde(default)]
    pub description: Option<String>,
}

/// How much a file needs a library that it opens with `dlopen`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// The file does not work without it.
    Required,
    /// An important function is lost without it.
    #[default]
    Recommended,
    /// A secondary function is lost without it.
    Suggested,
}

/// The C libraries, each with a dynamic loader of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Libc {
    /// The GNU C library.
    #[default]
    Glibc,
    /// musl.
    Musl,
    /// Android's.
    Bionic,
}

impl Libc {
    /// The C library that a triple names, if it names one.
    pub fn of_triple(triple: &plugsmith_cpu::Triple<'_>) -> Option<Self> {
        let known = [
            ("android", Self::Bionic),
            ("musl", Self::Musl),
            ("gnu", Self::Glibc),
        ];
        let named = known.iter().find(|it| triple.environment.starts_with(it.0));
        named.map(|(_, libc)| *libc)
    }
}

impl fmt::Display for Libc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Glibc => "glibc",
            Self::Musl => "musl",
            Self::Bionic => "bionic",
        })
    }
}

impl Facts {
    /// The run path that glibc and musl heed: `DT_RUNPATH` hides `DT_RPATH`.
    pub fn run_path(&self) -> &[String] {
        self.runpath
            .as_deref()
            .or(self.rpath.as_deref())
            .unwrap_or_default()
    }

    /// The largest page that every segment can be mapped with.
    pub fn page_size(&self) -> Option<u64> {
        self.segments.iter().map(Segment::page_size).min()
    }

    /// The newest version of a family, such as `GLIBC`, that the file cannot load without.
    pub fn newest_needed(&self, family: &str) -> Option<Version> {
        let needs = self.version_needs.iter().filter(|need| !need.weak);
        newest(needs.map(|need| &need.version), family)
    }

    /// The newest version of a family that the file defines.
    pub fn newest_defined(&self, family: &str) -> Option<Version> {
        newest(&self.version_definitions, family)
    }

    /// The C library that it was linked against, if anything in it tells.
    pub fn libc(&self) -> Option<Libc> {
        let loader = self
            .interpreter
            .iter()
            .filter_map(|path| path.rsplit('/').next());
        let names = || {
            loader
                .clone()
                .chain(self.needed.iter().chain(&self.soname).map(String::as_str))
        };
        let versions = || self.version_needs.iter().map(|need| need.version.as_str());
        let any_name = |test: fn(&str) -> bool| names().any(test);
        if self.android
            || versions()
                .chain(self.version_definitions.iter().map(String::as_str))
                .any(|name| name == "LIBC")
        {
            Some(Libc::Bionic)
        } else if any_name(|name| name.starts_with("ld-musl-") || name.starts_with("libc.musl-")) {
            Some(Libc::Musl)
        } else if any_name(|name| {
            matches!(name, "libc.so.6" | "libm.so.6") || name.starts_with("ld-linux")
        }) {
            Some(Libc::Glibc)
        } else {
            // musl's libm and libdl are empty archives, so they never reach DT_NEEDED.
            let android = any_name(|name| {
                matches!(
                    name,
                    "linker" | "linker64" | "libm.so" | "libdl.so" | "libandroid.so"
                )
            }) || self.needs_unversioned_libc()
                && any_name(|name| name == "liblog.so");
            android.then_some(Libc::Bionic)
        }
    }

    /// How it is put together.
    pub fn structure(&self) -> &crate::Structure {
        &self.symbols.structure
    }

    /// Roughly how many bytes of memory it takes.
    pub fn footprint(&self) -> usize {
        let opened = self
            .dlopen
            .iter()
            .flat_map(|entry| entry.sonames.iter().chain(&entry.description));
        let versions = self
            .version_needs
            .iter()
            .flat_map(|need| [&need.library, &need.version]);
        let lists = self
            .rpath
            .iter()
            .chain(&self.runpath)
            .chain([&self.needed, &self.version_definitions]);
        let texts = lists
            .flatten()
            .chain(self.symbols.auxiliaries())
            .chain(&self.soname)
            .chain(&self.interpreter)
            .chain(opened)
            .chain(versions);
        texts
            .map(|text| text.len() + size_of::<String>())
            .sum::<usize>()
            + self.build_id.as_ref().map_or(0, Vec::len)
            + size_of_val(self.segments.as_slice())
            + self.symbols.footprint()
    }

    /// Whether it needs a plain `libc.so`, which is musl's or bionic's and never glibc's.
    pub fn needs_unversioned_libc(&self) -> bool {
        self.needed.iter().any(|name| name == "libc.so")
    }
}

fn newest<'a>(names: impl IntoIterator<Item = &'a String>, family: &str) -> Option<Version> {
    let versions = names
        .into_iter()
        .filter_map(|name| Version::of_symbol(name));
    versions
        .filter(|(own, _)| *own == family)
        .map(|(_, version)| version)
        .max()
}
