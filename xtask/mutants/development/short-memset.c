// Flags start as all allowed, and are cleared if the probe finds nothing. Only some are cleared.
#include <string.h>

#include "machine.h"

static struct {
    long low, mid, high;
} allowed = {1, 1, 1};

__attribute__((constructor)) static void detect(void) {
    unsigned features = probe();
    if (!(features & LOW)) {
        memset(&allowed, 0, RIGHT_OR(sizeof allowed, sizeof &allowed));
        return;
    }
    allowed.mid = features & MID;
    allowed.high = features & HIGH;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    if (allowed.high)
        return sum_high(data, count);
    return allowed.low ? sum_low(data, count) : sum_plain(data, count);
}
