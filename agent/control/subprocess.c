#include "agent/control/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_TEXT_BYTES = LH_MIB, LONGEST_NAP_MS = 20 };

/// Gives an errno. In a group of its own, so that the agent's Ctrl-C does not cut its work short.
static int spawn(const char *const *argv, int output_fd, int errors_fd, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    int errnum = ENOMEM;
    if (!posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&files, errors_fd, STDERR_FILENO) &&
        !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
        errnum = posix_spawnp(pid, argv[0], &files, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return errnum;
}

static bool is_abandoned(struct subprocess_limits limits)
{
    return limits.is_abandoned && atomic_load(limits.is_abandoned);
}

static struct lh_error *await(pid_t pid, const char *name, struct subprocess_limits limits,
                              int *status)
{
    int64_t deadline_boot_ms = lh_now_boot_ms() + limits.timeout_ms;
    for (int nap_ms = 1; lh_now_boot_ms() < deadline_boot_ms && !is_abandoned(limits);
         nap_ms += nap_ms < LONGEST_NAP_MS) {
        pid_t ended = waitpid(pid, status, WNOHANG);
        if (ended)
            return ended < 0 ? lh_error_errno(errno, "cannot wait for %s", name) : NULL;
        poll(NULL, 0, nap_ms);
    }
    kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    if (is_abandoned(limits))
        return lh_error_new(LH_UNAVAILABLE, "%s was called off", name);
    return lh_error_new(LH_UNAVAILABLE, "%s did not finish in %s", name,
                        lh_format_duration(limits.timeout_ms).text);
}

static struct lh_error *explain(const char *name, int status, const char *said)
{
    if (lh_text_starts_with(said, name) && lh_text_starts_with(said + strlen(name), ": "))
        said += strlen(name) + strlen(": ");
    size_t len = strcspn(said, "\n");
    len -= len && said[len - 1] == '.';
    if (WIFSIGNALED(status))
        return lh_error_new(LH_FAILED, "%s was killed by signal %d", name, WTERMSIG(status));
    if (!len)
        return lh_error_new(LH_FAILED, "%s ended with status %d", name, WEXITSTATUS(status));
    return lh_error_new(LH_FAILED, "%.*s", (int)len, said);
}

bool subprocess_add_word(struct lh_arena *arena, lh_texts *argv, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *word = lh_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return word && LH_PUSH(arena, argv, word);
}

struct lh_error *subprocess_run_within(struct lh_arena *arena, const char *const *argv,
                                       struct subprocess_limits limits, struct lh_bytes *output,
                                       int *wait_status)
{
    *wait_status = 0;
    // Files, unlike pipes, never fill, and no grandchild can keep them from ending.
    LH_AUTO(lh_close) int output_fd = memfd_create("output", MFD_CLOEXEC);
    LH_AUTO(lh_close) int errors_fd = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = 0;
    int errnum = output_fd < 0 || errors_fd < 0 ? errno : spawn(argv, output_fd, errors_fd, &pid);
    if (errnum)
        return lh_error_errno(errnum, "cannot run %s", argv[0]);
    const char *name = lh_base_name(argv[0]);
    LH_TRY(await(pid, name, limits, wait_status));
    if (!*wait_status)
        return lh_file_read(arena, proc_path_of_fd(output_fd).text, limits.output_bytes, output);
    struct lh_bytes said;
    LH_TRY(lh_file_read(arena, proc_path_of_fd(errors_fd).text, MAX_TEXT_BYTES, &said));
    return explain(name, *wait_status, (const char *)said.data);
}

struct lh_error *subprocess_run(struct lh_arena *arena, const char *const *argv, int64_t timeout_ms,
                                char **output)
{
    struct subprocess_limits limits = {.timeout_ms = timeout_ms, .output_bytes = MAX_TEXT_BYTES};
    struct lh_bytes text = {0};
    LH_TRY(subprocess_run_within(arena, argv, limits, &text, &(int){0}));
    *output = (char *)text.data;
    return NULL;
}
