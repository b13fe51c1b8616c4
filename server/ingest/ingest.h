// Agents' hellos and reports, stored many to a commit and answered only after it.
#pragma once

#include "server/hub/setback.h"
#include "server/hub/work_queue.h"
#include "server/jobs/naming.h"
#include "server/jobs/runner.h"

enum { INGEST_BATCH = 256 };

struct ingest {
    struct store *store;
    struct mailbox *mailbox;
    struct runner *runner;
    struct setback *setback;
};

/// A work_fn for one thread, whose context is a struct ingest.
/// If the commit fails, the agents are disconnected, and so send the same again later.
void ingest_batch(void *context, struct work *list);
