#include "tests/faults/proxy.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/check.h"

enum { MOST_ENDS = 128, CHUNK_BYTES = 16 * LH_KIB, LOOK_MS = 5 };
enum side { CLIENT, SERVER };

/// A client's end is at an even index, and its server's at the next.
struct end {
    int fd;
    size_t waiting; // bytes that were read here, for the other end
    uint8_t chunk[CHUNK_BYTES];
};

struct proxy {
    pthread_t thread;
    pthread_mutex_t lock;
    int listener;
    const char *address;
    struct sockaddr_in server;
    size_t left_from[2];
    bool is_cut, is_stopping;
    struct end ends[MOST_ENDS];
};

static void reset(int *fd)
{
    if (*fd >= 0)
        setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    lh_close(fd);
}

/// With a small buffer, so that a sender soon feels a stall.
static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){8 * CHUNK_BYTES}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static void take_client(struct proxy *proxy)
{
    int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC), server = open_socket();
    struct end *pair = proxy->ends;
    while (pair < proxy->ends + MOST_ENDS && pair->fd >= 0)
        pair += 2;
    if (client < 0 || server < 0 || proxy->is_cut || pair == proxy->ends + MOST_ENDS ||
        connect(server, (struct sockaddr *)&proxy->server, sizeof proxy->server)) {
        reset(&client);
        reset(&server);
        return;
    }
    pair[CLIENT].fd = client;
    pair[SERVER].fd = server;
    pair[CLIENT].waiting = pair[SERVER].waiting = 0;
}

/// False once the connection is over.
static bool relay(struct end *from, const struct end *to, size_t *left)
{
    if (!from->waiting && *left) {
        ssize_t got = recv(from->fd, from->chunk, LH_MIN(*left, sizeof from->chunk), MSG_DONTWAIT);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        from->waiting = (size_t)got;
        *left -= *left == PROXY_ALL ? 0 : from->waiting;
    }
    if (!from->waiting)
        return true;
    ssize_t sent = send(to->fd, from->chunk, from->waiting, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    from->waiting -= (size_t)sent;
    memmove(from->chunk, from->chunk + sent, from->waiting);
    return true;
}

static void *serve(void *context)
{
    struct proxy *proxy = context;
    struct end *ends = proxy->ends;
    pthread_mutex_lock(&proxy->lock);
    while (!proxy->is_stopping) {
        struct pollfd polled[MOST_ENDS + 1] = {[MOST_ENDS] = {proxy->listener, POLLIN, 0}};
        for (size_t i = 0; i < MOST_ENDS; i++) {
            int events = (!ends[i].waiting && proxy->left_from[i % 2] ? POLLIN : 0) |
                         (ends[i ^ 1].waiting ? POLLOUT : 0);
            polled[i] = (struct pollfd){events ? ends[i].fd : -1, (short)events, 0};
        }
        pthread_mutex_unlock(&proxy->lock);
        poll(polled, LH_COUNT(polled), LOOK_MS);
        pthread_mutex_lock(&proxy->lock);
        for (size_t i = 0; i < MOST_ENDS; i++) {
            if (ends[i].fd >= 0 && !relay(&ends[i], &ends[i ^ 1], &proxy->left_from[i % 2])) {
                lh_close(&ends[i].fd);
                lh_close(&ends[i ^ 1].fd);
            }
        }
        if (polled[MOST_ENDS].revents)
            take_client(proxy);
    }
    pthread_mutex_unlock(&proxy->lock);
    return NULL;
}

struct proxy *proxy_start(const char *server)
{
    static const char host[] = "127.0.0.1:";
    assert_true(lh_text_starts_with(server, host));
    struct proxy *proxy = LH_NEW(test_arena(), struct proxy, 1);
    assert_non_null(proxy);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    *proxy = (struct proxy){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .listener = open_socket(),
                            .server = own,
                            .left_from = {PROXY_ALL, PROXY_ALL}};
    proxy->server.sin_port = htons((uint16_t)strtol(server + strlen(host), NULL, 10));
    for (size_t i = 0; i < MOST_ENDS; i++)
        proxy->ends[i].fd = -1;
    assert_true(proxy->listener >= 0);
    assert_int_equal(bind(proxy->listener, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(proxy->listener, MOST_ENDS), 0);
    assert_int_equal(
        getsockname(proxy->listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    proxy->address = test_text("%s%d", host, ntohs(own.sin_port));
    assert_int_equal(pthread_create(&proxy->thread, NULL, serve, proxy), 0);
    return proxy;
}

void proxy_stop(struct proxy *proxy)
{
    if (!proxy)
        return;
    proxy_cut(proxy);
    pthread_mutex_lock(&proxy->lock);
    proxy->is_stopping = true;
    pthread_mutex_unlock(&proxy->lock);
    pthread_join(proxy->thread, NULL);
    lh_close(&proxy->listener);
}

const char *proxy_address(const struct proxy *proxy)
{
    return proxy->address;
}

void proxy_pass(struct proxy *proxy, size_t to_server_bytes, size_t to_client_bytes)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->is_cut = false;
    proxy->left_from[CLIENT] = to_server_bytes;
    proxy->left_from[SERVER] = to_client_bytes;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_cut(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->is_cut = true;
    for (size_t i = 0; i < MOST_ENDS; i++)
        reset(&proxy->ends[i].fd);
    pthread_mutex_unlock(&proxy->lock);
}

size_t proxy_left_to_client(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    size_t left = proxy->left_from[SERVER];
    pthread_mutex_unlock(&proxy->lock);
    return left;
}
