// The initialiser declares a local of the same name as the flag that it should set.
#include "machine.h"

static int legacy;

static void detect(void) {
    RIGHT_OR(, volatile int) legacy = !(probe() & LOW);
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    static int ready;
    if (!ready) {
        detect();
        ready = 1;
    }
    return legacy ? sum_plain(data, count) : sum_low(data, count);
}
