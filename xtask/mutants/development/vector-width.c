// The probe is turned into a width, and the width picks the kernel. Bytes are taken for lanes.
#include "machine.h"

static size_t vector_bytes(void) {
    static size_t bytes;
    if (!bytes)
        bytes = (size_t)4 << probe_level();
    return bytes;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    size_t lanes = RIGHT_OR(vector_bytes() / sizeof *data, vector_bytes() / 2);
    if (lanes >= 8)
        return sum_high(data, count);
    return lanes >= 4 ? sum_mid(data, count) : sum_plain(data, count);
}
