#include "agent/collect/offers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/collect/memfd.h"
#include "agent/probe/rendezvous.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#if !defined(SO_PEERPIDFD) && (defined(__x86_64__) || defined(__aarch64__))
#define SO_PEERPIDFD 77
#endif

enum { BACKLOG = 1024, LONGEST_SILENCE_MS = 10 * LH_SECOND_MS };

struct listener {
    uint64_t addressee;
    int fd;
};

struct caller {
    int fd;
    struct ucred peer;
    int64_t since_boot_ms;
};

struct offers {
    int epoll;
    struct caller silent[OFFERS_MOST_SILENT]; // oldest first
    size_t silent_count;
    int64_t quiet_until_boot_ms; // so that junk cannot flood the log
    size_t listener_count;
    struct listener listeners[];
};

static bool wake_on(struct offers *offers, int fd, uint32_t events)
{
    return epoll_ctl(offers->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) ==
           0;
}

static struct lh_error *start_listening(struct offers *offers, struct listener *listener)
{
    struct sockaddr_un address;
    socklen_t len = rendezvous_socket(listener->addressee, geteuid(), &address);
    listener->fd = socket(AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    // Edge-triggered, so that a caller who cannot be accepted for now does not make us spin.
    if (listener->fd >= 0 && bind(listener->fd, (struct sockaddr *)&address, len) == 0 &&
        listen(listener->fd, BACKLOG) == 0 && wake_on(offers, listener->fd, EPOLLIN | EPOLLET))
        return NULL;
    struct lh_error *err =
        lh_error_errno(errno, "cannot listen for offers on @%s", address.sun_path + 1);
    lh_close(&listener->fd);
    return err;
}

struct lh_error *offers_create(const uint64_t *addressees, size_t count, struct offers **offers)
{
    struct offers *made = calloc(1, sizeof *made + count * sizeof *made->listeners);
    LH_TRY_ALLOC(*offers = made);
    made->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (made->epoll < 0)
        return lh_error_errno(errno, "cannot wait for offers");
    for (size_t i = 0; i < count; i++) {
        struct listener *listener = &made->listeners[made->listener_count++];
        listener->addressee = addressees[i];
        lh_log_error(LH_LOG_WARNING, start_listening(made, listener),
                     "relying on scans of /proc, which miss short-lived processes");
    }
    return NULL;
}

static void hang_up(struct offers *offers, size_t index)
{
    lh_close(&offers->silent[index].fd);
    memmove(&offers->silent[index], &offers->silent[index + 1],
            (--offers->silent_count - index) * sizeof *offers->silent);
}

void offers_destroy(struct offers *offers)
{
    if (!offers)
        return;
    while (offers->silent_count)
        hang_up(offers, 0);
    for (size_t i = 0; i < offers->listener_count; i++)
        lh_close(&offers->listeners[i].fd);
    lh_close(&offers->epoll);
    free(offers);
}

int offers_fd(const struct offers *offers)
{
    return offers->epoll;
}

static int peer_pidfd(LH_UNUSED int socket_fd)
{
    int pidfd = -1;
#ifdef SO_PEERPIDFD
    socklen_t len = sizeof pidfd;
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &len))
        pidfd = -1;
#endif
    return pidfd;
}

static void discard(struct offers *offers, const struct caller *caller, int fd)
{
    // Closing a socket that is set to linger would wait for as long as its sender chose.
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    lh_close(&fd);
    int64_t now_boot_ms = lh_now_boot_ms();
    if (now_boot_ms < offers->quiet_until_boot_ms)
        return;
    offers->quiet_until_boot_ms = now_boot_ms + LH_MINUTE_MS;
    lh_log(LH_LOG_WARNING, "process %d of user %u offered something that is not a ledger",
           caller->peer.pid, caller->peer.uid);
}

