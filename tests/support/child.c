#include "tests/support/child.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/emulator.h"

enum { NOBODY = 65534, CANNOT_START = 127, SIGNAL_STATUS_BASE = 128 };

static int create_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
    return fd;
}

static _Noreturn void become(const char *const *argv, struct child_options options)
{
    unsetenv("NOTIFY_SOCKET"); // a container's shell may have it, and daemons would act as services
    for (const char *const *entry = options.environment; entry && *entry; entry++) {
        if (strchr(*entry, '='))
            putenv((char *)*entry);
        else
            unsetenv(*entry);
    }
    if (options.as_nobody && geteuid() == 0 &&
        (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        _exit(CANNOT_START);
    // After the change of user, which clears it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    emulator_exec(argv);
    execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(CANNOT_START);
}

struct child child_start(const char *const *argv, struct child_options options)
{
    const char *folder = test_folder();
    struct child child = {.output = test_text("%s/stdout", folder),
                          .errors = test_text("%s/stderr", folder)};
    int input[2], output = create_file(child.output), errors = create_file(child.errors);
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    signal(SIGPIPE, SIG_IGN);
    child.pid = fork();
    assert_true(child.pid >= 0);
    if (child.pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        become(argv, options);
    }
    close(input[0]);
    close(output);
    close(errors);
    child.input = input[1];
    return child;
}

struct child child_run(const char *const *argv, struct child_options options)
{
    struct child child = child_start(argv, options);
    child_wait(&child);
    return child;
}

char *child_succeed(const char *const *argv)
{
    struct child child = child_run(argv, (struct child_options){0});
    if (child.status)
        fail_msg("%s ended with status %d: %s", argv[0], child.status, child_errors(&child));
    return child_output(&child);
}

void child_write(struct child *child, const char *text)
{
    assert_ok(lh_write_all(child->input, lh_bytes_of_text(text)));
}

static char *contents(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_GIB, &bytes));
    return (char *)bytes.data;
}

char *child_output(const struct child *child)
{
    return contents(child->output);
}

char *child_errors(const struct child *child)
{
    return contents(child->errors);
}

bool child_has_ended(struct child *child)
{
    int status;
    if (!child->has_ended && waitpid(child->pid, &status, WNOHANG) == child->pid) {
        child->has_ended = true;
        child->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
    }
    return child->has_ended;
}

int child_wait(struct child *child)
{
    lh_close(&child->input);
    wait_until(child_has_ended(child));
    return child->status;
}

int child_stop(struct child *child, int signal_number)
{
    if (!child_has_ended(child))
        kill(child->pid, signal_number);
    return child_wait(child);
}
