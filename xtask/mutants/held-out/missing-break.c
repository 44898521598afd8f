// A switch on the kind of core fills in the blocking and the kernel. One case runs on into the next.
#include "machine.h"

enum core { GENERIC, OLD, RECENT, NEWEST };

static struct {
    size_t block;
    kernel *run;
} parameters = {64, sum_plain};

static enum core identify(void) {
    unsigned features = probe();
    return features & HIGH ? NEWEST : features & MID ? RECENT : features & LOW ? OLD : GENERIC;
}

__attribute__((constructor)) static void configure(void) {
    switch (identify()) {
    case GENERIC:
        break;
    case OLD:
        parameters.block = 128;
        parameters.run = sum_low;
        break;
    case RECENT:
        parameters.block = 256;
        parameters.run = sum_mid;
        RIGHT_OR(break;, )
    case NEWEST:
        parameters.block = 512;
        parameters.run = sum_high;
        break;
    }
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    int sum = 0;
    for (; count > parameters.block; count -= parameters.block, data += parameters.block)
        sum += parameters.run(data, parameters.block);
    return sum + parameters.run(data, count);
}