/// False if the caller has yet to speak.
static bool hear(struct offers *offers, const struct caller *caller, offer_fn *take, void *context)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    char byte;
    // With no room for a second descriptor, the kernel gives us none.
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(caller->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0)
        return errno != EAGAIN && errno != EINTR;
    int fd = -1;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    struct memfd_facts facts;
    if (fd >= 0 && memfd_is_ledger(fd, &facts))
        take(context, (struct offer){caller->peer, peer_pidfd(caller->fd), fd});
    else if (got > 0 || fd >= 0)
        discard(offers, caller, fd);
    return true;
}

/// Hears the silent callers of one process, or of all if `pid` is 0.
static void hear_silent(struct offers *offers, pid_t pid, offer_fn *take, void *context)
{
    for (size_t i = 0; i < offers->silent_count;) {
        const struct caller *caller = &offers->silent[i];
        if ((!pid || caller->peer.pid == pid) && hear(offers, caller, take, context))
            hang_up(offers, i);
        else
            i++;
    }
}

static void keep_silent(struct offers *offers, struct caller caller)
{
    size_t of_user = 0, oldest_of_user = 0;
    for (size_t i = offers->silent_count; i-- > 0;) {
        if (offers->silent[i].peer.uid == caller.peer.uid) {
            of_user++;
            oldest_of_user = i;
        }
    }
    if (of_user == OFFERS_MOST_SILENT_A_USER || offers->silent_count == OFFERS_MOST_SILENT)
        hang_up(offers, oldest_of_user);
    if (wake_on(offers, caller.fd, EPOLLIN))
        offers->silent[offers->silent_count++] = caller;
    else
        lh_close(&caller.fd);
}

static void accept_callers(struct offers *offers, int listener, offer_fn *take, void *context)
{
    // The queue holds one more than the backlog. Whoever calls meanwhile wakes us again.
    for (int i = 0; i <= BACKLOG; i++) {
        struct caller caller = {.fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
                                .since_boot_ms = lh_now_boot_ms()};
        if (caller.fd < 0)
            return;
        // A peer outside our pid namespace has no pid here.
        socklen_t len = sizeof caller.peer;
        if (getsockopt(caller.fd, SOL_SOCKET, SO_PEERCRED, &caller.peer, &len) ||
            caller.peer.pid <= 0) {
            lh_close(&caller.fd);
            continue;
        }
        hear_silent(offers, caller.peer.pid, take, context);
        if (hear(offers, &caller, take, context))
            lh_close(&caller.fd);
        else
            keep_silent(offers, caller);
    }
}

void offers_take(struct offers *offers, offer_fn *take, void *context)
{
    struct epoll_event cleared[16];
    epoll_wait(offers->epoll, cleared, LH_COUNT(cleared), 0);
    hear_silent(offers, 0, take, context);
    for (size_t i = 0; i < offers->listener_count; i++)
        if (offers->listeners[i].fd >= 0)
            accept_callers(offers, offers->listeners[i].fd, take, context);
}

void offers_tidy(struct offers *offers, int64_t now_boot_ms)
{
    while (offers->silent_count &&
           now_boot_ms - offers->silent[0].since_boot_ms > LONGEST_SILENCE_MS)
        hang_up(offers, 0);
    for (size_t i = 0; i < offers->listener_count; i++)
        if (offers->listeners[i].fd < 0)
            lh_error_free(start_listening(offers, &offers->listeners[i]));
}

static bool listens(uint64_t addressee, uid_t uid)
{
    struct sockaddr_un address;
    socklen_t len = rendezvous_socket(addressee, uid, &address);
    LH_AUTO(lh_close)
    int link = socket(AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ucred peer;
    socklen_t peer_len = sizeof peer;
    if (connect(link, (struct sockaddr *)&address, len))
        return errno == EAGAIN; // it is there, but behind
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &peer_len) == 0 && peer.uid == uid;
}

bool offers_are_heard(uint64_t addressee, uid_t uid)
{
    return listens(addressee, uid) || (uid != 0 && listens(addressee, 0));
}
