/* Written by `cargo xtask codegen` from plugsmith's crates/runtime/selector. */

/* plugsmith's selector. See plugsmith_select.h.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Its parts are one translation unit, so that it exports only the header's names. Each uses only
 * those before it. It keeps to functions that the oldest C libraries have.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "plugsmith_select.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#define MACHINE 62
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define MACHINE 183
#elif defined(__arm__)
#include <sys/auxv.h>
#define MACHINE 40
#elif defined(__riscv) && __riscv_xlen == 64
#include <sys/auxv.h>
#define MACHINE 243
#else
#error "plugsmith supports aarch64, x86-64, 32-bit Arm and riscv64"
#endif

#if defined(__ANDROID__)
#define ON_ANDROID 1
#else
#define ON_ANDROID 0
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

enum {
    MAX_MANIFEST_BYTES = 64 << 20,
    MAX_ENTRIES = 4096,
    MAX_VARIANTS = 256,
    MAX_DEPTH = 64,
    MAX_NAME = 255,
    MAX_LIBRARIES = 128,
    MAX_REASON = 1024
};

/* ---- verdict.c -------------------------------------------------------------------------- */

/* Why a variant is skipped. */

/* The outcome of one test of one variant. It holds no pointer: the probe returns it in shared
 * memory. */
struct verdict {
    plugsmith_skip_kind kind;
    char subject[MAX_NAME + 1];
    char reason[MAX_REASON];
};

/* Fills in a skip and returns 0, so that a test can `return refuse(...)`. */
PRINTF_LIKE(4, 5)
static int refuse(struct verdict *verdict, plugsmith_skip_kind kind, const char *subject,
                  const char *format, ...) {
    va_list arguments;
    size_t length = strnlen(subject, MAX_NAME);
    verdict->kind = kind;
    memcpy(verdict->subject, subject, length);
    verdict->subject[length] = '\0';
    va_start(arguments, format);
    vsnprintf(verdict->reason, sizeof verdict->reason, format, arguments);
    va_end(arguments);
    /* Plugins and loaders supply parts of it, and it must stay one printable line. */
    for (char *c = verdict->reason; *c; c++)
        if ((unsigned char)*c < 0x20 || *c == 0x7f)
            *c = ' ';
    return 0;
}

/* ---- cpu.c ------------------------------------------------------------------------------ */

/* The features that the CPU and the kernel report. */

enum source { HWCAP, CPUID, HWPROBE };

/* A feature is one bit of a word that the system reports. */
struct feature {
    const char *name;
    enum source source;
    /* HWCAP: the auxiliary vector's type. CPUID: the leaf. HWPROBE: the key. */
    uint32_t key;
    uint8_t bit;
    /* CPUID: the subleaf, the register (eax, ebx, ecx, edx), and the state that the kernel must
     * save for the feature to be usable. */
    uint8_t subleaf, reg;
    uint32_t xcr0;
};

/* ---- features.c ------------------------------------------------------------------------- */

