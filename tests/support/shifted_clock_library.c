// Preloaded, it adds $SHIFT_CLOCK_SECONDS to the wall clock: always, or only while the file
// $SHIFT_CLOCK_WHILE exists.
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static time_t shift_seconds(void)
{
    int errnum = errno;
    const char *seconds = getenv("SHIFT_CLOCK_SECONDS"), *sign = getenv("SHIFT_CLOCK_WHILE");
    time_t shift = seconds && (!sign || access(sign, F_OK) == 0) ? strtoll(seconds, NULL, 10) : 0;
    errno = errnum;
    return shift;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (syscall(SYS_clock_gettime, clock, now))
        return -1;
    if (clock == CLOCK_REALTIME)
        now->tv_sec += shift_seconds();
    return 0;
}

/// OpenSSL's, for the dates of certificates.
EXPORTED time_t time(time_t *copy)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy)
        *copy = now.tv_sec;
    return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
