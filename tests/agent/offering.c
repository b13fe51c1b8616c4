#include "tests/agent/offering.h"

#include <sys/mman.h>
#include <unistd.h>

#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "tests/support/check.h"

int offering_connect(uint64_t addressee)
{
    struct sockaddr_un address;
    socklen_t len = rendezvous_socket(addressee, geteuid(), &address);
    int connection = socket(AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(connection, (struct sockaddr *)&address, len), 0);
    return connection;
}

void offering_send(int connection, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {0};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    assert_int_equal(sendmsg(connection, &message, MSG_NOSIGNAL), 1);
}

int offering_junk_ledger(uint8_t byte)
{
    uint8_t junk[64 * LH_KIB];
    memset(junk, byte, sizeof junk);
    int fd = memfd_create(RENDEZVOUS_LEDGER_NAME, MFD_CLOEXEC);
    assert_ok(lh_write_all(fd, (struct lh_bytes){junk, sizeof junk}));
    return fd;
}
