//! `check` on a root file system, and on one that is ten times as large.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::timing::{Bench, Entrant};
use crate::execute;

/// Three binaries each make about as many as a fresh Debian with GCC has.
const PACKAGES: usize = 250;
/// With these, it has about as many files too.
const TEXTS: usize = 30;
/// In the templates' bytes, this stands for a package's number, which has as many digits.
const MARK: &str = "QQQQQ";

const LIBC: &str = "int base(void) { return 1; }";
const LIBRARY: &str = "int base(void); int lib_QQQQQ(int n) { return n + base(); }";
const PROGRAM: &str = "int lib_QQQQQ(int); int host_QQQQQ; void _start(void) { lib_QQQQQ(1); }";
const PLUGIN: &str = "extern int host_QQQQQ; int plugin(void) { return host_QQQQQ; }";

/// Where each template goes, its source and its flags. A real C library would take a fixed time
/// to analyse, which would flatter the ratios, so a stand-in serves as that and as the loader.
const TEMPLATES: [(&str, &str, &str); 4] = [
    ("usr/lib/libc.so.6", LIBC, "-shared -Wl,-soname,libc.so.6"),
    (
        "usr/lib/libQQQQQ.so",
        LIBRARY,
        "-shared -Wl,-soname,libQQQQQ.so libc.so.6",
    ),
    (
        "usr/bin/QQQQQ",
        PROGRAM,
        "-rdynamic -Wl,-I,/usr/lib/libc.so.6 libQQQQQ.so libc.so.6",
    ),
    ("usr/lib/plugins/QQQQQ.so", PLUGIN, "-shared"),
];

const FORMS: [&str; 4] = [
    "a folder",
    "a tar archive",
    "an ext4 image with indexed folders",
    "an ext4 image with no index",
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
    for (index, form) in FORMS.iter().enumerate() {
        let entrant = |(packages, forms): &(usize, [PathBuf; 4])| {
            let mut command = bench.plugsmith();
            command.arg("check").arg(&forms[index]);
            let (binaries, texts) = (3 * packages, packages * TEXTS);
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
        gcc.args(["-O2", "-fPIC", "-s", "-nostdlib", "source.c", "-o", name]);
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

/// A root file system in each of the [`FORMS`].
fn pack(root: PathBuf) -> Result<[PathBuf; 4]> {
    let [archive, indexed, plain] =
        ["tar", "indexed.ext4", "ext4"].map(|it| root.with_extension(it));
    let mut tar = Command::new("tar");
    execute(tar.arg("-cf").arg(&archive).arg("-C").arg(&root).arg("."))?;
    for image in [&indexed, &plain] {
        fs::File::create(image)?.set_len(1 << 30)?;
        let mut mke2fs = Command::new("/sbin/mke2fs");
        mke2fs.args(["-q", "-t", "ext4", "-b", "4096", "-N", "100000", "-d"]);
        execute(mke2fs.arg(&root).arg(image))?;
    }
    // It may exit with 1 when it has changed something.
    let fsck = Command::new("/sbin/e2fsck")
        .arg("-fyD")
        .arg(&indexed)
        .output()?;
    ensure!(
        matches!(fsck.status.code(), Some(0 | 1)),
        "e2fsck ended with {}",
        fsck.status
    );
    Ok([root, archive, indexed, plain])
}
