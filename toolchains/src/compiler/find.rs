//! Finds the compiler of each kind of toolchain, with the flags that aim it at the target.

use std::path::PathBuf;

use super::{Compiler, Root, conda, distribution, ndk, sdk, sysroot, zig};
use crate::catalog::expand_path;
use crate::{Error, Kind, Needs, Result, Setup, Target, ToolchainSpec};

pub(crate) fn find(
    spec: &ToolchainSpec,
    target: &Target,
    needs: &Needs,
    setup: &Setup,
) -> Result<Compiler> {
    let path = configured(spec.path.as_deref(), target)?;
    let sysroot = configured(spec.sysroot.as_deref(), target)?;
    let mut compiler = match spec.kind {
        Kind::Gcc => distribution::gcc(spec, target, needs.cxx, setup)?,
        Kind::Clang => distribution::clang(spec, target, needs.cxx, setup)?,
        Kind::Zig => zig::find(path, target, needs.glibc.as_deref(), setup)?,
        Kind::Conda => conda::find(target, needs.glibc.as_deref(), setup)?,
        Kind::Ndk => ndk::find(path, target)?,
        Kind::Env => sdk::environment(target, setup)?,
        Kind::Oe => {
            let no_path = || Error::Invalid("a toolchain of kind `oe` needs a `path`".into());
            sdk::open_embedded(&path.ok_or_else(no_path)?, setup)?
        }
    };
    if let Some(sysroot) = sysroot {
        compiler
            .flags
            .push(format!("--sysroot={}", sysroot.display()));
        compiler.root = Root::Device(sysroot);
    }
    sysroot::put_first(&mut compiler, target)?;
    compiler
        .flags
        .extend(spec.cflags.iter().map(|flag| target.expand(flag)));
    compiler
        .ldflags
        .extend(spec.ldflags.iter().map(|flag| target.expand(flag)));
    Ok(compiler)
}

/// A path from a toolchain's definition, which must exist.
fn configured(path: Option<&str>, target: &Target) -> Result<Option<PathBuf>> {
    let Some(text) = path else { return Ok(None) };
    let unset = || Error::missing(format!("`{text}`"), "set the variable that it starts with");
    let path = expand_path(text, target).ok_or_else(unset)?;
    match std::path::absolute(&path) {
        Ok(path) if path.exists() => Ok(Some(path)),
        _ => Err(Error::missing(
            format!("`{}`", path.display()),
            "correct the toolchain's path",
        )),
    }
}
