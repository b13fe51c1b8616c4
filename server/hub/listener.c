#include "server/hub/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"
#include "server/hub/socket.h"

// A handshake costs over a millisecond, so a fleet that reconnects at once is let in by turns.
enum { ACCEPTS_PER_TURN = 32, REST_MS = 200 };

// The store, the symbolizer and webhooks need descriptors even when connections could take them
// all.
enum { RESERVED_DESCRIPTORS = 128 };

#define LIMIT_ADVICE "raise it with LimitNOFILE= in the server's unit, or with 'ulimit -Hn'"

struct listener {
    struct sessions *sessions;
    int fd;
    uv_poll_t poll;
    uv_timer_t rest;
    int open_handles;
    bool is_failing;
    size_t file_limit, most_connections;
    bool has_warned_of_limit;
    uint64_t next_full_error_ms, next_stale_warning_ms;
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *rest)
{
    struct listener *listener = rest->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

/// The socket stays readable, and polling it would spin.
static void rest(struct listener *listener)
{
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
}

static void rest_after(struct listener *listener, int errnum)
{
    if (!listener->is_failing)
        lh_log_error(LH_LOG_ERROR, lh_error_errno(errnum, "accept"), "cannot take connections");
    listener->is_failing = true;
    rest(listener);
}

static bool has_room(struct listener *listener)
{
    size_t connections = listener->sessions->by_number.count;
    if (connections >= listener->most_connections / 10 * 9 && !listener->has_warned_of_limit) {
        listener->has_warned_of_limit = true;
        lh_log(
            LH_LOG_WARNING,
            "%zu connections are open, and the limit of %zu open files allows %zu; " LIMIT_ADVICE,
            connections, listener->file_limit, listener->most_connections);
    }
    if (connections < listener->most_connections)
        return true;
    uint64_t now_ms = uv_now(listener->poll.loop);
    if (now_ms >= listener->next_full_error_ms) {
        listener->next_full_error_ms = now_ms + LH_MINUTE_MS;
        lh_log(LH_LOG_ERROR,
               "cannot take more than %zu connections, as the limit on open files is "
               "%zu; " LIMIT_ADVICE,
               connections, listener->file_limit);
    }
    return false;
}

static void read_file_limit(struct listener *listener, size_t others_files)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    listener->file_limit = files.rlim_cur;
    listener->most_connections =
        files.rlim_cur - others_files - LH_MIN(files.rlim_cur / 2, RESERVED_DESCRIPTORS);
}

/// The oldest come first. In a long queue each would cost a handshake that its peer gives up on
/// before the end, and none would get in.
static bool is_stale(struct listener *listener, int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_last_data_recv <= LH_LINK_USUAL_TIMING.handshake_ms / 2)
        return false;
    uint64_t now_ms = uv_now(listener->poll.loop);
    if (now_ms >= listener->next_stale_warning_ms) {
        listener->next_stale_warning_ms = now_ms + LH_MINUTE_MS;
        lh_log(LH_LOG_WARNING, "closing connections that waited too long for a handshake; agents "
                               "will try again");
    }
    return true;
}

static void on_readable(uv_poll_t *poll, LH_UNUSED int status, LH_UNUSED int events)
{
    struct listener *listener = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (!has_room(listener)) {
            rest(listener);
            return;
        }
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                rest_after(listener, errno);
            return;
        }
        listener->is_failing = false;
        if (is_stale(listener, fd))
            lh_close(&fd);
        else
            sessions_accept(listener->sessions, fd);
    }
}

struct lh_error *listener_create(struct sessions *sessions, const struct lh_endpoint *wanted,
                                 size_t others_files, struct listener **created,
                                 struct lh_endpoint *bound)
{
    LH_AUTO(lh_close) int fd = -1;
    LH_TRY(socket_listen(wanted, "listen", &fd, bound));

    struct listener *listener = malloc(sizeof *listener);
    LH_TRY_ALLOC(listener);
    *listener = (struct listener){.sessions = sessions, .fd = fd, .open_handles = 2};
    int status = uv_poll_init_socket(sessions->loop, &listener->poll, fd);
    if (status) {
        free(listener);
        return lh_error_errno(-status, "cannot watch the listening socket");
    }
    sessions->listener_fd = fd;
    fd = -1;
    read_file_limit(listener, others_files);
    uv_timer_init(sessions->loop, &listener->rest);
    listener->poll.data = listener->rest.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
    *created = listener;
    return NULL;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    if (--listener->open_handles)
        return;
    lh_close(&listener->fd);
    free(listener);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
    uv_close((uv_handle_t *)&listener->rest, on_handle_closed);
}
