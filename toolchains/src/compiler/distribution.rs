//! GCC and Clang as a distribution ships them, for glibc or musl.

use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_cpu::Arch;

use super::{Compiler, Root};
use crate::catalog::expand_path;
use crate::debian::{self, Purpose, Tree};
use crate::process::{find_in, output, search_path, which, word};
use crate::{Error, Family, Libc, Result, Setup, Target, ToolchainSpec, host_tool, store, tools};

const POINT_AT_IT: &str = "install it and put it on PATH; or set CC and pass `--toolchain env`";

fn is_native(target: &Target) -> bool {
    target.arch() == Target::host().arch()
}

/// The names to try. Not every distribution puts the triple before its own compiler's name.
fn names(programs: &[String], target: &Target) -> Vec<String> {
    let bare = programs
        .iter()
        .filter_map(|name| name.strip_prefix("{gnu}-"));
    let all = programs
        .iter()
        .map(String::as_str)
        .chain(bare.filter(|_| is_native(target)));
    all.filter_map(|name| expand_path(name, target))
        .map(|path| word(&path))
        .collect()
}

/// The C and C++ compilers of `spec`: installed ones that `work`, or else Debian's.
fn drivers(
    spec: &ToolchainSpec,
    target: &Target,
    wants_cxx: bool,
    works: impl Fn(&Path) -> bool,
    setup: &Setup,
) -> Result<(PathBuf, Option<PathBuf>)> {
    let (cc_names, cxx_names) = (names(&spec.cc, target), names(&spec.cxx, target));
    let cxx = find_in(&search_path(), &cxx_names);
    let cc = find_in(&search_path(), &cc_names);
    // The native compiler's packages have no triple in their names.
    let package = |name: &String| match is_native(target) {
        true => name.replace("-{gnu}", ""),
        false => name.clone(),
    };
    let packages: Vec<_> = spec.debian.iter().map(package).collect();
    let tree = Tree::new(Purpose::Host, target, &packages);
    let (language, absent) = match cc {
        _ if setup.has_pinned(&tree.request(), target, "compiler") => ("C", cc_names.first()),
        Some(cc) if (cxx.is_some() || !wants_cxx) && (spec.debian.is_empty() || works(&cc)) => {
            return Ok((cc, cxx));
        }
        Some(_) if cxx.is_none() && wants_cxx => ("C++", cxx_names.first()),
        _ => ("C", cc_names.first()),
    };
    let Some(name) = absent else {
        let key = if language == "C" { "cc" } else { "cxx" };
        return Err(Error::missing(
            format!("a {language} compiler"),
            format!("give the toolchain a `{key}`"),
        ));
    };
    let what = format!("the {language} compiler `{name}`");
    if spec.debian.is_empty() {
        return Err(Error::missing(what, POINT_AT_IT));
    }
    let cc = tools::from_debian(&tree, &cc_names, (&what, POINT_AT_IT), setup)?;
    let cxx = find_in(&[cc.with_file_name("")], &cxx_names);
    Ok((cc, cxx))
}

/// What a compiler prints for `-print-...`, if that is the path of something.
pub(super) fn ask(cc: &Path, option: &str) -> Option<PathBuf> {
    let answer = PathBuf::from(output(Command::new(cc).arg(option)).ok()?.trim());
    answer
        .is_absolute()
        .then(|| answer.canonicalize().ok())
        .flatten()
}

pub(super) fn is_debian_cross(cc: &Path) -> bool {
    ask(cc, "-print-libgcc-file-name").is_some_and(|it| word(&it).contains("/gcc-cross/"))
}

pub(super) fn gcc(
    spec: &ToolchainSpec,
    target: &Target,
    wants_cxx: bool,
    setup: &Setup,
) -> Result<Compiler> {
    let is_own = spec.sysroot.is_some() || spec.debian.is_empty();
    let musl = target.libc() == Libc::Musl && !is_own;
    if musl {
        // A toolchain that was made for musl is better than glibc's with musl's files put in.
        let program = |name| which(&format!("{}-{name}", target.multiarch()));
        if let (Some(cc), cxx @ Some(_)) = (program("gcc"), program("g++")) {
            return Ok(Compiler {
                cc,
                cxx,
                root: Root::Fixed,
                ..Compiler::default()
            });
        }
    }
    // Debian's cross compiler only recommends its C library.
    let has_libc = |cc: &Path| musl || is_own || ask(cc, "-print-file-name=crt1.o").is_some();
    let (cc, cxx) = drivers(spec, target, wants_cxx && !musl, has_libc, setup)?;
    let has_sysroot = || ask(&cc, "-print-sysroot").is_some_and(|root| root != Path::new("/"));
    let root = if is_native(target) && !has_sysroot() {
        Root::Extensible
    } else if is_debian_cross(&cc) {
        Root::Cross
    } else {
        Root::Fixed
    };
    // Other distributions keep the target's packages in the compiler's sysroot.
    let sysroot =
        (root == Root::Fixed && spec.sysroot.is_none()).then(|| ask(&cc, "-print-sysroot"));
    let sysroot = sysroot
        .flatten()
        .filter(|sysroot| sysroot != Path::new("/"));
    let mut compiler = Compiler {
        include_dirs: sysroot
            .iter()
            .flat_map(|it| [it.join("usr/include"), it.join("include")])
            .collect(),
        cc,
        cxx,
        root,
        ..Compiler::default()
    };
    if musl {
        switch_to_musl(&mut compiler, target, wants_cxx, setup)?;
    } else if compiler.root == Root::Cross
        && let Some(crt) = ask(&compiler.cc, "-print-file-name=crt1.o")
    {
        // Under another sysroot, ld would not find the parts of glibc that a library needs.
        let libc = crt.with_file_name("");
        compiler
            .ldflags
            .push(format!("-Wl,-rpath-link,{}", libc.display()));
    }
    Ok(compiler)
}

