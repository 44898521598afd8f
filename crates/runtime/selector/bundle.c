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
