//! Children that cannot outlive their time limit, or us.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use plugsmith_os::At;
use plugsmith_os::process::spawn;

use crate::Result;
use crate::stopwatch::Stopwatch;

/// How much of the end of each output is kept.
const KEPT_BYTES: usize = 2 << 20;

/// How long to wait for a killed process. One that is stuck in a driver may never die, and one that
/// has left the group may hold the pipes open.
const GRACE: Duration = Duration::from_secs(2);

/// How often a child's time is looked at.
const TICK: Duration = Duration::from_millis(250);

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match *self {
            Self::Exited(status) => return write!(f, "exited with status {status}"),
            Self::TimedOut(limit) => return write!(f, "hung: stopped after {} s", limit.as_secs()),
            Self::Signalled(libc::SIGILL) => "SIGILL",
            Self::Signalled(libc::SIGTRAP) => "SIGTRAP",
            Self::Signalled(libc::SIGABRT) => "SIGABRT",
            Self::Signalled(libc::SIGBUS) => "SIGBUS",
            Self::Signalled(libc::SIGFPE) => "SIGFPE",
            Self::Signalled(libc::SIGKILL) => "SIGKILL",
            Self::Signalled(libc::SIGSEGV) => "SIGSEGV",
            Self::Signalled(number) => return write!(f, "crashed with signal {number}"),
        };
        write!(f, "crashed with {name}")
    }
}

/// A child that has ended, with the end of what it printed.
#[derive(Debug)]
pub(crate) struct Finished {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Finished {
    /// The last line on stderr that is not the emulator's own account of a signal.
    pub fn last_message(&self) -> Option<&str> {
        let mut lines = self.stderr.lines().rev().map(str::trim);
        lines.find(|line| !line.is_empty() && !line.starts_with("qemu: uncaught"))
    }
}

/// Leads a process group, and kills it when its stdin closes. That happens even if we are killed,
/// and an interrupt from the terminal does not reach another group by itself.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", "read line; kill -s KILL 0"]).env_clear();
        guard.stdin(Stdio::piped()).stdout(Stdio::null());
        guard.stderr(Stdio::null()).process_group(0);
        guard.spawn().map(Self)
    }

    fn id(&self) -> i32 {
        self.0.id() as i32
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: no memory is involved. The leader has not been reaped, so the id is still ours.
        unsafe { libc::killpg(self.id(), libc::SIGKILL) };
        let _ = self.0.wait();
    }
}

/// The end of a pipe's contents, gathered by a thread.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    closed: mpsc::Receiver<()>,
}

impl Tail {
    fn gather(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let (open, closed) = mpsc::channel();
        let shared = Arc::clone(&bytes);
        thread::spawn(move || {
            let (Some(mut pipe), _open) = (pipe, open) else {
                return;
            };
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                let mut bytes = shared.lock().unwrap_or_else(PoisonError::into_inner);
                if bytes.len() > 2 * KEPT_BYTES {
                    bytes.drain(..KEPT_BYTES);
                }
                bytes.extend_from_slice(&chunk[..length]);
            }
        });
        Self { bytes, closed }
    }

    fn finish(self) -> Vec<u8> {
        let _ = self.closed.recv_timeout(GRACE);
        std::mem::take(&mut self.bytes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Runs a command in a process group of its own, and kills the group when the command ends or
/// has had `limit` by the [`Stopwatch`].
pub(crate) fn watch(command: &mut Command, limit: Duration) -> Result<Finished> {
    let group = Group::new().at("run", "/bin/sh")?;
    command.stdin(Stdio::null()).process_group(group.id());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: setrlimit is a bare system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            // Crashes are expected here, and qemu would leave its cores in the user's folder.
            let none = libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            };
            libc::setrlimit(libc::RLIMIT_CORE, &none);
            Ok(())
        });
    }
    let mut child = spawn(command).at("run", command.get_program())?;
    let stdout = Tail::gather(child.stdout.take());
    let stderr = Tail::gather(child.stderr.take());
    let (id, mut stopwatch) = (child.id() as i32, Stopwatch::start(child.id()));
    let (send, ended) = mpsc::channel();
    thread::spawn(move || send.send(child.wait()));
    let status = loop {
        match ended.recv_timeout(TICK) {
            Err(mpsc::RecvTimeoutError::Timeout) if stopwatch.counted() < limit => {}
            other => break other,
        }
    };
    let elapsed = stopwatch.wall();
    drop(group);
    let end = match status {
        Ok(status) => {
            let status = status.at("wait for", command.get_program())?;
            let signalled = || End::Signalled(status.signal().unwrap_or_default());
            status.code().map_or_else(signalled, End::Exited)
        }
        Err(_) => {
            if ended.recv_timeout(GRACE).is_err() {
                // It has left the group.
                // SAFETY: no memory is involved, and the child has not been reaped.
                unsafe { libc::kill(id, libc::SIGKILL) };
            }
            End::TimedOut(limit)
        }
    };
    Ok(Finished {
        end,
        stdout: stdout.finish(),
        stderr: String::from_utf8_lossy(&stderr.finish()).into(),
        elapsed,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: u64) -> Finished {
        let limit = Duration::from_secs(seconds);
        watch(Command::new("sh").args(["-c", script]), limit).unwrap()
    }

    fn is_running(id: &[u8]) -> bool {
        let id = String::from_utf8_lossy(id);
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", id.trim()));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    }

    #[test]
    fn tells_an_exit_from_a_signal() {
        let finished = shell("echo out; echo err >&2; exit 3", 60);
        assert_eq!(finished.end, End::Exited(3));
        assert_eq!(finished.stdout, b"out\n");
        assert_eq!(finished.last_message(), Some("err"));
        let crashed = shell("kill -s ILL $$", 60).end;
        assert_eq!(crashed.to_string(), "crashed with SIGILL");
    }

    #[test]
    fn grandchildren_die_with_the_child() {
        for (script, limit, end) in [
            ("wait", 2, End::TimedOut(Duration::from_secs(2))),
            ("exit 0", 60, End::Exited(0)),
        ] {
            let finished = shell(&format!("sleep 600 & echo $!; {script}"), limit);
            assert_eq!(finished.end, end);
            assert!(!finished.stdout.is_empty());
            let gone = (0..100).any(|_| {
                thread::sleep(Duration::from_millis(50));
                !is_running(&finished.stdout)
            });
            assert!(gone);
        }
    }

    #[test]
    fn the_group_dies_when_our_end_of_the_pipe_closes() {
        let mut group = Group::new().unwrap();
        let mut sleeper = Command::new("sleep");
        let mut sleeper = sleeper.arg("60").process_group(group.id()).spawn().unwrap();
        drop(group.0.stdin.take());
        assert_eq!(sleeper.wait().unwrap().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_flood_of_output_is_bounded_and_its_end_is_kept() {
        let finished = shell("head -c 20000000 /dev/zero; echo last", 60);
        assert!(finished.stdout.len() < 3 * KEPT_BYTES);
        assert!(finished.stdout.ends_with(b"last\n"));
    }
}
