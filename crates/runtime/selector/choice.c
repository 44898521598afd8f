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
