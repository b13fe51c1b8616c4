// Which of a schedule's leaks are new, continuing or fixed. Pure.
//
// A leak that the server tracks as a finding is fixed when the finding is, and only then. For any
// other, "fixed" needs evidence: the service was watched where the leak was, for long enough that
// it would have shown, and it did not. Anything less leaves the leak unconfirmed, and carried to
// the next run.
#pragma once

#include "base/clock.h"
#include "proto/pb.h"

#define STANDING_PATIENCE_MS (30 * LH_DAY_MS) // for a leak that stays unconfirmed

/// A process that is running, as far as the server knows.
struct witness {
    const char *service, *node, *version;
    bool is_seen; // it is being sampled in full, and gave this run a snapshot
    int64_t watched_ms;
    bool is_of_types; // so it speaks of managed leaks, and of no others
};

/// A service judged again, by the processes that run now alone.
struct second_look {
    const Lh__LeaksReply *leaks;
    int64_t sample_bytes; // the coarsest
};

struct standing_facts {
    const Lh__ScheduleReport *previous; // may be NULL
    const Lh__LeaksReply *leaks;
    const Lh__FindingsListReply *tracked; // those of the selection, in every state
    const struct witness *witnesses;
    size_t witness_count;
    struct lh_error *(*look_again)(void *context, const char *service, struct second_look *look);
    void *context;
};

/// Fills in `leaks` and `findings` of a report that has its time and its missing nodes. They borrow
/// from the facts.
LH_MUST_USE struct lh_error *standing_judge(struct lh_arena *arena,
                                            const struct standing_facts *facts,
                                            Lh__ScheduleReport *report);
