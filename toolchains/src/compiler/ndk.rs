//! The Android NDK, driven as its Build System Maintainers Guide says.

use std::path::{Path, PathBuf};

use plugsmith_cpu::Arch;

use super::{BINUTILS, Compiler, Root};
use crate::folder::{children, file_name};
use crate::{Error, Family, Limits, Result, Target};

/// Devices with Android 15 may have 16 KiB pages on the 64-bit ABIs.
const PAGE_SIZE: u64 = 16384;

const VARIABLES: [&str; 3] = ["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK"];

pub(super) fn find(folder: Option<PathBuf>, target: &Target) -> Result<Compiler> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let from_environment = || std::path::absolute(VARIABLES.into_iter().find_map(set)?).ok();
    let help = "install it, and set ANDROID_NDK_HOME to the folder that has source.properties";
    let ndk = folder
        .or_else(from_environment)
        .ok_or_else(|| Error::missing("the Android NDK", help))?;
    let has_clang = |host: &PathBuf| host.join("bin/clang").exists();
    let Some(llvm) = children(&ndk.join("toolchains/llvm/prebuilt"))
        .into_iter()
        .find(has_clang)
    else {
        let what = format!("toolchains/llvm/prebuilt/*/bin/clang in {}", ndk.display());
        return Err(Error::missing(what, help));
    };
    let Some(api) = target.android_api() else {
        return Err(Error::Invalid(format!(
            "the NDK builds for Android, and not for {target}"
        )));
    };
    let libraries = llvm.join("sysroot/usr/lib").join(target.multiarch());
    let level = level(&libraries, api, &ndk, target)?;

    // Clang's triple for 32-bit Arm names the sub-architecture; the sysroot's folder does not.
    let triple = target.multiarch().replace("arm-", "armv7a-");
    let mut flags = vec![
        format!("--target={triple}{level}"),
        format!("--sysroot={}", llvm.join("sysroot").display()),
        "-DANDROID".into(),
    ];
    // Android Studio's debugger does not read LLD's default, shorter build ID.
    let mut ldflags = vec!["-fuse-ld=lld".to_owned(), "-Wl,--build-id=sha1".to_owned()];
    let page_size = matches!(target.arch(), Arch::Aarch64 | Arch::X86_64).then_some(PAGE_SIZE);
    if let Some(size) = page_size {
        // The default from r28 on. The macro PAGE_SIZE would say 4096.
        ldflags.push(format!("-Wl,-z,max-page-size={size}"));
        flags.push("-D__BIONIC_NO_PAGE_SIZE_MACRO".into());
    }
    if level < 29 {
        // The unwinder of older devices misreads files whose first segment is not executable.
        ldflags.push("-Wl,--no-rosegment".into());
    }
    let tool = |name| (name, llvm.join(format!("bin/llvm-{name}")));
    Ok(Compiler {
        family: Family::Clang,
        cc: llvm.join("bin/clang"),
        cxx: Some(llvm.join("bin/clang++")),
        binutils: BINUTILS
            .into_iter()
            .map(tool)
            .filter(|(_, path)| path.exists())
            .collect(),
        flags,
        ldflags,
        root: Root::Fixed,
        include_dirs: vec![llvm.join("sysroot/usr/include")],
        // What the device has is in the first. The second has libc++_shared.so, but also archives
        // for static programs, such as a libdl.a whose dlopen always fails.
        library_dirs: vec![libraries.join(level.to_string()), libraries],
        env: [(
            "ANDROID_NDK_HOME".to_owned(),
            ndk.to_string_lossy().into_owned(),
        )]
        .into(),
        limits: Limits {
            glibc: None,
            page_size,
        },
        ..Compiler::default()
    })
}

/// A level that added no native interface, such as 25, has no folder and means the one below.
fn level(libraries: &Path, api: u32, ndk: &Path, target: &Target) -> Result<u32> {
    let number = |folder: &PathBuf| file_name(folder).parse().ok();
    let mut levels: Vec<u32> = children(libraries).iter().filter_map(number).collect();
    levels.sort_unstable();
    let ndk = ndk.display();
    match (
        levels.first(),
        levels.last(),
        levels.iter().rfind(|&&level| level <= api),
    ) {
        (_, Some(&highest), Some(&level)) if api <= highest => Ok(level),
        (Some(lowest), Some(highest), _) => Err(Error::Invalid(format!(
            "{target} asks for API level {api}, and the NDK in {ndk} has {lowest} to {highest}"
        ))),
        _ => Err(Error::Invalid(format!(
            "the NDK in {ndk} has no libraries for {target}"
        ))),
    }
}
