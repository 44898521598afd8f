// Instruction sets are compared by their place in an enum. A middling one was added at its end.
#include "machine.h"

#ifdef MUTANT
enum isa { ISA_UNKNOWN, ISA_SCALAR, ISA_LOW, ISA_HIGH, ISA_MID };
#else
enum isa { ISA_UNKNOWN, ISA_SCALAR, ISA_LOW, ISA_MID, ISA_HIGH };
#endif

static enum isa best_isa(void) {
    static enum isa best;
    if (best == ISA_UNKNOWN) {
        int level = probe_level();
        best = level == 3 ? ISA_HIGH : level == 2 ? ISA_MID : level == 1 ? ISA_LOW : ISA_SCALAR;
    }
    return best;
}

static int may_use(enum isa isa) {
    return best_isa() >= isa;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return may_use(ISA_MID) ? sum_mid(data, count) : sum_plain(data, count);
}

EXPORT int lib_norm(void *context, const int *data, size_t count) {
    if (may_use(ISA_HIGH))
        return sum_high(data, count);
    return may_use(ISA_LOW) ? sum_low(data, count) : sum_plain(data, count);
}
