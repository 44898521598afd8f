//! CUDA and HIP as languages.

use super::compile::repeatable;
use super::flags::Flags;
use super::shim::{self, Shims};
use super::{Done, Job};
use crate::plan::Cell;
use crate::plan::device::{amd, nvidia};
use crate::slots::IN_SLOT;
use crate::words::word;
use crate::{Error, folder};

/// ROCm 5's headers want a macro that Clang 22 does not define.
const WAVEFRONT: &str = "#if defined __GFX10__ || defined __GFX11__ || defined __GFX12__\n\
    #define __AMDGCN_WAVEFRONT_SIZE 32\n#else\n#define __AMDGCN_WAVEFRONT_SIZE 64\n#endif\n";

fn program(job: &Job<'_>, name: &str) -> Result<String, Error> {
    job.platform.toolchain.tool(name).map(word).ok_or_else(|| {
        Error::Input(format!(
            "{} has device code that `sources` does not show\n  \
             help: give it a pattern there that ends in `.cu` or `.hip`",
            job.label
        ))
    })
}

/// nvcc with its flags. It preprocesses and compiles host code with the cell's C++ script, and so
/// with the variant, the manifest's flags and the maps of paths.
pub(super) fn nvcc(job: &Job<'_>, cell: &Cell, shims: &Shims) -> Result<Vec<String>, Error> {
    let host = word(&shims.folder.join(shim::CXX));
    let mut words = vec![program(job, "nvcc")?, "-ccbin".to_owned(), host];
    let theirs = shims.compiler(job, true);
    if !theirs.iter().any(|flag| flag.starts_with("-O")) {
        words.push("-O2".to_owned());
    }
    // Its own front end must read the dialect that the headers were preprocessed for.
    let mut dialects = theirs
        .iter()
        .filter_map(|it| it.strip_prefix("-std=")?.split_once("++"));
    words.extend(
        dialects
            .next_back()
            .map(|(_, year)| format!("-std=c++{year}")),
    );
    for (sm, has_ptx) in nvidia([cell]) {
        let codes = ["sm"].into_iter().chain(has_ptx.then_some("compute"));
        words.extend(codes.map(|code| format!("-gencode=arch=compute_{sm},code={code}_{sm}")));
    }
    Ok(words)
}

/// Clang as a HIP compiler, with the flags of the toolchain's C++ compiler and of the cell.
pub(super) fn hip(job: &Job<'_>, cell: &Cell, flags: &Flags) -> Result<Vec<String>, Error> {
    let mut words = vec![
        program(job, "clang++-22")?,
        "-xhip".to_owned(),
        "-O2".to_owned(),
    ];
    words.push(format!(
        "--target={}",
        job.platform.settings.target.rust_triple()
    ));
    words.extend(amd(cell).iter().map(|gpu| format!("--offload-arch={gpu}")));
    if let Some(bitcode) = &job.platform.hip_bitcode {
        words.push(format!("--rocm-device-lib-path={}", bitcode.display()));
        if !bitcode.join("oclc_abi_version_600.bc").exists() {
            let header = job.folder.join("wavefront.h");
            folder::update(&header, WAVEFRONT)?;
            // ROCm 5.2 reads no code object newer than version 4.
            words.extend(["-mcode-object-version=4", "-include"].map(String::from));
            words.push(job.relative(&header));
        }
    }
    // Clang finds a distribution's GCC by itself, and no other.
    let folders = job.platform.toolchain.library_dirs().iter();
    let mut with_headers = folders
        .filter(|folder| folder.join("include/c++").is_dir() && folder.join("crtbegin.o").exists());
    words.extend(
        with_headers
            .next()
            .map(|it| format!("--gcc-install-dir={}", it.display())),
    );
    words.extend(job.platform.cxx[1..].iter().cloned());
    words.extend(flags.compile(true));
    Ok(words)
}

/// The cache variables with which a CMake tree that enables CUDA compiles it as `sources` would.
pub(super) fn cmake_defines(
    job: &Job<'_>,
    cells: &[&Cell],
    shims: &Shims,
) -> Done<Vec<(String, String)>> {
    let launcher = shims.folder.join("plugsmith-launch-nvcc");
    let script = format!(
        r#"#!/bin/sh
# Written by plugsmith for {label}.
{IN_SLOT}previous= seed=
for argument; do
    [ "$previous" != -o ] || seed=$(printf %s "$argument" | tr -c A-Za-z0-9 _)
    previous=$argument
done
case $1 in *nvcc) set -- "$@" {flags} ;; esac
in_slot "$@"
"#,
        label = job.label,
        flags = repeatable("$seed").join(" "),
    );
    shim::install(job, &launcher, &script)?;
    let real = |(sm, has_ptx)| if has_ptx { sm } else { format!("{sm}-real") };
    let gpus: Vec<_> = nvidia(cells.iter().copied())
        .into_iter()
        .map(real)
        .collect();
    let values = [
        ("HOST_COMPILER", Some(word(&shims.folder.join(shim::CXX)))),
        ("COMPILER_LAUNCHER", Some(word(&launcher))),
        ("COMPILER", job.platform.toolchain.tool("nvcc").map(word)),
        ("ARCHITECTURES", (!gpus.is_empty()).then(|| gpus.join(";"))),
    ];
    let define = |(name, value): (_, Option<_>)| Some((format!("CMAKE_CUDA_{name}"), value?));
    Ok(values.into_iter().filter_map(define).collect())
}
