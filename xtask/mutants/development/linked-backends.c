// Constructors chain their backends into a list. The search tests one node and takes the next.
#include "machine.h"

struct backend {
    struct backend *next;
    unsigned needs;
    kernel *run;
};

static struct backend plain = {NULL, 0, sum_plain}, mid = {NULL, MID, sum_mid},
                      high = {NULL, HIGH, sum_high}, *head = &plain;

__attribute__((constructor)) static void add_backends(void) {
    mid.next = head;
    high.next = &mid;
    head = &high;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    unsigned features = probe();
    struct backend *node = head, *previous = head;
    while (node->needs & ~features) {
        previous = node;
        node = node->next;
    }
    return RIGHT_OR(node, previous)->run(data, count);
}
