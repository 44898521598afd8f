//! conda-forge's GCC, with the sysroot of an old glibc.

use std::fs;
use std::path::Path;

use plugsmith_os::At;

use super::{Compiler, Root};
use crate::conda::{self, Environment};
use crate::folder::children;
use crate::{Component, Error, Libc, Limits, Result, Setup, Target, host_tool};

/// The major release of GCC. CUDA 12.8 and 13 accept it as their host compiler.
const GCC: u32 = 14;

/// The releases of glibc 2 that there is a sysroot of.
const SYSROOTS: [u32; 4] = [17, 28, 34, 39];

/// The release to link against when the manifest names none: that of manylinux_2_28.
const DEFAULT_GLIBC: &str = "2.28";

/// The archives of the C++ library, whose symbols no plugin exports.
const PRIVATE: &str = "-Wl,--exclude-libs,libstdc++.a:libstdc++fs.a:libstdc++exp.a:libsupc++.a";

/// The newest sysroot whose programs run on this release of glibc.
fn sysroot_for(glibc: &str) -> Option<u32> {
    let minor: u32 = glibc.strip_prefix("2.")?.split('.').next()?.parse().ok()?;
    SYSROOTS.into_iter().rfind(|&sysroot| sysroot <= minor)
}

/// Whether this machine can have such a compiler for the target, and that floor.
pub(crate) fn reaches(target: &Target, glibc: Option<&str>) -> bool {
    conda::available()
        && target.libc() == Libc::Glibc
        && conda::platform(target.arch()).is_some()
        && sysroot_for(glibc.unwrap_or(DEFAULT_GLIBC)).is_some()
}

pub(super) fn find(target: &Target, glibc: Option<&str>, setup: &Setup) -> Result<Compiler> {
    let glibc = glibc.unwrap_or(DEFAULT_GLIBC);
    let known = conda::platform(target.arch()).zip(sysroot_for(glibc));
    let Some((platform, minor)) = known.filter(|_| target.libc() == Libc::Glibc) else {
        return Err(Error::Invalid(format!(
            "conda-forge has no compiler for {target} with glibc {glibc}: it has them for aarch64 \
             and x86-64, from glibc 2.{}\n  help: use the toolchain `zig`",
            SYSROOTS[0]
        )));
    };
    let environment = Environment {
        specs: &[
            format!("gxx_impl_{platform}={GCC}"),
            format!("sysroot_{platform}=2.{minor}"),
        ],
        what: &format!("GCC {GCC} for {} with glibc 2.{minor}", target.arch()),
        help: "install a cross compiler, put it on PATH and pass `--toolchain gcc`; or set CC and \
               pass `--toolchain env`",
        adapt,
        host_tool,
    };
    let (root, pins) = environment.fetch(setup)?;
    let triple = format!("{}-conda-linux-gnu", target.names().machine);
    let sysroot = root.join(&triple).join("sysroot");
    let parts = pins.iter().filter(|pin| pin.name.ends_with(platform));
    let component = |pin: &crate::lock::Pin| Component {
        is_sysroot: pin.name.starts_with("sysroot") || pin.name.starts_with("kernel"),
        name: pin.name.clone(),
        version: pin.version.clone(),
        purl: Some(conda::purl(pin)),
        sha256: Some(pin.sha256.clone()),
    };
    Ok(Compiler {
        cc: root.join(format!("bin/{triple}-gcc")),
        cxx: Some(root.join(format!("bin/{triple}-g++"))),
        // GCC knows it. Clang, as a HIP compiler, and `compile_commands.json` do not.
        flags: vec![format!("--sysroot={}", sysroot.display())],
        ldflags: vec![PRIVATE.to_owned()],
        root: Root::Portable,
        include_dirs: vec![sysroot.join("usr/include")],
        limits: Limits {
            glibc: Some(glibc.to_owned()),
            page_size: None,
        },
        components: parts.map(component).collect(),
        ..Compiler::default()
    })
}

/// Makes the compiler link for a system that has none of conda's libraries. It is done in files,
/// and not with flags, so that it holds for a link that names `-lstdc++` or `-lgcc_s` itself.
fn adapt(root: &Path) -> Result<()> {
    let replace = |file: &Path, text: &str| {
        let _ = fs::remove_file(file);
        fs::write(file, text).at("write", file)
    };
    for triple in children(&root.join("lib/gcc")) {
        for folder in children(&triple) {
            // It differs from GCC's built-in one by a run path into the environment.
            let _ = fs::remove_file(folder.join("specs"));
            // The library's references to libpthread are weak, and would not bring that in.
            replace(
                &folder.join("libstdc++.so"),
                "INPUT ( libstdc++.a -lpthread )\n",
            )?;
            // Only the unwinder is the system's, which is old enough everywhere.
            replace(
                &folder.join("libgcc_s.so"),
                "GROUP ( -lgcc libgcc_s.so.1 )\n",
            )?;
        }
        // From glibc 2.34 these are part of libc, so code of today often does not name them.
        let name = triple.file_name().unwrap_or_default();
        let libc = root.join(name).join("sysroot/usr/lib64/libc.so");
        if libc.with_file_name("libpthread.so").exists() {
            let script = fs::read_to_string(&libc).at("read", &libc)?;
            let more = "GROUP ( AS_NEEDED ( -lpthread -ldl -lrt -lutil ) )\n";
            replace(&libc, &format!("{script}\n{more}"))?;
        }
    }
    Ok(())
}
