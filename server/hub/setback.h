// Why this server last failed to store reports, if it has stored none since. It is in memory, as
// the store is what has failed. Any thread.
#pragma once

#include <pthread.h>

struct setback_cause {
    char text[240]; // empty while all is well
};

/// Zeroed, all is well.
struct setback {
    pthread_mutex_t lock;
    struct setback_cause cause;
};

/// "" ends it.
void setback_note(struct setback *setback, const char *cause);
struct setback_cause setback_read(struct setback *setback);
