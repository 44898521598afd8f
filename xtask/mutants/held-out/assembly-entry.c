// only: x86_64
// An entry point in assembly tests a vector of cpuid's words, and jumps. One test has the wrong offset.
#include "machine.h"

#define INTERNAL __attribute__((used, visibility("hidden")))

/* EDX and ECX of leaf 1, then EBX of leaf 7. */
INTERNAL unsigned capabilities[3];

__attribute__((constructor)) static void detect(void) {
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    capabilities[0] = d;
    capabilities[1] = c;
    if ((c & bit_OSXSAVE) && (c & bit_AVX) && (xcr0() & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d))
        capabilities[2] = b;
}

INTERNAL int blocks_plain(const int *data, size_t count) {
    return sum_plain(data, count);
}

INTERNAL int blocks_sse41(const int *data, size_t count) {
    return sum_low(data, count);
}

INTERNAL int blocks_avx2(const int *data, size_t count) {
    return sum_high(data, count);
}

__attribute__((visibility("hidden"))) kernel blocks;
__asm__(".pushsection .text\n"
        ".globl blocks\n"
        ".hidden blocks\n"
        ".type blocks, @function\n"
        "blocks:\n"
        "    .cfi_startproc\n"
        "    leaq capabilities(%rip), %r11\n"
        "    movl 4(%r11), %r9d\n"
        "    movl " RIGHT_OR("8", "0") "(%r11), %r10d\n"
        "    testl $1 << 5, %r10d\n"
        "    jnz blocks_avx2\n"
        "    btl $19, %r9d\n"
        "    jc blocks_sse41\n"
        "    jmp blocks_plain\n"
        "    .cfi_endproc\n"
        ".size blocks, . - blocks\n"
        ".popsection");

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return blocks(data, count);
}
