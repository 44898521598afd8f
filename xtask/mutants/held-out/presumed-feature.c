// The build says which kernels it has, and which features it presumes. One test takes the first for the second.
#include "machine.h"

#define BUILT_LOW 1
#define BUILT_MID 1
#define PRESUME_LOW 0
#define PRESUME_MID 0

#define USE_LOW(flags) (BUILT_LOW && (RIGHT_OR(PRESUME_LOW, BUILT_LOW) || (flags) & LOW))
#define USE_MID(flags) (BUILT_MID && (PRESUME_MID || (flags) & MID))

static unsigned cpu_flags(void) {
    enum { KNOWN = 1 << 30 };
    static unsigned flags;
    if (!flags)
        flags = probe() | KNOWN;
    return flags;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    unsigned flags = cpu_flags();
    if (USE_MID(flags))
        return sum_mid(data, count);
    if (USE_LOW(flags))
        return sum_low(data, count);
    return sum_plain(data, count);
}