/* Written by `cargo xtask codegen` from the CPU tables. */
#if defined(__aarch64__)
#define ARCHITECTURE "aarch64"
static const struct feature FEATURES[] = {
    {"crc", HWCAP, 16, 7, 0, 0, 0},
    {"aes", HWCAP, 16, 4, 0, 0, 0},
    {"sha2", HWCAP, 16, 6, 0, 0, 0},
    {"lse", HWCAP, 16, 8, 0, 0, 0},
    {"rdm", HWCAP, 16, 12, 0, 0, 0},
    {"dotprod", HWCAP, 16, 20, 0, 0, 0},
    {"fp16", HWCAP, 16, 10, 0, 0, 0},
    {"fp16fml", HWCAP, 16, 23, 0, 0, 0},
    {"rcpc", HWCAP, 16, 15, 0, 0, 0},
    {"sha3", HWCAP, 16, 17, 0, 0, 0},
    {"sm4", HWCAP, 16, 19, 0, 0, 0},
    {"i8mm", HWCAP, 26, 13, 0, 0, 0},
    {"bf16", HWCAP, 26, 14, 0, 0, 0},
    {"jscvt", HWCAP, 16, 13, 0, 0, 0},
    {"fcma", HWCAP, 16, 14, 0, 0, 0},
    {"pauth", HWCAP, 16, 30, 0, 0, 0},
    {"rcpc2", HWCAP, 16, 26, 0, 0, 0},
    {"flagm", HWCAP, 16, 27, 0, 0, 0},
    {"flagm2", HWCAP, 26, 7, 0, 0, 0},
    {"frintts", HWCAP, 26, 8, 0, 0, 0},
    {"rng", HWCAP, 26, 16, 0, 0, 0},
    {"memtag", HWCAP, 26, 18, 0, 0, 0},
    {"wfxt", HWCAP, 26, 31, 0, 0, 0},
    {"mops", HWCAP, 26, 43, 0, 0, 0},
    {"hbc", HWCAP, 26, 44, 0, 0, 0},
    {"cssc", HWCAP, 26, 34, 0, 0, 0},
    {"rcpc3", HWCAP, 26, 46, 0, 0, 0},
    {"lse128", HWCAP, 26, 47, 0, 0, 0},
    {"gcs", HWCAP, 16, 32, 0, 0, 0},
    {"poe", HWCAP, 26, 63, 0, 0, 0},
    {"sve", HWCAP, 16, 22, 0, 0, 0},
    {"f32mm", HWCAP, 26, 10, 0, 0, 0},
    {"f64mm", HWCAP, 26, 11, 0, 0, 0},
    {"sve2", HWCAP, 26, 1, 0, 0, 0},
    {"sve2-aes", HWCAP, 26, 3, 0, 0, 0},
    {"sve2-bitperm", HWCAP, 26, 4, 0, 0, 0},
    {"sve2-sha3", HWCAP, 26, 5, 0, 0, 0},
    {"sve2-sm4", HWCAP, 26, 6, 0, 0, 0},
    {"sve2p1", HWCAP, 26, 36, 0, 0, 0},
    {"sve2p2", HWCAP, 16, 41, 0, 0, 0},
    {"sve-b16b16", HWCAP, 26, 45, 0, 0, 0},
    {"sme", HWCAP, 26, 23, 0, 0, 0},
    {"sme-i16i64", HWCAP, 26, 24, 0, 0, 0},
    {"sme-f64f64", HWCAP, 26, 25, 0, 0, 0},
    {"sme2", HWCAP, 26, 37, 0, 0, 0},
    {"sme2p1", HWCAP, 26, 38, 0, 0, 0},
    {"sme-b16b16", HWCAP, 26, 41, 0, 0, 0},
    {"sme-f16f16", HWCAP, 26, 42, 0, 0, 0},
    {"lut", HWCAP, 26, 49, 0, 0, 0},
    {"faminmax", HWCAP, 26, 50, 0, 0, 0},
    {"fp8", HWCAP, 26, 51, 0, 0, 0},
    {"fp8fma", HWCAP, 26, 52, 0, 0, 0},
    {"fp8dot4", HWCAP, 26, 53, 0, 0, 0},
    {"fp8dot2", HWCAP, 26, 54, 0, 0, 0},
    {"f8f32mm", HWCAP, 16, 35, 0, 0, 0},
    {"f8f16mm", HWCAP, 16, 36, 0, 0, 0},
    {"sme-lutv2", HWCAP, 26, 57, 0, 0, 0},
    {"sme-f8f16", HWCAP, 26, 58, 0, 0, 0},
    {"sme-f8f32", HWCAP, 26, 59, 0, 0, 0},
    {"cmpbr", HWCAP, 16, 33, 0, 0, 0},
    {"fprcvt", HWCAP, 16, 34, 0, 0, 0},
    {"lsfe", HWCAP, 29, 2, 0, 0, 0},
};
#elif defined(__x86_64__)
#define ARCHITECTURE "x86_64"
static const struct feature FEATURES[] = {
    {"sse3", CPUID, 0x1, 0, 0, 2, 0x0},
    {"ssse3", CPUID, 0x1, 9, 0, 2, 0x0},
    {"sse4.1", CPUID, 0x1, 19, 0, 2, 0x0},
    {"sse4.2", CPUID, 0x1, 20, 0, 2, 0x0},
    {"popcnt", CPUID, 0x1, 23, 0, 2, 0x0},
    {"cx16", CPUID, 0x1, 13, 0, 2, 0x0},
    {"sahf", CPUID, 0x80000001, 0, 0, 2, 0x0},
    {"xsave", CPUID, 0x1, 27, 0, 2, 0x0},
    {"avx", CPUID, 0x1, 28, 0, 2, 0x6},
    {"avx2", CPUID, 0x7, 5, 0, 1, 0x6},
    {"fma", CPUID, 0x1, 12, 0, 2, 0x6},
    {"f16c", CPUID, 0x1, 29, 0, 2, 0x6},
    {"bmi", CPUID, 0x7, 3, 0, 1, 0x0},
    {"bmi2", CPUID, 0x7, 8, 0, 1, 0x0},
    {"lzcnt", CPUID, 0x80000001, 5, 0, 2, 0x0},
    {"movbe", CPUID, 0x1, 22, 0, 2, 0x0},
    {"avx512f", CPUID, 0x7, 16, 0, 1, 0xe6},
    {"avx512bw", CPUID, 0x7, 30, 0, 1, 0xe6},
    {"avx512cd", CPUID, 0x7, 28, 0, 1, 0xe6},
    {"avx512dq", CPUID, 0x7, 17, 0, 1, 0xe6},
    {"avx512vl", CPUID, 0x7, 31, 0, 1, 0xe6},
    {"avx512ifma", CPUID, 0x7, 21, 0, 1, 0xe6},
    {"avx512vbmi", CPUID, 0x7, 1, 0, 2, 0xe6},
    {"avx512vbmi2", CPUID, 0x7, 6, 0, 2, 0xe6},
    {"avx512vnni", CPUID, 0x7, 11, 0, 2, 0xe6},
    {"avx512bitalg", CPUID, 0x7, 12, 0, 2, 0xe6},
    {"avx512vpopcntdq", CPUID, 0x7, 14, 0, 2, 0xe6},
    {"avx512bf16", CPUID, 0x7, 5, 1, 0, 0xe6},
    {"avx512fp16", CPUID, 0x7, 23, 0, 3, 0xe6},
    {"avx512vp2intersect", CPUID, 0x7, 8, 0, 3, 0xe6},
    {"avx512er", CPUID, 0x7, 27, 0, 1, 0xe6},
    {"avx512pf", CPUID, 0x7, 26, 0, 1, 0xe6},
    {"avx5124fmaps", CPUID, 0x7, 3, 0, 3, 0xe6},
    {"avx5124vnniw", CPUID, 0x7, 2, 0, 3, 0xe6},
    {"avxvnni", CPUID, 0x7, 4, 1, 0, 0x6},
    {"avxifma", CPUID, 0x7, 23, 1, 0, 0x6},
    {"avxvnniint8", CPUID, 0x7, 4, 1, 3, 0x6},
    {"avxvnniint16", CPUID, 0x7, 10, 1, 3, 0x6},
    {"avxneconvert", CPUID, 0x7, 5, 1, 3, 0x6},
    {"amx-tile", CPUID, 0x7, 24, 0, 3, 0x60000},
    {"amx-int8", CPUID, 0x7, 25, 0, 3, 0x60000},
    {"amx-bf16", CPUID, 0x7, 22, 0, 3, 0x60000},
    {"amx-fp16", CPUID, 0x7, 21, 1, 0, 0x60000},
    {"amx-complex", CPUID, 0x7, 8, 1, 3, 0x60000},
    {"aes", CPUID, 0x1, 25, 0, 2, 0x0},
    {"pclmul", CPUID, 0x1, 1, 0, 2, 0x0},
    {"sha", CPUID, 0x7, 29, 0, 1, 0x0},
    {"sha512", CPUID, 0x7, 0, 1, 0, 0x6},
    {"sm3", CPUID, 0x7, 1, 1, 0, 0x6},
    {"sm4", CPUID, 0x7, 2, 1, 0, 0x6},
    {"gfni", CPUID, 0x7, 8, 0, 2, 0x0},
    {"vaes", CPUID, 0x7, 9, 0, 2, 0x6},
    {"vpclmulqdq", CPUID, 0x7, 10, 0, 2, 0x6},
    {"adx", CPUID, 0x7, 19, 0, 1, 0x0},
    {"rdrnd", CPUID, 0x1, 30, 0, 2, 0x0},
    {"rdseed", CPUID, 0x7, 18, 0, 1, 0x0},
    {"sse4a", CPUID, 0x80000001, 6, 0, 2, 0x0},
    {"fma4", CPUID, 0x80000001, 16, 0, 2, 0x6},
    {"xop", CPUID, 0x80000001, 11, 0, 2, 0x6},
    {"tbm", CPUID, 0x80000001, 21, 0, 2, 0x0},
    {"3dnow", CPUID, 0x80000001, 31, 0, 3, 0x0},
    {"cmpccxadd", CPUID, 0x7, 7, 1, 0, 0x0},
    {"raoint", CPUID, 0x7, 3, 1, 0, 0x0},
};
#elif defined(__arm__)
#define ARCHITECTURE "arm"
static const struct feature FEATURES[] = {
    {"idiv", HWCAP, 16, 17, 0, 0, 0},
    {"vfpv3", HWCAP, 16, 13, 0, 0, 0},
    {"d32", HWCAP, 16, 19, 0, 0, 0},
    {"vfpv4", HWCAP, 16, 16, 0, 0, 0},
    {"neon", HWCAP, 16, 12, 0, 0, 0},
    {"crc", HWCAP, 26, 4, 0, 0, 0},
    {"aes", HWCAP, 26, 1, 0, 0, 0},
    {"sha2", HWCAP, 26, 3, 0, 0, 0},
    {"fp16", HWCAP, 16, 22, 0, 0, 0},
    {"fp16fml", HWCAP, 16, 25, 0, 0, 0},
    {"dotprod", HWCAP, 16, 24, 0, 0, 0},
    {"bf16", HWCAP, 16, 26, 0, 0, 0},
    {"i8mm", HWCAP, 16, 27, 0, 0, 0},
};
#elif defined(__riscv)
#define ARCHITECTURE "riscv64"
static const struct feature FEATURES[] = {
    {"m", HWCAP, 16, 12, 0, 0, 0},
    {"a", HWCAP, 16, 0, 0, 0, 0},
    {"f", HWCAP, 16, 5, 0, 0, 0},
    {"d", HWCAP, 16, 3, 0, 0, 0},
    {"c", HWCAP, 16, 2, 0, 0, 0},
    {"v", HWCAP, 16, 21, 0, 0, 0},
    {"zicbom", HWPROBE, 4, 55, 0, 0, 0},
    {"zicboz", HWPROBE, 4, 6, 0, 0, 0},
    {"zicond", HWPROBE, 4, 35, 0, 0, 0},
    {"zimop", HWPROBE, 4, 42, 0, 0, 0},
    {"zabha", HWPROBE, 4, 58, 0, 0, 0},
    {"zacas", HWPROBE, 4, 34, 0, 0, 0},
    {"zawrs", HWPROBE, 4, 48, 0, 0, 0},
    {"zfa", HWPROBE, 4, 32, 0, 0, 0},
    {"zfbfmin", HWPROBE, 4, 52, 0, 0, 0},
    {"zfh", HWPROBE, 4, 27, 0, 0, 0},
    {"zfhmin", HWPROBE, 4, 28, 0, 0, 0},
    {"zcb", HWPROBE, 4, 44, 0, 0, 0},
    {"zcmop", HWPROBE, 4, 47, 0, 0, 0},
    {"zba", HWPROBE, 4, 3, 0, 0, 0},
    {"zbb", HWPROBE, 4, 4, 0, 0, 0},
    {"zbc", HWPROBE, 4, 7, 0, 0, 0},
    {"zbkb", HWPROBE, 4, 8, 0, 0, 0},
    {"zbkx", HWPROBE, 4, 10, 0, 0, 0},
    {"zbs", HWPROBE, 4, 5, 0, 0, 0},
    {"zknd", HWPROBE, 4, 11, 0, 0, 0},
    {"zkne", HWPROBE, 4, 12, 0, 0, 0},
    {"zknh", HWPROBE, 4, 13, 0, 0, 0},
    {"zksed", HWPROBE, 4, 14, 0, 0, 0},
    {"zksh", HWPROBE, 4, 15, 0, 0, 0},
    {"zvbb", HWPROBE, 4, 17, 0, 0, 0},
    {"zvbc", HWPROBE, 4, 18, 0, 0, 0},
    {"zvfbfmin", HWPROBE, 4, 53, 0, 0, 0},
    {"zvfbfwma", HWPROBE, 4, 54, 0, 0, 0},
    {"zvfh", HWPROBE, 4, 30, 0, 0, 0},
    {"zvfhmin", HWPROBE, 4, 31, 0, 0, 0},
    {"zvkb", HWPROBE, 4, 19, 0, 0, 0},
    {"zvkg", HWPROBE, 4, 20, 0, 0, 0},
    {"zvkned", HWPROBE, 4, 21, 0, 0, 0},
    {"zvknha", HWPROBE, 4, 22, 0, 0, 0},
    {"zvknhb", HWPROBE, 4, 23, 0, 0, 0},
    {"zvksed", HWPROBE, 4, 24, 0, 0, 0},
    {"zvksh", HWPROBE, 4, 25, 0, 0, 0},
};
#endif

