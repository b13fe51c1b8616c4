// One thing is under way at a time: the look-up, an attempt, or the closing of a handle. Each leads
// to try_next, which ends the dial when it is cancelled or no address is left.
#include "proto/dial.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"

enum { ATTEMPT_MS = 5 * LH_SECOND_MS };

struct lh_dial {
    struct lh_endpoint endpoint;
    lh_dial_done *done;
    void *owner;
    uv_getaddrinfo_t lookup;
    uv_timer_t timer;
    uv_poll_t poll;
    struct addrinfo *addresses, *next;
    int fd;
    int status; // of the look-up or the last attempt, as libuv has it
    bool is_resolving, is_attempting, is_cancelled;
};

static struct lh_error *explain(const struct lh_dial *dial)
{
    if (!dial->addresses)
        return lh_error_new(LH_UNAVAILABLE, "cannot find the host %s: %s", dial->endpoint.host,
                            uv_strerror(dial->status));
    return lh_error_new(LH_UNAVAILABLE, "no server answers at %s: %s",
                        lh_endpoint_format(&dial->endpoint).text, uv_strerror(dial->status));
}

static void on_finished(uv_handle_t *timer)
{
    struct lh_dial *dial = timer->data;
    if (dial->is_cancelled)
        lh_close(&dial->fd);
    dial->done(dial->owner, dial->fd, dial->fd < 0 && !dial->is_cancelled ? explain(dial) : NULL);
    uv_freeaddrinfo(dial->addresses);
    free(dial);
}

static void try_next(struct lh_dial *dial);

static void on_attempt_closed(uv_handle_t *poll)
{
    struct lh_dial *dial = poll->data;
    if (dial->status == 0) {
        uv_close((uv_handle_t *)&dial->timer, on_finished);
        return;
    }
    lh_close(&dial->fd);
    try_next(dial);
}

static void end_attempt(struct lh_dial *dial, int status)
{
    dial->status = status;
    dial->is_attempting = false;
    uv_timer_stop(&dial->timer);
    uv_close((uv_handle_t *)&dial->poll, on_attempt_closed);
}

static void on_writable(uv_poll_t *poll, int status, LH_UNUSED int events)
{
    struct lh_dial *dial = poll->data;
    int errnum = 0;
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum});
    end_attempt(dial, errnum ? uv_translate_sys_error(errnum) : status);
}

static void on_too_slow(uv_timer_t *timer)
{
    end_attempt(timer->data, UV_ETIMEDOUT);
}

static int begin_attempt(struct lh_dial *dial, const struct addrinfo *address)
{
    dial->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0 ||
        (connect(dial->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS))
        return uv_translate_sys_error(errno);
    return uv_poll_init(dial->timer.loop, &dial->poll, dial->fd);
}

static void try_next(struct lh_dial *dial)
{
    while (dial->next && !dial->is_cancelled) {
        dial->status = begin_attempt(dial, dial->next);
        dial->next = dial->next->ai_next;
        if (dial->status == 0) {
            dial->is_attempting = true;
            uv_poll_start(&dial->poll, UV_WRITABLE, on_writable);
            uv_update_time(dial->timer.loop);
            uv_timer_start(&dial->timer, on_too_slow, ATTEMPT_MS, 0);
            return;
        }
        lh_close(&dial->fd);
    }
    uv_close((uv_handle_t *)&dial->timer, on_finished);
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    struct lh_dial *dial = lookup->data;
    dial->is_resolving = false;
    dial->status = status;
    dial->next = dial->addresses = addresses;
    try_next(dial);
}

static void resolve(struct lh_dial *dial)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", dial->endpoint.port);
    // An IP address needs no look-up, and so none of the threads that libuv would start for one.
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST}, *literal;
    if (getaddrinfo(dial->endpoint.host, port, &hints, &literal) == 0) {
        on_resolved(&dial->lookup, 0, literal);
        return;
    }
    hints.ai_flags = 0;
    dial->is_resolving = true;
    int status = uv_getaddrinfo(dial->timer.loop, &dial->lookup, on_resolved, dial->endpoint.host,
                                port, &hints);
    if (status)
        on_resolved(&dial->lookup, status, NULL);
}

struct lh_error *lh_dial_start(uv_loop_t *loop, const struct lh_endpoint *endpoint,
                               lh_dial_done *done, void *owner, struct lh_dial **started)
{
    struct lh_dial *dial = malloc(sizeof *dial);
    LH_TRY_ALLOC(dial);
    *dial = (struct lh_dial){.endpoint = *endpoint, .done = done, .owner = owner, .fd = -1};
    dial->lookup.data = dial->timer.data = dial->poll.data = dial;
    uv_timer_init(loop, &dial->timer);
    resolve(dial);
    *started = dial;
    return NULL;
}

void lh_dial_cancel(struct lh_dial *dial)
{
    dial->is_cancelled = true;
    if (dial->is_resolving)
        uv_cancel((uv_req_t *)&dial->lookup);
    else if (dial->is_attempting)
        end_attempt(dial, UV_ECANCELED);
}
