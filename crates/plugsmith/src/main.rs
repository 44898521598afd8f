//! The `plugsmith` program.

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    tune_malloc();
    plugsmith::run(std::env::args_os())
}

/// glibc grows and trims a thread's heap a few pages at a time, which slows an analysis. And once it
/// has freed a large block it takes such blocks from the heap, where growing tables leave holes.
#[cfg(target_env = "gnu")]
fn tune_malloc() {
    for (parameter, bytes) in [
        (libc::M_TOP_PAD, 4 << 20),
        (libc::M_MMAP_THRESHOLD, 128 << 10),
        (libc::M_TRIM_THRESHOLD, 64 << 20),
    ] {
        // SAFETY: there is no other thread yet, and `mallopt` refuses a value that it cannot take.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}