typedef struct {
    uint64_t words[(COUNT(FEATURES) + 63) / 64];
} feature_set;

static void set_add(feature_set *set, size_t index) {
    set->words[index / 64] |= (uint64_t)1 << (index % 64);
}

static int set_has(const feature_set *set, size_t index) {
    return (int)(set->words[index / 64] >> (index % 64) & 1);
}

static int set_within(const feature_set *inner, const feature_set *outer) {
    for (size_t i = 0; i < COUNT(inner->words); i++)
        if (inner->words[i] & ~outer->words[i])
            return 0;
    return 1;
}

static int set_below(const feature_set *inner, const feature_set *outer) {
    return set_within(inner, outer) && !set_within(outer, inner);
}

/* The index of a feature, or COUNT(FEATURES). */
static size_t find_feature(const char *name) {
    size_t i = 0;
    while (i < COUNT(FEATURES) &&
           (FEATURES[i].name[0] != name[0] || strcmp(FEATURES[i].name, name) != 0))
        i++;
    return i;
}

#if defined(__x86_64__)

struct answer {
    uint32_t leaf, subleaf, regs[4];
};

/* cpuid traps to the hypervisor in a virtual machine, so each leaf is asked once. */
struct leaves {
    size_t count;
    struct answer known[COUNT(FEATURES) + 4];
};

/* A leaf's registers. Past the last leaf, Intel CPUs answer with another leaf's; here, zeros. */
static const uint32_t *read_leaf(struct leaves *leaves, uint32_t leaf, uint32_t subleaf) {
    uint32_t first = leaf & 0x80000000u;
    struct answer *found;
    int exists;
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->known[i].leaf == leaf && leaves->known[i].subleaf == subleaf)
            return leaves->known[i].regs;
    exists = leaf == first || leaf <= read_leaf(leaves, first, 0)[0];
    if (exists && leaf == 7 && subleaf > 0)
        exists = subleaf <= read_leaf(leaves, 7, 0)[0];
    found = &leaves->known[leaves->count++];
    memset(found, 0, sizeof *found);
    found->leaf = leaf;
    found->subleaf = subleaf;
    if (exists)
        __cpuid_count(leaf, subleaf, found->regs[0], found->regs[1], found->regs[2],
                      found->regs[3]);
    return found->regs;
}

static void read_cpu(feature_set *cpu) {
    struct leaves leaves;
    uint32_t xcr0 = 0, eax, ebx, ecx, edx;
    leaves.count = 0;
    memset(cpu, 0, sizeof *cpu);
    /* xgetbv itself faults unless the kernel has set OSXSAVE. The test is on cpuid's own answer,
     * where an audit of the host can see the guard. */
    __cpuid(1, eax, ebx, ecx, edx);
    if (ecx >> 27 & 1)
        __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(edx) : "c"(0));
    for (size_t i = 0; i < COUNT(FEATURES); i++) {
        const struct feature *f = &FEATURES[i];
        uint32_t word = read_leaf(&leaves, f->key, f->subleaf)[f->reg];
        if ((word >> f->bit & 1) && (xcr0 & f->xcr0) == f->xcr0)
            set_add(cpu, i);
    }
}

#else

#if defined(__riscv)

/* riscv_hwprobe (Linux 6.4). With no CPU set it answers for all harts; an unknown key comes back
 * as -1. */
static uint64_t hwprobe(int64_t key) {
    struct {
        int64_t key;
        uint64_t value;
    } pair = {key, 0};
    return syscall(258, &pair, 1L, 0L, 0L, 0L) == 0 && pair.key >= 0 ? pair.value : 0;
}

/* The V of AT_HWCAP says that this process may use the vector unit, but vendors' kernels also set
 * it for the incompatible 0.7.1 draft. Even riscv_hwprobe repeats a device tree's `v` on kernels
 * that lack Linux's rule for that draft: T-Head's cores with an marchid of 0. */
static int has_ratified_vectors(void) {
    enum { MVENDORID = 0, MARCHID = 1, IMA_EXT_0 = 4, IMA_V = 1 << 2, THEAD = 0x5b7 };
    return (hwprobe(IMA_EXT_0) & IMA_V) && (hwprobe(MVENDORID) != THEAD || hwprobe(MARCHID) != 0);
}

static uint64_t read_word(const struct feature *feature) {
    const uint64_t v = (uint64_t)1 << ('V' - 'A');
    uint64_t word = feature->source == HWPROBE ? hwprobe(feature->key) : getauxval(feature->key);
    return feature->source == HWCAP && (word & v) && !has_ratified_vectors() ? word & ~v : word;
}

#else

static uint64_t read_word(const struct feature *feature) {
    return getauxval(feature->key);
}

