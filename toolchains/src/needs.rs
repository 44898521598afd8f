//! What a build asks of its toolchain.

use plugsmith_cpu::Cpu;

/// What a build asks of its toolchain, beyond a C compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// A C++ compiler. Without this there may be one all the same.
    pub cxx: bool,
    /// Headers and libraries for the target: the catalog's names, or Debian's.
    pub packages: Vec<String>,
    /// Names given to `-l`. Those that the catalog knows bring their package.
    pub libraries: Vec<String>,
    /// Programs for the build host: the catalog's names, `rust`, or any program on `PATH`.
    pub tools: Vec<String>,
    /// The CPUs to compile for. One that the compiler does not know is an error.
    pub variants: Vec<Cpu>,
    /// The oldest glibc release to run on, such as `2.28`.
    pub glibc: Option<String>,
}
