// How long history is kept, what a size cap does to that, and when to look at a process. Pure.
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "proto/retention.h"

#define RETENTION_USUAL ((struct retention_policy){LH_DAY_MS, 28 * LH_DAY_MS, 365 * LH_DAY_MS})

/// Checks of what a person gave; errors are LH_USAGE.
LH_MUST_USE struct lh_error *policy_check_span(int64_t span_ms);
LH_MUST_USE struct lh_error *policy_check_cap(int64_t max_bytes);

/// Fills in the spans that are 0 with the usual ones, as far as the others allow.
LH_MUST_USE struct lh_error *policy_complete(struct retention_policy *policy);

enum tier { TIER_ALL, TIER_HOURLY, TIER_DAILY, TIER_EXPIRED };

enum tier policy_tier(const struct retention_policy *policy, int64_t age_ms);

/// Each cut takes the oldest part of every tier, and most of the finest, down to a floor.
struct retention_policy policy_cut(struct retention_policy policy, int64_t cuts);
bool policy_is_at_floor(struct retention_policy wanted, int64_t cuts);

struct cap_facts {
    int64_t used_bytes, max_bytes;
    int64_t cuts, since_change_ms;
    int64_t binary_bytes; // of those used
};

bool policy_is_short_of_room(int64_t used_bytes, int64_t max_bytes);

/// The cuts from now on. Ask only once the last ones have been carried out.
int64_t policy_judge_size(struct retention_policy wanted, struct cap_facts facts);

/// Retention's own clock follows the wall clock, but only so fast: a clock that leaps a year ahead
/// must not cost a year of history before anyone can notice. It never goes back, or it would
/// take years to return from a moment in 1970.
int64_t policy_advance_clock(int64_t clock_unix_ms, int64_t now_unix_ms, int64_t elapsed_ms);

/// What a node's clock shows now, if that is earlier than the server's: of two clocks that differ,
/// the one that deletes less is believed. It last reported one time (0 if never) and was heard at
/// the other.
int64_t policy_node_time_unix_ms(int64_t reported_unix_ms, int64_t heard_unix_ms,
                                 int64_t now_unix_ms);

/// Whether an exit reason tells of the OOM killer or of a crash.
bool policy_is_violent_end(const char *exit_reason);

/// INT64_MAX while it runs.
int64_t policy_forgetting_unix_ms(const struct retention_policy *policy, const struct life *life);

/// `phase` is any fixed number; it spreads the visits of many over time.
int64_t policy_next_visit_unix_ms(const struct retention_policy *policy, const struct life *life,
                                  uint64_t phase, int64_t now_unix_ms);