#endif

static void read_cpu(feature_set *cpu) {
    uint64_t word = 0;
    memset(cpu, 0, sizeof *cpu);
    for (size_t i = 0; i < COUNT(FEATURES); i++) {
        const struct feature *f = &FEATURES[i];
        if (i == 0 || f->source != f[-1].source || f->key != f[-1].key)
            word = read_word(f);
        if (word >> f->bit & 1)
            set_add(cpu, i);
    }
}

#endif

const char *plugsmith_feature_name(size_t index) {
    return index < COUNT(FEATURES) ? FEATURES[index].name : NULL;
}

int plugsmith_cpu_has(const char *feature) {
    size_t index = feature ? find_feature(feature) : COUNT(FEATURES);
    feature_set cpu;
    if (index == COUNT(FEATURES))
        return -1;
    read_cpu(&cpu);
    return set_has(&cpu, index);
}

/* ---- json.c ----------------------------------------------------------------------------- */

/* A reader of JSON. */

/* Reads JSON (RFC 8259) in place. The text ends in a NUL, which no rule accepts, so that no
 * function can pass the end. Each returns 0 on failure, with `error` set. */
struct parser {
    char *at;
    const char *error;
};

static int fail(struct parser *p, const char *error) {
    if (!p->error)
        p->error = error;
    return 0;
}

static char peek(struct parser *p) {
    while (*p->at == ' ' || *p->at == '\n' || *p->at == '\r' || *p->at == '\t')
        p->at++;
    return *p->at;
}

static int take(struct parser *p, char c) {
    if (peek(p) != c)
        return 0;
    p->at++;
    return 1;
}

static int take_hex(struct parser *p, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        char c = *p->at, lower = (char)(c | 0x20);
        if (c >= '0' && c <= '9')
            *unit = *unit << 4 | (uint32_t)(c - '0');
        else if (lower >= 'a' && lower <= 'f')
            *unit = *unit << 4 | (uint32_t)(lower - 'a' + 10);
        else
            return fail(p, "a bad \\u escape");
    }
    return 1;
}

/* Decodes what follows `\u`. UTF-8 is never longer than the escape that it replaces. */
static int take_code_point(struct parser *p, char **out) {
    static const unsigned char LEAD[] = {0x00, 0xc0, 0xe0, 0xf0};
    uint32_t code, low;
    int rest;
    if (!take_hex(p, &code))
        return 0;
    if (code >= 0xd800 && code < 0xdc00 && p->at[0] == '\\' && p->at[1] == 'u') {
        p->at += 2;
        if (!take_hex(p, &low) || low < 0xdc00 || low > 0xdfff)
            return fail(p, "a bad \\u escape");
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    if (code >= 0xd800 && code <= 0xdfff)
        return fail(p, "a bad \\u escape");
    /* A NUL would cut the string short. Another control character keeps it from being a name. */
    if (code == 0)
        code = 1;
    rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(LEAD[rest] | code >> 6 * rest);
    while (rest-- > 0)
        *(*out)++ = (char)(0x80 | (code >> 6 * rest & 0x3f));
    return 1;
}

static int take_string(struct parser *p, const char **string) {
    static const char ESCAPED[] = "\"\\/bfnrt", MEANT[] = "\"\\/\b\f\n\r\t";
    char *out;
    if (!take(p, '"'))
        return fail(p, "expected a string");
    *string = out = p->at;
    while (*p->at != '"') {
        const char *escape;
        if ((unsigned char)*p->at < 0x20)
            return fail(p, "a string does not end");
        if (*p->at != '\\') {
            *out++ = *p->at++;
        } else if (p->at[1] == 'u') {
            p->at += 2;
            if (!take_code_point(p, &out))
                return 0;
        } else if (p->at[1] && (escape = strchr(ESCAPED, p->at[1])) != NULL) {
            *out++ = MEANT[escape - ESCAPED];
            p->at += 2;
        } else {
            return fail(p, "a bad escape");
        }
    }
    p->at++;
    *out = '\0';
    return 1;
}

/* Steps to the next item of an array or object; `seen` counts them from 0. Returns 0 at the end
 * and on failure. */
static int next_item(struct parser *p, char open, size_t *seen) {
    char close = open == '[' ? ']' : '}';
    if (p->error)
        return 0;
    if (*seen == 0 && !take(p, open))
        return fail(p, open == '[' ? "expected an array" : "expected an object");
    if (take(p, close))
        return 0;
    if ((*seen)++ > 0 && !take(p, ','))
        return fail(p, "expected a comma");
    return 1;
}

static int next_key(struct parser *p, size_t *seen, const char **key) {
    return next_item(p, '{', seen) && take_string(p, key) &&
           (take(p, ':') || fail(p, "expected a colon"));
}

static int skip_value(struct parser *p, int depth) {
    static const char *const WORDS[] = {"true", "false", "null"};
    const char *ignored;
    size_t seen = 0;
    char first = peek(p);
    if (depth > MAX_DEPTH)
        return fail(p, "values are nested too deeply");
    if (first == '"')
        return take_string(p, &ignored);
    if (first == '[' || first == '{') {
        while (first == '[' ? next_item(p, '[', &seen) : next_key(p, &seen, &ignored))
            skip_value(p, depth + 1);
        return !p->error;
    }
    if (first == '-' || (first >= '0' && first <= '9')) {
        p->at += strspn(p->at, "0123456789+-.eE");
        return 1;
    }
    for (size_t i = 0; i < COUNT(WORDS); i++)
        if (strncmp(p->at, WORDS[i], strlen(WORDS[i])) == 0) {
            p->at += strlen(WORDS[i]);
            return 1;
        }
    return fail(p, "expected a value");
}

/* ---- manifest.c ------------------------------------------------------------------------- */

/* The plugins and variants that manifest.json lists. */

/* One variant of one plugin. The strings lie in the bundle's text. */
struct entry {
    const char *name, *variant, *path;
    feature_set needs;
    /* The first required feature that FEATURES lacks, or NULL. */
    const char *unknown;
    /* How many variants the plugin has, in its first entry; 0 in the others. */
    size_t variants;
};

struct plugsmith_bundle {
    char root[PATH_MAX];
    /* Only Android's loader can open the files. */
    int in_apk;
    /* The folder is an app's. It is empty or absent unless the app has its libraries extracted. */
    int of_app;
    char *text;
    struct entry *entries;
    size_t count;
    feature_set cpu;
};

/* Reads a string that is shown to people or given to the loader. */
static int take_name(struct parser *p, const char **name, size_t limit) {
    size_t length;
    if (*name)
        return fail(p, "a key appears twice");
    if (!take_string(p, name))
        return 0;
    for (length = 0; (*name)[length]; length++)
        if ((unsigned char)(*name)[length] < 0x20 || (*name)[length] == 0x7f)
            return fail(p, "a name holds a control character");
    return (length > 0 && length <= limit) || fail(p, "a name is empty or too long");
}

/* dlopen expands $ORIGIN and its like, which would lead out as `..` does. */
static int stays_inside(const char *path) {
    if (path[0] == '/' || strchr(path, '$'))
        return 0;
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.')
            return 0;
        part += length;
    }
    return 1;
}

static void take_requires(struct parser *p, struct entry *entry) {
    size_t seen = 0;
    while (next_item(p, '[', &seen)) {
        const char *name = NULL;
        size_t index;
        if (!take_name(p, &name, MAX_NAME))
            return;
        index = find_feature(name);
        if (index < COUNT(FEATURES))
            set_add(&entry->needs, index);
        else if (!entry->unknown)
            entry->unknown = name;
    }
}

