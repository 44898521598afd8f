//! The parts of a target triple.

use crate::Arch;

/// A target triple, as Rust, GNU, Clang or OpenEmbedded spell it. Any text splits into one, since
/// a file that is audited may name a target that plugsmith does not build for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Triple<'a> {
    /// The first part: `armv7a` in `armv7a-linux-androideabi24`.
    pub machine: &'a str,
    /// The last part, without an API level: `androideabi`. Empty if there is only one part.
    pub environment: &'a str,
    /// The digits with which Clang ends an Android triple: `24`. Otherwise empty.
    pub api_level: &'a str,
}

impl<'a> Triple<'a> {
    /// Splits a triple.
    pub fn split(triple: &'a str) -> Self {
        let (machine, rest) = triple.split_once('-').unwrap_or((triple, ""));
        let last = rest.rsplit('-').next().unwrap_or_default();
        let (environment, api_level) = match last.trim_end_matches(|c: char| c.is_ascii_digit()) {
            android @ ("android" | "androideabi") => last.split_at(android.len()),
            _ => (last, ""),
        };
        Self {
            machine,
            environment,
            api_level,
        }
    }

    /// Its architecture, if that is one of plugsmith's.
    pub fn arch(&self) -> Option<Arch> {
        Arch::parse(self.machine)
    }
}

#[test]
fn only_an_android_triple_ends_in_an_api_level() {
    for (triple, parts) in [
        (
            "armv7a-linux-androideabi24",
            ("armv7a", "androideabi", "24"),
        ),
        ("aarch64-linux-android", ("aarch64", "android", "")),
        ("x86_64-unknown-linux-gnux32", ("x86_64", "gnux32", "")),
        ("aarch64-poky-linux", ("aarch64", "linux", "")),
        ("x86_64", ("x86_64", "", "")),
    ] {
        let it = Triple::split(triple);
        assert_eq!((it.machine, it.environment, it.api_level), parts);
    }
}
