#include "server/hub/socket.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>

#include "base/file.h"

/// Returns 0 or an errno.
static int listen_at(const struct addrinfo *address, int *fd)
{
    static const int yes = 1, no = 0;
    *fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && !setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) &&
        (address->ai_family != AF_INET6 ||
         !setsockopt(*fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no)) &&
        !bind(*fd, address->ai_addr, address->ai_addrlen) && !listen(*fd, SOMAXCONN))
        return 0;
    int errnum = errno;
    lh_close(fd);
    return errnum;
}

static struct lh_error *open_socket(const char *host, uint16_t port, const char *option, int *fd)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(host, service, &hints, &addresses);
    if (status)
        return lh_error_new(LH_NOT_FOUND, "%s", gai_strerror(status));
    int errnum = EADDRNOTAVAIL;
    for (const struct addrinfo *address = addresses; address && errnum; address = address->ai_next)
        errnum = listen_at(address, fd);
    freeaddrinfo(addresses);
    if (errnum == EAFNOSUPPORT && strcmp(host, "::") == 0)
        return open_socket("0.0.0.0", port, option, fd);
    return errnum ? lh_error_errno(errnum, "choose another --%s", option) : NULL;
}

struct lh_error *socket_listen(const struct lh_endpoint *wanted, const char *option, int *fd,
                               struct lh_endpoint *bound)
{
    LH_TRY(lh_error_wrap(open_socket(wanted->host, wanted->port, option, fd), "cannot listen on %s",
                         lh_endpoint_format(wanted).text));
    struct sockaddr_storage address;
    if (getsockname(*fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        return lh_error_errno(errno, "cannot tell which port is open");
    *bound = lh_endpoint_of_socket((struct sockaddr *)&address);
    return NULL;
}

bool socket_is_wildcard(const struct lh_endpoint *endpoint)
{
    return strcmp(endpoint->host, "::") == 0 || strcmp(endpoint->host, "0.0.0.0") == 0;
}
