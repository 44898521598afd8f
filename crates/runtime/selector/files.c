/* The loader maps a file without checking its length, so a library that was cut short in copying
 * raises SIGBUS inside dlopen. The plugin and the bundled libraries that it needs are therefore
 * measured first. */

struct closure {
    size_t count;
    char names[MAX_LIBRARIES][MAX_NAME + 1];
};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void add_needed(struct closure *closure, int file, uint64_t offset, uint64_t size) {
    char *name;
    size_t length;
    if (closure->count == MAX_LIBRARIES || offset >= size)
        return;
    name = closure->names[closure->count];
    length = size - offset < MAX_NAME ? (size_t)(size - offset) : (size_t)MAX_NAME;
    name[length] = '\0';
    if (!read_at(file, name, length, offset) || !name[0] || strchr(name, '/'))
        return;
    for (size_t i = 0; i < closure->count; i++)
        if (strcmp(closure->names[i], name) == 0)
            return;
    closure->count++;
}

/* Returns what is wrong with a library, or NULL; adds the libraries that it needs. */
static const char *inspect(int file, uint64_t size, struct closure *closure) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[64];
    ElfW(Dyn) tags[MAX_LIBRARIES + 64];
    size_t segment_count, tag_count = 0;
    uint64_t strings = 0, strings_at = size;
    if (!read_at(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (header.e_machine != MACHINE ||
        header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return "it was built for another architecture";
    segment_count = header.e_phnum < COUNT(segments) ? header.e_phnum : COUNT(segments);
    if (!read_at(file, segments, segment_count * sizeof *segments, header.e_phoff))
        return "the file is cut short";
    for (const ElfW(Phdr) *s = segments; s < segments + segment_count; s++) {
        if (s->p_type != PT_LOAD && s->p_type != PT_DYNAMIC)
            continue;
        if (s->p_filesz > 0 && (s->p_offset > size || s->p_filesz > size - s->p_offset))
            return "the file is cut short";
        if (s->p_type == PT_DYNAMIC) {
            tag_count = (s->p_filesz < sizeof tags ? s->p_filesz : sizeof tags) / sizeof *tags;
            if (!read_at(file, tags, tag_count * sizeof *tags, s->p_offset))
                return "the file is cut short";
        }
    }
    for (size_t i = 0; i < tag_count; i++) {
        if (tags[i].d_tag == DT_STRTAB)
            strings = tags[i].d_un.d_ptr;
        if (tags[i].d_tag == DT_NULL)
            tag_count = i;
    }
    if (strings == 0)
        return "it has no dynamic symbols, so it is not a shared library";
    for (const ElfW(Phdr) *s = segments; s < segments + segment_count; s++)
        if (s->p_type == PT_LOAD && strings >= s->p_vaddr && strings - s->p_vaddr < s->p_filesz)
            strings_at = strings - s->p_vaddr + s->p_offset;
    for (size_t i = 0; i < tag_count; i++)
        if (tags[i].d_tag == DT_NEEDED)
            add_needed(closure, file, strings_at + tags[i].d_un.d_val, size);
    return NULL;
}

static int check_file(const char *path, struct closure *closure, struct verdict *verdict) {
    const char *name = base_name(path), *fault;
    uint64_t size;
    int file = open_sized(path, &size);
    if (file < 0 && errno == ENOENT)
        return refuse(verdict, PLUGSMITH_SKIP_MISSING_LIBRARY, name, "%s is missing", path);
    fault = file < 0 ? strerror(errno) : inspect(file, size, closure);
    if (file >= 0)
        close(file);
    return !fault ||
           refuse(verdict, PLUGSMITH_SKIP_BROKEN_LIBRARY, name, "cannot load %s: %s", path, fault);
}

static int check_files(const plugsmith_bundle *bundle, const char *path, struct verdict *verdict) {
    struct closure *closure = (struct closure *)malloc(sizeof *closure);
    char shared[PATH_MAX], fallback[PATH_MAX], library[PATH_MAX];
    size_t folder_length = (size_t)(base_name(path) - 1 - path);
    int whole;
    if (!closure)
        return refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "out of memory");
    closure->count = 0;
    join(shared, bundle->root, strlen(bundle->root), "lib");
    join(fallback, bundle->root, strlen(bundle->root), "lib/fallback");
    whole = check_file(path, closure, verdict);
    /* A library that is in none of the folders is the device's, and the loader's to find. */
    for (size_t i = 0; whole && i < closure->count; i++) {
        const char *name = closure->names[i];
        if ((join(library, path, folder_length, name) && access(library, F_OK) == 0) ||
            (join(library, shared, strlen(shared), name) && access(library, F_OK) == 0))
            whole = check_file(library, closure, verdict);
        else if (join(library, fallback, strlen(fallback), name) && access(library, F_OK) == 0)
            whole = check_file(library, closure, verdict);
    }
    free(closure);
    return whole;
}
