// One function for each level overwrites a context's pointers, and returns early. One return is late.
#include <stdlib.h>

#include "machine.h"

struct dsp {
    kernel *sum, *norm;
};

__attribute__((noinline)) static void init_simd(struct dsp *dsp, unsigned flags) {
    if (!(flags & LOW))
        return;
    dsp->sum = dsp->norm = sum_low;
    RIGHT_OR(, dsp->norm = sum_mid;)
    if (!(flags & MID))
        return;
    dsp->sum = dsp->norm = sum_mid;
}

EXPORT struct dsp *lib_open(int disabled) {
    struct dsp *dsp = calloc(1, sizeof *dsp);
    if (dsp) {
        dsp->sum = dsp->norm = sum_plain;
        init_simd(dsp, probe() & ~disabled);
    }
    return dsp;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return ((struct dsp *)context)->sum(data, count);
}

EXPORT int lib_norm(void *context, const int *data, size_t count) {
    return ((struct dsp *)context)->norm(data, count);
}