pub(super) fn clang(
    spec: &ToolchainSpec,
    target: &Target,
    wants_cxx: bool,
    setup: &Setup,
) -> Result<Compiler> {
    let has_lld = |cc: &Path| ask(cc, "-print-prog-name=ld.lld").is_some();
    let (cc, cxx) = drivers(spec, target, wants_cxx, has_lld, setup)?;
    let mut compiler = Compiler {
        family: Family::Clang,
        cc,
        cxx,
        flags: vec![format!("--target={}", target.multiarch())],
        ldflags: vec!["-fuse-ld=lld".into()],
        ..Compiler::default()
    };
    if spec.sysroot.is_some() {
        return Ok(compiler);
    }
    // The start-up files, libgcc, libstdc++ and the binary tools are GCC's.
    let glibc = Target::linux(target.arch());
    let (_, gcc_spec) = setup.catalog.choose(&glibc, Some("gcc"))?;
    let gcc = gcc(
        &gcc_spec,
        &glibc,
        wants_cxx && target.libc() == Libc::Glibc,
        setup,
    )?;
    if let Some(prefix) = gcc
        .cc
        .canonicalize()
        .ok()
        .and_then(|cc| Some(cc.parent()?.parent()?.to_owned()))
    {
        compiler
            .flags
            .push(format!("--gcc-toolchain={}", prefix.display()));
    }
    if let Some(sysroot) = ask(&gcc.cc, "-print-sysroot").filter(|_| gcc.root == Root::Fixed) {
        compiler
            .flags
            .push(format!("--sysroot={}", sysroot.display()));
    }
    for name in super::BINUTILS {
        let beside = gcc
            .cc
            .with_file_name(format!("{}-{name}", glibc.multiarch()));
        compiler
            .binutils
            .extend(beside.exists().then_some((name, beside)));
    }
    compiler.root = gcc.root;
    if target.libc() == Libc::Musl {
        let libgcc = ask(&gcc.cc, "-print-libgcc-file-name").map(|file| file.with_file_name(""));
        switch_to_musl(&mut compiler, target, wants_cxx, setup)?;
        // Clang pairs no glibc installation of GCC with a musl target by itself.
        for folder in libgcc.iter().map(|folder| folder.display()) {
            compiler
                .ldflags
                .extend([format!("-B{folder}"), format!("-L{folder}")]);
        }
    }
    Ok(compiler)
}

/// Puts musl's headers, start-up files and library in the place of glibc's.
fn switch_to_musl(
    compiler: &mut Compiler,
    target: &Target,
    wants_cxx: bool,
    setup: &Setup,
) -> Result<()> {
    if wants_cxx {
        let help = "Debian has no C++ library for musl: pass `--toolchain zig`, which has one";
        return Err(Error::missing(format!("a C++ compiler for {target}"), help));
    }
    let triple = target.multiarch();
    let is_installed = Path::new("/usr/lib").join(&triple).join("libc.so").exists();
    let tree = if is_installed && !debian::available() {
        PathBuf::from("/")
    } else {
        let tree = Tree::new(
            Purpose::Alone,
            target,
            &["musl", "musl-dev", "linux-libc-dev"],
        );
        tree.fetch(
            &format!("musl for {target}"),
            "pass `--toolchain zig`, which has it",
            host_tool,
            setup,
        )?
    };
    let (lib, include) = (tree.join("usr/lib").join(&triple), tree.join("usr/include"));
    let builtin = ask(&compiler.cc, "-print-file-name=include");
    compiler.flags.push("-nostdinc".into());
    // musl's headers are not meant to be wrapped by the compiler's, so they come first.
    for folder in [include.join(&triple)].into_iter().chain(builtin) {
        compiler.flags.extend(["-isystem".into(), word(&folder)]);
    }
    for kernel in [include.join(target.names().gnu), include] {
        compiler.flags.extend(["-idirafter".into(), word(&kernel)]);
    }
    if compiler.family == Family::Gcc {
        compiler.flags.push("-mmusl".into());
    }
    if target.arch() == Arch::Aarch64 {
        // libgcc's helpers for these call __getauxval, which only glibc exports.
        compiler.flags.push("-mno-outline-atomics".into());
    }
    let empty = store::empty(setup)?;
    // Debian keeps libc.so apart from libc.a and the start-up files.
    let shared = tree.join("lib").join(&triple);
    compiler.ldflags.push(format!("-B{}/", lib.display()));
    compiler
        .ldflags
        .extend([&shared, &lib].map(|folder| format!("-L{}", folder.display())));
    // The shared libgcc needs glibc.
    compiler.ldflags.push("-static-libgcc".into());
    compiler
        .flags
        .push(format!("--sysroot={}", empty.display()));
    compiler.cxx = None;
    compiler.root = Root::Extensible;
    Ok(())
}
