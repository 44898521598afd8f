//! `check` on a root file system, and on one that is ten times as large.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::timing::{Bench, Entrant};
use crate::execute;

/// Three binaries each make about as many as a fresh Debian with GCC has.
const PACKAGES: usize = 250;
/// With these, it has about as many files too.
const TEXTS: usize = 30;
/// In the templates' bytes, this stands for a package's number, which has as many digits.
const MARK: &str = "QQQQQ";

const LIBRARY: &str = "int lib_QQQQQ(int n) { return n + 1; }";
const PROGRAM: &str =
    "int lib_QQQQQ(int); int host_QQQQQ; int main(int n) { return lib_QQQQQ(n); }";
const PLUGIN: &str = "extern int host_QQQQQ; int plugin(void) { return host_QQQQQ; }";

/// Where each template goes, its source and its flags.
const TEMPLATES: [(&str, &str, &str); 3] = [
    (
        "usr/lib/libQQQQQ.so",
        LIBRARY,
        "-shared -Wl,-soname,libQQQQQ.so",
    ),
    ("usr/bin/QQQQQ", PROGRAM, "-rdynamic libQQQQQ.so"),
    ("usr/lib/plugins/QQQQQ.so", PLUGIN, "-shared"),
];

/// If the costs are linear, no ratio is much above ten.
pub fn scale(bench: &Bench) -> Result<()> {
    let work = tempfile::tempdir()?;
    let templates = compile(work.path())?;
    let mut sizes = Vec::new();
    for packages in [PACKAGES, 10 * PACKAGES] {
        let root = work.path().join(format!("root-{packages}"));
        populate(&root, &templates, packages)?;
        sizes.push((packages, pack(root)?));
    }
    for (index, form) in ["a folder", "a tar archive", "an ext4 image"]
        .iter()
        .enumerate()
    {
        let entrant = |(packages, forms): &(usize, [PathBuf; 3])| {
            let mut command = bench.plugsmith();
            command.arg("check").arg(&forms[index]);
            let (binaries, texts) = (packages * TEMPLATES.len(), packages * TEXTS);
            Entrant::new(format!("{binaries} binaries, {texts} other files"), command)
        };
        let mut entrants: Vec<_> = sizes.iter().map(entrant).collect();
        bench.compare(&format!("a root file system as {form}"), &mut entrants)?;
    }
    Ok(())
}

/// The files of one package, with their paths.
fn compile(folder: &Path) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut templates = Vec::new();
    for (path, source, flags) in TEMPLATES {
        let name = path.rsplit('/').next().unwrap_or(path);
        fs::write(folder.join("source.c"), source)?;
        let mut gcc = Command::new("gcc");
        gcc.args(["-O2", "-fPIC", "-s", "source.c", "-o", name]);
        execute(gcc.args(flags.split(' ')).current_dir(folder))?;
        templates.push((path, fs::read(folder.join(name))?));
    }
    Ok(templates)
}

/// Every package has names and symbols of its own, in folders that they all share.
fn populate(root: &Path, templates: &[(&str, Vec<u8>)], packages: usize) -> Result<()> {
    let write = |path: &str, bytes: &[u8]| {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, bytes)
    };
    for path in c_library()? {
        write(path.trim_start_matches('/'), &fs::read(&path)?)?;
    }
    for package in 0..packages {
        let number = format!("{package:05}");
        for (path, template) in templates {
            let mut bytes = template.clone();
            let windows = template.windows(MARK.len()).enumerate();
            for (at, _) in windows.filter(|(_, it)| *it == MARK.as_bytes()) {
                bytes[at..at + MARK.len()].copy_from_slice(number.as_bytes());
            }
            write(&path.replace(MARK, &number), &bytes)?;
        }
        for text in 0..TEXTS {
            write(&format!("usr/share/doc/{number}/{text}.txt"), b"text")?;
        }
    }
    Ok(())
}

/// The paths of this machine's C library and loader.
fn c_library() -> Result<Vec<String>> {
    let listing = Command::new("ldd").arg("/bin/true").output()?;
    let listing = String::from_utf8(listing.stdout)?;
    let paths = listing.split_whitespace().filter(|it| it.starts_with('/'));
    Ok(paths.map(str::to_owned).collect())
}

/// The folder, an archive of it and an image of it.
fn pack(root: PathBuf) -> Result<[PathBuf; 3]> {
    let [archive, image] = ["tar", "ext4"].map(|it| root.with_extension(it));
    let mut tar = Command::new("tar");
    execute(tar.arg("-cf").arg(&archive).arg("-C").arg(&root).arg("."))?;
    let mut mke2fs = Command::new("/sbin/mke2fs");
    mke2fs.args(["-q", "-t", "ext4", "-N", "100000", "-d"]);
    execute(mke2fs.arg(&root).arg(&image).arg("1G"))?;
    Ok([root, archive, image])
}
