// What a hunt's machine needs to know, read from the store and through queries. All of it goes to
// the hunt's arena.
#pragma once

#include "server/jobs/hunts/machine.h"
#include "server/jobs/runner.h"

LH_MUST_USE struct lh_error *read_lives(const struct job_context *context, const struct hunt *hunt,
                                        hunt_lives *lives);

/// All but its `hunts`. While the hunt is choosing, nodes first sample their counters.
LH_MUST_USE struct lh_error *read_survey(const struct job_context *context, const struct hunt *hunt,
                                         struct hunt_survey *survey);

LH_MUST_USE struct lh_error *read_verdict(const struct job_context *context,
                                          const struct hunt *hunt, Lh__LeaksReply **verdict);