static int take_entry(struct parser *p, struct entry *entry) {
    const char *key;
    size_t seen = 0;
    int lists = 0;
    memset(entry, 0, sizeof *entry);
    while (next_key(p, &seen, &key)) {
        if (strcmp(key, "name") == 0)
            take_name(p, &entry->name, MAX_NAME);
        else if (strcmp(key, "variant") == 0)
            take_name(p, &entry->variant, MAX_NAME);
        else if (strcmp(key, "path") == 0)
            take_name(p, &entry->path, PATH_MAX - 1);
        else if (strcmp(key, "requires") != 0)
            skip_value(p, 0);
        else if (lists++ == 0)
            take_requires(p, entry);
        else
            fail(p, "a key appears twice");
    }
    if (p->error)
        return 0;
    if (!entry->name || !entry->variant || !entry->path || !lists)
        return fail(p, "a plugin needs a name, variant, path and requires");
    return stays_inside(entry->path) || fail(p, "a plugin's path leaves the bundle");
}

static void take_plugins(struct parser *p, plugsmith_bundle *bundle) {
    size_t seen = 0, capacity = 0;
    while (next_item(p, '[', &seen)) {
        struct entry *first;
        if (bundle->count == capacity) {
            capacity = capacity ? capacity * 2 : 32;
            first = capacity > MAX_ENTRIES
                        ? NULL
                        : (struct entry *)realloc(bundle->entries, capacity * sizeof *first);
            if (!first) {
                fail(p, "too many plugins");
                return;
            }
            bundle->entries = first;
        }
        if (!take_entry(p, &bundle->entries[bundle->count]))
            return;
        first = bundle->entries;
        while (strcmp(first->name, bundle->entries[bundle->count].name) != 0)
            first++;
        if (++first->variants > MAX_VARIANTS)
            fail(p, "a plugin has too many variants");
        bundle->count++;
    }
}

static int take_manifest(struct parser *p, plugsmith_bundle *bundle) {
    const char *key;
    size_t seen = 0;
    int schemas = 0, lists = 0;
    if (strncmp(p->at, "\xef\xbb\xbf", 3) == 0)
        p->at += 3;
    while (next_key(p, &seen, &key)) {
        if (strcmp(key, "schema") == 0) {
            schemas++;
            if (!take(p, '1') || (peek(p) != ',' && peek(p) != '}'))
                fail(p, "this selector reads schema 1 only");
        } else if (strcmp(key, "plugins") != 0) {
            skip_value(p, 0);
        } else if (lists++ == 0) {
            take_plugins(p, bundle);
        } else {
            fail(p, "a key appears twice");
        }
    }
    return !p->error && ((schemas && lists) || fail(p, "`schema` or `plugins` is missing"));
}

/* ---- io.c ------------------------------------------------------------------------------- */

/* Reads files, whatever stands in their place. */

static int read_at(int file, void *buffer, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return 0;
        done += got > 0 ? (size_t)got : 0;
    }
    return 1;
}

/* Opens a file and finds its size. A pipe in its place neither blocks nor passes. */
static int open_sized(const char *path, uint64_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), cause;
    char byte;
    off_t end;
    if (file < 0)
        return -1;
    if (pread(file, &byte, 1, 0) >= 0 && (end = lseek(file, 0, SEEK_END)) >= 0) {
        *size = (uint64_t)end;
        return file;
    }
    cause = errno;
    close(file);
    errno = cause;
    return -1;
}

static int join(char *path, const char *folder, size_t folder_length, const char *name) {
    int length = snprintf(path, PATH_MAX, "%.*s/%s", (int)folder_length, folder, name);
    if (length >= 0 && length < PATH_MAX)
        return 1;
    errno = ENAMETOOLONG;
    return 0;
}

/* ---- bundle.c --------------------------------------------------------------------------- */

/* Opens and closes a bundle. */

/* Takes the manifest from `text`, or if that is NULL from the folder. */
static int read_bundle(plugsmith_bundle *bundle, const char *folder, const char *text,
                       uint64_t size, struct verdict *why) {
    const plugsmith_skip_kind kind = PLUGSMITH_SKIP_SYSTEM;
    struct parser parser = {NULL, NULL};
    char path[PATH_MAX] = "the manifest";
    int file = -1, whole;
    bundle->in_apk = text && folder[0] == '/' && strstr(folder, ".apk!/") &&
                     strlen(folder) < sizeof bundle->root;
    bundle->of_app = ON_ANDROID && text && !bundle->in_apk;
    if (bundle->in_apk) {
        memcpy(bundle->root, folder, strlen(folder) + 1);
    } else if (!realpath(folder, bundle->root)) {
        if (!bundle->of_app)
            return refuse(why, kind, "", "cannot read %s: %s", folder, strerror(errno));
        bundle->root[0] = '\0';
    }
    if (!text && (!join(path, bundle->root, strlen(bundle->root), "manifest.json") ||
                  (file = open_sized(path, &size)) < 0))
        return refuse(why, kind, "", "cannot read %s/manifest.json: %s", folder, strerror(errno));
    if (size <= MAX_MANIFEST_BYTES)
        bundle->text = (char *)malloc((size_t)size + 1);
    whole = bundle->text && (text || read_at(file, bundle->text, (size_t)size, 0));
    if (file >= 0)
        close(file);
    if (!whole)
        return refuse(why, kind, "", "cannot read %s: %s", path,
                      bundle->text ? "it ends early" : "it is too large");
    if (text)
        memcpy(bundle->text, text, (size_t)size);
    bundle->text[size] = '\0';
    parser.at = bundle->text;
    if (take_manifest(&parser, bundle) && (peek(&parser) || parser.at != bundle->text + size))
        fail(&parser, "text follows the manifest");
    if (parser.error && parser.at == bundle->text + size && !strncmp(parser.error, "expected", 8))
        parser.error = "the file ends early";
    if (parser.error)
        return refuse(why, kind, "", "%s: at byte %lu: %s", path,
                      (unsigned long)(parser.at - bundle->text), parser.error);
    read_cpu(&bundle->cpu);
    return 1;
}

static plugsmith_bundle *new_bundle(const char *folder, const char *text, size_t size, char *error,
                                    size_t error_size) {
    plugsmith_bundle *bundle = folder ? (plugsmith_bundle *)calloc(1, sizeof *bundle) : NULL;
    struct verdict why;
    if (!bundle)
        refuse(&why, PLUGSMITH_SKIP_SYSTEM, "", "%s", folder ? "out of memory" : "no folder given");
    else if (read_bundle(bundle, folder, text, size, &why))
        return bundle;
    if (error && error_size > 0)
        snprintf(error, error_size, "%s", why.reason);
    plugsmith_bundle_close(bundle);
    return NULL;
}

plugsmith_bundle *plugsmith_bundle_open(const char *folder, char *error, size_t error_size) {
    return new_bundle(folder, NULL, 0, error, error_size);
}

plugsmith_bundle *plugsmith_bundle_parse(const char *text, size_t size, const char *folder,
                                         char *error, size_t error_size) {
    return new_bundle(folder, text ? text : "", text ? size : 0, error, error_size);
}

void plugsmith_bundle_close(plugsmith_bundle *bundle) {
    if (!bundle)
        return;
    free(bundle->text);
    free(bundle->entries);
    free(bundle);
}

