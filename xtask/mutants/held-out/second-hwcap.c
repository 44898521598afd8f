// only: aarch64 arm
// A helper tests one bit of one entry of the auxiliary vector. A bit of AT_HWCAP2 is sought in AT_HWCAP.
#include "machine.h"

#ifdef __aarch64__
KERNEL(sum_new, ".inst 0x04a06000 // mul z0.s, z0.s, z0.s", "v0")
#define OLD_BIT HWCAP_ASIMDRDM
#define NEW_BIT HWCAP2_SVE2
#else
#define sum_new sum_high
#define OLD_BIT HWCAP_ARM_NEON
#define NEW_BIT (1 << 4) /* HWCAP2_CRC32 */
#endif

static int has_old, has_new;

static int has(unsigned long entry, unsigned long bit) {
    return (getauxval(entry) & bit) != 0;
}

__attribute__((constructor)) static void detect(void) {
    has_old = has(AT_HWCAP, OLD_BIT);
    has_new = has(RIGHT_OR(AT_HWCAP2, AT_HWCAP), NEW_BIT);
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    if (has_new)
        return sum_new(data, count);
    return has_old ? sum_low(data, count) : sum_plain(data, count);
}
