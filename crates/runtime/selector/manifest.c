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
