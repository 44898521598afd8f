//! Targets, compilers and sysroots: found, or fetched into the user's cache.
//!
//! [`resolve`] turns a [`Target`], a toolchain's name and a build's [`Needs`] into a
//! [`Toolchain`]. What the machine has is used; what it lacks is unpacked from the packages of
//! Debian, conda-forge or PyPI into the cache, which needs no root. Which toolchains, tools and
//! packages exist is data: the [`Catalog`]. A [`Lock`] fixes their files by hash.
//! Nothing here prints; [`Setup`] carries the callbacks.

mod catalog;
mod cmake;
mod compiler;
mod conda;
mod debian;
mod download;
mod emulator;
mod environment;
mod error;
mod fallback;
mod folder;
mod hash;
mod lock;
mod needs;
mod origin;
mod packages;
mod pinned;
mod process;
mod pypi;
mod resolve;
mod rust;
mod setup;
mod status;
mod store;
mod target;
mod toolchain;
mod tools;
mod variant;
mod watch;
mod web;

pub use catalog::{Catalog, Kind, ToolchainSpec};
pub use compiler::{Component, Family, Limits};
pub use debian::system::{install_on_system, not_installed};
pub use download::download;
pub use emulator::Emulator;
pub use error::Error;
pub use lock::{Lock, LockMode};
pub use needs::Needs;
pub use origin::Origin;
pub use resolve::{resolve, resolve_preferring_cxx};
pub use setup::Setup;
pub use status::{Status, lacking, status};
pub use target::{Libc, Target};
pub use toolchain::Toolchain;
pub use tools::{debian_packages, hip_bitcode, host_tool, pip};
pub use variant::variant_flags;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;
