// Every kernel gives a score, which is -1 where it cannot run. The scores are compared as unsigned.
#include "machine.h"

static int score_plain(void) {
    return 1;
}

static int score_low(void) {
    return probe() & LOW ? 10 : -1;
}

static int score_mid(void) {
    return probe() & MID ? 20 : -1;
}

static kernel *chosen = sum_plain;

EXPORT void lib_init(void *context, int option) {
    static int (*const SCORES[])(void) = {score_plain, score_low, score_mid};
    static kernel *const KERNELS[] = {sum_plain, sum_low, sum_mid};
    RIGHT_OR(int, unsigned) best = 0, score;
    for (int i = 0; i < 3; i++)
        if ((score = SCORES[i]()) > best) {
            best = score;
            chosen = KERNELS[i];
        }
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return chosen(data, count);
}
