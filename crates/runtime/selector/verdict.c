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
