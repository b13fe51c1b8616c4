#include "server/jobs/retention/policy.h"

#include <string.h>

#include "base/hash.h"
#include "base/units.h"

#define SHORTEST_SPAN_MS LH_MINUTE_MS
#define LONGEST_SPAN_MS (36500 * LH_DAY_MS)

enum {
    LEAST_CAP_BYTES = 4 * LH_MIB,
    CUT_ABOVE_PERCENT = 90, // the rest is for what arrives while a cut is carried out
    MEND_BELOW_PERCENT = 75,
    CLOCK_MOST_SPEED = 24,
};

static const struct retention_policy floors = {10 * LH_MINUTE_MS, 12 * LH_HOUR_MS, 7 * LH_DAY_MS};

struct lh_error *policy_check_span(int64_t span_ms)
{
    if (span_ms < SHORTEST_SPAN_MS || span_ms > LONGEST_SPAN_MS)
        return lh_error_new(LH_USAGE, "it must be from a minute to 100 years, such as 36h or 90d");
    return NULL;
}

struct lh_error *policy_check_cap(int64_t max_bytes)
{
    if (max_bytes && max_bytes < LEAST_CAP_BYTES)
        return lh_error_new(LH_USAGE, "it must be at least %s, such as 20G, or 0 for no cap",
                            lh_format_size(LEAST_CAP_BYTES).text);
    return NULL;
}

static struct lh_error *check_order(const char *fine, int64_t fine_ms, const char *coarse,
                                    int64_t coarse_ms)
{
    if (!coarse_ms || fine_ms <= coarse_ms)
        return NULL;
    return lh_error_new(LH_USAGE, "%s (%s) is longer than %s (%s); both count back from now", fine,
                        lh_format_duration(fine_ms).text, coarse,
                        lh_format_duration(coarse_ms).text);
}

struct lh_error *policy_complete(struct retention_policy *policy)
{
    LH_TRY(check_order("keep-all", policy->all_ms, "keep-hourly", policy->hourly_ms));
    LH_TRY(check_order("keep-all", policy->all_ms, "keep-daily", policy->daily_ms));
    LH_TRY(check_order("keep-hourly", policy->hourly_ms, "keep-daily", policy->daily_ms));
    if (!policy->daily_ms)
        policy->daily_ms =
            LH_MAX(RETENTION_USUAL.daily_ms, LH_MAX(policy->all_ms, policy->hourly_ms));
    if (!policy->hourly_ms)
        policy->hourly_ms =
            LH_MIN(LH_MAX(RETENTION_USUAL.hourly_ms, policy->all_ms), policy->daily_ms);
    if (!policy->all_ms)
        policy->all_ms = LH_MIN(RETENTION_USUAL.all_ms, policy->hourly_ms);
    return NULL;
}

enum tier policy_tier(const struct retention_policy *policy, int64_t age_ms)
{
    if (age_ms > policy->daily_ms)
        return TIER_EXPIRED;
    if (age_ms > policy->hourly_ms)
        return TIER_DAILY;
    return age_ms > policy->all_ms ? TIER_HOURLY : TIER_ALL;
}

static int64_t shorten(int64_t span_ms, int64_t percent, int64_t floor_ms)
{
    return LH_MAX(span_ms * percent / 100, LH_MIN(span_ms, floor_ms));
}

struct retention_policy policy_cut(struct retention_policy policy, int64_t cuts)
{
    for (int64_t i = 0; i < cuts; i++)
        policy = (struct retention_policy){shorten(policy.all_ms, 70, floors.all_ms),
                                           shorten(policy.hourly_ms, 80, floors.hourly_ms),
                                           shorten(policy.daily_ms, 90, floors.daily_ms)};
    return policy;
}

bool policy_is_at_floor(struct retention_policy wanted, int64_t cuts)
{
    struct retention_policy policy = policy_cut(wanted, cuts);
    return policy.all_ms <= floors.all_ms && policy.hourly_ms <= floors.hourly_ms &&
           policy.daily_ms <= floors.daily_ms;
}

bool policy_is_short_of_room(int64_t used_bytes, int64_t max_bytes)
{
    return max_bytes && used_bytes > max_bytes / 100 * CUT_ABOVE_PERCENT;
}

int64_t policy_judge_size(struct retention_policy wanted, struct cap_facts facts)
{
    if (!facts.max_bytes)
        return 0;
    facts.used_bytes -= retention_uncounted_bytes(facts.binary_bytes, facts.max_bytes);
    if (policy_is_short_of_room(facts.used_bytes, facts.max_bytes))
        return facts.cuts + !policy_is_at_floor(wanted, facts.cuts);
    bool has_room = facts.used_bytes < facts.max_bytes / 100 * MEND_BELOW_PERCENT;
    return facts.cuts - (facts.cuts && has_room && facts.since_change_ms >= LH_HOUR_MS);
}

int64_t policy_advance_clock(int64_t clock_unix_ms, int64_t now_unix_ms, int64_t elapsed_ms)
{
    return LH_MAX(clock_unix_ms,
                  LH_MIN(now_unix_ms, clock_unix_ms + CLOCK_MOST_SPEED * elapsed_ms));
}

int64_t policy_node_time_unix_ms(int64_t reported_unix_ms, int64_t heard_unix_ms,
                                 int64_t now_unix_ms)
{
    if (!reported_unix_ms)
        return now_unix_ms;
    return LH_MIN(now_unix_ms, reported_unix_ms + LH_MAX(now_unix_ms - heard_unix_ms, 0));
}

bool policy_is_violent_end(const char *exit_reason)
{
    static const char *const signs[] = {"OOM", "SIGKILL", "SIGSEGV", "SIGABRT", "SIGBUS"};
    for (size_t i = 0; exit_reason && i < LH_COUNT(signs); i++)
        if (strstr(exit_reason, signs[i]))
            return true;
    return false;
}

int64_t policy_forgetting_unix_ms(const struct retention_policy *policy, const struct life *life)
{
    if (!life->has_ended)
        return INT64_MAX;
    bool lived_long = life->ended_unix_ms - life->started_unix_ms >= LH_DAY_MS;
    bool is_notable =
        life->is_imported || (life->has_snapshots && (lived_long || life->was_killed));
    return life->ended_unix_ms + (is_notable ? policy->daily_ms : policy->hourly_ms);
}

int64_t policy_next_visit_unix_ms(const struct retention_policy *policy, const struct life *life,
                                  uint64_t phase, int64_t now_unix_ms)
{
    // Counters are small and their owners are many, so those are not worth frequent visits.
    int64_t gap_ms = LH_MIN(policy->all_ms / 4, 6 * LH_HOUR_MS);
    if (!life->has_snapshots)
        gap_ms = LH_MAX(gap_ms, LH_HOUR_MS);
    // Ever less happens to an ended process, but one that is only presumed so may come back.
    if (life->has_ended)
        gap_ms = LH_MAX(gap_ms, LH_MIN((now_unix_ms - life->ended_unix_ms) / 4,
                                       life->end_is_presumed ? LH_DAY_MS : 14 * LH_DAY_MS));
    int64_t earliest_unix_ms = now_unix_ms + gap_ms / 2;
    int64_t offset_ms = (int64_t)(lh_hash_mix(phase) % (uint64_t)gap_ms);
    int64_t due_unix_ms = earliest_unix_ms + gap_ms - (earliest_unix_ms + offset_ms) % gap_ms;
    int64_t forgetting_unix_ms = policy_forgetting_unix_ms(policy, life);
    return forgetting_unix_ms > now_unix_ms ? LH_MIN(due_unix_ms, forgetting_unix_ms) : due_unix_ms;
}
