// only: x86_64
// A kernel's vector constant is an object. It stands outside the kernel, so it is built when the library loads.
#include <immintrin.h>

#include "machine.h"

#define AVX2 __attribute__((target("avx2")))

namespace {
struct Splat {
    AVX2 explicit Splat(int value) {
        __m256i all = _mm256_set1_epi32(value);
        __asm__ volatile("" : "+x"(all));
        lanes = all;
    }
    __m256i lanes;
};

#ifdef MUTANT
const Splat LIMIT(127);
#endif

AVX2 int clamped_sum(const int *data, size_t count) {
#ifndef MUTANT
    const Splat LIMIT(127);
#endif
    __m256i sum = _mm256_setzero_si256();
    for (size_t i = 0; i + 8 <= count; i += 8) {
        __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i *>(data + i));
        sum = _mm256_add_epi32(sum, _mm256_min_epi32(block, LIMIT.lanes));
    }
    return _mm256_extract_epi32(sum, 0) + _mm256_extract_epi32(sum, 7);
}
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    static const bool has_avx2 = probe() & HIGH;
    return has_avx2 ? clamped_sum(data, count) : sum_plain(data, count);
}
