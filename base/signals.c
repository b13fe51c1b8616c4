#include "base/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int bell_fd = -1;
static atomic_bool is_deferred, wants_stop, wants_reload;

static void on_signal(int number)
{
    if (number != SIGHUP && !is_deferred)
        _exit(0);
    int saved_errno = errno;
    atomic_store(number == SIGHUP ? &wants_reload : &wants_stop, true);
    eventfd_write(bell_fd, 1);
    errno = saved_errno;
}

void lh_signals_hold_reload(void)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, NULL);
}

struct lh_error *lh_signals_catch(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    if ((bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return lh_error_errno(errno, "cannot wait for signals");
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < LH_COUNT(numbers); i++) {
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
        sigaddset(&caught, numbers[i]);
    }
    sigprocmask(SIG_UNBLOCK, &caught, NULL);
    return NULL;
}

int lh_signals_defer(void)
{
    is_deferred = true;
    return bell_fd;
}

enum lh_request lh_signals_take(void)
{
    eventfd_read(bell_fd, &(eventfd_t){0});
    if (wants_stop)
        return LH_REQUEST_STOP;
    return atomic_exchange(&wants_reload, false) ? LH_REQUEST_RELOAD : LH_REQUEST_NONE;
}

bool lh_signals_ask_to_stop(void)
{
    return wants_stop;
}

enum lh_request lh_signals_await(int64_t timeout_ms)
{
    poll(&(struct pollfd){.fd = bell_fd, .events = POLLIN}, 1, (int)timeout_ms);
    return lh_signals_take();
}
