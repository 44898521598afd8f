// A macro of two statements stands under an `if` with no braces.
#include "machine.h"

static kernel *sum = sum_plain, *norm = sum_plain;

#define USE(fast) RIGHT_OR(do { sum = fast; norm = fast; } while (0), sum = fast; norm = fast)

__attribute__((constructor)) static void choose(void) {
    if (probe() & HIGH)
        USE(sum_high);
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return sum(data, count);
}

EXPORT int lib_norm(void *context, const int *data, size_t count) {
    return norm(data, count);
}
