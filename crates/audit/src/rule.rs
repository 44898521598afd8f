//! The rules, their families and their severities.

use std::fmt;
use std::str::FromStr;

use plugsmith_spelling::{did_you_mean, nearest};
use serde::{Serialize, Serializer};

/// How much a finding weighs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It fails only a strict audit.
    Warning,
    /// It fails the audit.
    Error,
}

/// The groups that `--only` selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    /// Instructions.
    Isa,
    /// Libraries and symbols.
    Dep,
    /// Machine, versions and memory layout.
    Abi,
    /// Device code.
    Gpu,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 4] = [Self::Isa, Self::Dep, Self::Abi, Self::Gpu];

    /// The prefix of its rules' names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Isa => "isa",
            Self::Dep => "dep",
            Self::Abi => "abi",
            Self::Gpu => "gpu",
        }
    }
}

impl FromStr for Family {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let family = Self::ALL
            .into_iter()
            .find(|family| family.name() == name.trim());
        family.ok_or_else(|| "the families are isa, dep, abi and gpu".to_owned())
    }
}

macro_rules! rules {
    ($($rule:ident $(= $number:literal)? $name:literal $family:ident $severity:ident $summary:literal;)*) => {
        /// What a finding is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $summary] $rule $(= $number)?,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// Its name in reports and waivers.
            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name,)* }
            }

            /// Its family.
            pub fn family(self) -> Family {
                match self { $(Self::$rule => Family::$family,)* }
            }

            /// The severity that its findings have unless the circumstances say otherwise.
            pub fn severity(self) -> Severity {
                match self { $(Self::$rule => Severity::$severity,)* }
            }

            /// When it fires, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$rule => $summary,)* }
            }
        }
    };
}

// A caller can cast a rule to its number, so a new rule takes the next free one.
rules! {
    IsaRequired "isa-required" Isa Error "The device lacks a feature that the file uses without checking the CPU first.";
    IsaUnproven "isa-unproven" Isa Warning "The device lacks a feature, and neither a guard nor an unguarded path could be shown.";
    IsaUnverified = 18 "isa-unverified" Isa Warning "The device lacks a feature that looks dispatched, but that was not proved.";
    IsaUnknown = 2 "isa-unknown" Isa Warning "Reachable code holds an encoding that the decoder does not know.";
    DepMissing "dep-missing" Dep Error "The device's loader would not find a library.";
    DepSymbol "dep-symbol" Dep Error "No library in the closure defines a symbol.";
    DepDriver "dep-driver" Dep Error "A vendor driver or the C library is packed into a bundle, wheel, AAR or APK.";
    DepRunpath "dep-runpath" Dep Warning "A run path is absolute, empty, or leaves the artifact.";
    AbiArch "abi-arch" Abi Error "The file is for another machine, word size, float ABI or C library.";
    AbiVersion "abi-version" Abi Error "A symbol version is newer than the device has.";
    AbiPageSize "abi-page-size" Abi Error "Segments are aligned for smaller pages than the device uses.";
    AbiExecstack "abi-execstack" Abi Error "A library asks for an executable stack, which dlopen refuses from glibc 2.41.";
    AbiTextrel "abi-textrel" Abi Warning "The file has text relocations.";
    AbiStaticTls "abi-static-tls" Abi Warning "A library needs static TLS space, which dlopen can run out of.";
    GpuNoImage "gpu-no-image" Gpu Error "No embedded image can run on a GPU.";
    GpuMissingKernel "gpu-missing-kernel" Gpu Error "The host asks for a kernel that the image for some GPU lacks.";
    GpuMissingTwin "gpu-missing-twin" Gpu Warning "A SYCL kernel's _with_offset twin is absent from a CUDA or HIP image.";
    GpuDamaged "gpu-damaged" Gpu Error "An embedded image is truncated or corrupt.";
    GpuDriver "gpu-driver" Gpu Warning "The image for a GPU comes from a newer major version of CUDA than the driver.";
    DepClash = 19 "dep-clash" Dep Warning "Two libraries that will share a process each bring a runtime of which it can have only one.";
    AbiAndroid "abi-android" Abi Error "Android's linker refuses the file, or the file needs a later API level.";
    IsaIdRegister "isa-id-register" Isa Warning "The file may read an ID register on a kernel that does not allow it.";
}

impl Rule {
    /// What its findings mean and how to fix them: its section of the manual, in Markdown.
    pub fn explanation(self) -> &'static str {
        let mut sections = include_str!("../data/rules.md").split("\n## ");
        let own =
            sections.find_map(|section| section.strip_prefix(self.name())?.strip_prefix('\n'));
        own.map_or(self.summary(), str::trim)
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some(rule) = Self::ALL.iter().find(|rule| rule.name() == name) {
            return Ok(*rule);
        }
        let hint = did_you_mean(nearest(name, Self::ALL.iter().map(|rule| rule.name())));
        let hint = hint.as_deref().unwrap_or("`plugsmith explain` lists them");
        Err(format!("unknown rule `{}`; {hint}", name.escape_debug()))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Any string, since rules may be added within a schema.
impl schemars::JsonSchema for Rule {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "examples": Self::ALL })
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
