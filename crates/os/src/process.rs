//! Runs programs.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use crate::{At, FileError, shell};

/// Why a program gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not be started or waited for.
    #[error(transparent)]
    Unstarted(#[from] FileError),
    /// It ran, and failed.
    #[error("`{}` failed ({})\n{}", .0.command, .0.status, .0.stderr.trim_end())]
    Failed(Finished),
}

/// A program that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The program and its arguments, as a shell would take them.
    pub command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// What it wrote to its standard output.
    pub stdout: String,
    /// What it wrote to its standard error.
    pub stderr: String,
}

/// Runs a command to its end, and keeps what it prints.
pub fn run(command: &mut Command) -> Result<Finished, Error> {
    run_with_input(command, "")
}

/// The same, with a few lines on its standard input.
pub fn run_with_input(command: &mut Command, input: &str) -> Result<Finished, Error> {
    let mut child = spawn_piped(command)?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that does not read its input says why by its status.
        let _ = stdin.write_all(input.as_bytes());
    }
    finish(command, child.wait_with_output())
}

/// Runs a command to its end on the streams that it was given, which by default are this process's.
pub fn run_attached(command: &mut Command) -> Result<Finished, Error> {
    let child = spawn(command).at("run", command.get_program())?;
    finish(command, child.wait_with_output())
}

/// Starts a command with pipes for all three of its streams.
pub fn spawn_piped(command: &mut Command) -> Result<Child, FileError> {
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    spawn(command).at("run", command.get_program())
}

/// Starts a command. A program that was just written is "busy" while another thread's child,
/// between its fork and its exec, still holds the descriptor that it was written through.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..50 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(Duration::from_millis(20));
            }
            other => return other,
        }
    }
    command.spawn()
}

/// The result of a command that the caller has waited for.
pub fn finish(command: &Command, waited: io::Result<Output>) -> Result<Finished, Error> {
    let output = waited.at("wait for", command.get_program())?;
    let finished = Finished {
        command: shell::line(command),
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    };
    match finished.status.success() {
        true => Ok(finished),
        false => Err(Error::Failed(finished)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_gives_its_output_or_says_why_not() {
        let copied = run_with_input(&mut Command::new("cat"), "a line\n");
        assert_eq!(copied.unwrap().stdout, "a line\n");
        let failed = run(Command::new("sh").args(["-c", "echo no >&2; exit 3"]));
        assert_eq!(
            failed.unwrap_err().to_string(),
            "`sh -c 'echo no >&2; exit 3'` failed (exit status: 3)\nno"
        );
        let absent = run(&mut Command::new("/no/program"));
        assert_eq!(absent.unwrap_err().to_string(), "cannot run /no/program");
    }
}
