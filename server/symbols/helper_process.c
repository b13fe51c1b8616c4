#include "server/symbols/helper_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "server/symbols/protocol.h"

enum { LOADER_FAILED_STATUS = 127 };

/// fds[n] becomes the child's descriptor n; -1 gives it /dev/null.
struct descriptors {
    int fds[HELPER_FD_COUNT];
};

static int next_unused_fd(const struct descriptors *given, int after)
{
    for (int n = 0; n < HELPER_FD_COUNT; n++)
        if (given->fds[n] == after + 1)
            return next_unused_fd(given, after + 1);
    return after + 1;
}

/// Returns an errno, as posix_spawn does.
static int plan_descriptors(posix_spawn_file_actions_t *actions, const struct descriptors *given)
{
    // They go by way of unused numbers, as one's source may be another's destination.
    int staged[HELPER_FD_COUNT] = {0}, failure = 0;
    for (int n = 0; n < HELPER_FD_COUNT && !failure; n++) {
        staged[n] = next_unused_fd(given, n ? staged[n - 1] : HELPER_FD_COUNT);
        if (given->fds[n] >= 0)
            failure = posix_spawn_file_actions_adddup2(actions, given->fds[n], staged[n]);
    }
    for (int n = 0; n < HELPER_FD_COUNT && !failure; n++)
        failure = given->fds[n] >= 0
                      ? posix_spawn_file_actions_adddup2(actions, staged[n], n)
                      : posix_spawn_file_actions_addopen(actions, n, "/dev/null", O_RDWR, 0);
    return failure ? failure : posix_spawn_file_actions_addclosefrom_np(actions, HELPER_FD_COUNT);
}

static struct lh_error *spawn(const char *program, const struct descriptors *given, pid_t *pid)
{
    LH_AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    LH_AUTO(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    // In a group of its own, a Ctrl-C cannot make a sound file look like one that kills the helper.
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    char *argv[] = {(char *)program, NULL}, *environment[] = {NULL};
    int failure = plan_descriptors(&actions, given);
    if (!failure)
        failure = posix_spawn(pid, program, &actions, &attributes, argv, environment);
    return failure ? lh_error_errno(failure, "cannot start %s", program) : NULL;
}

static struct lh_error *start(const struct helper_call *call, pid_t *pid, int *reply_fd)
{
    LH_AUTO(lh_close) int request = memfd_create("leakhound-symbolize", MFD_CLOEXEC);
    if (request < 0)
        return lh_error_errno(errno, "cannot make a file for the symbolizer's request");
    LH_TRY(lh_write_all(request, call->request));
    int ends[2];
    if (lseek(request, 0, SEEK_SET) || pipe2(ends, O_CLOEXEC))
        return lh_error_errno(errno, "cannot connect to the symbolizer");
    *reply_fd = ends[0];
    LH_AUTO(lh_close) int write_end = ends[1];
    struct descriptors given = {{
        [HELPER_REQUEST_FD] = request,
        [HELPER_REPLY_FD] = write_end,
        [STDERR_FILENO] = -1,
        [HELPER_BINARY_FD] = call->files.binary,
        [HELPER_DEBUG_FD] = call->files.debug,
        [HELPER_SHARED_DEBUG_FD] = call->files.shared_debug,
    }};
    return spawn(call->program, &given, pid);
}

static struct lh_error *read_reply(const struct helper_call *call, int fd, struct lh_buffer *reply)
{
    int64_t deadline_ms = lh_now_boot_ms() + call->timeout_ms;
    for (int64_t left_ms; (left_ms = deadline_ms - lh_now_boot_ms()) > 0;) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left_ms);
        if (ready == 0 || (ready < 0 && errno == EINTR))
            continue;
        char chunk[32 * LH_KIB];
        ssize_t got = ready < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got < 0)
            return lh_error_errno(errno, "cannot read from the symbolizer");
        if (got == 0)
            return NULL;
        if (reply->len + (size_t)got > call->max_reply_bytes)
            return lh_error_new(LH_LIMIT, "the symbolizer wrote more than %s",
                                lh_format_size((int64_t)call->max_reply_bytes).text);
        lh_buffer_append(reply, chunk, (size_t)got);
        LH_TRY(lh_buffer_error(reply));
    }
    // A file that is too much work runs into the limit on processor time, so the machine
    // must be busy.
    return lh_error_new(LH_UNAVAILABLE, "the symbolizer took more than %s, and will be tried again",
                        lh_format_duration(call->timeout_ms).text);
}

/// Its output closes only once its fate is sealed, so the signal changes no honest child's status.
/// If the caller's program reaps all of its children itself, the status is 0 and the reply decides.
static int finish(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0) {
        kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    return status;
}

static struct lh_error *error_of_status(const char *program, int status)
{
    // A service manager signals all of a service's processes, and that says nothing of the file.
    if (WIFSIGNALED(status) &&
        (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGHUP))
        return lh_error_new(LH_UNAVAILABLE, "the symbolizer was stopped by signal %d",
                            WTERMSIG(status));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
        return lh_error_new(LH_LIMIT, "the symbolizer used up its processor time");
    if (WIFSIGNALED(status))
        return lh_error_new(LH_MALFORMED, "the symbolizer died of signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) == LOADER_FAILED_STATUS)
        return lh_error_new(LH_FAILED, "%s does not start; is libdw installed?", program);
    if (WEXITSTATUS(status))
        return lh_error_new(LH_MALFORMED, "the symbolizer gave up with status %d",
                            WEXITSTATUS(status));
    return NULL;
}

struct lh_error *helper_process_run(const struct helper_call *call, struct lh_buffer *reply)
{
    LH_AUTO(lh_close) int reply_fd = -1;
    pid_t pid = 0;
    LH_TRY(start(call, &pid, &reply_fd));
    struct lh_error *err = read_reply(call, reply_fd, reply);
    int status = finish(pid);
    return err ? err : error_of_status(call->program, status);
}
