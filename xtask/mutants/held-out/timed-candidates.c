// Every usable kernel is timed, and the fastest is kept. One lacks its test, which means always usable.
#include <time.h>

#include "machine.h"

static int has_low(void) {
    return probe() & LOW;
}

static int has_high(void) {
    return probe() & HIGH;
}

static const struct algorithm {
    kernel *run;
    int (*usable)(void);
} ALGORITHMS[] = {
    {.run = sum_high, .usable = has_high},
    {.run = sum_low, RIGHT_OR(.usable = has_low, )},
    {.run = sum_plain},
};

static kernel *fastest = sum_plain;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

EXPORT void lib_init(void *context, int option) {
    int sample[256];
    int64_t best = INT64_MAX;
    for (int i = 0; i < 256; i++)
        sample[i] = i;
    for (size_t i = 0; i < sizeof ALGORITHMS / sizeof *ALGORITHMS; i++) {
        if (ALGORITHMS[i].usable && !ALGORITHMS[i].usable())
            continue;
        int64_t start = now();
        volatile int result = ALGORITHMS[i].run(sample, 256);
        int64_t taken = now() - start;
        if (taken < best) {
            best = taken;
            fastest = ALGORITHMS[i].run;
        }
    }
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return fastest(data, count);
}
