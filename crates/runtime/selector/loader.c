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
