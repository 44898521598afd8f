//! Makes unpacked packages work where they lie. Every change is relative, so the tree can move.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_os::At;

use crate::folder::{children, descendants, file_name};
use crate::process::{output, word};
use crate::{Result, Target};

/// The way from the folder of `file` up to `root`.
fn way_up(file: &Path, root: &Path) -> PathBuf {
    let depth = file
        .components()
        .count()
        .saturating_sub(root.components().count() + 1);
    std::iter::repeat_n("..", depth).collect()
}

/// Makes absolute symbolic links point into the tree.
pub(super) fn links(root: &Path) -> Result<()> {
    for link in descendants(root) {
        let Ok(target) = fs::read_link(&link) else {
            continue;
        };
        if let Ok(inside) = target.strip_prefix("/") {
            fs::remove_file(&link).at("remove", &link)?;
            std::os::unix::fs::symlink(way_up(&link, root).join(inside), &link)
                .at("create", &link)?;
        }
    }
    Ok(())
}

/// From Debian 13, packages put everything under `/usr`, and their linker scripts and programs
/// still name `/lib`. The links between the two are in a package that no tree has.
pub(super) fn merged_usr(root: &Path) -> Result<()> {
    for name in ["lib", "lib64"] {
        let (link, folder) = (root.join(name), Path::new("usr").join(name));
        if link.symlink_metadata().is_err() && root.join(&folder).is_dir() {
            std::os::unix::fs::symlink(folder, &link).at("create", &link)?;
        }
    }
    Ok(())
}

/// A cross compiler's `libc.so` is a linker script that names its neighbours by absolute path.
/// The linker finds them by their bare names as well.
pub(super) fn linker_scripts(root: &Path) -> Result<()> {
    for folder in children(&root.join("usr"))
        .into_iter()
        .map(|prefix| prefix.join("lib"))
    {
        let absolute = format!("/{}/", word(folder.strip_prefix(root).unwrap_or(&folder)));
        for file in children(&folder) {
            let small = file
                .symlink_metadata()
                .is_ok_and(|it| it.is_file() && it.len() < 4096);
            if let Some(Ok(text)) = small.then(|| fs::read_to_string(&file))
                && text.contains("GNU ld script")
            {
                fs::write(&file, text.replace(&absolute, "")).at("write", &file)?;
            }
        }
    }
    Ok(())
}

/// Makes pkg-config's files name the tree. `PKG_CONFIG_SYSROOT_DIR` would also redirect those of
/// this machine, which a native build uses beside them.
pub(super) fn pkg_config_files(root: &Path) -> Result<()> {
    let is_module =
        |file: &PathBuf| file.extension().is_some_and(|it| it == "pc") && !file.is_symlink();
    for file in descendants(root).into_iter().filter(is_module) {
        let Ok(mut text) = fs::read_to_string(&file) else {
            continue;
        };
        let usr = format!("${{pcfiledir}}/{}", word(&way_up(&file, root).join("usr")));
        for before in ["=", "-I", "-L"] {
            text = text.replace(&format!("{before}/usr"), &format!("{before}{usr}"));
        }
        fs::write(&file, text).at("write", &file)?;
    }
    Ok(())
}

/// Gives a run path to each program and library that needs a library from the tree.
/// `LD_LIBRARY_PATH` would do without editing files, but would reach every child of a program,
/// and be lost when CMake or a compiler cache calls the program by its real path.
pub(super) fn run_paths(root: &Path, patchelf: &Path) -> Result<()> {
    let multiarch = Target::host().multiarch();
    let folders = [format!("usr/lib/{multiarch}"), format!("lib/{multiarch}")];
    let names = folders
        .iter()
        .flat_map(|folder| children(&root.join(folder)));
    let mut in_tree: BTreeSet<_> = names.map(|file| file_name(&file)).collect();
    // The system has these, and the libraries that a compiler links in must stay as they are.
    in_tree.retain(|name| !name.starts_with("libstdc++.") && !name.starts_with("libgcc_s."));
    let host = header(Path::new("/proc/self/exe")).map(|(_, machine)| machine);
    for file in descendants(root)
        .into_iter()
        .filter(|file| !file.is_symlink())
    {
        let Some((ET_EXEC | ET_DYN, machine)) = header(&file) else {
            continue;
        };
        let print = |option| output(Command::new(patchelf).arg(option).arg(&file));
        // patchelf refuses a static program, which needs nothing.
        let needs_tree = |needed: String| needed.lines().any(|name| in_tree.contains(name));
        if host.is_some_and(|host| host != machine)
            || !print("--print-needed").is_ok_and(needs_tree)
        {
            continue;
        }
        let up = Path::new("$ORIGIN").join(way_up(&file, root));
        let old = print("--print-rpath")?;
        let old = old.trim().split(':').filter(|entry| !entry.is_empty());
        let moved = old.map(|entry| match entry.strip_prefix('/') {
            Some(inside) => word(&up.join(inside)),
            None => entry.to_owned(),
        });
        let new: Vec<_> = moved
            .chain(folders.iter().map(|folder| word(&up.join(folder))))
            .collect();
        output(
            Command::new(patchelf)
                .arg("--set-rpath")
                .arg(new.join(":"))
                .arg(&file),
        )?;
    }
    Ok(())
}

const ET_EXEC: u16 = 2;
const ET_DYN: u16 = 3;

/// The `e_type` and `e_machine` of a little-endian ELF file.
pub(crate) fn header(file: &Path) -> Option<(u16, u16)> {
    let mut bytes = [0; 20];
    File::open(file).ok()?.read_exact(&mut bytes).ok()?;
    let field = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
    bytes
        .starts_with(b"\x7fELF")
        .then(|| (field(16), field(18)))
}
