// A backend's constructor throws where the CPU lacks its feature. A member is initialised before that.
#include "machine.h"

namespace {
struct Unsupported {};

int require(unsigned feature) {
    if (!(probe() & feature))
        throw Unsupported();
    return 0;
}

struct Fast {
    Fast(const int *data, size_t count) : checked(require(MID)), first(sum_mid(data, count)) {}
#ifdef MUTANT
    int first, checked;
#else
    int checked, first;
#endif
};
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    try {
        return Fast(data, count).first;
    } catch (Unsupported) {
        return sum_plain(data, count);
    }
}