const char *plugsmith_bundle_plugin(const plugsmith_bundle *bundle, size_t index) {
    for (size_t i = 0; bundle && i < bundle->count; i++)
        if (bundle->entries[i].variants > 0 && index-- == 0)
            return bundle->entries[i].name;
    return NULL;
}

/* ---- files.c ---------------------------------------------------------------------------- */

/* The loader maps a file without checking its length, so a library that was cut short in copying
 * raises SIGBUS inside dlopen. The plugin and the bundled libraries that it needs are therefore
 * measured first. */

struct closure {
    size_t count;
    char names[MAX_LIBRARIES][MAX_NAME + 1];
};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void add_needed(struct closure *closure, int file, uint64_t offset, uint64_t size) {
    char *name;
    size_t length;
    if (closure->count == MAX_LIBRARIES || offset >= size)
        return;
    name = closure->names[closure->count];
    length = size - offset < MAX_NAME ? (size_t)(size - offset) : (size_t)MAX_NAME;
    name[length] = '\0';
    if (!read_at(file, name, length, offset) || !name[0] || strchr(name, '/'))
        return;
    for (size_t i = 0; i < closure->count; i++)
        if (strcmp(closure->names[i], name) == 0)
            return;
    closure->count++;
}

/* Returns what is wrong with a library, or NULL; adds the libraries that it needs. */
static const char *inspect(int file, uint64_t size, struct closure *closure) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[64];
    ElfW(Dyn) tags[MAX_LIBRARIES + 64];
    size_t segment_count, tag_count = 0;
    uint64_t strings = 0, strings_at = size;
    if (!read_at(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (header.e_machine != MACHINE ||
        header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return "it was built for another architecture";
    segment_count = header.e_phnum < COUNT(segments) ? header.e_phnum : COUNT(segments);
    if (!read_at(file, segments, segment_count * sizeof *segments, header.e_phoff))
        return "the file is cut short";
    for (const ElfW(Phdr) *s = segments; s < segments + segment_count; s++) {
        if (s->p_type != PT_LOAD && s->p_type != PT_DYNAMIC)
            continue;
        if (s->p_filesz > 0 && (s->p_offset > size || s->p_filesz > size - s->p_offset))
            return "the file is cut short";
        if (s->p_type == PT_DYNAMIC) {
            tag_count = (s->p_filesz < sizeof tags ? s->p_filesz : sizeof tags) / sizeof *tags;
            if (!read_at(file, tags, tag_count * sizeof *tags, s->p_offset))
                return "the file is cut short";
        }
    }
    for (size_t i = 0; i < tag_count; i++) {
        if (tags[i].d_tag == DT_STRTAB)
            strings = tags[i].d_un.d_ptr;
        if (tags[i].d_tag == DT_NULL)
            tag_count = i;
    }
    if (strings == 0)
        return "it has no dynamic symbols, so it is not a shared library";
    for (const ElfW(Phdr) *s = segments; s < segments + segment_count; s++)
        if (s->p_type == PT_LOAD && strings >= s->p_vaddr && strings - s->p_vaddr < s->p_filesz)
            strings_at = strings - s->p_vaddr + s->p_offset;
    for (size_t i = 0; i < tag_count; i++)
        if (tags[i].d_tag == DT_NEEDED)
            add_needed(closure, file, strings_at + tags[i].d_un.d_val, size);
    return NULL;
}

static int check_file(const char *path, struct closure *closure, struct verdict *verdict) {
    const char *name = base_name(path), *fault;
    uint64_t size;
    int file = open_sized(path, &size);
    if (file < 0 && errno == ENOENT)
        return refuse(verdict, PLUGSMITH_SKIP_MISSING_LIBRARY, name, "%s is missing", path);
    fault = file < 0 ? strerror(errno) : inspect(file, size, closure);
    if (file >= 0)
        close(file);
    return !fault ||
           refuse(verdict, PLUGSMITH_SKIP_BROKEN_LIBRARY, name, "cannot load %s: %s", path, fault);
}

static int check_files(const plugsmith_bundle *bundle, const char *path, struct verdict *verdict) {
    struct closure *closure = (struct closure *)malloc(sizeof *closure);
    char shared[PATH_MAX], fallback[PATH_MAX], library[PATH_MAX];
    size_t folder_length = (size_t)(base_name(path) - 1 - path);
    int whole;
    if (!closure)
        return refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "out of memory");
    closure->count = 0;
    join(shared, bundle->root, strlen(bundle->root), "lib");
    join(fallback, bundle->root, strlen(bundle->root), "lib/fallback");
    whole = check_file(path, closure, verdict);
    /* A library that is in none of the folders is the device's, and the loader's to find. */
    for (size_t i = 0; whole && i < closure->count; i++) {
        const char *name = closure->names[i];
        if ((join(library, path, folder_length, name) && access(library, F_OK) == 0) ||
            (join(library, shared, strlen(shared), name) && access(library, F_OK) == 0))
            whole = check_file(library, closure, verdict);
        else if (join(library, fallback, strlen(fallback), name) && access(library, F_OK) == 0)
            whole = check_file(library, closure, verdict);
    }
    free(closure);
    return whole;
}

/* ---- loader.c --------------------------------------------------------------------------- */

/* Opens a plugin, and names the library at fault if that fails. */

/* How many threads are inside open_library. The probe reads it after fork. */
static int threads_loading;

static void copy_until(char *name, const char *start, const char *stop) {
    const char *end = strstr(start, stop);
    for (const char *c = start; end && c < end; c++)
        if (*c == '/')
            start = c + 1;
    snprintf(name, MAX_NAME + 1, "%.*s", end ? (int)(end - start) : 0, start);
}

/* Finds the library at fault in the words of glibc, musl or bionic. */
static void explain_dlerror(const plugsmith_bundle *bundle, const char *path, const char *message,
                            struct verdict *verdict) {
    static const char MUSL[] = "Error loading shared library ", BIONIC[] = "library \"";
    static const char UNDECLARED[] = "; an app must name a vendor's library in <uses-native-library>";
    const char *bionic = strstr(message, BIONIC), *rest = message;
    int missing = strstr(message, strerror(ENOENT)) != NULL;
    char name[MAX_NAME + 1];
    if (bionic) {
        copy_until(name, bionic + strlen(BIONIC), "\"");
        missing = strstr(bionic, "\" not found") != NULL;
    } else {
        if (strncmp(rest, MUSL, strlen(MUSL)) == 0)
            rest += strlen(MUSL);
        if (strncmp(rest, bundle->root, strlen(bundle->root)) == 0)
            rest += strlen(bundle->root);
        copy_until(name, rest, ": ");
    }
    if (name[0] && missing)
        refuse(verdict, PLUGSMITH_SKIP_MISSING_LIBRARY, name, "needs %s, which was not found%s",
               name, bionic && strcmp(name, base_name(path)) != 0 ? UNDECLARED : "");
    else
        refuse(verdict, PLUGSMITH_SKIP_BROKEN_LIBRARY, name[0] ? name : base_name(path), "%s",
               message);
}

static void *open_library(const plugsmith_bundle *bundle, const char *path,
                          const plugsmith_options *options, struct verdict *verdict) {
    plugsmith_skip_kind kind = PLUGSMITH_ACCEPT;
    char reason[MAX_REASON] = "";
    void *library;
    __atomic_add_fetch(&threads_loading, 1, __ATOMIC_SEQ_CST);
    library = dlopen(path, options->dlopen_flags ? options->dlopen_flags : RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *message = dlerror();
        explain_dlerror(bundle, path, message ? message : "dlopen failed", verdict);
    } else if (options->accept) {
        kind = options->accept(library, options->context, reason, sizeof reason - 1);
    }
    if (kind != PLUGSMITH_ACCEPT) {
        refuse(verdict, kind, "", "%s", reason[0] ? reason : "the host refused it");
        dlclose(library);
        library = NULL;
    }
    __atomic_sub_fetch(&threads_loading, 1, __ATOMIC_SEQ_CST);
    return library;
}

/* ---- probe.c ---------------------------------------------------------------------------- */

/* Tries a plugin in a child process, which may crash or hang. */

enum probe_state { PROBE_RUNNING, PROBE_BUSY, PROBE_DONE };

struct probe_report {
    enum probe_state state;
    struct verdict verdict;
};

/* Registered last and so run first: a plugin that calls exit must not run the host's handlers or
 * flush its buffers a second time. */
static void leave_child(void) {
    _exit(1);
}

static void run_child(const plugsmith_bundle *bundle, const char *path,
                      const plugsmith_options *options, struct probe_report *report, int output,
                      int patient) {
    struct rlimit no_core = {0, 0};
    sigset_t none;
    /* A thread that was loading when this copy was made has left the loader half way. */
    if (patient && __atomic_load_n(&threads_loading, __ATOMIC_SEQ_CST) > 0) {
        report->state = PROBE_BUSY;
        _exit(0);
    }
    setpgid(0, 0);
    /* On 32-bit Arm, Yocto's QA takes a call of prctl() for a use of 32-bit time. */
    syscall(SYS_prctl, (long)PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    setrlimit(RLIMIT_CORE, &no_core);
    /* The host's crash handlers are not for this process. */
    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    atexit(leave_child);
    open_library(bundle, path, options, &report->verdict);
    report->state = PROBE_DONE;
    _exit(0);
}

/* The last line that the child wrote, which often says why it gave up. */
struct last_line {
    char line[200], next[200];
    size_t length;
};

static void end_line(struct last_line *last) {
    last->next[last->length] = '\0';
    /* Under qemu-user, every crash ends with a line of the emulator's own. */
    if (last->length > 0 && strncmp(last->next, "qemu: ", 6) != 0)
        memcpy(last->line, last->next, last->length + 1);
    last->length = 0;
}

/* Waits up to `ms` for output, and returns how many bytes came. At the end of the pipe its
 * descriptor turns negative, which poll passes over. */
static size_t read_output(struct pollfd *pipe_end, int ms, struct last_line *last) {
    char bytes[4096];
    ssize_t got;
    if (poll(pipe_end, 1, pipe_end->fd < 0 && ms > 1 ? 1 : ms) <= 0)
        return 0;
    got = read(pipe_end->fd, bytes, sizeof bytes);
    if (got == 0)
        pipe_end->fd = -1;
    for (ssize_t i = 0; i < got; i++) {
        if (bytes[i] == '\n')
            end_line(last);
        else if (last->length < sizeof last->next - 1)
            last->next[last->length++] = bytes[i];
    }
    return got > 0 ? (size_t)got : 0;
}

/* A monotonic clock. Its ticks wrap, so only differences mean anything. */
static unsigned long ticks(void) {
    struct tms unused;
    return (unsigned long)times(&unused);
}

static int has_passed(unsigned long start, unsigned ms) {
    return (uint64_t)(ticks() - start) * 1000 > (uint64_t)ms * (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Returns 0 if the child had to be killed. `status` stays 0 if the host reaped it first. */
static int watch_child(pid_t child, int output, unsigned ms, int *status, struct last_line *last) {
    struct pollfd pipe_end = {output, POLLIN, 0};
    unsigned long start = ticks();
    int in_time = 1;
    /* The end of the pipe is only a hint: other threads' children may hold it open. */
    while (in_time && waitpid(child, status, WNOHANG) == 0) {
        read_output(&pipe_end, 5, last);
        in_time = !has_passed(start, ms);
    }
    kill(-child, SIGKILL);
    if (!in_time) {
        kill(child, SIGKILL);
        /* A process that is stuck in a driver may never die, and the host must go on. */
        for (start = ticks(); waitpid(child, status, WNOHANG) == 0 && !has_passed(start, 1000);)
            poll(NULL, 0, 1);
    }
    for (int i = 0; i < 32 && read_output(&pipe_end, 0, last) > 0; i++)
        continue;
    end_line(last);
    return in_time;
}

static const char *signal_name(int number) {
    switch (number) {
    case SIGILL: return "SIGILL (illegal instruction)";
    case SIGSEGV: return "SIGSEGV";
    case SIGBUS: return "SIGBUS";
    case SIGABRT: return "SIGABRT";
    case SIGFPE: return "SIGFPE";
    case SIGTRAP: return "SIGTRAP";
    case SIGKILL: return "SIGKILL";
    default: return "a signal";
    }
}

/* Forks once. Leaves `verdict` at PLUGSMITH_ACCEPT if the plugin loaded or the loader was busy. */
static void probe_once(const plugsmith_bundle *bundle, const char *path,
                       const plugsmith_options *options, struct probe_report *report, int patient,
                       struct verdict *verdict) {
    struct last_line last = {"", "", 0};
    const char *name = base_name(path), *said;
    int ends[2], status = 0, in_time;
    pid_t child;
    memset(report, 0, sizeof *report);
    if (pipe(ends) != 0) {
        refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s", strerror(errno));
        return;
    }
    child = fork();
    if (child == 0)
        run_child(bundle, path, options, report, ends[1], patient);
    if (child < 0)
        refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s", strerror(errno));
    close(ends[1]);
    in_time = child > 0 && watch_child(child, ends[0], options->probe_ms, &status, &last);
    close(ends[0]);
    if (child < 0 || report->state == PROBE_BUSY)
        return;
    said = last.line[0] ? ": " : "";
    report->verdict.subject[MAX_NAME] = report->verdict.reason[MAX_REASON - 1] = '\0';
    if (report->state == PROBE_DONE)
        *verdict = report->verdict;
    else if (!in_time)
        refuse(verdict, PLUGSMITH_SKIP_TIMED_OUT, name, "%s did not finish loading in %u ms%s%s",
               name, options->probe_ms, said, last.line);
    else if (WIFSIGNALED(status))
        refuse(verdict, PLUGSMITH_SKIP_CRASHED, name, "%s crashed with %s while loading%s%s", name,
               signal_name(WTERMSIG(status)), said, last.line);
    else
        refuse(verdict, PLUGSMITH_SKIP_CRASHED, name, "%s ended the process while loading%s%s",
               name, said, last.line);
}

static int probe(const plugsmith_bundle *bundle, const char *path, const plugsmith_options *options,
                 struct verdict *verdict) {
    unsigned long start = ticks();
    struct probe_report *report = (struct probe_report *)mmap(
        NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s",
                      strerror(errno));
    verdict->kind = PLUGSMITH_ACCEPT;
    do {
        int patient;
        while ((patient = !has_passed(start, options->probe_ms)) &&
               __atomic_load_n(&threads_loading, __ATOMIC_SEQ_CST) > 0)
            poll(NULL, 0, 1);
        probe_once(bundle, path, options, report, patient, verdict);
    } while (report->state == PROBE_BUSY);
    munmap(report, sizeof *report);
    return verdict->kind == PLUGSMITH_ACCEPT;
}

/* ---- choice.c --------------------------------------------------------------------------- */

/* Tries the variants of a plugin, the best first. */

/* A choice with what it owns. Each skip's strings share one block, which starts at `variant`. */
struct selection {
    plugsmith_choice choice;
    char variant[MAX_NAME + 1], path[PATH_MAX];
    int out_of_memory;
    plugsmith_skip skips[MAX_VARIANTS];
};

static void record(struct selection *selection, const char *variant, const struct verdict *why) {
    size_t first = strlen(variant) + 1, second = strlen(why->subject) + 1;
    size_t third = strlen(why->reason) + 1;
    char *block = (char *)malloc(first + second + third);
    plugsmith_skip *skip;
    if (!block) {
        selection->out_of_memory = 1;
        return;
    }
    skip = &selection->skips[selection->choice.skip_count++];
    skip->kind = why->kind;
    skip->variant = (const char *)memcpy(block, variant, first);
    skip->subject = (const char *)memcpy(block + first, why->subject, second);
    skip->reason = (const char *)memcpy(block + first + second, why->reason, third);
}

static int check_cpu(const plugsmith_bundle *bundle, const struct entry *entry,
                     struct verdict *verdict) {
    const char *first = NULL;
    char names[MAX_REASON];
    size_t length = 0;
    for (size_t i = 0; i < COUNT(FEATURES) && length < sizeof names; i++) {
        if (!set_has(&entry->needs, i) || set_has(&bundle->cpu, i))
            continue;
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                   first ? ", " : "", FEATURES[i].name);
        first = first ? first : FEATURES[i].name;
    }
    if (first)
        return refuse(verdict, PLUGSMITH_SKIP_FEATURE, first, "this CPU lacks %s", names);
    return !entry->unknown ||
           refuse(verdict, PLUGSMITH_SKIP_UNKNOWN_FEATURE, entry->unknown,
                  "requires %s, which this selector cannot test on " ARCHITECTURE, entry->unknown);
}

/* A cap that names no variant leaves only the floor: whoever set it wanted less, not more. */
static int check_cap(const plugsmith_bundle *bundle, const struct entry *entry, const char *cap,
                     const char *origin, struct verdict *verdict) {
    const struct entry *named = NULL, *lowest = NULL;
    if (!cap || !cap[0] || strcmp(cap, entry->variant) == 0)
        return 1;
    for (const struct entry *e = bundle->entries; e < bundle->entries + bundle->count; e++) {
        int sibling = strcmp(e->name, entry->name) == 0;
        if (strcmp(e->variant, cap) == 0 && (sibling || !named))
            named = e;
        if (sibling && !e->unknown && (!lowest || set_below(&e->needs, &lowest->needs)))
            lowest = e;
    }
    if (!named)
        return entry == lowest ||
               refuse(verdict, PLUGSMITH_SKIP_CAPPED, cap,
                      "%s=%s names no variant of this bundle, so only the floor is allowed", origin,
                      cap);
    if (set_below(&entry->needs, &named->needs) ||
        (set_within(&entry->needs, &named->needs) &&
         (entry < named || strcmp(entry->name, named->name) != 0)))
        return 1;
    return refuse(verdict, PLUGSMITH_SKIP_CAPPED, cap, "above the cap %s=%s", origin, cap);
}

/* Removes and returns the best candidate: the last one that no other goes beyond. */
static const struct entry *take_best(const struct entry **candidates, size_t *count) {
    const struct entry *entry;
    size_t best = *count, other;
    do {
        entry = candidates[--best];
        for (other = 0; other < *count; other++)
            if (set_below(&entry->needs, &candidates[other]->needs))
                break;
    } while (other < *count);
    memmove(candidates + best, candidates + best + 1, (--*count - best) * sizeof *candidates);
    return entry;
}

static int try_entry(const plugsmith_bundle *bundle, const struct entry *entry,
                     const plugsmith_options *options, int load, struct selection *selection,
                     struct verdict *verdict) {
    char *path = selection->path;
    int packed = bundle->in_apk;
    if (!join(path, bundle->root, strlen(bundle->root), entry->path))
        return refuse(verdict, PLUGSMITH_SKIP_BROKEN_LIBRARY, base_name(entry->path),
                      "its path is too long");
    /* Android's loader searches the app's APKs for a name without a slash. */
    if (bundle->of_app && !strchr(entry->path, '/') && access(path, F_OK) != 0) {
        memcpy(path, entry->path, strlen(entry->path) + 1);
        packed = 1;
    }
    if ((!packed && !check_files(bundle, path, verdict)) ||
        (options->probe_ms > 0 && !probe(bundle, path, options, verdict)))
        return 0;
    return !load || (selection->choice.library = open_library(bundle, path, options, verdict));
}

static plugsmith_choice *choose(const plugsmith_bundle *bundle, const char *plugin,
                                const plugsmith_options *given, int load) {
    const char *cap = getenv("PLUGSMITH_MAX_VARIANT");
    const struct entry *candidates[MAX_VARIANTS];
    plugsmith_options options = PLUGSMITH_OPTIONS_INIT;
    struct selection *selection;
    struct verdict verdict;
    size_t count = 0;
    if (!bundle || !plugin || !(selection = (struct selection *)calloc(1, sizeof *selection)))
        return NULL;
    /* A size of 0 comes from `= {0}`, and stands for the first release's fields. */
    if (given)
        memcpy(&options, given,
               given->size > 0 && given->size < sizeof options ? given->size : sizeof options);
    selection->choice.skips = selection->skips;

    for (size_t i = 0; i < bundle->count; i++) {
        const struct entry *entry = &bundle->entries[i];
        if (strcmp(entry->name, plugin) != 0)
            continue;
        if (check_cpu(bundle, entry, &verdict) &&
            check_cap(bundle, entry, cap, "PLUGSMITH_MAX_VARIANT", &verdict) &&
            check_cap(bundle, entry, options.max_variant, "max_variant", &verdict))
            candidates[count++] = entry;
        else
            record(selection, entry->variant, &verdict);
    }
    if (count == 0 && selection->choice.skip_count == 0) {
        refuse(&verdict, PLUGSMITH_SKIP_NO_SUCH_PLUGIN, plugin,
               "the bundle has no plugin named %s", plugin);
        record(selection, "", &verdict);
    }
    while (count > 0 && !selection->out_of_memory) {
        const struct entry *entry = take_best(candidates, &count);
        if (try_entry(bundle, entry, &options, load, selection, &verdict)) {
            memcpy(selection->variant, entry->variant, strlen(entry->variant) + 1);
            selection->choice.variant = selection->variant;
            selection->choice.path = selection->path;
            break;
        }
        record(selection, entry->variant, &verdict);
    }
    if (!selection->out_of_memory)
        return &selection->choice;
    plugsmith_choice_free(&selection->choice);
    return NULL;
}

plugsmith_choice *plugsmith_select(const plugsmith_bundle *bundle, const char *plugin,
                                   const plugsmith_options *options) {
    return choose(bundle, plugin, options, 0);
}

plugsmith_choice *plugsmith_load(const plugsmith_bundle *bundle, const char *plugin,
                                 const plugsmith_options *options) {
    return choose(bundle, plugin, options, 1);
}

void plugsmith_choice_free(plugsmith_choice *choice) {
    for (size_t i = 0; choice && i < choice->skip_count; i++)
        free((void *)choice->skips[i].variant);
    free(choice);
}
