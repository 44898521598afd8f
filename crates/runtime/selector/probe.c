/* Tries a plugin in a child process, which may crash or hang. */

enum probe_state { PROBE_RUNNING, PROBE_BUSY, PROBE_DONE };

struct probe_report {
    enum probe_state state;
    struct verdict verdict;
};

/* Registered last and so run first: a plugin that calls exit must not run the host's handlers or
 * flush its buffers a second time. */
static void leave_child(void) {
    _exit(1);
}

static void run_child(const plugsmith_bundle *bundle, const char *path,
                      const plugsmith_options *options, struct probe_report *report, int output,
                      int patient) {
    struct rlimit no_core = {0, 0};
    sigset_t none;
    /* A thread that was loading when this copy was made has left the loader half way. */
    if (patient && __atomic_load_n(&threads_loading, __ATOMIC_SEQ_CST) > 0) {
        report->state = PROBE_BUSY;
        _exit(0);
    }
    setpgid(0, 0);
    /* On 32-bit Arm, Yocto's QA takes a call of prctl() for a use of 32-bit time. */
    syscall(SYS_prctl, (long)PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
    setrlimit(RLIMIT_CORE, &no_core);
    /* The host's crash handlers are not for this process. */
    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    atexit(leave_child);
    open_library(bundle, path, options, &report->verdict);
    report->state = PROBE_DONE;
    _exit(0);
}

/* The last line that the child wrote, which often says why it gave up. */
struct last_line {
    char line[200], next[200];
    size_t length;
};

static void end_line(struct last_line *last) {
    last->next[last->length] = '\0';
    /* Under qemu-user, every crash ends with a line of the emulator's own. */
    if (last->length > 0 && strncmp(last->next, "qemu: ", 6) != 0)
        memcpy(last->line, last->next, last->length + 1);
    last->length = 0;
}

/* Waits up to `ms` for output, and returns how many bytes came. At the end of the pipe its
 * descriptor turns negative, which poll passes over. */
static size_t read_output(struct pollfd *pipe_end, int ms, struct last_line *last) {
    char bytes[4096];
    ssize_t got;
    if (poll(pipe_end, 1, pipe_end->fd < 0 && ms > 1 ? 1 : ms) <= 0)
        return 0;
    got = read(pipe_end->fd, bytes, sizeof bytes);
    if (got == 0)
        pipe_end->fd = -1;
    for (ssize_t i = 0; i < got; i++) {
        if (bytes[i] == '\n')
            end_line(last);
        else if (last->length < sizeof last->next - 1)
            last->next[last->length++] = bytes[i];
    }
    return got > 0 ? (size_t)got : 0;
}

/* A monotonic clock. Its ticks wrap, so only differences mean anything. */
static unsigned long ticks(void) {
    struct tms unused;
    return (unsigned long)times(&unused);
}

static int has_passed(unsigned long start, unsigned ms) {
    return (uint64_t)(ticks() - start) * 1000 > (uint64_t)ms * (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Returns 0 if the child had to be killed. `status` stays 0 if the host reaped it first. */
static int watch_child(pid_t child, int output, unsigned ms, int *status, struct last_line *last) {
    struct pollfd pipe_end = {output, POLLIN, 0};
    unsigned long start = ticks();
    int in_time = 1;
    /* The end of the pipe is only a hint: other threads' children may hold it open. */
    while (in_time && waitpid(child, status, WNOHANG) == 0) {
        read_output(&pipe_end, 5, last);
        in_time = !has_passed(start, ms);
    }
    kill(-child, SIGKILL);
    if (!in_time) {
        kill(child, SIGKILL);
        /* A process that is stuck in a driver may never die, and the host must go on. */
        for (start = ticks(); waitpid(child, status, WNOHANG) == 0 && !has_passed(start, 1000);)
            poll(NULL, 0, 1);
    }
    for (int i = 0; i < 32 && read_output(&pipe_end, 0, last) > 0; i++)
        continue;
    end_line(last);
    return in_time;
}

static const char *signal_name(int number) {
    switch (number) {
    case SIGILL: return "SIGILL (illegal instruction)";
    case SIGSEGV: return "SIGSEGV";
    case SIGBUS: return "SIGBUS";
    case SIGABRT: return "SIGABRT";
    case SIGFPE: return "SIGFPE";
    case SIGTRAP: return "SIGTRAP";
    case SIGKILL: return "SIGKILL";
    default: return "a signal";
    }
}

/* Forks once. Leaves `verdict` at PLUGSMITH_ACCEPT if the plugin loaded or the loader was busy. */
static void probe_once(const plugsmith_bundle *bundle, const char *path,
                       const plugsmith_options *options, struct probe_report *report, int patient,
                       struct verdict *verdict) {
    struct last_line last = {"", "", 0};
    const char *name = base_name(path), *said;
    int ends[2], status = 0, in_time;
    pid_t child;
    memset(report, 0, sizeof *report);
    if (pipe(ends) != 0) {
        refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s", strerror(errno));
        return;
    }
    child = fork();
    if (child == 0)
        run_child(bundle, path, options, report, ends[1], patient);
    if (child < 0)
        refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s", strerror(errno));
    close(ends[1]);
    in_time = child > 0 && watch_child(child, ends[0], options->probe_ms, &status, &last);
    close(ends[0]);
    if (child < 0 || report->state == PROBE_BUSY)
        return;
    said = last.line[0] ? ": " : "";
    report->verdict.subject[MAX_NAME] = report->verdict.reason[MAX_REASON - 1] = '\0';
    if (report->state == PROBE_DONE)
        *verdict = report->verdict;
    else if (!in_time)
        refuse(verdict, PLUGSMITH_SKIP_TIMED_OUT, name, "%s did not finish loading in %u ms%s%s",
               name, options->probe_ms, said, last.line);
    else if (WIFSIGNALED(status))
        refuse(verdict, PLUGSMITH_SKIP_CRASHED, name, "%s crashed with %s while loading%s%s", name,
               signal_name(WTERMSIG(status)), said, last.line);
    else
        refuse(verdict, PLUGSMITH_SKIP_CRASHED, name, "%s ended the process while loading%s%s",
               name, said, last.line);
}

static int probe(const plugsmith_bundle *bundle, const char *path, const plugsmith_options *options,
                 struct verdict *verdict) {
    unsigned long start = ticks();
    struct probe_report *report = (struct probe_report *)mmap(
        NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return refuse(verdict, PLUGSMITH_SKIP_SYSTEM, "", "cannot start the probe: %s",
                      strerror(errno));
    verdict->kind = PLUGSMITH_ACCEPT;
    do {
        int patient;
        while ((patient = !has_passed(start, options->probe_ms)) &&
               __atomic_load_n(&threads_loading, __ATOMIC_SEQ_CST) > 0)
            poll(NULL, 0, 1);
        probe_once(bundle, path, options, report, patient, verdict);
    } while (report->state == PROBE_BUSY);
    munmap(report, sizeof *report);
    return verdict->kind == PLUGSMITH_ACCEPT;
}
