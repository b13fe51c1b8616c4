#include "server/jobs/partitions.h"

#include <stdlib.h>

#include "server/store/partitions.h"

struct lh_error *partitions_step(const struct job_context *context, int64_t now_unix_ms,
                                 LH_UNUSED int64_t *next_unix_ms)
{
    // It reads the default partitions whole, so not at every step.
    int64_t *done_unix_ms = context->own;
    if (llabs(now_unix_ms - *done_unix_ms) < LH_HOUR_MS)
        return NULL;
    LH_TRY(store_make_partitions(context->store, now_unix_ms));
    *done_unix_ms = now_unix_ms;
    return NULL;
}
