// What SQLite alone needs to keep the blobs that a fleet sent: each snapshot's body and each sample
// of counters, as a row of (owner, time, blob). It has the server's durability (a write-ahead log,
// synchronous = FULL), one prepared statement, and always a full commit of 256 reports.
#pragma once

#include "tests/bench/fleet/cast.h"

struct baseline {
    int64_t reports, blobs, bytes;
    double cpu_seconds;
};

/// Inserts all that was sent before the end of the interval that begins then, and times that
/// interval's part. With `is_indexed`, an index on (owner, time) lets a blob be found again.
struct baseline baseline_measure(struct cast *cast, int64_t since_unix_ms, bool is_indexed);
