//! Runs a program and sees which files it and its descendants read, look for, list and write.
//!
//! No build system says all of that, and a compiler does not say what it failed to find. The kernel
//! does: a seccomp filter stops each process at the system calls that name a file, and `ptrace`
//! shows us the name. The kernel also kills whatever is traced when its tracer ends, however that
//! ends, so no job outlives plugsmith.
//!
//! Where tracing is not allowed, programs run unseen and every [`Trace`] is empty.

mod ptrace;
mod recorder;
mod syscalls;

use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use crate::sync::locked;

pub use ptrace::die_with_parent;
use recorder::Recorder;
pub use recorder::Trace;
pub use syscalls::{Use, Write};

/// Set to `0`, it turns tracing off, for jobs that need `ptrace` or setuid programs themselves.
const SWITCH: &str = "PLUGSMITH_TRACE";

fn is_turned_off() -> bool {
    std::env::var_os(SWITCH).is_some_and(|value| value == "0")
}

/// Whether programs are traced.
pub fn is_on() -> bool {
    static WORKS: OnceLock<bool> = OnceLock::new();
    let works = || {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", ": </dev/null"]).stderr(Stdio::null());
        let ran = spawn_traced(shell, &[]).and_then(Running::wait);
        ran.is_ok_and(|(status, trace)| {
            status.success() && trace.paths.iter().any(|(it, _)| it.ends_with("dev/null"))
        })
    };
    *WORKS.get_or_init(|| !is_turned_off() && works())
}

/// The warning, if tracing is wanted and this system does not allow it.
pub fn warning() -> Option<String> {
    (!is_on() && !is_turned_off()).then(|| {
        format!(
            "jobs cannot be traced here, so a rebuild sees only the inputs that they declare\n  \
             help: allow ptrace and seccomp, or delete the build folder before a release; \
             {SWITCH}=0 silences this"
        )
    })
}

/// A program that has been started.
pub struct Running(Watch);

enum Watch {
    Untraced(Child),
    Traced(mpsc::Receiver<ExitStatus>, Arc<Mutex<Option<Recorder>>>),
}

/// Starts a command. What the programs called `trusted` read is left out: they track their own inputs.
pub fn spawn(mut command: Command, trusted: &'static [&'static str]) -> io::Result<Running> {
    if is_on() {
        return spawn_traced(command, trusted);
    }
    die_with_parent(&mut command);
    Ok(Running(Watch::Untraced(command.spawn()?)))
}

/// The tracer is a thread. It stays for as long as any descendant does, since those stop without it.
fn spawn_traced(mut command: Command, trusted: &'static [&'static str]) -> io::Result<Running> {
    ptrace::prepare(&mut command, syscalls::filter());
    let shared = Arc::new(Mutex::new(Some(Recorder::new(trusted))));
    let recorder = Arc::clone(&shared);
    let ((tell_start, start), (tell_end, end)) = (mpsc::channel(), mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        let spawned = command.spawn().map(|child| child.id().cast_signed());
        // It holds our copies of the child's pipes.
        drop(command);
        let first = spawned.as_ref().ok().copied();
        let _ = tell_start.send(spawned);
        let Some(first) = first else { return };
        ptrace::follow(first, |pid, event| {
            let mut recorder = locked(&recorder);
            if let Some(recorder) = recorder.as_mut() {
                recorder.see(pid, &event);
            }
            if let (true, ptrace::Event::Ended(status)) = (pid == first, event) {
                let _ = tell_end.send(status);
            }
        });
    })?;
    start.recv().map_err(io::Error::other)??;
    Ok(Running(Watch::Traced(end, shared)))
}

impl Running {
    /// Waits for the program itself to end.
    pub fn wait(self) -> io::Result<(ExitStatus, Trace)> {
        match self.0 {
            Watch::Untraced(mut child) => Ok((child.wait()?, Trace::default())),
            Watch::Traced(end, recorder) => {
                let status = end.recv().map_err(io::Error::other)?;
                let recorder = locked(&recorder).take();
                Ok((status, recorder.map(Recorder::finish).unwrap_or_default()))
            }
        }
    }
}
