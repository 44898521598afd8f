//! `zig cc`: Clang with the headers and stubs of every glibc release, and musl.

use std::path::PathBuf;

use plugsmith_cpu::Arch;

use super::Compiler;
use crate::process::wrapper;
use crate::{Error, Family, Libc, Limits, Result, Setup, Target, hash, store, tools};

/// The release to link against when the manifest names none: that of manylinux_2_28.
const DEFAULT_GLIBC: &str = "2.28";

pub(super) fn find(
    program: Option<PathBuf>,
    target: &Target,
    glibc: Option<&str>,
    setup: &Setup,
) -> Result<Compiler> {
    let glibc = (target.libc() == Libc::Glibc).then(|| glibc.unwrap_or(DEFAULT_GLIBC));
    if let Some(release) = glibc {
        check_release(release, target)?;
    }
    let zig = program.map_or_else(|| tools::locate("zig", (target, false), setup), Ok)?;
    let triple = match glibc {
        Some(release) => format!("{}.{release}", target.multiarch()),
        None => target.multiarch(),
    };
    // Build systems want one program for each tool, and some run it with none of our flags.
    let script = |args: &[&str]| wrapper(&zig, args);
    let scripts = [
        ("zig-cc".to_owned(), script(&["cc", "-target", &triple])),
        ("zig-c++".to_owned(), script(&["c++", "-target", &triple])),
        ("zig-ar".to_owned(), script(&["ar"])),
        ("zig-ranlib".to_owned(), script(&["ranlib"])),
    ];
    let bin = store::scripts(&scripts, setup)?;
    Ok(Compiler {
        family: Family::Zig,
        cc: bin.join("zig-cc"),
        cxx: Some(bin.join("zig-c++")),
        binutils: [
            ("ar", bin.join("zig-ar")),
            ("ranlib", bin.join("zig-ranlib")),
        ]
        .into(),
        // Without an optimisation flag, zig turns its sanitizer on.
        flags: vec!["-fno-sanitize=undefined".into()],
        limits: Limits {
            glibc: glibc.map(str::to_owned),
            page_size: None,
        },
        ..Compiler::default()
    })
}

/// A port of glibc has no symbols from before its first release.
fn check_release(release: &str, target: &Target) -> Result<()> {
    let first = match target.arch() {
        Arch::X86_64 => 3,
        Arch::Arm => 4,
        Arch::Aarch64 => 17,
        Arch::Riscv64 => 27,
    };
    let minor = release
        .strip_prefix("2.")
        .and_then(|rest| rest.split('.').next()?.parse().ok());
    if minor.is_some_and(|minor: u32| minor >= first) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "zig has no glibc {release} for {target}: its oldest is 2.{first}"
    )))
}

/// Says, once for each cache, why the first build with zig takes so long.
pub(crate) fn announce(compiler: &Compiler, has_cxx: bool, setup: &Setup) {
    let key = hash::digest([format!("{:?} {has_cxx}", compiler.cc)]);
    let Ok(mark) = setup
        .root()
        .map(|root| root.join("bin").join(format!("{key}.told")))
    else {
        return;
    };
    if std::fs::File::create_new(mark).is_ok() {
        let (libraries, time) = match has_cxx {
            true => ("C and C++ libraries", "a minute or more"),
            false => ("C library", "several seconds"),
        };
        (setup.progress)(&format!(
            "zig compiles its {libraries} in the first link for each variant, which takes {time}"
        ));
    }
}
