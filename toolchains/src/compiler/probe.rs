//! Questions to a compiler: which it is, what it accepts, and where it looks.

use std::path::PathBuf;
use std::process::Command;

use plugsmith_cpu::{Arch, Cpu};
use plugsmith_os::At;
use plugsmith_os::shell::join;

use super::{BINUTILS, Compiler, Root};
use crate::process::{find_in, output, output_with, search_path};
use crate::{Component, Error, Family, Libc, Result, Setup, Target, folder, store, variant};

impl Compiler {
    /// The C compiler for a small question: the flags of a variant make no difference to it.
    pub(crate) fn probe(&self) -> Command {
        let mut command = Command::new(&self.cc);
        command.args(&self.flags).args(&self.cflags).envs(&self.env);
        command.env("PATH", self.search_path());
        command
    }

    pub(crate) fn search_path(&self) -> std::ffi::OsString {
        let folders = self.path.iter().cloned().chain(search_path());
        std::env::join_paths(folders).unwrap_or_default()
    }

    pub(crate) fn has_header(&self, header: &str) -> bool {
        let source = format!("#if !__has_include(<{header}>)\n#error\n#endif\n");
        output_with(self.probe().args(["-E", "-x", "c", "-"]), &source).is_ok()
    }

    /// Where the compiler itself looks for libraries.
    pub(crate) fn own_library_dirs(&self) -> Vec<PathBuf> {
        let printed = output(self.probe().arg("-print-search-dirs")).unwrap_or_default();
        let listed = printed
            .lines()
            .find_map(|line| line.strip_prefix("libraries: ="));
        let given = self
            .ldflags
            .iter()
            .filter_map(|flag| flag.strip_prefix("-L"))
            .map(PathBuf::from);
        let all = given.chain(crate::process::folders(listed.unwrap_or_default()));
        all.filter_map(|folder| folder.canonicalize().ok())
            .collect()
    }

    /// The programs that the driver runs, which are upgraded without it.
    pub(crate) fn parts(&self) -> Vec<PathBuf> {
        let names: &[_] = match self.family {
            Family::Gcc => &["cc1", "cc1plus", "as", "ld"],
            Family::Clang => &["ld", "ld.lld"],
            Family::Zig => &[],
        };
        let folders: Vec<_> = std::env::split_paths(&self.search_path()).collect();
        let find = |name: &&str| {
            let printed = output(self.probe().arg(format!("-print-prog-name={name}"))).ok()?;
            find_in(&folders, &[printed.trim().to_owned()])
        };
        names.iter().filter_map(find).collect()
    }

    /// The file that `-lNAME` would take.
    pub(crate) fn library(&self, name: &str) -> Option<PathBuf> {
        let within = |folder: &PathBuf| {
            let files = ["so", "a"].map(|suffix| folder.join(format!("lib{name}.{suffix}")));
            files.into_iter().find(|file| file.exists())
        };
        let given = self.library_dirs.iter().find_map(within);
        given.or_else(|| self.own_library_dirs().iter().find_map(within))
    }

    /// Whether this machine's own headers and libraries are the target's.
    pub(crate) fn uses_host(&self, target: &Target) -> bool {
        target.is_host() && self.root == Root::Extensible && self.family != Family::Zig
    }

    /// The compiler as it is with no package: a cross compiler then has an empty sysroot.
    pub(crate) fn bare(&self, setup: &Setup) -> Result<Self> {
        let mut bare = self.clone();
        if self.root == Root::Cross {
            bare.flags
                .push(format!("--sysroot={}", store::empty(setup)?.display()));
        }
        Ok(bare)
    }
}

