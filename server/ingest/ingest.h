// Agents' hellos and reports, stored many to a commit and answered only after it.
#pragma once

#include "base/map.h"
#include "server/hub/meters.h"
#include "server/hub/setback.h"
#include "server/hub/work_queue.h"
#include "server/jobs/naming.h"
#include "server/jobs/runner.h"
#include "server/store/counters/directory.h"

enum { INGEST_BATCH = 256 };

struct ingest {
    struct store *store;
    struct mailbox *mailbox;
    struct runner *runner;
    struct setback *setback;
    struct meters *meters;
    // See checked_report. They date from a time by the clock that dates the use of stacks.
    struct lh_map known_stacks;
    int64_t known_since_unix_ms;
    struct directories directories;
    int64_t directories_since_unix_ms;
};

void ingest_deinit(struct ingest *ingest);

/// A work_fn for one thread, whose context is a struct ingest.
/// If the commit fails, the agents are disconnected, and so send the same again later.
void ingest_batch(void *context, struct work *list);
