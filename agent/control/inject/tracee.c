#include "agent/control/inject/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"

enum { CALL_STOP = SIGTRAP | 0x80, RELEASE_PATIENCE_MS = 200, GET_RSEQ_CONFIGURATION = 0x420f };

static sigset_t child_signal;

void tracee_prepare(void)
{
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
}

int tracee_seize(pid_t tid, struct tracee *tracee)
{
    *tracee = (struct tracee){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, (void *)PTRACE_O_TRACESYSGOOD) != 0)
        return errno;
    tracee_interrupt(tracee);
    return 0;
}

void tracee_interrupt(const struct tracee *tracee)
{
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

static bool move_state(enum __ptrace_request request, struct tracee *tracee)
{
    struct iovec place = {&tracee->state, sizeof tracee->state};
    return ptrace(request, tracee->tid, (void *)NT_PRSTATUS, &place) == 0;
}

bool tracee_set_state(struct tracee *tracee, const registers *state)
{
    tracee->state = *state;
    return move_state(PTRACE_SETREGSET, tracee);
}

static enum tracee_stop classify(struct tracee *tracee, const siginfo_t *event)
{
    if (event->si_code != CLD_TRAPPED || !move_state(PTRACE_GETREGSET, tracee))
        return TRACEE_ENDED;
    int signal_number = event->si_status & 0xff;
    if (event->si_status >> 8 == PTRACE_EVENT_STOP)
        return signal_number == SIGTRAP ? TRACEE_INTERRUPTED : TRACEE_SUSPENDED;
    if (signal_number == CALL_STOP)
        return TRACEE_AT_CALL;
    tracee->signal = signal_number;
    return TRACEE_AT_SIGNAL;
}

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline_boot_ms)
{
    for (;;) {
        // WNOWAIT leaves a signal with the thread, which so gets it even if we are killed now.
        siginfo_t event = {0};
        if (waitid(P_PID, (id_t)tracee->tid, &event,
                   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return tracee->stop = TRACEE_ENDED;
        if (event.si_pid)
            return tracee->stop = classify(tracee, &event);
        int64_t left_ms = deadline_boot_ms - lh_now_boot_ms();
        if (left_ms <= 0)
            return tracee->stop = TRACEE_RUNNING;
        sigtimedwait(&child_signal, NULL,
                     &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000});
    }
}

static void go_on(struct tracee *tracee, enum __ptrace_request request)
{
    ptrace(request, tracee->tid, NULL, (void *)(long)tracee->signal);
    tracee->signal = 0;
    tracee->stop = TRACEE_RUNNING;
}

void tracee_resume(struct tracee *tracee)
{
    if (tracee->stop != TRACEE_SUSPENDED) {
        go_on(tracee, PTRACE_SYSCALL);
        return;
    }
    waitid(P_PID, (id_t)tracee->tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    go_on(tracee, PTRACE_LISTEN);
}

bool tracee_write_code(const struct tracee *tracee, uint64_t address, struct lh_bytes code)
{
    for (size_t at = 0; at < code.len; at += sizeof(long)) {
        long word = 0;
        memcpy(&word, code.data + at, LH_MIN(sizeof word, code.len - at));
        if (ptrace(PTRACE_POKETEXT, tracee->tid, (void *)(address + at), (void *)word) != 0)
            return false;
    }
    return true;
}

uint64_t tracee_rseq_area(const struct tracee *tracee)
{
    uint64_t configuration[3] = {0};
    ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tracee->tid, (void *)sizeof configuration,
           configuration);
    return configuration[0];
}

void tracee_release(struct tracee *tracee)
{
    if (tracee->stop == TRACEE_RUNNING) {
        tracee_interrupt(tracee);
        tracee_wait(tracee, lh_now_boot_ms() + RELEASE_PATIENCE_MS);
    }
    if (tracee->stop == TRACEE_ENDED)
        waitid(P_PID, (id_t)tracee->tid, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
    else if (tracee->stop != TRACEE_RUNNING)
        go_on(tracee, PTRACE_DETACH);
}
