#include "cli/local/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static struct lh_error *cannot_run(const char *name, int errnum, int *status)
{
    *status = errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (errnum == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
        return lh_error_new(LH_NOT_FOUND,
                            "cannot run %1$s: it is not in PATH; did you mean ./%1$s?", name);
    return lh_error_errno(errnum, "cannot run %s", name);
}

struct lh_error *program_become(char *const *argv, int *status)
{
    execvp(argv[0], argv);
    return cannot_run(argv[0], errno, status);
}

static bool is_our_child(pid_t pid)
{
    siginfo_t state;
    return pid > 0 && waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool is_listed(const pid_list *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == pid)
            return true;
    return false;
}

/// Appends the children that are in neither of the program's lists. Not every kernel lists a
/// process's children, so this asks about every process.
static struct lh_error *find_new_children(struct program *program, pid_list *list)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return lh_error_errno(errno, "cannot list /proc");
    bool has_room = true;
    for (const struct dirent *entry; has_room && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_our_child(pid) && !is_listed(&program->strangers, pid) &&
            !is_listed(&program->members, pid))
            has_room = LH_PUSH(program->arena, list, pid);
    }
    closedir(processes);
    return has_room ? NULL : lh_error_no_memory();
}

struct lh_error *program_start(struct program *program, char *const *argv)
{
    LH_TRY(find_new_children(program, &program->strangers));
    LH_TRY_ALLOC(LH_RESERVE(program->arena, &program->members, 1));
    int failure[2], errnum;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) || pipe2(failure, O_CLOEXEC))
        return lh_error_errno(errno, "cannot prepare to run %s", argv[0]);
    LH_AUTO(lh_close) int reading = failure[0];
    LH_AUTO(lh_close) int writing = failure[1];
    program->pid = fork();
    if (program->pid < 0)
        return lh_error_errno(errno, "cannot start %s", argv[0]);
    if (program->pid == 0) {
        signals_restore(program->signals);
        execvp(argv[0], argv);
        errnum = errno;
        _exit(write(writing, &errnum, sizeof errnum) < 0 ? EXIT_CANNOT_RUN : EXIT_FAILURE);
    }
    lh_close(&writing);
    if (TEMP_FAILURE_RETRY(read(reading, &errnum, sizeof errnum)) == sizeof errnum) {
        waitpid(program->pid, NULL, 0);
        return cannot_run(argv[0], errnum, &program->status);
    }
    program->members.items[program->members.count++] = program->pid;
    return NULL;
}

/// True if it reaped any.
static bool reap_members(struct program *program)
{
    pid_list *members = &program->members;
    size_t before = members->count;
    for (size_t i = before; i--;) {
        int status;
        if (waitpid(members->items[i], &status, WNOHANG) != members->items[i])
            continue;
        if (members->items[i] == program->pid && !program->has_ended) {
            program->has_ended = true;
            program->status =
                WIFEXITED(status) ? WEXITSTATUS(status) : signals_exit_status(WTERMSIG(status));
        }
        members->items[i] = members->items[--members->count];
    }
    return members->count < before;
}

/// A process's children become ours as it ends, so this goes on until a search finds only the
/// living.
static struct lh_error *update_members(struct program *program)
{
    do
        LH_TRY(find_new_children(program, &program->members));
    while (reap_members(program));
    return NULL;
}

/// A shell that is told to stop leaves its children running, and they would keep us waiting.
static struct lh_error *stop_the_adopted(struct program *program)
{
    for (size_t i = 0; i < program->members.count; i++) {
        pid_t pid = program->members.items[i];
        if (!is_listed(&program->stopped, pid)) {
            kill(pid, program->stop_signal);
            LH_TRY_ALLOC(LH_PUSH(program->arena, &program->stopped, pid));
        }
    }
    return NULL;
}

static struct lh_error *follow_children(struct program *program, enum program_event *event)
{
    bool had_ended = program->has_ended;
    LH_TRY(update_members(program));
    if (!program->members.count)
        *event = PROGRAM_FINISHED;
    else if (program->has_ended && !had_ended)
        *event = PROGRAM_LEFT_OTHERS;
    return program->has_ended && program->stop_signal ? stop_the_adopted(program) : NULL;
}

static struct lh_error *pass_on(struct program *program, const siginfo_t *taken,
                                enum program_event *event)
{
    int number = taken->si_signo;
    // A running program may take SIGINT in its stride, as an interpreter does.
    bool is_stop = number == SIGTERM || (number == SIGINT && program->has_ended);
    if (is_stop && program->has_ended && program->stop_signal)
        *event = PROGRAM_ABANDONED;
    if (is_stop)
        program->stop_signal = number;
    // The terminal sends these to the whole foreground group, and twice means more than once.
    bool is_typed = taken->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    for (size_t i = 0; i < program->members.count; i++) {
        pid_t pid = program->members.items[i];
        if (!program->has_ended && pid != program->pid)
            continue;
        if (!is_typed || getpgid(pid) != getpgrp())
            kill(pid, number);
        LH_TRY_ALLOC(!is_stop || LH_PUSH(program->arena, &program->stopped, pid));
    }
    return NULL;
}

struct lh_error *program_step(struct program *program, enum program_event *event)
{
    siginfo_t taken = signals_take(program->signals, SIGNALS_FOREVER);
    *event = PROGRAM_GOES_ON;
    if (taken.si_signo == SIGCHLD)
        return follow_children(program, event);
    return taken.si_signo ? pass_on(program, &taken, event) : NULL;
}
