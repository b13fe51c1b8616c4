// One thread under ptrace. Nothing here plants a breakpoint, steps or sends a signal, so the thread
// simply runs on if the injector dies.
#pragma once

#include "agent/control/inject/arch.h"

enum tracee_stop {
    TRACEE_RUNNING, // the deadline came first
    TRACEE_ENDED,
    TRACEE_INTERRUPTED, // as asked
    TRACEE_AT_CALL,     // entering or leaving a system call
    TRACEE_AT_SIGNAL,   // which it gets when it is resumed or released
    TRACEE_SUSPENDED,   // with all of its process, as by SIGSTOP
};

struct tracee {
    pid_t tid;
    enum tracee_stop stop;
    int signal;
    registers state; // at this stop
};

/// Call once, before the rest.
void tracee_prepare(void);

/// Takes the thread, and asks it to stop. Gives 0, or errno.
int tracee_seize(pid_t tid, struct tracee *tracee);

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline_boot_ms);

/// Lets it run to its next system call or signal. A suspended one stays so until it is continued.
void tracee_resume(struct tracee *tracee);
void tracee_interrupt(const struct tracee *tracee);

LH_MUST_USE bool tracee_set_state(struct tracee *tracee, const registers *state);

/// Writes whole words, even to code.
LH_MUST_USE bool tracee_write_code(const struct tracee *tracee, uint64_t address,
                                   struct lh_bytes code);

/// Where the thread's restartable sequences are registered, or 0.
uint64_t tracee_rseq_area(const struct tracee *tracee);

/// Lets it go. One that will not stop is let go when the injector exits.
void tracee_release(struct tracee *tracee);
