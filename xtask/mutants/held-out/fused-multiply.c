// only: x86_64
// A dot product for AVX has come to use FMA. Its test still asks for AVX alone.
#include <immintrin.h>

#include "machine.h"

__attribute__((target("avx,fma"))) static int dot_avx(const int *data, size_t count) {
    __m256 sum = _mm256_setzero_ps();
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256 x = _mm256_cvtepi32_ps(_mm256_loadu_si256((const __m256i *)(data + i)));
        sum = _mm256_fmadd_ps(x, x, sum);
    }
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(sum), _mm256_extractf128_ps(sum, 1));
    half = _mm_hadd_ps(half, half);
    return _mm_cvttss_si32(_mm_hadd_ps(half, half)) + sum_plain(data + i, count - i);
}

static kernel *resolve(void) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx") RIGHT_OR(&& __builtin_cpu_supports("fma"), ))
        return dot_avx;
    return __builtin_cpu_supports("sse4.1") ? sum_low : sum_plain;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    static kernel *_Atomic cache;
    kernel *dot = cache;
    if (!dot)
        cache = dot = resolve();
    return dot(data, count);
}
