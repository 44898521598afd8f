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

#include "features.c"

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
