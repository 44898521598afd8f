//! A compiler, with the flags that aim it at the target.

pub(crate) mod conda;
mod distribution;
mod find;
mod ndk;
pub(crate) mod probe;
mod sdk;
mod sysroot;
pub(crate) mod zig;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use find::find;

/// Where a compiler takes the target's headers and libraries from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Root {
    /// Its own, to which Debian's packages can be added behind them.
    #[default]
    Extensible,
    /// Debian's cross compilers have a C library, but look for all else in the build host's
    /// `/usr` unless they are given a sysroot.
    Cross,
    /// Its own, which is the same on every machine, and so is what is added to it.
    Portable,
    /// Its own alone, as the user has set it up.
    Fixed,
    /// An SDK's sysroot, which is also what the device has.
    Device(PathBuf),
}

/// A compiler, before the build's packages and tools are added.
#[derive(Clone, Debug, Default)]
pub(crate) struct Compiler {
    pub family: Family,
    pub cc: PathBuf,
    pub cxx: Option<PathBuf>,
    /// `ar`, `strip` and the like, where they are not to be asked of the compiler.
    pub binutils: BTreeMap<&'static str, PathBuf>,
    /// For every compilation and link.
    pub flags: Vec<String>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub root: Root,
    /// Folders of run-time libraries that the compiler does not list itself.
    pub library_dirs: Vec<PathBuf>,
    /// Folders of headers that the compiler searches by itself, for CMake to search too.
    pub include_dirs: Vec<PathBuf>,
    /// Folders to put before `PATH`.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// The user's or the SDK's variables aim pkg-config at the target already.
    pub aims_pkg_config: bool,
    pub limits: Limits,
    pub components: Vec<Component>,
}

/// The binary tools that a toolchain offers, by their GNU names.
pub(crate) const BINUTILS: [&str; 6] = ["ar", "nm", "objcopy", "ranlib", "readelf", "strip"];

/// Whose command line a compiler takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// GCC.
    #[default]
    Gcc,
    /// Clang.
    Clang,
    /// `zig cc`: mostly Clang's, with few of the linker's options.
    Zig,
}

/// What the toolchain's output promises, for the audit to enforce.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The oldest glibc release to run on.
    pub glibc: Option<String>,
    /// The largest page to load on, in bytes.
    pub page_size: Option<u64>,
}

/// A part of the compiler or of the sysroot, for a bill of materials.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Component {
    /// Whether it is the target's C library or headers, and no part of the compiler.
    pub is_sysroot: bool,
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Its package URL, if it was fetched as a package of its own.
    pub purl: Option<String>,
    /// That package's SHA-256.
    pub sha256: Option<String>,
}
