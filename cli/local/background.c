#include "cli/local/background.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/options.h"
#include "base/text.h"

enum {
    EXIT_USAGE = 2,
    START_PATIENCE_MS = 60 * LH_SECOND_MS,
    STOP_PATIENCE_MS = 10 * LH_SECOND_MS,
    STOP_POLL_MICROSECONDS = 1000,
};

/// Those are for the machine's own daemons, or for this command.
static struct lh_error *drop_daemons_variables(struct lh_arena *arena)
{
    unsetenv("NOTIFY_SOCKET");
    unsetenv("JOURNAL_STREAM");
    for (char **entry = environ; *entry;) {
        char *name = lh_arena_copy(arena, *entry, strcspn(*entry, "="));
        LH_TRY_ALLOC(name);
        bool is_address = !strcmp(name, "LEAKHOUND_HOME") || !strcmp(name, "LEAKHOUND_AGENT");
        if (lh_text_starts_with(name, "LEAKHOUND_") && !is_address && getenv(name)) {
            unsetenv(name);
            entry = environ;
        } else {
            entry++;
        }
    }
    return NULL;
}

/// Returns only if it fails.
static struct lh_error *become(struct lh_arena *arena, const struct background_plan *plan,
                               const char *path, char *const *argv, pid_t parent, int ready_fd)
{
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        return lh_error_errno(errno, "cannot tie %s to this command", plan->program);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        fcntl(STDERR_FILENO, F_SETFD, 0) || (!plan->probe && fcntl(ready_fd, F_SETFD, 0)))
        return lh_error_errno(errno, "cannot set up the descriptors of %s", plan->program);
    LH_TRY(plan->probe ? preload_add(arena, plan->probe) : preload_remove());
    if (!plan->probe)
        LH_TRY(drop_daemons_variables(arena));
    LH_TRY_ALLOC(!plan->variable || putenv((char *)plan->variable) == 0);
    // Ignoring it first discards a Ctrl-C that came before the new session.
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(path, argv);
    return lh_error_errno(errno, "cannot run %s", path);
}

static struct lh_error *make_argv(struct lh_arena *arena, const struct background_plan *plan,
                                  char *path, int ready_fd, lh_texts *argv)
{
    LH_TRY_ALLOC(LH_PUSH(arena, argv, path));
    for (const char *const *argument = plan->arguments; argument && *argument; argument++)
        LH_TRY_ALLOC(LH_PUSH(arena, argv, (char *)*argument));
    if (!plan->probe) {
        char *option = lh_arena_printf(arena, "--ready-fd=%d", ready_fd);
        LH_TRY_ALLOC(option && LH_PUSH(arena, argv, option));
    }
    LH_TRY_ALLOC(LH_PUSH(arena, argv, NULL));
    return NULL;
}

static struct lh_error *describe_end(const struct background *process, int status, const char *when)
{
    if (WIFSIGNALED(status))
        return lh_error_new(LH_FAILED, "%s was killed by signal %d (%s) %s", process->name,
                            WTERMSIG(status), strsignal(WTERMSIG(status)), when);
    // It has then named the option at fault, which came from the user.
    enum lh_code code = WEXITSTATUS(status) == EXIT_USAGE ? LH_USAGE : LH_FAILED;
    return lh_error_new(code, "%s exited with status %d %s", process->name, WEXITSTATUS(status),
                        when);
}

/// Gives its wait status.
static int await_end(struct background *process)
{
    int status = 0;
    int64_t deadline_ms = lh_now_boot_ms() + STOP_PATIENCE_MS;
    while (waitpid(process->pid, &status, WNOHANG) == 0) {
        if (lh_now_boot_ms() > deadline_ms)
            kill(process->pid, SIGKILL);
        usleep(STOP_POLL_MICROSECONDS);
    }
    process->pid = 0;
    return status;
}

static struct lh_error *await_ready(struct background *process, int ready_fd)
{
    struct pollfd ready = {.fd = ready_fd, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&ready, 1, START_PATIENCE_MS)) <= 0)
        return lh_error_new(LH_FAILED, "%s was not ready after %d s", process->name,
                            (int)(START_PATIENCE_MS / LH_SECOND_MS));
    char newline;
    if (TEMP_FAILURE_RETRY(read(ready_fd, &newline, 1)) == 1)
        return NULL;
    return describe_end(process, await_end(process), "before it was ready");
}

struct lh_error *background_start(struct lh_arena *arena, const struct background_plan *plan,
                                  struct background *process)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC))
        return lh_error_errno(errno, "cannot make a pipe");
    LH_AUTO(lh_close) int reading = ready[0];
    LH_AUTO(lh_close) int writing = ready[1];
    lh_texts argv = {0};
    char *path;
    LH_TRY(lh_installed_path(arena, plan->program, &path));
    LH_TRY(make_argv(arena, plan, path, writing, &argv));
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return lh_error_errno(errno, "cannot start %s", plan->program);
    if (pid == 0)
        _exit(lh_exit_status("leakhound", become(arena, plan, path, argv.items, parent, writing)));
    *process = (struct background){.name = lh_base_name(plan->program), .pid = pid};
    lh_close(&writing);
    return plan->probe ? NULL : await_ready(process, reading);
}

struct lh_error *background_check(struct background *process)
{
    int status;
    if (!process->pid || waitpid(process->pid, &status, WNOHANG) != process->pid)
        return NULL;
    process->pid = 0;
    return describe_end(process, status, "while it was still needed");
}

void background_stop(struct background *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGTERM);
    await_end(process);
}
