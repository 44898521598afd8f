//! What plugsmith's own tests share. A missing tool fails the test that needs it.

pub mod manual;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use tempfile::TempDir;

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    /// The command, for messages.
    pub command: String,
    /// The exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Ran {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code == Some(code),
            "{}\nended with {:?} (signal {:?}), expected {code}\n{}\n{}",
            self.command,
            self.code,
            self.signal,
            self.stdout,
            self.stderr
        );
        self
    }
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    use std::os::unix::process::ExitStatusExt;
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}; `cargo xtask test` installs it"),
    };
    Ran {
        command: format!("{command:?}"),
        code: output.status.code(),
        signal: output.status.signal(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Runs a tool in `folder` and asserts that it succeeds.
#[track_caller]
pub fn tool<S: AsRef<OsStr>>(
    folder: &Path,
    program: &str,
    args: impl IntoIterator<Item = S>,
) -> Ran {
    run(Command::new(program).current_dir(folder).args(args)).exits(0)
}

/// An empty folder outside the checkout, with a space in its name.
pub fn scratch() -> TempDir {
    let folder = tempfile::Builder::new().prefix("plugsmith test ").tempdir();
    folder.expect("a temporary folder")
}

/// Writes `name` below `folder`, with the folders that lead to it.
pub fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
    std::fs::write(&path, contents).expect("a file");
    path
}

/// The root of this repository.
pub fn repository() -> &'static Path {
    let testkit = Path::new(env!("CARGO_MANIFEST_DIR"));
    testkit.ancestors().nth(2).expect("crates/testkit")
}
