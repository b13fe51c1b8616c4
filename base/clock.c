#include "base/clock.h"

#include <time.h>

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * LH_SECOND_MS + now.tv_nsec / 1000000;
}

int64_t lh_now_unix_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

int64_t lh_now_boot_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}
