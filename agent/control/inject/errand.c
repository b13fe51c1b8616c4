#include "agent/control/inject/errand.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent/collect/proc/reach.h"
#include "agent/control/inject/threads.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MOST_PROBE_BYTES = 64 << 20,
    STUB_ALIGNMENT = 16,
    STARTING_PATIENCE_MS = 5000, // once the probe has begun to start, it is too late to cancel
    SIGNAL_OF_SETUID = 33,
};

/// How far the stub has come.
struct progress {
    registers original;
    uint64_t job; // its address, while it is mapped
    bool has_begun, is_in_call, is_leaving, has_left;
    struct lh_error *error;
};

static uint64_t find_room(const struct library *library)
{
    uint64_t start = library->spare_code.start + -library->spare_code.start % STUB_ALIGNMENT;
    return start + arch_stub().len <= library->spare_code.end ? start : 0;
}

/// Libraries that come early in the list are those that are never unloaded.
static uint64_t place_stub(const struct linkage *linkage)
{
    uint64_t place = find_room(linkage->libc);
    place = place ? place : find_room(&linkage->loader);
    for (size_t i = 0; i < linkage->libraries.count && !place; i++)
        place = find_room(&linkage->libraries.items[i]);
    return place;
}

static struct lh_error *find_calls(const struct memory *memory, const struct library *libc,
                                   struct job *job)
{
    job->errno_location = library_symbol(memory, libc, "__errno_location").start;
    job->dlopen = library_symbol(memory, libc, "dlopen").start;
    job->dlopen_flags = RTLD_NOW | RTLD_LOCAL;
    job->dlerror = library_symbol(memory, libc, "dlerror").start;
    uint64_t message = library_symbol(memory, libc, "__libc_dlerror_result").start;
    uint64_t number = library_symbol(memory, libc, "errno").start;
    job->dlerror_from_errno = message && number ? (int64_t)(message - number) : 0;
    if (!job->dlopen) { // before 2.34 it is in libdl, which the program may lack
        job->dlopen = library_symbol(memory, libc, "__libc_dlopen_mode").start;
        job->dlopen_flags |= UINT32_C(1) << 31; // __RTLD_DLOPEN
    }
    if (!job->dlopen || !job->errno_location)
        return lh_error_new(LH_UNSUPPORTED, "its C library has no dlopen");
    return NULL;
}

/// In a container, the path may name some other file.
static bool sees_same_file(pid_t tid, const char *path)
{
    LH_AUTO(lh_close) int pin = reach_pin(tid, path);
    struct stat ours, theirs;
    return pin >= 0 && stat(path, &ours) == 0 && fstat(pin, &theirs) == 0 &&
           lh_is_same_file(&ours, &theirs);
}

struct lh_error *errand_plan(struct lh_arena *arena, const struct memory *memory,
                             const struct linkage *linkage, const char *probe_path,
                             const struct late_request *request, struct errand *errand)
{
    *errand = (struct errand){.memory = memory,
                              .stub = place_stub(linkage),
                              .job = {.request = *request, .memfd_name = LATE_PROBE_NAME}};
    LH_TRY(lh_file_read(arena, probe_path, MOST_PROBE_BYTES, &errand->probe));
    if (!errand->stub)
        return lh_error_new(LH_UNSUPPORTED, "none of its libraries has room for the loading code");
    if (sees_same_file(memory->tid, probe_path))
        snprintf(errand->job.by_file.path, sizeof errand->job.by_file.path, "%s", probe_path);
    return find_calls(memory, linkage->libc, &errand->job);
}

/// All but faults, and the signal by which setuid in another thread waits for this one.
static uint64_t signals_to_block(void)
{
    static const int kept[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGNAL_OF_SETUID};
    uint64_t mask = UINT64_MAX;
    for (size_t i = 0; i < LH_COUNT(kept); i++)
        mask &= ~(UINT64_C(1) << (kept[i] - 1));
    return mask;
}

static struct lh_error *write_job(pid_t tid, uint64_t address, const void *data, size_t len)
{
    return memory_write(tid, address, data, len) ? NULL
                                                 : lh_error_errno(errno, "writing to its memory");
}

