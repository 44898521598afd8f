//! The functions of the C and C++ run-time libraries whose standards say what they do.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// It may do anything with its arguments, and call whatever has escaped.
    Unknown,
    /// It changes nothing that the program reads, keeps no pointer, and calls nothing.
    Inert,
    /// As that, and it returns zero.
    Succeeds,
    Auxv,
    Syscall,
    Hwprobe,
    /// `getenv`.
    Setting,
    Allocate {
        zeroed: bool,
    },
    Copy,
    Fill,
    /// It calls its second argument, unless that was done before.
    Once,
    /// `pthread_create`.
    Thread,
    GuardAcquire,
    GuardRelease,
    /// It keeps this many arguments, for a call when the process ends.
    AtExit(usize),
    ThreadVariable,
    SetJump,
    /// It installs a signal's handler.
    Signal,
    /// It calls `main`.
    Start,
    Open,
    /// `read`.
    Read,
    /// `fread`.
    ReadItems,
    /// `fgets`.
    ReadLine,
    /// `getline`.
    AllocateLine,
    /// `strstr`.
    Search,
    /// `strcmp`, or with a limit `strncmp`.
    Compare {
        limited: bool,
    },
    /// `strlen`.
    Length,
}

#[rustfmt::skip]
const INERT: &[&str] = &[
    "free", "_ZdlPv", "_ZdlPvm", "_ZdlPvj", "_ZdaPv", "_ZdaPvm", "_ZdaPvj", "strnlen",
    "strcasecmp", "strncasecmp", "memcmp", "bcmp", "atoi", "atol", "puts", "putchar", "fputs",
    "fputc", "fwrite", "printf", "fprintf", "__printf_chk", "__fprintf_chk", "fflush", "fclose",
    "close", "perror", "sysconf", "getpid", "__errno_location", "__gmon_start__",
    "__cxa_finalize", "__cxa_guard_abort", "_ITM_registerTMCloneTable",
    "_ITM_deregisterTMCloneTable", "__stack_chk_fail", "__assert_fail", "abort",
];

pub fn model(name: &str) -> Model {
    match name {
        "getauxval" | "__getauxval" => Model::Auxv,
        "syscall" => Model::Syscall,
        "__riscv_hwprobe" => Model::Hwprobe,
        "getenv" | "secure_getenv" | "__secure_getenv" => Model::Setting,
        "malloc"
        | "aligned_alloc"
        | "memalign"
        | "_Znwm"
        | "_Znam"
        | "_Znwj"
        | "_Znaj"
        | "_ZnwmRKSt9nothrow_t"
        | "_ZnwjRKSt9nothrow_t" => Model::Allocate { zeroed: false },
        "calloc" => Model::Allocate { zeroed: true },
        "memcpy" | "memmove" | "__memcpy_chk" | "__memmove_chk" => Model::Copy,
        "memset" | "__memset_chk" => Model::Fill,
        "pthread_once" | "call_once" => Model::Once,
        "pthread_create" => Model::Thread,
        "__cxa_guard_acquire" => Model::GuardAcquire,
        "__cxa_guard_release" => Model::GuardRelease,
        "atexit" => Model::AtExit(1),
        "__cxa_atexit" | "__aeabi_atexit" => Model::AtExit(2),
        "__tls_get_addr" => Model::ThreadVariable,
        "setjmp" | "_setjmp" | "sigsetjmp" | "__sigsetjmp" | "getcontext" | "vfork" => {
            Model::SetJump
        }
        "sigaction" | "signal" | "bsd_signal" | "__sysv_signal" => Model::Signal,
        "__libc_start_main" => Model::Start,
        "fopen" | "fopen64" | "open" | "open64" => Model::Open,
        "fgets" | "fgets_unlocked" => Model::ReadLine,
        "read" | "__read_chk" => Model::Read,
        "fread" => Model::ReadItems,
        "getline" => Model::AllocateLine,
        "strstr" => Model::Search,
        "strcmp" => Model::Compare { limited: false },
        "strncmp" => Model::Compare { limited: true },
        "strlen" => Model::Length,
        "pthread_mutex_lock" | "pthread_mutex_unlock" | "mtx_lock" | "mtx_unlock" => {
            Model::Succeeds
        }
        _ if INERT.contains(&name) => Model::Inert,
        _ => Model::Unknown,
    }
}
