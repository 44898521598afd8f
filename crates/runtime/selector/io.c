/* Reads files, whatever stands in their place. */

static int read_at(int file, void *buffer, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return 0;
        done += got > 0 ? (size_t)got : 0;
    }
    return 1;
}

/* Opens a file and finds its size. A pipe in its place neither blocks nor passes. */
static int open_sized(const char *path, uint64_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), cause;
    char byte;
    off_t end;
    if (file < 0)
        return -1;
    if (pread(file, &byte, 1, 0) >= 0 && (end = lseek(file, 0, SEEK_END)) >= 0) {
        *size = (uint64_t)end;
        return file;
    }
    cause = errno;
    close(file);
    errno = cause;
    return -1;
}

static int join(char *path, const char *folder, size_t folder_length, const char *name) {
    int length = snprintf(path, PATH_MAX, "%.*s/%s", (int)folder_length, folder, name);
    if (length >= 0 && length < PATH_MAX)
        return 1;
    errno = ENAMETOOLONG;
    return 0;
}
