//! GPUs, what code is compiled for, and which runs on which.

mod amd;
mod nvidia;

use std::fmt;
use std::str::FromStr;

pub use amd::AmdTarget;
pub use nvidia::Sm;
pub(crate) use nvidia::Variant;

/// A GPU or a version that was not understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// A major and a minor version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u16,
    /// The number after it.
    pub minor: u16,
}

impl Version {
    pub(crate) const fn new(major: u16, minor: u16) -> Self {
        Version { major, minor }
    }
}

impl FromStr for Version {
    type Err = ParseError;

    /// Reads `12`, `12.4` or `12.4.1`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let numbers: Result<Vec<u16>, _> = text.trim().split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major]) if major < 100 => Ok(Version::new(major, 0)),
            Ok(&[major, minor] | &[major, minor, _]) if major < 100 => {
                Ok(Version::new(major, minor))
            }
            _ => Err(ParseError(format!(
                "`{text}` is not a CUDA version; give the one that nvidia-smi prints, such as 12.4"
            ))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A GPU's architecture.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Gpu {
    /// A compute capability. An `a` or `f` after it names the same GPU.
    Nvidia(Sm),
    /// A processor, with those of its modes that are known, or every member of a generic target.
    Amd(AmdTarget),
}

impl Gpu {
    /// Reads `sm_86`, `sm_90a`, `8.6`, `gfx1030`, `gfx90a:xnack-` or `gfx11-generic`.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().to_ascii_lowercase();
        if name.starts_with("gfx") {
            return AmdTarget::parse_gpu(&name)
                .map(Gpu::Amd)
                .map_err(ParseError);
        }
        let number = match name.split_once('.') {
            Some((major, minor)) if minor.bytes().filter(u8::is_ascii_digit).count() == 1 => {
                Some(format!("{major}{minor}"))
            }
            Some(_) => None,
            None => ["sm_", "compute_"]
                .iter()
                .find_map(|p| name.strip_prefix(p))
                .map(String::from),
        };
        if let Some(sm) = number.as_deref().and_then(Sm::parse) {
            return Ok(Gpu::Nvidia(sm));
        }
        let help = match Sm::parse(name.trim_start_matches(['s', 'm', '-'])) {
            Some(sm) => format!("did you mean `sm_{sm}`?"),
            None => "name its architecture, such as sm_86 or gfx90a:xnack-".to_owned(),
        };
        Err(ParseError(format!("unknown GPU `{text}`; {help}")))
    }

    /// The GPUs that this stands for: itself, or the members of a generic target.
    pub fn members(&self) -> Vec<Gpu> {
        match self {
            Gpu::Nvidia(_) => vec![self.clone()],
            Gpu::Amd(target) => target.members().into_iter().map(Gpu::Amd).collect(),
        }
    }
}

impl FromStr for Gpu {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Gpu::parse(text)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gpu::Nvidia(sm) => write!(f, "sm_{sm}"),
            Gpu::Amd(target) => target.fmt(f),
        }
    }
}

/// The kind of driver that a SPIR-V module is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Environment {
    /// OpenCL or Level Zero, with 32-bit pointers.
    Spir,
    /// OpenCL or Level Zero, with 64-bit pointers.
    Spir64,
    /// Vulkan or OpenGL.
    Shader,
    /// HIP, which compiles it for any AMD GPU.
    Amdgcn,
}

impl Environment {
    const NAMES: [(Environment, &str); 4] = [
        (Environment::Spir, "spir"),
        (Environment::Spir64, "spir64"),
        (Environment::Shader, "shader"),
        (Environment::Amdgcn, "amdgcnspirv"),
    ];
}

/// What an image was compiled for. It displays as `sm_80`, `compute_80`, `gfx90a:xnack-` or `spir64`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Target {
    /// NVIDIA machine code.
    Cubin(Sm),
    /// NVIDIA's virtual instruction set, which the driver compiles.
    Ptx(Sm),
    /// AMD machine code.
    Amdgpu(AmdTarget),
    /// SPIR-V, which the driver compiles.
    Spirv(Environment),
}

impl Target {
    /// `cubin`, `ptx`, `amdgpu` or `spirv`.
    pub fn kind(&self) -> &'static str {
        match self {
            Target::Cubin(_) => "cubin",
            Target::Ptx(_) => "ptx",
            Target::Amdgpu(_) => "amdgpu",
            Target::Spirv(_) => "spirv",
        }
    }

    /// Whether the driver must compile it before it runs.
    pub fn is_compiled_at_run_time(&self) -> bool {
        matches!(self, Target::Ptx(_) | Target::Spirv(_))
    }

    /// The oldest GPU that it is for; `None` for SPIR-V, which names none.
    pub fn gpu(&self) -> Option<Gpu> {
        match self {
            Target::Cubin(sm) | Target::Ptx(sm) => Some(Gpu::Nvidia(*sm)),
            Target::Amdgpu(target) => Some(Gpu::Amd(target.clone())),
            Target::Spirv(_) => None,
        }
    }

    /// For a cubin that the Jetson `gpu` takes only with later drivers, the CUDA version of the first.
    pub fn jetson_takes_since(&self, gpu: &Gpu) -> Option<Version> {
        match (self, gpu) {
            (Target::Cubin(code), Gpu::Nvidia(gpu)) => code.jetson_takes_cubin_since(*gpu),
            _ => None,
        }
    }

    /// Whether a driver that can read it runs it on `gpu`. [`Self::jetson_takes_since`] adds to this.
    pub fn runs_on(&self, gpu: &Gpu) -> bool {
        match (self, gpu) {
            (Target::Cubin(code), Gpu::Nvidia(gpu)) => code.cubin_runs_on(*gpu),
            (Target::Ptx(code), Gpu::Nvidia(gpu)) => code.ptx_runs_on(*gpu),
            (Target::Amdgpu(code), Gpu::Amd(gpu)) => code.runs_on(gpu),
            (Target::Spirv(Environment::Shader), _) => true,
            _ => self.is_for_vendor_of(gpu) && matches!(self, Target::Spirv(_)),
        }
    }

    /// Whether it is for the CUDA or HIP driver of `gpu`, whatever the architecture.
    pub fn is_for_vendor_of(&self, gpu: &Gpu) -> bool {
        match gpu {
            Gpu::Nvidia(_) => matches!(self, Target::Cubin(_) | Target::Ptx(_)),
            Gpu::Amd(_) => matches!(self, Target::Amdgpu(_) | Target::Spirv(Environment::Amdgcn)),
        }
    }

    /// The inverse of `Display`.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        if let Some(number) = name.strip_prefix("sm_") {
            Sm::parse(number).map(Target::Cubin)
        } else if let Some(number) = name.strip_prefix("compute_") {
            Sm::parse(number).map(Target::Ptx)
        } else if let Some((environment, _)) = Environment::NAMES.iter().find(|(_, n)| *n == name) {
            Some(Target::Spirv(*environment))
        } else {
            AmdTarget::parse(name).ok().map(Target::Amdgpu)
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Cubin(sm) => write!(f, "sm_{sm}"),
            Target::Ptx(sm) => write!(f, "compute_{sm}"),
            Target::Amdgpu(target) => target.fmt(f),
            Target::Spirv(environment) => {
                let name = Environment::NAMES.iter().find(|(e, _)| e == environment);
                f.write_str(name.map_or("", |(_, name)| name))
            }
        }
    }
}
