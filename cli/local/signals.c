#include "cli/local/signals.h"

#include "base/clock.h"
#include "base/macros.h"

void signals_hold(struct signals *signals)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&signals->held);
    for (size_t i = 0; i < LH_COUNT(numbers); i++)
        sigaddset(&signals->held, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals->held, &signals->inherited_mask);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &signals->inherited_pipe);
    // While it is ignored, the kernel throws the children's exit statuses away.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->inherited_child);
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGPIPE, &signals->inherited_pipe, NULL);
    sigaction(SIGCHLD, &signals->inherited_child, NULL);
    sigprocmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

siginfo_t signals_take(const struct signals *signals, int64_t timeout_ms)
{
    struct timespec timeout = {.tv_sec = timeout_ms / LH_SECOND_MS,
                               .tv_nsec = timeout_ms % LH_SECOND_MS * 1000000};
    siginfo_t taken;
    if (sigtimedwait(&signals->held, &taken, timeout_ms == SIGNALS_FOREVER ? NULL : &timeout) < 0)
        return (siginfo_t){0};
    return taken;
}

bool signals_asks_to_stop(int number)
{
    struct sigaction hang_up;
    if (number == SIGHUP)
        return sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

int signals_await_stop(const struct signals *signals, int64_t timeout_ms)
{
    int64_t deadline_ms = lh_now_boot_ms() + timeout_ms;
    for (;;) {
        int64_t left_ms = deadline_ms - lh_now_boot_ms();
        int number = signals_take(signals, LH_MAX(left_ms, 0)).si_signo;
        if (!number || signals_asks_to_stop(number))
            return number;
    }
}
