// only: aarch64 riscv64
// A kernel needs scalable vectors of some length. The length is read whether or not the CPU has any.
#include "machine.h"

#ifdef __aarch64__
KERNEL(sum_scalable, ".inst 0x04a00000 // add z0.s, z0.s, z0.s", "v0")
#define HAS_VECTORS (getauxval(AT_HWCAP) & HWCAP_SVE)
#define READ_LENGTH ".inst 0x0420e3e9 // cntb x9\n mov %0, x9"
#define SCRATCH "x9"
#else
#define sum_scalable sum_high
#define HAS_VECTORS (probe() & HIGH)
#define READ_LENGTH ".insn i 0x57, 7, t1, zero, 0xc0 # vsetvli t1, zero, e8, m1, ta, ma\n mv %0, t1"
#define SCRATCH "t1"
#endif

static struct {
    int has_vectors;
    size_t vector_bytes;
} cpu;

static size_t vector_bytes(void) {
    size_t bytes;
    __asm__ volatile(READ_LENGTH : "=r"(bytes) : : SCRATCH);
    return bytes;
}

EXPORT void lib_init(void *context, int option) {
    cpu.has_vectors = HAS_VECTORS != 0;
    cpu.vector_bytes = RIGHT_OR(cpu.has_vectors ? vector_bytes() : 0, vector_bytes());
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    if (cpu.has_vectors && cpu.vector_bytes >= 16)
        return sum_scalable(data, count);
    return sum_plain(data, count);
}
