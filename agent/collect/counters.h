// A process's counters, and when those of one with no probe are worth a report.
#pragma once

#include <sys/types.h>

#include "proto/pb.h"

/// NULL if the process is ending, or there is no memory.
const Lh__CounterReport *counters_read(pid_t pid, uint64_t key, int64_t time_unix_ms,
                                       struct lh_arena *arena);

/// A process that changes is reported each interval; a level one rarely, and a small level one more
/// rarely still. The sizes are resident bytes. Pure.
bool counters_are_due(int64_t reported_bytes, int64_t bytes, int64_t intervals_since);
