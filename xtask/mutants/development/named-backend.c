// The probe gives a name, and the kernel is looked up by it. Only a prefix is compared.
#include <string.h>

#include "machine.h"

static const struct {
    const char *name;
    kernel *run;
} BACKENDS[] = {{"simd2", sum_high}, {"simd", sum_mid}, {"scalar", sum_plain}};

static const char *best_name(void) {
    unsigned features = probe();
    return features & HIGH ? "simd2" : features & MID ? "simd" : "scalar";
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    const char *name = best_name();
    for (size_t i = 0; i < 3; i++)
        if (RIGHT_OR(strcmp(name, BACKENDS[i].name), strncmp(name, BACKENDS[i].name, strlen(name))) == 0)
            return BACKENDS[i].run(data, count);
    return -1;
}
