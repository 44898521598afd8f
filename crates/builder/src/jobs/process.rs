//! Runs a job's programs, and keeps all that they print.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use plugsmith_os::{process, shell};

use super::{Done, Job};
use crate::manifest::Text;
use crate::trace::{self, Trace};
use crate::words::word;
use crate::{Error, Event};

/// Meant for the build host, for the build that started us, or for us alone. The toolchain `env` has read
/// those that it wants.
pub const WITHHELD: &[&str] = &[
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "ASMFLAGS",
    "LDFLAGS",
    "LD_RUN_PATH",
    "MAKEFLAGS",
    "MFLAGS",
    "MAKELEVEL",
    "CARGO_MAKEFLAGS",
    "NUM_JOBS",
    "DEPENDENCIES_OUTPUT",
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "CMAKE_TOOLCHAIN_FILE",
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "PLUGSMITH_SLOTS",
    "PLUGSMITH_SIGN_KEY",
    "PLUGSMITH_SIGN_PASSWORD",
];

/// Passed on, and so part of every key: they change what a compiler writes.
const TRACKED: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "CMAKE_PREFIX_PATH",
    "PKG_CONFIG_PATH",
    "SOURCE_DATE_EPOCH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
];

/// 1980-01-01, the earliest time that every archive format can hold.
const EPOCH: &str = "315532800";

/// The part of our environment that belongs in a key.
/// Work that was not traced is known less well, so that belongs there too.
pub fn tracked_environment() -> (Vec<Option<std::ffi::OsString>>, bool) {
    (
        TRACKED.iter().map(std::env::var_os).collect(),
        trace::is_on(),
    )
}

/// How a program ended, what it printed on both streams, and what it did with files.
pub struct Ran {
    pub status: ExitStatus,
    pub output: String,
    pub trace: Trace,
}

/// Runs a command to its end. `keep` sees each line as it comes, and says if it is output.
pub fn capture(command: Command, keep: impl FnMut(&str) -> bool) -> io::Result<Ran> {
    capture_trusting(command, &[], keep)
}

/// The same, without what the programs called `trusted` read.
pub fn capture_trusting(
    mut command: Command,
    trusted: &'static [&'static str],
    mut keep: impl FnMut(&str) -> bool,
) -> io::Result<Ran> {
    let (reader, writer) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let running = trace::spawn(command, trusted)?;
    let mut output = String::new();
    for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if keep(&line) {
            output.extend([&line, "\n"]);
        }
    }
    let (status, trace) = running.wait()?;
    Ok(Ran {
        status,
        output,
        trace,
    })
}

impl Job<'_> {
    /// A program to run in the manifest's folder, with the toolchain's environment.
    pub(super) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        self.session
            .log
            .server_started
            .get_or_init(|| self.start_server());
        let program = program.as_ref();
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let mut command = Command::new(if is_path {
            self.root().join(program).into()
        } else {
            program.to_owned()
        });
        command.current_dir(self.root()).envs(&self.platform.env);
        command.envs(self.pkg_config_path());
        for name in WITHHELD {
            command.env_remove(name);
        }
        if std::env::var_os("SOURCE_DATE_EPOCH").is_none() {
            command.env("SOURCE_DATE_EPOCH", EPOCH);
        }
        // Compilers record `PWD`, which may name the folder by way of a link.
        command.env("PWD", self.root());
        command
    }

    /// sccache's server would otherwise be started by a job, and die with this build.
    fn start_server(&self) {
        if let Some(sccache) = self.session.sccache() {
            let mut command = Command::new(sccache);
            command.arg("--start-server").stdin(Stdio::null());
            for name in WITHHELD {
                command.env_remove(name);
            }
            // It fails if one is running already.
            let _ = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
    }

    /// The variable that puts the modules of the job's libraries before the toolchain's.
    pub(super) fn pkg_config_path(&self) -> Option<(&str, std::ffi::OsString)> {
        const NAME: &str = "PKG_CONFIG_PATH";
        self.links.first()?;
        let modules =
            |prefix: PathBuf| ["lib/pkgconfig", "share/pkgconfig"].map(|it| prefix.join(it));
        let ours = self.prefixes_linked().into_iter().flat_map(modules);
        let others = self
            .platform
            .env
            .get(NAME)
            .cloned()
            .or(std::env::var_os(NAME));
        let others = others.iter().filter(|list| !list.is_empty());
        let all = ours.chain(others.flat_map(std::env::split_paths));
        Some((NAME, std::env::join_paths(all).ok()?))
    }

    pub(super) fn command(&self, words: &[String]) -> Command {
        let mut command = self.program(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1));
        command
    }

    /// The file that `program`, which the manifest has as `written`, stands for in this job.
    pub(super) fn find_program(&self, written: &Text, program: &str) -> Result<PathBuf, Error> {
        let folders = if program.contains('/') {
            vec![self.root().to_owned()]
        } else {
            self.platform.path()
        };
        let mut candidates = folders.into_iter().map(|folder| folder.join(program));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            let help = if program.contains(' ') {
                "a command is a list of words; a line for the shell is `[\"sh\", \"-c\", \"…\"]`"
            } else {
                "install it, or name it in `tools` if set-up knows it"
            };
            self.explain(
                written
                    .mistake(format!("cannot find the program `{program}`"))
                    .help(help),
            )
        })
    }

    /// A table of the manifest with its placeholders filled in.
    pub(super) fn table(
        &self,
        table: &BTreeMap<String, Option<Text>>,
    ) -> Result<Vec<(String, String)>, Error> {
        let set = table
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)));
        set.map(|(name, value)| Ok((name.clone(), self.text(value)?)))
            .collect()
    }

    /// Runs `command`, which the user knows as `words`, passes on what it prints, and
    /// returns what it did with files.
    pub(super) fn execute(&self, words: &[String], command: Command, doing: &str) -> Done<Trace> {
        self.session.proceed()?;
        let ran = capture(command, |_| true).map_err(|error| self.cannot_start(words, &error))?;
        self.conclude(&ran, Some(shell::join(words)), doing)?;
        Ok(ran.trace)
    }

    pub(super) fn cannot_start(&self, words: &[String], error: &io::Error) -> Error {
        let program = words.first().map_or("", String::as_str);
        Error::Input(format!(
            "cannot run `{program}` for {}: {error}",
            self.label
        ))
    }

    pub(super) fn conclude(&self, ran: &Ran, command: Option<String>, doing: &str) -> Done<()> {
        if !ran.status.success() {
            return Err(self.fail(
                format!("{doing} failed ({})", ran.status),
                command,
                ran.output.clone(),
            ));
        }
        if !ran.output.trim().is_empty() {
            (self.session.events)(Event::Output(&self.label, &ran.output));
        }
        Ok(())
    }

    /// What a quick command prints on its standard output.
    pub(super) fn ask(&self, mut command: Command, doing: &str) -> Done<String> {
        trace::die_with_parent(&mut command);
        match process::run(&mut command) {
            Ok(ended) => Ok(ended.stdout),
            Err(process::Error::Unstarted(error)) => Err(self
                .cannot_start(&[word(&error.path)], &error.source)
                .into()),
            Err(process::Error::Failed(ended)) => {
                let message = format!("{doing} failed ({})", ended.status);
                Err(self.fail(message, Some(ended.command), ended.stderr))
            }
        }
    }
}
