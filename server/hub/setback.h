// Why this server last failed to store reports, if it has stored none since. It is in memory, as
// the store is what has failed. Any thread.
#pragma once

#include <pthread.h>

#include "base/clock.h"

// Agents dial at least every 30 s. If none has been turned away for longer, they have gone to
// another server, and no report may ever come to show that this one is well again.
enum { SETBACK_KEPT_MS = LH_MINUTE_MS };

struct setback_cause {
    char text[240]; // empty while all is well
};

/// Zeroed, all is well.
struct setback {
    pthread_mutex_t lock;
    struct setback_cause cause;
    int64_t noted_boot_ms;
};

/// "" ends it.
void setback_note(struct setback *setback, const char *cause, int64_t now_boot_ms);
struct setback_cause setback_read(struct setback *setback, int64_t now_boot_ms);
