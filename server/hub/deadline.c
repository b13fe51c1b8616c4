#include "server/hub/deadline.h"

#include <errno.h>

void deadline_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

struct timespec deadline_in(int64_t ms)
{
    enum { NS_PER_MS = 1000000, NS_PER_SECOND = 1000000000 };
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + ms * NS_PER_MS;
    return (struct timespec){now.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

bool deadline_wait(pthread_cond_t *condition, pthread_mutex_t *lock, struct timespec deadline)
{
    return pthread_cond_timedwait(condition, lock, &deadline) != ETIMEDOUT;
}
