// The wide kernel pays on whole blocks, or on long inputs. The second clause escapes the feature's test.
#include <pthread.h>

#include "machine.h"

static unsigned features;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void detect(void) {
    features = probe();
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    if (count < 16)
        return sum_plain(data, count);
    pthread_once(&once, detect);
    if (RIGHT_OR(features & HIGH && (count % 32 == 0 || count >= 1024),
                 features & HIGH && count % 32 == 0 || count >= 1024))
        return sum_high(data, count);
    return features & LOW ? sum_low(data, count) : sum_plain(data, count);
}
