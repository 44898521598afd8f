//! A toolchain that is ready to use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_cpu::Cpu;

use crate::compiler::{Compiler, Component, Family, Limits, Root};
use crate::packages::Packages;
use crate::{Setup, Target, variant};

/// A toolchain for one target, with the packages and tools that a build asked for.
///
/// A compilation is [`cc`](Self::cc) with [`cflags`](Self::cflags), in [`env`](Self::env); a
/// link adds [`ldflags`](Self::ldflags). Each tool is one program, with no arguments of its own.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub(crate) name: String,
    pub(crate) target: Target,
    pub(crate) version: String,
    pub(crate) identity: String,
    pub(crate) compiler: Compiler,
    pub(crate) packages: Packages,
    pub(crate) library_dirs: Vec<PathBuf>,
    pub(crate) tools: BTreeMap<String, PathBuf>,
    pub(crate) setup: Setup,
}

impl Toolchain {
    /// Its name in the catalog; `oe` for an SDK that was given by its path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it builds for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whose command line its compiler takes.
    pub fn family(&self) -> Family {
        self.compiler.family
    }

    /// The compiler's name and release, such as `GCC 12.2.0`: the same on every machine.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Changes when the compiler, its assembler or linker, a tool, a flag or the set of packages does. It holds this
    /// machine's paths. The files in a user's own sysroot are not covered.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// The C compiler.
    pub fn cc(&self) -> &Path {
        &self.compiler.cc
    }

    /// The C++ compiler. There is one if [`Needs::cxx`](crate::Needs::cxx) was set.
    pub fn cxx(&self) -> Option<&Path> {
        self.compiler.cxx.as_deref()
    }

    /// The target's `ar`, `nm`, `objcopy`, `ranlib`, `readelf` or `strip`, if the toolchain has
    /// it; or the program of a tool that was asked for, such as `cmake` or `glslangValidator`.
    pub fn tool(&self, program: &str) -> Option<&Path> {
        let found = self
            .compiler
            .binutils
            .get(program)
            .or_else(|| self.tools.get(program));
        found.map(PathBuf::as_path)
    }

    /// The flags that choose the variant: the last words of [`cflags`](Self::cflags).
    pub fn variant_flags(&self, cpu: &Cpu) -> Vec<String> {
        variant::flags(self.compiler.family, cpu)
    }

    /// The flags for compiling C and assembly for a variant, and for linking with `cc`.
    pub fn cflags(&self, cpu: &Cpu) -> Vec<String> {
        [
            &self.compiler.flags[..],
            &self.compiler.cflags,
            &self.variant_flags(cpu),
        ]
        .concat()
    }

    /// The same for C++ and `cxx`.
    pub fn cxxflags(&self, cpu: &Cpu) -> Vec<String> {
        [
            &self.compiler.flags[..],
            &self.compiler.cxxflags,
            &self.variant_flags(cpu),
        ]
        .concat()
    }

    /// The further flags of a link.
    pub fn ldflags(&self) -> &[String] {
        &self.compiler.ldflags
    }

    /// The C compiler for a variant, with its flags and environment.
    pub fn command(&self, cpu: &Cpu) -> Command {
        let mut command = Command::new(self.cc());
        command.args(self.cflags(cpu)).envs(self.env());
        command
    }

    /// Whether the C compiler finds a header, such as `CL/cl.h`.
    pub fn has_header(&self, header: &str) -> bool {
        self.compiler.has_header(header)
    }

    /// The tree that holds the target's packages. There is none when they are this machine's own.
    pub fn sysroot(&self) -> Option<&Path> {
        self.packages.sysroot.as_deref()
    }

    /// The sysroot, if it is also what the device has, as an SDK's is.
    pub fn device_sysroot(&self) -> Option<&Path> {
        match &self.compiler.root {
            Root::Device(sysroot) => Some(sysroot),
            _ => None,
        }
    }

    /// Where the link finds the target's libraries, in its order: what a bundle draws on.
    pub fn library_dirs(&self) -> &[PathBuf] {
        &self.library_dirs
    }

    /// Whether this machine's own headers and libraries are the target's. If not, one of them
    /// in a compile or link line is a mistake.
    pub fn is_native(&self) -> bool {
        let is_users = self.compiler.root == Root::Fixed && self.target.is_host();
        is_users || self.compiler.uses_host(&self.target)
    }

    /// The compiler and the sysroot. They are the same for every part of a matrix.
    pub fn components(&self) -> &[Component] {
        &self.compiler.components
    }

    /// What its output promises.
    pub fn limits(&self) -> &Limits {
        &self.compiler.limits
    }
}
