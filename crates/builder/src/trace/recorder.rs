//! Turns the events of a tree of processes into the files that each of its tasks has used.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use libc::pid_t;

use super::ptrace::{self, Event};
use super::syscalls::{self, Access, Use, Write};

/// Each process that one of these starts is a recipe, and so a task.
const MAKES: &[&str] = &["make", "gmake"];
const NINJAS: &[&str] = &["ninja", "ninja-build", "samu"];

/// They read caches that change with every job, and answer for the compilers that they stand for.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc"];

/// Each run of our scripts for the compilers is a task too.
const COMPILERS: &[&str] = &["plugsmith-cc", "plugsmith-c++"];

/// What a program and its descendants have done with files.
#[derive(Default)]
pub struct Trace {
    /// Absolute paths as they were spelt, each with whether it existed when it was first named.
    pub paths: Vec<(PathBuf, bool)>,
    /// The program itself is the first, and every task comes after its parent.
    pub tasks: Vec<Task>,
}

/// Some processes, and their files by their places in [`Trace::paths`].
#[derive(Default)]
pub struct Task {
    pub parent: usize,
    /// The process that it began with has not exited with 0.
    pub failed: bool,
    pub uses: HashMap<usize, Use>,
    pub writes: HashMap<usize, Write>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Plain,
    Make,
    /// It looks only for the files that it is told of, and is right about them.
    Ninja,
    Trusted,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    task: usize,
    role: Role,
    is_first: bool,
}

pub struct Recorder {
    trace: Trace,
    places: HashMap<OsString, usize>,
    threads: HashMap<pid_t, Thread>,
    trusted: &'static [&'static str],
}

impl Recorder {
    pub fn new(trusted: &'static [&'static str]) -> Self {
        Self {
            trace: Trace {
                paths: Vec::new(),
                tasks: vec![Task::default()],
            },
            places: HashMap::new(),
            threads: HashMap::new(),
            trusted,
        }
    }

    pub fn finish(self) -> Trace {
        self.trace
    }

    pub fn see(&mut self, pid: pid_t, event: &Event) {
        if let Event::Ended(status) = event {
            if let Some(thread) = self.threads.remove(&pid).filter(|it| it.is_first) {
                self.trace.tasks[thread.task].failed = !status.success();
            }
            return;
        }
        let thread = self.thread(pid);
        match event {
            Event::Executed => self.executed(pid, thread),
            Event::Calls(index, arguments) => {
                for (path, access) in syscalls::accesses(pid, *index, arguments).unwrap_or_default()
                {
                    self.record(thread, path, access);
                }
            }
            Event::Stopped | Event::Ended(_) => {}
        }
    }

    /// A new thread may stop before its parent tells of it, so the kernel is asked whose it is.
    fn thread(&mut self, pid: pid_t) -> Thread {
        if let Some(known) = self.threads.get(&pid) {
            return *known;
        }
        let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let relative = |field: &str| {
            let pid = status.lines().find_map(|line| line.strip_prefix(field))?;
            self.threads.get(&pid.trim().parse().ok()?).copied()
        };
        let thread = match (relative("Tgid:"), relative("PPid:").unwrap_or_default()) {
            (None, parent) if matches!(parent.role, Role::Make | Role::Ninja) => {
                self.new_task(parent.task)
            }
            (Some(relative), _) | (None, relative) => Thread {
                is_first: false,
                ..relative
            },
        };
        self.threads.insert(pid, thread);
        thread
    }

    /// Returns its first thread.
    fn new_task(&mut self, parent: usize) -> Thread {
        self.trace.tasks.push(Task {
            parent,
            ..Task::default()
        });
        Thread {
            task: self.trace.tasks.len() - 1,
            role: Role::Plain,
            is_first: true,
        }
    }

    fn executed(&mut self, pid: pid_t, mut thread: Thread) {
        let (asked, real) = (
            asked_for(pid),
            std::fs::read_link(format!("/proc/{pid}/exe")).ok(),
        );
        let is = |names: &[&str]| {
            let mut paths = asked.iter().chain(&real);
            paths.any(|path| names.iter().any(|name| path.ends_with(name)))
        };
        thread.role = match () {
            () if is(MAKES) => Role::Make,
            () if is(NINJAS) => Role::Ninja,
            () if is(LAUNCHERS) || is(self.trusted) => Role::Trusted,
            () => Role::Plain,
        };
        if is(COMPILERS) {
            thread = self.new_task(thread.task);
        }
        self.threads.insert(pid, thread);
        for path in asked.into_iter().chain(real) {
            self.record(thread, path, Access::Use(Use::Read));
        }
    }

    fn record(&mut self, thread: Thread, path: PathBuf, access: Access) {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        let access = match (access, thread.role) {
            (Access::Use(_), Role::Trusted) | (Access::Use(Use::Lookup), Role::Ninja) => return,
            (Access::Create, _) if !exists(&path) => Access::Write(Write::Entry),
            (Access::Remove, _) if exists(&path) => Access::Write(Write::Entry),
            (other, _) => other,
        };
        let paths = &mut self.trace.paths;
        let place = *self
            .places
            .entry(path.into_os_string())
            .or_insert_with_key(|path| {
                paths.push((path.into(), Path::new(path).exists()));
                paths.len() - 1
            });
        let task = &mut self.trace.tasks[thread.task];
        match access {
            Access::Use(new) => raise(&mut task.uses, place, new),
            Access::Write(new) => raise(&mut task.writes, place, new),
            Access::Create | Access::Remove => {}
        }
    }
}

fn raise<T: Copy + Ord>(known: &mut HashMap<usize, T>, place: usize, new: T) {
    let old = known.entry(place).or_insert(new);
    *old = new.max(*old);
}

/// The path that `execve` was given, which may be a script's or a link's.
fn asked_for(pid: pid_t) -> Option<PathBuf> {
    const AT_EXECFN: u64 = 31;
    let vector = std::fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let words: Vec<_> = vector
        .as_chunks()
        .0
        .iter()
        .map(|it| u64::from_ne_bytes(*it))
        .collect();
    let entry = words.chunks_exact(2).find(|it| it[0] == AT_EXECFN)?;
    syscalls::absolute(pid, libc::AT_FDCWD, ptrace::read_string(pid, entry[1])?)
}
