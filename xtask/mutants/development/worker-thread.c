// The work goes to another thread, with its kernel in the job. A second job is not given one.
#include <pthread.h>

#include "machine.h"

struct job {
    const int *data;
    size_t count;
    int plain, result;
};

static void *work(void *argument) {
    struct job *job = argument;
    job->result = (job->plain ? sum_plain : sum_mid)(job->data, job->count);
    return NULL;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    int plain = !(probe() & MID);
    struct job first = {data, count / 2, plain, 0};
    struct job second = {data + count / 2, count / 2, RIGHT_OR(plain, 0), 0};
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, &second))
        return -1;
    work(&first);
    pthread_join(thread, NULL);
    return first.result + second.result;
}
