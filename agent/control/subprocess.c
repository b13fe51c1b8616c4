#include "agent/control/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/procfs.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_OUTPUT_BYTES = LH_MIB, LONGEST_NAP_MS = 20 };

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

static struct lh_error *await(pid_t pid, const char *name, int64_t timeout_ms, int *status)
{
    int64_t deadline_boot_ms = lh_now_boot_ms() + timeout_ms;
    for (int nap_ms = 1; lh_now_boot_ms() < deadline_boot_ms; nap_ms += nap_ms < LONGEST_NAP_MS) {
        pid_t ended = waitpid(pid, status, WNOHANG);
        if (ended)
            return ended < 0 ? lh_error_errno(errno, "cannot wait for %s", name) : NULL;
        poll(NULL, 0, nap_ms);
    }
    kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
    return lh_error_new(LH_UNAVAILABLE, "%s did not finish in %s", name,
                        lh_format_duration(timeout_ms).text);
}

static struct lh_error *read_back(struct lh_arena *arena, int fd, char **text)
{
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(arena, proc_path_of_fd(fd).text, MAX_OUTPUT_BYTES, &bytes));
    *text = (char *)bytes.data;
    return NULL;
}

static struct lh_error *explain(const char *name, int status, char *said)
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

struct lh_error *subprocess_run(struct lh_arena *arena, const char *const *argv, int64_t timeout_ms,
                                char **output)
{
    // Files, unlike pipes, never fill, and no grandchild can keep them from ending.
    LH_AUTO(lh_close) int output_fd = memfd_create("output", MFD_CLOEXEC);
    LH_AUTO(lh_close) int errors_fd = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = 0;
    int errnum = output_fd < 0 || errors_fd < 0 ? errno : spawn(argv, output_fd, errors_fd, &pid);
    if (errnum)
        return lh_error_errno(errnum, "cannot run %s", argv[0]);
    const char *name = lh_base_name(argv[0]);
    int status = 0;
    LH_TRY(await(pid, name, timeout_ms, &status));
    LH_TRY(read_back(arena, status ? errors_fd : output_fd, output));
    return status ? explain(name, status, *output) : NULL;
}
