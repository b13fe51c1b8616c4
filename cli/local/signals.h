// Signals for a command that has children to look after. They are held back and taken one at a
// time, so there are no handlers and the command always gets to clean up.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define SIGNALS_FOREVER (-1)

struct signals {
    sigset_t held;
    sigset_t inherited_mask;
    struct sigaction inherited_pipe, inherited_child;
};

/// Holds back SIGCHLD, the signals that ask a program to stop, SIGUSR1 and SIGUSR2, and ignores
/// SIGPIPE.
void signals_hold(struct signals *signals);

/// Puts back what signals_hold found, in a child that is about to become the user's program.
void signals_restore(const struct signals *signals);

/// The next signal. Its number is 0 if none came in time.
siginfo_t signals_take(const struct signals *signals, int64_t timeout_ms);

/// SIGINT, SIGTERM, SIGQUIT, and SIGHUP unless under nohup.
bool signals_asks_to_stop(int number);

/// Gives the first signal that asks to stop, or 0 if none came in time. It drops the others.
int signals_await_stop(const struct signals *signals, int64_t timeout_ms);

/// The exit status by which a shell tells of a death by signal.
static inline int signals_exit_status(int number)
{
    return 128 + number;
}
