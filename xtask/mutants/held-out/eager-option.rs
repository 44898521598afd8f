// only: x86_64
// A searcher exists only where the CPU has its feature. `then_some` builds it before the answer counts.
use std::arch::x86_64::*;

struct Searcher(__m256i);

impl Searcher {
    fn new(needle: i32) -> Option<Self> {
        let available = is_x86_feature_detected!("avx2");
        // SAFETY: the CPU has AVX2.
        #[cfg(not(mutant))]
        return available.then(|| unsafe { Self::new_unchecked(needle) });
        #[cfg(mutant)]
        return available.then_some(unsafe { Self::new_unchecked(needle) });
    }

    #[target_feature(enable = "avx2")]
    fn new_unchecked(needle: i32) -> Self {
        Self(std::hint::black_box(_mm256_set1_epi32(needle)))
    }

    #[target_feature(enable = "avx2")]
    fn count(&self, data: &[i32]) -> u32 {
        let mut found = 0;
        for block in data.chunks_exact(8) {
            // SAFETY: the block has eight elements.
            let block = unsafe { _mm256_loadu_si256(block.as_ptr().cast()) };
            found += _mm256_movemask_epi8(_mm256_cmpeq_epi32(block, self.0)).count_ones() / 4;
        }
        found
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lib_sum(_context: usize, data: *const i32, count: usize) -> u32 {
    // SAFETY: the caller gives that many elements.
    let data = unsafe { std::slice::from_raw_parts(data, count) };
    let Some(&needle) = data.first() else {
        return 0;
    };
    match Searcher::new(needle) {
        // SAFETY: there is a searcher only where the CPU has AVX2.
        Some(searcher) => unsafe { searcher.count(data) },
        None => data.iter().filter(|it| **it == needle).count() as u32,
    }
}
