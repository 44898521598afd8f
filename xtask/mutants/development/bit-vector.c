// Features are numbered bits in an array of words. The test forgets to step to the right word.
#include "machine.h"

enum { SCALAR = 3, VECTOR = 35, WIDE = 40 };

static uint32_t words[2];

__attribute__((constructor)) static void detect(void) {
    unsigned features = probe();
    words[SCALAR / 32] |= 1u << SCALAR % 32;
    words[VECTOR / 32] |= (uint32_t) !!(features & LOW) << VECTOR % 32;
    words[WIDE / 32] |= (uint32_t) !!(features & HIGH) << WIDE % 32;
}

__attribute__((noinline)) static int has(unsigned feature) {
    return words[feature / RIGHT_OR(32, 64)] >> feature % 32 & 1;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return has(WIDE) ? sum_high(data, count) : has(VECTOR) ? sum_low(data, count) : sum_plain(data, count);
}
