//! The formats of packages.

use std::fmt;
use std::str::FromStr;

use plugsmith_cpu::Arch::{self, Aarch64, Arm, X86_64};
use plugsmith_input::printable;
use plugsmith_toolchains::Target;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};

/// Declares [`Format`] from a table. Each row is a variant, its name, and the fields in which it
/// differs from [`Conventions::DEFAULT`].
macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident = $name:literal { $($field:ident: $value:expr,)* })*) => {
        /// A format of packages.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name on the command line and in a manifest.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) fn conventions(self) -> Conventions {
                match self {
                    $(Self::$variant => Conventions { $($field: $value,)* ..Conventions::DEFAULT },)*
                }
            }
        }
    };
}

formats! {
    /// For pip.
    Wheel = "wheel" {
        file: "{name}-{version}-py3-none-{arch}.whl",
        architectures: &[(Arm, "armv7l")],
    }
    /// For dpkg.
    Deb = "deb" {
        file: "{name}_{version}-1_{arch}.deb",
        architectures: &[(Aarch64, "arm64"), (X86_64, "amd64"), (Arm, "armhf")],
        debug_suffix: Some("-dbgsym"),
        version_starts_with_digit: true,
    }
    /// For opkg.
    Ipk = "ipk" {
        file: "{name}_{version}-1_{arch}.ipk",
        architectures: &[(Arm, "armv7ahf-vfp")],
        debug_suffix: Some("-dbg"),
        version_starts_with_digit: true,
    }
    /// For rpm.
    Rpm = "rpm" {
        file: "{name}-{version}-1.{arch}.rpm",
        architectures: &[(Arm, "armv7hl")],
        debug_suffix: Some("-debuginfo"),
    }
    /// A container image: an OCI layout in a tar archive.
    Oci = "oci" {
        file: "{name}-{version}.oci.tar",
        architectures: &[(Aarch64, "arm64"), (X86_64, "amd64")],
    }
    /// An Android library.
    Aar = "aar" {
        file: "{name}-{version}.aar",
        is_for_android: true,
    }
}

/// How a format names things, and which bundles it takes.
pub(crate) struct Conventions {
    /// The name of a package's file. Without `{arch}`, one file holds the bundles of all targets.
    file: &'static str,
    /// Its names for architectures, where they are not ours. 32-bit Arm is Armv7 with hard floats.
    architectures: &'static [(Arch, &'static str)],
    /// What follows the name in that of the package of debug information, if it has such a package.
    pub debug_suffix: Option<&'static str>,
    pub version_starts_with_digit: bool,
    /// It takes bundles for Android, and none for Linux.
    pub is_for_android: bool,
}

impl Conventions {
    const DEFAULT: Self = Self {
        file: "",
        architectures: &[],
        debug_suffix: None,
        version_starts_with_digit: false,
        is_for_android: false,
    };
}

impl Format {
    /// Whether it can hold a bundle for this target: an AAR one for Android, and the others any else.
    pub fn suits(self, target: &Target) -> bool {
        self.conventions().is_for_android == target.android_abi().is_some()
    }

    /// Whether one file holds the bundles of all targets.
    pub(crate) fn joins_targets(self) -> bool {
        !self.conventions().file.contains("{arch}")
    }

    /// Its usual name for an architecture.
    pub(crate) fn architecture(self, arch: Arch) -> &'static str {
        let mut names = self.conventions().architectures.iter();
        names.find(|it| it.0 == arch).map_or(arch.name(), |it| it.1)
    }

    /// The name of a package's file. Each part is as the format spells it.
    pub(crate) fn file_name(self, name: &str, version: &str, architecture: &str) -> String {
        // Forges rename a file that has a tilde, after which its checksum no longer finds it.
        let version = version.replace('~', "-");
        let file = self.conventions().file.replace("{name}", name);
        file.replace("{version}", &version)
            .replace("{arch}", architecture)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.iter().find(|format| format.name() == name) {
            Some(&format) => Ok(format),
            None => bail!("unknown format `{}`", printable(name)),
        }
    }
}

#[test]
fn a_release_recognises_the_file_of_every_format() {
    for format in Format::ALL {
        let file = format.file_name("acme", "1.0", "arm");
        assert!(
            plugsmith_bundle::is_package(&file),
            "add the suffix of `{file}` to `PACKAGES` in crates/bundle/src/release.rs"
        );
    }
}
