//! `plugsmith check` and `plugsmith explain`, on libraries from real linkers.
//!
//! The search itself is compared with real loaders in the audit crate's tests.

mod abi;
mod android;
mod claims;
mod dependencies;
mod device;
mod fleet;
mod hosts;
mod input;
mod neighbours;
mod process;
mod proof;
mod reports;
mod roots;
mod static_library;
mod system;
mod waivers;
mod wrapping;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use plugsmith_testkit::{Ran, TempDir, run, scratch, tool, write};
use serde_json::Value;

const ARM64: &str = "aarch64-linux-gnu-gcc";
const ARMHF: &str = "arm-linux-gnueabihf-gcc";
const ANDROID: &str = "clang-22 --target=aarch64-linux-android24 -fuse-ld=lld -nostdlib";

const PLAIN: &str = "int plain(void) { return 1; }";
const USES_PLAIN: &str = "int plain(void); int entry(void) { return plain(); }";
const ATOMIC: &str =
    "int count; int plain(void) { return __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST); }";
/// `dlopen` moved into libc with `GLIBC_2.34`.
const USES_DLOPEN: &str =
    "void *dlopen(const char *, int); void *entry(void) { return dlopen(\"libmaybe.so.3\", 2); }";

/// A folder in which libraries are built and checked.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(scratch())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        write(self.0.path(), name, contents);
    }

    fn copy(&self, from: &str, to: &str) {
        self.write(to, fs::read(self.path(from)).unwrap());
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// Runs a command line whose words hold no spaces.
    #[track_caller]
    fn tool(&self, line: &str) {
        let mut words = line.split_whitespace();
        tool(self.0.path(), words.next().unwrap(), words);
    }

    /// Builds a library whose soname is its file name.
    #[track_caller]
    fn library(&self, compiler: &str, out: &str, source: &str, flags: &str) {
        self.write("source.c", source);
        self.write(out, "");
        let soname = out.rsplit('/').next().unwrap();
        self.tool(&format!(
            "{compiler} -O1 -shared -fPIC source.c -o {out} -Wl,-soname,{soname} {flags}"
        ));
    }

    /// Builds an aarch64 program that needs every library among its flags.
    #[track_caller]
    fn program(&self, out: &str, source: &str, flags: &str) {
        self.write("source.c", format!("{source}\nint main(void) {{}}"));
        self.write(out, "");
        self.tool(&format!(
            "{ARM64} source.c -o {out} -Wl,--no-as-needed {flags}"
        ));
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Makes `root` an aarch64 root file system with Debian's C library.
    fn sysroot(&self) {
        self.copy(
            "/usr/aarch64-linux-gnu/lib/libc.so.6",
            "root/lib/aarch64-linux-gnu/libc.so.6",
        );
        self.copy(
            "/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1",
            "root/lib/ld-linux-aarch64.so.1",
        );
    }

    fn zip(&self, archive: &str, folders: &str) {
        self.tool(&format!("python3 -m zipfile -c {archive} {folders}"));
    }

    fn plugsmith<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Ran {
        run(Command::new(env!("CARGO_BIN_EXE_plugsmith"))
            .current_dir(self.0.path())
            .args(args))
    }

    fn check(&self, args: &str) -> Ran {
        self.plugsmith(["check"].into_iter().chain(args.split_whitespace()))
    }

    /// Asserts the exit status and the findings, each as `severity rule subject`, and returns the report.
    #[track_caller]
    fn expect(&self, args: &str, status: i32, findings: &[&str]) -> Value {
        let ran = self.check(&format!("--format json {args}")).exits(status);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        let all = list(&report["files"]).flat_map(|file| list(&file["findings"]));
        let spelled = all.map(|finding| {
            ["severity", "rule", "subject"]
                .map(|key| finding[key].as_str().unwrap())
                .join(" ")
        });
        let wanted: BTreeSet<String> = findings.iter().map(|&finding| finding.to_owned()).collect();
        assert_eq!(
            spelled.collect::<BTreeSet<_>>(),
            wanted,
            "{args}\n{}",
            ran.stdout
        );
        report
    }
}

fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

/// The checks that were skipped for the first file.
fn skipped(report: &Value) -> Vec<&str> {
    list(&report["files"][0]["skipped"])
        .map(|skipped| skipped["check"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
