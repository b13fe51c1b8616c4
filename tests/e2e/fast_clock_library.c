// Preloaded, it puts the wall clock a month ahead while the file $FAST_CLOCK_WHILE exists.
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { AHEAD_SECONDS = 30 * 24 * 60 * 60 };

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (syscall(SYS_clock_gettime, clock, time))
        return -1;
    int errnum = errno;
    const char *sign = clock == CLOCK_REALTIME ? getenv("FAST_CLOCK_WHILE") : NULL;
    if (sign && access(sign, F_OK) == 0)
        time->tv_sec += AHEAD_SECONDS;
    errno = errnum;
    return 0;
}
