#include "agent/probe/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/probe/rendezvous.h"
#include "agent/probe/system.h"

enum {
    // Clear of the numbers that programs choose, but not so high that the kernel's table is large.
    HIGHEST_FIRST_FD = 1000,
    FDS_BELOW_LIMIT = 8,
    MOST_INTERRUPTIONS = 16,
};

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = {0};
    SYSTEM_CALL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static bool reserve(int fd, size_t from, size_t to)
{
    if (to > soft_limit(RLIMIT_FSIZE)) // passing it would raise SIGXFSZ
        return false;
    long result = -EINTR;
    for (int tries = 0; result == -EINTR && tries < MOST_INTERRUPTIONS; tries++)
        result = SYSTEM_CALL(fallocate, fd, 0, from, to - from);
    return result == 0;
}

static int create_high_memfd(void)
{
    uint64_t limit = soft_limit(RLIMIT_NOFILE);
    if (limit < 2 * FDS_BELOW_LIMIT)
        return -1;
    long low = SYSTEM_CALL(memfd_create, RENDEZVOUS_LEDGER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (low < 0)
        return -1;
    uint64_t first = LH_MIN(limit - FDS_BELOW_LIMIT, HIGHEST_FIRST_FD);
    long high = SYSTEM_CALL(fcntl, low, F_DUPFD_CLOEXEC, first);
    SYSTEM_CALL(close, low);
    return (int)high;
}

bool ledger_file_create(struct ledger_file *file, size_t size)
{
    int fd = create_high_memfd();
    if (fd < 0)
        return false;
    struct stat status = {0};
    long start = -1;
    if (SYSTEM_CALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0 &&
        SYSTEM_CALL(fstat, fd, &status) == 0 && reserve(fd, 0, size))
        start = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start < 0) {
        SYSTEM_CALL(close, fd);
        return false;
    }
    file->fd = fd;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->size = size;
    PROBE_STORE(file->bytes, (uint8_t *)start);
    return true;
}

bool ledger_file_is_open(const struct ledger_file *file)
{
    struct stat status = {0};
    return file->inode && SYSTEM_CALL(fstat, file->fd, &status) == 0 &&
           status.st_ino == file->inode && status.st_dev == file->device;
}

bool ledger_file_grow(struct ledger_file *file, size_t size)
{
    if (!ledger_file_is_open(file) || !reserve(file->fd, file->size, size))
        return false;
    // A child forked meanwhile must not take the old addresses for its own, and unmap them.
    uint8_t *old = file->bytes;
    PROBE_STORE(file->bytes, NULL);
    long start = SYSTEM_CALL(mremap, old, file->size, size, MREMAP_MAYMOVE);
    if (start >= 0)
        file->size = size;
    PROBE_STORE(file->bytes, start < 0 ? old : (uint8_t *)start);
    return start >= 0;
}

static bool send_descriptor(long link, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } rights = {.bytes = {0}};
    rights.header.cmsg_len = CMSG_LEN(sizeof fd);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(rights.bytes + CMSG_LEN(0), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){.iov_base = &(char){0}, .iov_len = 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    return SYSTEM_CALL(sendmsg, link, &message, MSG_NOSIGNAL) == 1;
}

static bool offer_to(uint32_t uid, uint64_t addressee, int fd)
{
    long link =
        SYSTEM_CALL(socket, AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (link < 0)
        return false;
    struct sockaddr_un address;
    socklen_t address_len = rendezvous_socket(addressee, uid, &address);
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t peer_len = sizeof peer;
    // Anyone can take an abstract name, so the name alone proves nothing.
    bool sent = SYSTEM_CALL(connect, link, &address, address_len) == 0 &&
                SYSTEM_CALL(getsockopt, link, SOL_SOCKET, SO_PEERCRED, &peer, &peer_len) == 0 &&
                peer.uid == uid && send_descriptor(link, fd);
    SYSTEM_CALL(close, link);
    return sent;
}

bool ledger_file_offer(const struct ledger_file *file, uint64_t addressee)
{
    uint32_t uid = (uint32_t)SYSTEM_CALL(geteuid);
    return offer_to(uid, addressee, file->fd) || (uid != 0 && offer_to(0, addressee, file->fd));
}

void ledger_file_close(struct ledger_file *file)
{
    if (ledger_file_is_open(file))
        SYSTEM_CALL(close, file->fd);
    file->inode = 0;
}

void ledger_file_destroy(struct ledger_file *file)
{
    ledger_file_close(file);
    uint8_t *bytes = file->bytes;
    PROBE_STORE(file->bytes, NULL);
    if (bytes)
        SYSTEM_CALL(munmap, bytes, file->size);
}
