//! Release pipelines, the installed program, and the manual.

mod action;
mod docs;
mod forge;
mod install;
mod pipeline;
mod runner;
mod schemas;
mod terminal;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_testkit::{Ran, TempDir, run, scratch, write};

const PLUGSMITH: &str = env!("CARGO_BIN_EXE_plugsmith");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const WORKFLOW: &str = ".github/workflows/release.yml";

/// It needs LSE while it loads.
const NEEDS_LSE: &str = "int n; __attribute__((constructor)) void count(void) \
    { __atomic_add_fetch(&n, 1, __ATOMIC_SEQ_CST); }";

/// A folder in which a shell has the program under test on its `PATH`.
struct Desk {
    folder: PathBuf,
    scratch: TempDir,
}

impl Desk {
    fn new() -> Self {
        let scratch = scratch();
        let folder = scratch.path().join("acme");
        fs::create_dir(&folder).unwrap();
        Self { folder, scratch }
    }

    /// With the project of `plugsmith init`.
    fn project() -> Self {
        let desk = Self::new();
        desk.sh("plugsmith init").exits(0);
        desk
    }

    fn command(&self, script: &str) -> Command {
        let mut command = bash(&self.folder, script);
        command.env("PATH", path_with(Path::new(PLUGSMITH).parent().unwrap()));
        command
    }

    fn sh(&self, script: &str) -> Ran {
        run(&mut self.command(script))
    }

    fn write(&self, name: &str, text: &str) {
        write(&self.folder, name, text);
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    #[track_caller]
    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} lacks {from}");
        self.write(name, &text.replace(from, to));
    }

    fn append(&self, name: &str, text: &str) {
        self.write(name, &(self.read(name) + text));
    }

    /// Compiles a library for aarch64.
    fn library(&self, name: &str, march: &str, source: &str) {
        let script =
            r#"aarch64-linux-gnu-gcc -O2 -shared -fPIC -march="$1" -xc - -o "$0" <<< "$2""#;
        run(self.command(script).args([name, march, source])).exits(0);
    }
}

/// A script as both providers run it, without the settings of whoever runs the tests.
fn bash(folder: &Path, script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let is_setting = ["PLUGSMITH_", "GH_", "GITHUB_", "CI_"]
            .iter()
            .any(|it| text.starts_with(it));
        if is_setting && text != "PLUGSMITH_CACHE" || text.contains("COLOR") {
            command.env_remove(&name);
        }
    }
    command.current_dir(folder);
    command
}

fn path_with(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

#[track_caller]
fn says(text: &str, expected: &str) {
    assert!(text.contains(expected), "no `{expected}` in:\n{text}");
}
