//! The system calls that name a file, and what each does to it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::{c_long, pid_t, sock_filter};
use serde::{Deserialize, Serialize};

use super::ptrace;

/// How much of a path a program has learnt. The later say more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    /// Whether it is there, and of which kind.
    Lookup,
    /// Its contents.
    Read,
    /// The names in it.
    List,
}

/// How a program has changed a path. The later say more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Write {
    /// It has made a folder there, or removed a file, unless that had been done already.
    Entry,
    Append,
    Replace,
}

pub enum Access {
    Use(Use),
    Write(Write),
    Create,
    Remove,
}

/// The arguments that give a path: a folder's descriptor, and the name from there.
#[derive(Clone, Copy)]
enum Name {
    Plain(usize),
    At(usize),
}

#[derive(Clone, Copy)]
enum Call {
    /// Its flags follow the name.
    Open(Name),
    /// A pointer to its flags follows the name.
    OpenHow,
    /// With the argument that can make it a question about an open file.
    Stat(Name, Option<u32>),
    List,
    Create(Name),
    Remove(Name),
    Replace(Name),
    /// A rename or a hard link.
    Move(Name, Name),
}

use Name::{At, Plain};

const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open(At(0))),
    (libc::SYS_openat2, Call::OpenHow),
    (libc::SYS_statx, Call::Stat(At(0), Some(2))),
    (libc::SYS_faccessat, Call::Stat(At(0), None)),
    (libc::SYS_faccessat2, Call::Stat(At(0), None)),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_mkdirat, Call::Create(At(0))),
    (libc::SYS_unlinkat, Call::Remove(At(0))),
    (libc::SYS_symlinkat, Call::Replace(At(1))),
    (libc::SYS_truncate, Call::Replace(Plain(0))),
    (libc::SYS_renameat2, Call::Move(At(0), At(2))),
    (libc::SYS_linkat, Call::Move(At(0), At(2))),
];

/// The kernel's `AUDIT_ARCH_*` of this machine, and the calls that not every architecture has.
#[cfg(target_arch = "x86_64")]
const OWN: (u32, &[(c_long, Call)]) = (
    0xc000_003e,
    &[
        (libc::SYS_newfstatat, Call::Stat(At(0), Some(3))),
        (libc::SYS_renameat, Call::Move(At(0), At(2))),
        (libc::SYS_open, Call::Open(Plain(0))),
        (libc::SYS_creat, Call::Replace(Plain(0))),
        (libc::SYS_stat, Call::Stat(Plain(0), None)),
        (libc::SYS_lstat, Call::Stat(Plain(0), None)),
        (libc::SYS_access, Call::Stat(Plain(0), None)),
        (libc::SYS_getdents, Call::List),
        (libc::SYS_mkdir, Call::Create(Plain(0))),
        (libc::SYS_unlink, Call::Remove(Plain(0))),
        (libc::SYS_rmdir, Call::Remove(Plain(0))),
        (libc::SYS_symlink, Call::Replace(Plain(1))),
        (libc::SYS_rename, Call::Move(Plain(0), Plain(1))),
        (libc::SYS_link, Call::Move(Plain(0), Plain(1))),
    ],
);

/// `newfstatat` and `renameat`, which the `libc` crate does not name for every C library.
#[cfg(target_arch = "aarch64")]
const OWN: (u32, &[(c_long, Call)]) = (
    0xc000_00b7,
    &[
        (79, Call::Stat(At(0), Some(3))),
        (38, Call::Move(At(0), At(2))),
    ],
);

/// The filter then stops nothing, and tracing is found not to work.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OWN: (u32, &[(c_long, Call)]) = (0, &[]);

fn calls() -> impl Iterator<Item = &'static (c_long, Call)> {
    CALLS.iter().chain(OWN.1)
}

/// A BPF program over `struct seccomp_data` that stops these calls, each with its place in the list.
pub fn filter() -> Vec<sock_filter> {
    let code = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset| code(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let jump = |test, k, yes, no| code(libc::BPF_JMP | test, k, yes, no);
    let answer = |k| code(libc::BPF_RET, k, 0, 0);
    let allow = answer(libc::SECCOMP_RET_ALLOW);
    let mut program = vec![load(4), jump(libc::BPF_JEQ, OWN.0, 1, 0), allow, load(0)];
    for (index, (number, call)) in (0..).zip(calls()) {
        let mut body = Vec::new();
        // glibc's `fstat` comes this way, for every file that is opened.
        if let Call::Stat(_, Some(flags)) = call {
            let is_open_file = jump(libc::BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 1);
            body.extend([load(16 + 8 * flags), is_open_file, allow]);
        }
        body.push(answer(libc::SECCOMP_RET_TRACE | index));
        program.push(jump(libc::BPF_JEQ, *number as u32, 0, body.len() as u8));
        program.extend(body);
    }
    program.push(allow);
    program
}

/// A path as a process has it: from its working folder, or from an open one.
pub fn absolute(pid: pid_t, folder: i32, name: Vec<u8>) -> Option<PathBuf> {
    let name = PathBuf::from(OsString::from_vec(name));
    let link = match folder {
        _ if name.is_absolute() => return Some(name),
        libc::AT_FDCWD => format!("/proc/{pid}/cwd"),
        open => format!("/proc/{pid}/fd/{open}"),
    };
    let folder = std::fs::read_link(link).ok();
    Some(folder.filter(|it| it.is_absolute())?.join(name))
}

fn opening(flags: u64) -> Access {
    let has = |flag: i32| flags & flag as u64 != 0;
    match has(libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC) {
        _ if has(libc::O_DIRECTORY | libc::O_PATH) => Access::Use(Use::Lookup),
        true if has(libc::O_APPEND) => Access::Write(Write::Append),
        true => Access::Write(Write::Replace),
        false => Access::Use(Use::Read),
    }
}

/// What the call at `index` of the list is about to do.
pub fn accesses(pid: pid_t, index: usize, arguments: &[u64; 6]) -> Option<Vec<(PathBuf, Access)>> {
    let text = |name| match name {
        Plain(at) => at,
        At(at) => at + 1,
    };
    let path = |name| {
        let folder = match name {
            Plain(_) => libc::AT_FDCWD,
            At(at) => arguments[at] as i32,
        };
        absolute(
            pid,
            folder,
            ptrace::read_string(pid, arguments[text(name)])?,
        )
    };
    let replace = Access::Write(Write::Replace);
    Some(match calls().nth(index)?.1 {
        Call::Open(name) => vec![(path(name)?, opening(arguments[text(name) + 1]))],
        Call::OpenHow => {
            let mut flags = [0; 8];
            ptrace::read(pid, arguments[2], &mut flags)?;
            vec![(path(At(0))?, opening(u64::from_ne_bytes(flags)))]
        }
        Call::Stat(name, _) => vec![(path(name)?, Access::Use(Use::Lookup))],
        Call::List => {
            let folder = absolute(pid, arguments[0] as i32, Vec::new())?;
            vec![(folder, Access::Use(Use::List))]
        }
        Call::Create(name) => vec![(path(name)?, Access::Create)],
        Call::Remove(name) => vec![(path(name)?, Access::Remove)],
        Call::Replace(name) => vec![(path(name)?, replace)],
        Call::Move(from, to) => vec![(path(from)?, Access::Use(Use::Read)), (path(to)?, replace)],
    })
}
