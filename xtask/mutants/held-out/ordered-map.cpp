// Kernels are kept in a map by their level. `lower_bound` is taken to give the nearest level below.
#include <iterator>
#include <map>

#include "machine.h"

namespace {
kernel *lookup(int level) {
    static const std::map<int, kernel *> kernels = {{0, sum_plain}, {1, sum_low}, {3, sum_high}};
    return RIGHT_OR(std::prev(kernels.upper_bound(level)), kernels.lower_bound(level))->second;
}
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    static kernel *const chosen = lookup(probe_level());
    return chosen(data, count);
}