/// Learns from the compiler's macros which it is, and holds it to the target.
pub(crate) fn identify(compiler: &mut Compiler, target: &Target) -> Result<String> {
    let source = "#if __has_include(<features.h>)\n#include <features.h>\n#endif\n";
    let ask = |source| output_with(compiler.probe().args(["-dM", "-E", "-x", "c", "-"]), source);
    let macros = ask(source).or_else(|_| ask(""))?;
    let value = |name: &str| {
        let definitions = macros
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        definitions
            .into_iter()
            .find(|(defined, _)| *defined == name)
            .map(|(_, value)| value)
    };
    let marks = [
        (Arch::Aarch64, "__aarch64__"),
        (Arch::X86_64, "__x86_64__"),
        (Arch::Arm, "__arm__"),
        (Arch::Riscv64, "__riscv"),
    ];
    let arch = marks
        .iter()
        .find(|(_, mark)| value(mark).is_some())
        .map(|(arch, _)| *arch);
    if arch != Some(target.arch()) {
        return Err(Error::Invalid(format!(
            "{} compiles for {}, and the target is {target}",
            compiler.cc.display(),
            arch.map_or("another architecture", Arch::name),
        )));
    }
    let release = |names: &[&str]| {
        let numbers = names.iter().map(|name| value(name));
        Some(numbers.collect::<Option<Vec<_>>>()?.join("."))
    };
    let clang = release(&["__clang_major__", "__clang_minor__", "__clang_patchlevel__"]);
    let gcc = release(&["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"]);
    let (name, version) = match (clang, gcc) {
        (Some(clang), _) if compiler.family == Family::Zig => ("zig's Clang", clang),
        (Some(clang), _) => {
            compiler.family = Family::Clang;
            ("Clang", clang)
        }
        (None, gcc) => ("GCC", gcc.unwrap_or_default()),
    };
    let libc = match target.libc() {
        Libc::Glibc => ("glibc", release(&["__GLIBC__", "__GLIBC_MINOR__"])),
        Libc::Musl => ("musl", None),
        Libc::Bionic => ("bionic", target.android_api().map(|api| api.to_string())),
    };
    let component = |is_sysroot, name: &str, version: &str| Component {
        is_sysroot,
        name: name.to_owned(),
        version: version.to_owned(),
        ..Component::default()
    };
    if compiler.components.is_empty() {
        let libc = component(true, libc.0, &libc.1.unwrap_or_default());
        compiler.components = vec![component(false, name, &version), libc];
    }
    Ok(format!("{name} {version}"))
}

/// Compiles and assembles an empty function for the variant.
pub(crate) fn check_variant(compiler: &Compiler, version: &str, cpu: &Cpu) -> Result<()> {
    let folder = tempfile::tempdir().at("write to", std::env::temp_dir())?;
    let source = folder.path().join("variant.c");
    std::fs::write(&source, "void f(void);\nvoid f(void) {}\n").at("write", &source)?;
    let compile = |cpu: &Cpu| {
        let mut command = compiler.probe();
        command
            .args(variant::flags(compiler.family, cpu))
            .arg("-c")
            .arg(&source);
        output(command.arg("-o").arg(source.with_extension("o")))
    };
    let Err(Error::Command { output: said, .. }) = compile(cpu) else {
        return Ok(());
    };
    // If it cannot compile anything, the variant is not to blame.
    compile(&Cpu::baseline(cpu.arch()))?;
    let said = said
        .lines()
        .find(|line| line.contains("rror"))
        .unwrap_or(&said);
    Err(Error::Invalid(format!(
        "{version} is too old for the variant `{cpu}`: it rejects `{}`\n  \
         note: {} said: {said}\n  \
         help: leave the variant out, or choose a newer toolchain",
        join(variant::flags(compiler.family, cpu)),
        compiler.cc.display(),
    )))
}

/// Looks beside the compiler and under its prefix, then for the target's and LLVM's on `PATH`.
pub(crate) fn find_binutils(compiler: &mut Compiler, target: &Target) {
    let mut folders = vec![compiler.cc.with_file_name("")];
    folders.extend(compiler.path.iter().cloned().chain(search_path()));
    let driver = folder::file_name(&compiler.cc);
    let prefix = ["gcc", "clang"]
        .iter()
        .find_map(|name| Some(driver.rsplit_once(name)?.0));
    for name in BINUTILS {
        let mut names: Vec<_> = prefix
            .filter(|it| !it.is_empty())
            .map(|it| format!("{it}{name}"))
            .into_iter()
            .collect();
        names.push(format!("{}-{name}", target.names().gnu));
        names.extend((target.arch() == Target::host().arch()).then(|| name.to_owned()));
        names.extend([format!("llvm-{name}"), format!("llvm-{name}-22")]);
        if let Some(program) = find_in(&folders, &names) {
            compiler.binutils.entry(name).or_insert(program);
        }
    }
}
