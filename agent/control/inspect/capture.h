// The pause: stops a process, writes its core to a sink, and lets it go.
#pragma once

#include "agent/control/inject/threads.h"
#include "agent/control/inspect/regions.h"
#include "agent/control/inspect/sink.h"

/// One program of one process.
struct subject {
    pid_t pid;
    struct memory memory;
    thread_list threads; // when last listed
    region_list regions; // likewise
    bool withholds;      // what it has marked with MADV_DONTDUMP
};

struct capture {
    uint64_t core_bytes;
    int64_t pause_us; // from the first stop to the last release
};

/// The sink grows if it must. The pause is broken off at `max_pause_ms`, and a little later the
/// kernel kills this process, whatever state that is in. After an error, exit soon.
LH_MUST_USE struct lh_error *capture_take(const struct subject *subject, int64_t max_pause_ms,
                                          struct sink *sink, struct capture *capture);
