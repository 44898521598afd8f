// Each implementation says what it needs by a virtual method. One lacks `const`, so its parent's answer stands.
#include <initializer_list>

#include "machine.h"

namespace {
struct Portable {
    virtual ~Portable() = default;
    virtual unsigned needs() const { return 0; }
    virtual int sum(const int *data, size_t count) const { return sum_plain(data, count); }
};

struct Narrow : Portable {
    unsigned needs() const { return LOW; }
    int sum(const int *data, size_t count) const { return sum_low(data, count); }
};

struct Wide : Narrow {
    unsigned needs() RIGHT_OR(const, ) { return LOW | HIGH; }
    int sum(const int *data, size_t count) const { return sum_high(data, count); }
};

const Portable *best() {
    static const Portable portable;
    static const Narrow narrow;
    static const Wide wide;
    unsigned features = probe();
    for (const Portable *it : std::initializer_list<const Portable *>{&wide, &narrow})
        if ((it->needs() & features) == it->needs())
            return it;
    return &portable;
}
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    static const Portable *active = best();
    return active->sum(data, count);
}
