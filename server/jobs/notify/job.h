// The job that routes events to receivers and delivers them.
//
// An event leaves a queue only after its receiver has answered, so a crash between the two sends it
// again, with the same id. A step lasts while any post is under way, and meanwhile goes on serving
// the other receivers.
#pragma once

#include "server/jobs/notify/enqueue.h"
#include "server/jobs/runner.h"

enum { NOTIFY_MAX_RECEIVERS = 32 };

LH_MUST_USE struct lh_error *notify_step(const struct job_context *context, int64_t now_unix_ms,
                                         int64_t *next_unix_ms);
