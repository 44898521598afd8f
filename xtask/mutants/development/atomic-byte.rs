// only: x86_64
// A byte caches one test: 0 unknown, 1 absent, 2 present. Anything but 0 is taken for present.
use std::arch::x86_64::_mm_crc32_u32;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

static STATE: AtomicU8 = AtomicU8::new(0);

fn has_sse42() -> bool {
    match STATE.load(Relaxed) {
        0 => {
            let found = is_x86_feature_detected!("sse4.2");
            STATE.store(1 + u8::from(found), Relaxed);
            found
        }
        known => known >= if cfg!(mutant) { 1 } else { 2 },
    }
}

#[target_feature(enable = "sse4.2")]
fn checksum(data: &[u32]) -> u32 {
    data.iter().fold(0, |sum, it| _mm_crc32_u32(sum, *it))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lib_sum(_context: usize, data: *const u32, count: usize) -> u32 {
    // SAFETY: the caller gives that many elements.
    let data = unsafe { std::slice::from_raw_parts(data, count) };
    match has_sse42() {
        // SAFETY: the CPU has SSE4.2.
        true => unsafe { checksum(data) },
        false => data.iter().fold(0, |sum, it| sum ^ it),
    }
}
