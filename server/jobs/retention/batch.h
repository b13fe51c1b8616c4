// The changes of one write transaction. They are worked out beforehand in a read transaction, so
// ingest waits only while they are applied.
#pragma once

#include "server/jobs/retention/policy.h"
#include "server/store/thinning.h"

enum { BATCH_MOST_ROWS = 512, BATCH_BYTES_A_ROW = 4096 };

struct batch {
    struct transaction *tx; // reads
    struct lh_arena arena;
    struct retention_policy policy;
    int64_t expiry_ms; // the age from which rows are deleted one by one; at least `policy.daily_ms`
    int64_t now_unix_ms; // by the clock of the node that is being visited
    history_edits edits;
    size_t rows; // about how many they touch
};

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->rows >= BATCH_MOST_ROWS;
}
