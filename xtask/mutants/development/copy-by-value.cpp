// A configuration is narrowed to what the CPU has. The function narrows a copy of it.
#include "machine.h"

namespace {
struct Config {
    int threads = 1;
    bool wide = true;
    size_t block = 64;
};

__attribute__((noinline)) void narrow(RIGHT_OR(Config &, Config) config) {
    if (!(probe() & MID))
        config.wide = false;
}
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    Config config;
    narrow(config);
    return config.wide ? sum_mid(data, count) : sum_plain(data, count);
}
