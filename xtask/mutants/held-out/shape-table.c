// Kernels stand in a table by level and by shape, with holes. The search for a hole's stand-in goes upwards.
#include "machine.h"

enum { LEVELS = 4 };
enum shape { SMALL, RAGGED, WHOLE, SHAPES };

static kernel *const KERNELS[LEVELS][SHAPES] = {
    {sum_plain, sum_plain, sum_plain},
    {sum_low, NULL, sum_low},
    {NULL, sum_mid, sum_mid},
    {sum_high, sum_high, sum_high},
};

static int cpu_level;

__attribute__((constructor)) static void detect(void) {
    cpu_level = probe_level();
}

static kernel *find(enum shape shape) {
    int level = cpu_level;
    while (!KERNELS[level][shape])
        RIGHT_OR(level--, level++);
    return KERNELS[level][shape];
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return find(count < 16 ? SMALL : count % 16 ? RAGGED : WHOLE)(data, count);
}
