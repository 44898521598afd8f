//! The kernel's interface, as ptrace(2) and seccomp(2) describe it. It needs Linux 5.3.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use libc::{c_long, pid_t, sock_filter};

// The C libraries disagree about the type of a request, and not all of them have these.
const TRACEME: c_long = 0;
const CONT: c_long = 7;
const SETOPTIONS: c_long = 0x4200;
const SETSIGMASK: c_long = 0x420b;
const GET_SYSCALL_INFO: c_long = 0x420e;

const OPTIONS: i32 = libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_EXITKILL;

/// What a traced thread has done. It is stopped while the tracer looks, unless it has ended.
pub enum Event {
    /// It is new, or has been given a signal.
    Stopped,
    /// It has begun to run a program.
    Executed,
    /// It is about to make a system call: the number that the filter gave it, and its arguments.
    Calls(usize, [u64; 6]),
    Ended(ExitStatus),
}

/// `struct ptrace_syscall_info` at a seccomp stop.
#[derive(Default)]
#[repr(C)]
struct CallInfo {
    head: [u64; 3],
    number: u64,
    arguments: [u64; 6],
    filter_data: u32,
}

fn check(result: c_long) -> io::Result<()> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// A request whose last two arguments are numbers.
fn request(what: c_long, pid: pid_t, data: c_long) -> io::Result<()> {
    // SAFETY: it is used only for requests that take no pointer.
    check(unsafe { libc::syscall(libc::SYS_ptrace, what, c_long::from(pid), 0 as c_long, data) })
}

/// Has the kernel kill the command's own process when the thread that starts it ends.
pub fn die_with_parent(command: &mut Command) {
    let ask = || {
        // SAFETY: this option takes one number.
        check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, c_long::from(libc::SIGKILL)) }.into())
            .or(Ok(()))
    };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}

/// Makes the thread that spawns `command` its tracer. It must then call [`follow`].
pub fn prepare(command: &mut Command, filter: Vec<sock_filter>) {
    let begin = move || {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_ptr().cast_mut(),
        };
        // A signal would stop us for a tracer that is still waiting for `exec`.
        let blocked: u64 = !(1 << (libc::SIGTRAP - 1));
        let (none, mode) = (0 as c_long, c_long::from(libc::SECCOMP_SET_MODE_FILTER));
        // SAFETY: the kernel only reads `blocked` and `program`, which outlive the calls.
        unsafe {
            let how = c_long::from(libc::SIG_SETMASK);
            check(libc::syscall(
                libc::SYS_rt_sigprocmask,
                how,
                &raw const blocked,
                none,
                8usize,
            ))?;
            request(TRACEME, 0, 0)?;
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1 as c_long, none, none, none).into())?;
            let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            check(libc::syscall(
                libc::SYS_seccomp,
                mode,
                flags,
                &raw const program,
            ))
        }
    };
    // SAFETY: the closure makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(begin) };
}

/// Shows `see` every event of `first` and its descendants, until none of them is left.
pub fn follow(first: pid_t, mut see: impl FnMut(pid_t, Event)) {
    let mut has_options = false;
    loop {
        let mut status = 0;
        // SAFETY: `status` is ours to write. `__WNOTHREAD` leaves other threads' children to them.
        let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
        if pid == -1 {
            match io::Error::last_os_error().kind() {
                io::ErrorKind::Interrupted => continue,
                _ => return,
            }
        }
        if !libc::WIFSTOPPED(status) {
            see(pid, Event::Ended(ExitStatus::from_raw(status)));
            continue;
        }
        let (event, signal) = match (status >> 16, libc::WSTOPSIG(status)) {
            (0, libc::SIGTRAP) if pid == first && !has_options => {
                has_options = true;
                begin(pid);
                (Event::Executed, 0)
            }
            (libc::PTRACE_EVENT_EXEC, _) => (Event::Executed, 0),
            (libc::PTRACE_EVENT_SECCOMP, _) => (call(pid), 0),
            // Every new process and thread starts with a SIGSTOP that is meant for us.
            (1.., _) | (_, libc::SIGSTOP) => (Event::Stopped, 0),
            (_, signal) => (Event::Stopped, signal),
        };
        see(pid, event);
        // It fails only for a thread that has been killed meanwhile.
        let _ = request(CONT, pid, signal.into());
    }
}

/// If this fails, the filter makes the program's every use of a file fail too.
fn begin(pid: pid_t) {
    let _ = request(SETOPTIONS, pid, OPTIONS.into());
    let (pid, none) = (c_long::from(pid), 0u64);
    // SAFETY: the kernel reads the 8 bytes of `none`.
    unsafe { libc::syscall(libc::SYS_ptrace, SETSIGMASK, pid, 8usize, &raw const none) };
}

fn call(pid: pid_t) -> Event {
    let mut info = CallInfo::default();
    let (pid, size) = (c_long::from(pid), size_of::<CallInfo>());
    // SAFETY: the kernel writes at most `size` bytes, and any bytes are a valid `CallInfo`.
    match unsafe { libc::syscall(libc::SYS_ptrace, GET_SYSCALL_INFO, pid, size, &raw mut info) } {
        -1 => Event::Stopped,
        _ => Event::Calls(info.filter_data as usize, info.arguments),
    }
}

/// Fills `buffer` from a traced thread's memory.
pub fn read(pid: pid_t, address: u64, buffer: &mut [u8]) -> Option<()> {
    let span = |start, iov_len| libc::iovec {
        iov_base: start,
        iov_len,
    };
    let ours = span(buffer.as_mut_ptr().cast(), buffer.len());
    let theirs = span(
        std::ptr::without_provenance_mut(address as usize),
        buffer.len(),
    );
    // SAFETY: the kernel writes within `buffer`, and checks the other process's address itself.
    let count = unsafe { libc::process_vm_readv(pid, &raw const ours, 1, &raw const theirs, 1, 0) };
    (count == buffer.len().cast_signed()).then_some(())
}

/// The C string at an address of a traced thread, if it is no longer than a path can be.
pub fn read_string(pid: pid_t, mut address: u64) -> Option<Vec<u8>> {
    // An aligned piece never reaches into a page that is not mapped.
    const PIECE: usize = 512;
    let mut text = Vec::new();
    while text.len() < libc::PATH_MAX as usize {
        let piece = &mut [0; PIECE][address as usize % PIECE..];
        read(pid, address, piece)?;
        let end = memchr::memchr(0, piece);
        text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
        if end.is_some() {
            return Some(text);
        }
        address += piece.len() as u64;
    }
    None
}
