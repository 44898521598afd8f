// only: x86_64
// The words of cpuid are kept whole, and masked if the system saves no YMM state. Leaf 7's is not masked.
#include "machine.h"

static struct {
    unsigned basic, extended;
} words;

__attribute__((constructor)) static void detect(void) {
    unsigned a, b, c, d, basic, extended = 0;
    __cpuid(1, a, b, basic, d);
    if (__get_cpuid_max(0, NULL) >= 7)
        __cpuid_count(7, 0, a, extended, c, d);
    if (!(basic & bit_OSXSAVE) || !(basic & bit_AVX) || (xcr0() & 6) != 6) {
        basic &= ~(bit_AVX | bit_FMA | bit_F16C);
        RIGHT_OR(extended &= ~bit_AVX2;, )
    }
    words.basic = basic;
    words.extended = extended;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    if (words.extended & bit_AVX2)
        return sum_high(data, count);
    if (words.basic & bit_AVX)
        return sum_mid(data, count);
    return words.basic & bit_SSE4_1 ? sum_low(data, count) : sum_plain(data, count);
}
