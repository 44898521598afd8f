//! The `plugsmith` program.

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    grow_the_heap_in_strides();
    plugsmith::run(std::env::args_os())
}

/// glibc starts by growing a thread's heap a page at a time, and mapping each large block afresh.
/// That is a twentieth of an analysis. The thresholds are those that it would rise to in the end.
#[cfg(target_env = "gnu")]
fn grow_the_heap_in_strides() {
    for (parameter, megabytes) in [
        (libc::M_TOP_PAD, 4),
        (libc::M_MMAP_THRESHOLD, 32),
        (libc::M_TRIM_THRESHOLD, 64),
    ] {
        // SAFETY: there is no other thread yet, and `mallopt` refuses a value that it cannot take.
        unsafe { libc::mallopt(parameter, megabytes << 20) };
    }
}
