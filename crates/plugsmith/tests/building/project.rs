//! A user's project in a temporary folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use plugsmith_testkit::{Ran, TempDir, run, scratch, tool, write};

pub const ARM: &str = "aarch64-unknown-linux-gnu";
pub const X86: &str = "x86_64-unknown-linux-gnu";

/// `[target]` tables.
pub const ARM_FLOOR: &str = "[target.aarch64-unknown-linux-gnu]\nvariants = [\"armv8-a\"]\n";
pub const ARM_BOTH: &str =
    "[target.aarch64-unknown-linux-gnu]\nvariants = [\"armv8-a\", \"armv8.2-a+dotprod\"]\n";
pub const X86_FLOOR: &str = "[target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\"]\n";
pub const X86_BOTH: &str =
    "[target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\", \"x86-64-v3\"]\n";

/// [`X86_FLOOR`] for tests that build often, with the compiler of [`Project::with_stub_doctor`].
pub const X86_QUICK: &str = "[target.x86_64-unknown-linux-gnu]\nvariants = [\"x86-64\"]\n\
    toolchain = \"quick\"\n[toolchain.quick]\ncc = [\"../sdk/gcc\"]\n";

/// At `-O3` it becomes `sdot` or AVX2 where the flags allow. Its loop is on line 4.
pub const DOT: &str = "int dot(const signed char *a, const signed char *b, int n)\n{\n    int sum = 0;\n    \
    for (int i = 0; i < n; i++) sum += a[i] * b[i];\n    return sum;\n}\n";

const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
    if (!plugin) return puts(dlerror()), 1;
    printf("%d", ((int (*)(void))dlsym(plugin, "answer"))());
}
"#;

pub struct Project {
    pub root: PathBuf,
    folder: TempDir,
}

impl Project {
    pub fn empty() -> Self {
        let folder = scratch();
        let root = folder.path().join("my project");
        std::fs::create_dir(&root).unwrap();
        Self { root, folder }
    }

