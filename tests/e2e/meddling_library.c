// Preloaded into a daemon. It plants a small leak for each connection, and on SIGUSR2 cuts them
// all.
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { LEAKED_BYTES = 24, MOST_DESCRIPTORS = 256 };

static void *volatile forgotten;

void plant_leak(void);
void *SSL_new(void *context);

__attribute__((noinline)) void plant_leak(void)
{
    forgotten = malloc(LEAKED_BYTES);
}

void *SSL_new(void *context)
{
    plant_leak();
    return ((__typeof__(SSL_new) *)dlsym(RTLD_NEXT, "SSL_new"))(context);
}

static void cut_connections(int signal_number)
{
    (void)signal_number;
    int errnum = errno;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        struct sockaddr peer = {0};
        if (getpeername(fd, &peer, &(socklen_t){sizeof peer}) == 0 && peer.sa_family == AF_INET)
            shutdown(fd, SHUT_RDWR);
    }
    errno = errnum;
}

__attribute__((constructor)) static void listen_for_orders(void)
{
    struct sigaction action = {.sa_handler = cut_connections, .sa_flags = SA_RESTART};
    sigaction(SIGUSR2, &action, NULL);
}