static struct lh_error *fill_job(const struct errand *errand, pid_t tid, uint64_t job)
{
    LH_TRY(write_job(tid, job, &errand->job, sizeof errand->job));
    return write_job(tid, job + offsetof(struct job, is_filled), "\1", 1);
}

struct descriptor_path {
    char text[128];
};

/// The loader knows a library by its name for good, so the name must be one that neither the
/// program nor a later attempt will use. The time is spelled in steps that lead nowhere.
static struct descriptor_path spell_uniquely(long fd)
{
    enum { TIME_BITS = 24 };
    struct descriptor_path path = {{0}};
    char *end = stpcpy(path.text, "/proc/thread-self/fd/");
    int64_t now_ms = lh_now_boot_ms();
    for (int bit = 0; bit < TIME_BITS; bit++)
        end = stpcpy(end, now_ms >> bit & 1 ? "./" : "/");
    snprintf(end, (size_t)(path.text + sizeof path.text - end), "%ld", fd);
    return path;
}

static struct lh_error *fill_memfd(const struct errand *errand, pid_t tid, uint64_t job, long fd)
{
    if (fd < 0)
        return lh_error_errno((int)-fd, "it cannot open the probe's file, or make a memfd for it");
    char path[64];
    snprintf(path, sizeof path, "fd/%ld", fd);
    LH_AUTO(lh_close) int pin = open(proc_path(tid, path).text, O_PATH | O_CLOEXEC);
    // Another thread may have put some other file on that number, which we must not write to.
    struct stat status;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *name = pin < 0 ? NULL : reach_true_path(&scratch, pin);
    if (!name || !lh_text_starts_with(name, "/memfd:" LATE_PROBE_NAME) ||
        fstat(pin, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink || status.st_size)
        return lh_error_new(LH_DENIED, "the memfd that it made for the probe cannot be reached");
    LH_AUTO(lh_close) int file = open(proc_path_of_fd(pin).text, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return lh_error_errno(errno, "opening the memfd that it made for the probe");
    LH_TRY(lh_write_all(file, errand->probe));
    struct descriptor_path unique = spell_uniquely(fd);
    return write_job(tid, job + offsetof(struct job, by_memfd.path), &unique, sizeof unique);
}

static struct lh_error *failure_to_load(struct job *job)
{
    struct job_attempt *last = job->by_memfd.error[0] ? &job->by_memfd : &job->by_file;
    last->error[sizeof last->error - 1] = job->by_file.error[sizeof last->error - 1] = '\0';
    lh_text_clean(last->error);
    if (strstr(last->error, "static TLS") || strstr(job->by_file.error, "static TLS"))
        return lh_error_new(LH_LIMIT, "it has no static TLS room left for the probe; restart it "
                                      "with the probe preloaded");
    if (last == &job->by_memfd && strstr(last->error, "No such file"))
        return lh_error_new(LH_NOT_FOUND, "it can reach neither the probe's file nor /proc");
    if (!last->error[0])
        return lh_error_new(LH_FAILED,
                            "its dlopen failed, or the file is not this release's probe");
    return lh_error_new(LH_FAILED, "its dlopen failed: %s", last->error);
}

static struct lh_error *read_outcome(const struct memory *memory, uint64_t address)
{
    struct job job;
    if (!memory_read(memory, address, &job, sizeof job))
        return threads_ended();
    switch (job.request.outcome) {
    case LATE_STARTED:
        return NULL;
    case LATE_NO_LEDGER:
        return lh_error_new(LH_LIMIT, "it cannot make the probe's ledger: it has no descriptor to "
                                      "spare, too low a file size limit, or no memfd_create");
    case LATE_NO_MEMORY:
        return lh_error_new(LH_NO_MEMORY, "it has no memory for the probe's tables");
    case LATE_PROTECTED:
        return lh_error_new(LH_DENIED, "it may not make its own linking tables writable");
    case LATE_CANCELLED:
        return lh_error_new(LH_UNAVAILABLE, "timed out in its dlopen");
    default:
        return failure_to_load(&job);
    }
}

static void note_error(struct progress *progress, struct lh_error *error)
{
    if (progress->error)
        lh_error_free(error);
    else
        progress->error = error;
}

static void on_own_call(const struct errand *errand, const struct tracee *tracee,
                        struct progress *progress)
{
    struct system_call call = arch_system_call(&tracee->state);
    bool is_entering = progress->is_in_call = !progress->is_in_call;
    if (call.number == SYS_rt_sigprocmask && !is_entering) {
        progress->has_left = progress->has_begun || call.result < 0;
        if (call.result < 0)
            note_error(progress, lh_error_errno((int)-call.result, "blocking its signals"));
        progress->has_begun = true;
    } else if (call.number == SYS_mmap && !is_entering) {
        progress->job = call.result < 0 ? 0 : (uint64_t)call.result + JOB_OFFSET;
        note_error(progress, progress->job
                                 ? fill_job(errand, tracee->tid, progress->job)
                                 : lh_error_errno((int)-call.result, "it cannot map a stack"));
    } else if (call.number == SYS_memfd_create && !is_entering) {
        note_error(progress, fill_memfd(errand, tracee->tid, progress->job, call.result));
    } else if (call.number == SYS_munmap && is_entering) {
        note_error(progress, read_outcome(errand->memory, progress->job));
        progress->job = 0;
        progress->is_leaving = true;
    }
}

/// False if the probe is starting already.
static bool cancel(const struct errand *errand, pid_t tid, const struct progress *progress)
{
    uint32_t outcome = LATE_UNSEEN;
    if (!progress->job)
        return !progress->is_leaving;
    if (!memory_write(tid, progress->job + offsetof(struct late_request, is_cancelled), "\1", 1))
        return true;
    __sync_synchronize();
    return !memory_read(errand->memory, progress->job + offsetof(struct late_request, outcome),
                        &outcome, sizeof outcome) ||
           outcome == LATE_UNSEEN;
}

static struct lh_error *follow(const struct errand *errand, struct tracee *tracee,
                               int64_t deadline_boot_ms, struct progress *progress)
{
    struct span stub = {errand->stub, errand->stub + arch_stub().len};
    for (bool is_extended = false;;) {
        if (tracee->stop != TRACEE_RUNNING)
            tracee_resume(tracee);
        enum tracee_stop stop = tracee_wait(tracee, deadline_boot_ms);
        if (stop == TRACEE_ENDED)
            return threads_ended();
        if (stop == TRACEE_RUNNING) {
            if (is_extended)
                return lh_error_new(LH_UNAVAILABLE, "timed out while the probe was starting; it "
                                                    "will finish by itself");
            if (cancel(errand, tracee->tid, progress))
                return lh_error_new(LH_UNAVAILABLE, "timed out in its dlopen");
            is_extended = true;
            deadline_boot_ms += STARTING_PATIENCE_MS;
        } else if (stop == TRACEE_AT_CALL && span_holds(stub, arch_pc(&tracee->state))) {
            on_own_call(errand, tracee, progress);
            if (progress->has_left)
                tracee_interrupt(tracee);
        } else if (stop != TRACEE_AT_CALL && (!progress->has_begun || progress->has_left)) {
            // The stub could return by itself. From here, though, the kernel sees the call that was
            // interrupted, and ends it as it should if a signal has come meanwhile.
            return tracee_set_state(tracee, &progress->original) ? NULL : threads_ended();
        }
    }
}

struct lh_error *errand_run(struct errand *errand, struct tracee *tracee, int64_t deadline_boot_ms,
                            bool *is_done)
{
    struct progress progress = {.original = tracee->state};
    registers start;
    *is_done = false;
    if (!arch_prepare_stub(tracee->tid, &tracee->state, errand->stub, signals_to_block(), &start))
        return errno == EFAULT ? NULL : lh_error_errno(errno, "writing to its stack");
    if (!tracee_write_code(tracee, errand->stub, arch_stub()) || !tracee_set_state(tracee, &start))
        return lh_error_errno(errno, "writing the loading code");
    note_error(&progress, follow(errand, tracee, deadline_boot_ms, &progress));
    *is_done = progress.has_begun;
    return progress.error;
}