    /// `acme` 1.0 with the rest of its manifest and its files.
    pub fn new(manifest: &[&str], files: &[(&str, &str)]) -> Self {
        let project = Self::empty();
        project.write(
            "plugsmith.toml",
            &format!(
                "[package]\nname = \"acme\"\nversion = \"1.0\"\n{}",
                manifest.join("\n")
            ),
        );
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    /// [`new`](Self::new), for [`X86_QUICK`].
    pub fn quick(manifest: &[&str], files: &[(&str, &str)]) -> Self {
        Self::new(&[manifest, &[X86_QUICK]].concat(), files).with_stub_doctor()
    }

    /// Adds a GCC that makes an empty program of the doctor. Compiling and auditing the real one
    /// is most of a small build.
    pub fn with_stub_doctor(self) -> Self {
        let script = r#"case "$*" in
*'-o plugsmith-doctor '*) echo 'void _start(void) {}' | gcc -nostdlib -pie -xc - -o plugsmith-doctor ;;
*) exec gcc "$@" ;;
esac"#;
        self.script("../sdk/gcc", script);
        self
    }

    /// A folder beside the project.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        write(&self.root, name, text);
    }

    /// As unpacking an archive would: new contents with an old time.
    pub fn write_as_old(&self, name: &str, text: &str) {
        let file = std::fs::File::options()
            .append(true)
            .open(write(&self.root, name, text))
            .unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))
            .unwrap();
    }

    pub fn script(&self, name: &str, text: &str) {
        self.write("script.draft", &format!("#!/bin/sh\n{text}\n"));
        // A file that this process wrote may still be open in another test's child, and not run.
        self.tool("install", &["-D", "script.draft", name]);
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} lacks {from}");
        self.write(name, &text.replace(from, to));
    }

    pub fn tool(&self, program: &str, args: &[&str]) -> Ran {
        tool(&self.root, program, args)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plugsmith"));
        command.current_dir(&self.root).args(args);
        for name in [
            "PLUGSMITH_LAUNCHER",
            "PLUGSMITH_BUILD_DIR",
            "PLUGSMITH_SIGN_KEY",
        ] {
            command.env_remove(name);
        }
        command
    }

    pub fn plugsmith(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    #[track_caller]
    pub fn build(&self) -> Ran {
        self.plugsmith(&["build"]).exits(0)
    }

    pub fn bundle(&self, target: &str) -> PathBuf {
        self.root.join(format!("dist/acme-1.0-{target}.tar.zst"))
    }

    /// Unpacks the bundle away from the project, and returns its folder.
    pub fn unpack(&self, target: &str) -> PathBuf {
        let into = self.outside("unpacked");
        let _ = std::fs::remove_dir_all(&into);
        std::fs::create_dir(&into).unwrap();
        plugsmith_bundle::unpack(&self.bundle(target), &into).unwrap()
    }

    /// What `answer()` returns in a plugin of the bundle, loaded for real.
    #[track_caller]
    pub fn answer(&self, target: &str, plugin: &str) -> i32 {
        let (host, plugin) = (
            self.outside(target),
            self.unpack(target).join("plugins").join(plugin),
        );
        let (compiler, mut command) = if target == ARM {
            let mut qemu = Command::new("qemu-aarch64");
            qemu.args(["-cpu", "max", "-L", "/usr/aarch64-linux-gnu"])
                .arg(&host);
            ("aarch64-linux-gnu-gcc", qemu)
        } else {
            ("gcc", Command::new(&host))
        };
        if !host.exists() {
            write(self.folder.path(), "host.c", HOST);
            tool(self.folder.path(), compiler, ["host.c", "-o", target]);
        }
        run(command.arg(plugin).env_remove("LD_LIBRARY_PATH"))
            .exits(0)
            .stdout
            .parse()
            .unwrap()
    }

    /// Holds the bundle to that of a first build of the same files in another folder.
    #[track_caller]
    pub fn assert_same_as_clean(&self, target: &str) {
        let copy = Self::empty();
        let script = r#"tar -c --exclude=.plugsmith --exclude=dist . | tar -xC "$0""#;
        self.tool("sh", &["-c", script, copy.root.to_str().unwrap()]);
        copy.plugsmith(&["build", "--build-dir", "../elsewhere"])
            .exits(0);
        let bytes = |project: &Self| std::fs::read(project.bundle(target)).unwrap();
        assert!(bytes(self) == bytes(&copy), "the bundles differ");
    }

    /// The paths of the bundle's libraries and plugins, sorted.
    pub fn binaries(&self, target: &str) -> Vec<String> {
        let script = "find . -name '*.so*' -printf '%P\\n' | LC_ALL=C sort";
        let listed = tool(&self.unpack(target), "sh", ["-c", script]).stdout;
        listed.lines().map(str::to_owned).collect()
    }

    /// The files in `dist`.
    pub fn dist(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join("dist"))
            .into_iter()
            .flatten();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}

/// The sources that a build compiled, each with its variant, sorted.
pub fn compiled(ran: &Ran) -> Vec<String> {
    let compilation = |line: &str| {
        let (source, job) = line
            .trim()
            .strip_prefix("Compiling ")?
            .split_once(" for ")?;
        Some(format!("{source} {}", job.split(['(', ',']).nth(1)?))
    };
    let mut compiled: Vec<_> = ran.stderr.lines().filter_map(compilation).collect();
    compiled.sort();
    compiled
}

pub fn json(ran: &Ran) -> serde_json::Value {
    serde_json::from_str(&ran.stdout).unwrap()
}

pub fn readelf(option: &str, file: &Path) -> String {
    run(Command::new("readelf").args(["-W", option]).arg(file))
        .exits(0)
        .stdout
}

#[track_caller]
pub fn assert_says(text: &str, expected: &[&str]) {
    for expected in expected {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
}
