//! A sysroot of the user's, under a compiler that came with a C library of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::process;

use super::distribution::{ask, is_debian_cross};
use super::{Compiler, Root};
use crate::process::{untranslated, word};
use crate::{Result, Target, packages};

/// Debian's cross compilers search `/usr/TRIPLE` before any sysroot. Where the sysroot has a C
/// library to compile against, that one takes its place.
pub(super) fn put_first(compiler: &mut Compiler, target: &Target) -> Result<()> {
    let Root::Device(sysroot) = compiler.root.clone() else {
        return Ok(());
    };
    if !sysroot.join("usr/include/stdio.h").exists() || !is_debian_cross(&compiler.cc) {
        return Ok(());
    }
    let Some(crt) = ask(&compiler.cc, "-print-file-name=crt1.o") else {
        return Ok(());
    };
    let libraries = crt.with_file_name("");
    let headers = libraries.with_file_name("include");
    let without = |folders: Vec<PathBuf>| {
        let kept = folders.into_iter().filter(|folder| *folder != headers);
        let flags = kept.flat_map(|folder| ["-idirafter".to_owned(), word(&folder)]);
        ["-nostdinc".to_owned()].into_iter().chain(flags)
    };
    let for_c = without(header_folders(compiler, &compiler.cc, "c")?);
    compiler.cflags.extend(for_c);
    if let Some(cxx) = compiler.cxx.clone() {
        let for_cxx = without(header_folders(compiler, &cxx, "c++")?);
        compiler.cxxflags.extend(for_cxx);
    }
    // Unlike -L, -B finds the start-up files too, and stays behind the folders that a link names.
    let folders = packages::library_dirs(&sysroot, target);
    let first = folders.iter().flat_map(|folder| {
        let folder = folder.display();
        [format!("-B{folder}/"), format!("-Wl,-rpath-link,{folder}")]
    });
    compiler.ldflags.splice(..0, first);
    Ok(())
}

/// The folders in which the compiler looks for `<header>` by itself, in order.
fn header_folders(compiler: &Compiler, program: &Path, language: &str) -> Result<Vec<PathBuf>> {
    let mut command = Command::new(program);
    command.args(&compiler.flags).envs(&compiler.env);
    command.env("PATH", compiler.search_path());
    command.args(["-E", "-v", "-x", language, "/dev/null"]);
    let listed = process::run(untranslated(&mut command))?.stderr;
    let lines = listed
        .lines()
        .skip_while(|line| !line.starts_with("#include <"))
        .skip(1);
    let folders = lines.map_while(|line| line.strip_prefix(' '));
    Ok(folders
        .filter_map(|it| Path::new(it).canonicalize().ok())
        .collect())
}
