#include "server/analysis/versions.h"

#include <stdlib.h>

#include "base/text.h"

/// Two ages are alike if they differ by no more than one part in this many.
enum { AGE_TOLERANCE = 10 };

/// A clean exit frees what was leaking, so its snapshot serves only a process that has no other.
static size_t usable_count(const struct lh_history *process)
{
    size_t count = process->snapshots.count;
    while (count > 1 && process->snapshots.items[count - 1].final)
        count--;
    return count;
}

static struct lh_error *gather(struct lh_arena *arena, const struct lh_fleet *fleet,
                               struct version_side *side)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        if (!lh_text_equal(process->version, side->version))
            continue;
        struct version_member member = {process,
                                        &process->snapshots.items[usable_count(process) - 1]};
        LH_TRY_ALLOC(LH_PUSH(arena, &side->members, member));
        const char *first = side->members.items[0].process->service;
        if (!lh_text_equal(first, process->service))
            return lh_error_new(LH_USAGE, "both %s and %s have a version %s; add --service",
                                first ? first : "an unnamed service",
                                process->service ? process->service : "an unnamed service",
                                side->version);
    }
    return NULL;
}

typedef bool snapshot_test(const struct lh_snapshot *snapshot, int64_t age_ms);

/// Keeps the members that pass, provided that both sides have some.
static bool narrow(struct version_pair *pair, snapshot_test *passes)
{
    for (enum side s = 0; s < SIDE_COUNT; s++) {
        bool has_one = false;
        for (size_t i = 0; i < pair->sides[s].members.count; i++)
            has_one |= passes(pair->sides[s].members.items[i].snapshot, pair->age_ms);
        if (!has_one)
            return false;
    }
    for (struct version_side *side = pair->sides; side < pair->sides + SIDE_COUNT; side++) {
        size_t kept = 0;
        for (size_t i = 0; i < side->members.count; i++)
            if (passes(side->members.items[i].snapshot, pair->age_ms))
                side->members.items[kept++] = side->members.items[i];
        side->left_out += side->members.count - kept;
        side->members.count = kept;
    }
    return true;
}

static bool is_before_exit(const struct lh_snapshot *snapshot, LH_UNUSED int64_t age_ms)
{
    return !snapshot->final;
}

static bool saw_everything(const struct lh_snapshot *snapshot, LH_UNUSED int64_t age_ms)
{
    return !snapshot->attached && !snapshot->paused && !snapshot->resumed_age_ms;
}

static bool is_of_age(const struct lh_snapshot *snapshot, int64_t age_ms)
{
    return llabs(snapshot->age_ms - age_ms) <= age_ms / AGE_TOLERANCE;
}

static int youngest_first(const void *left, const void *right)
{
    const struct version_member *a = left, *b = right;
    return LH_COMPARE(a->snapshot->age_ms, b->snapshot->age_ms);
}

/// The age of the process in which the middle of all the uptime lies, so that neither a crash loop
/// nor one veteran decides.
static int64_t typical_age_ms(struct version_side *side)
{
    struct version_member *members = side->members.items;
    lh_sort(members, side->members.count, sizeof *members, youngest_first);
    double total_ms = 0, passed_ms = 0;
    for (size_t i = 0; i < side->members.count; i++)
        total_ms += (double)members[i].snapshot->age_ms;
    size_t middle = 0;
    while (middle + 1 < side->members.count &&
           (passed_ms += (double)members[middle].snapshot->age_ms) < total_ms / 2)
        middle++;
    return members[middle].snapshot->age_ms;
}

static void move_to_age(struct version_member *member, int64_t age_ms)
{
    const struct lh_snapshot *snapshots = member->process->snapshots.items;
    for (size_t i = usable_count(member->process); i-- > 0;)
        if (llabs(snapshots[i].age_ms - age_ms) < llabs(member->snapshot->age_ms - age_ms))
            member->snapshot = &snapshots[i];
}

static int64_t mean_age_ms(const struct version_side *side)
{
    double total_ms = 0;
    for (size_t i = 0; i < side->members.count; i++)
        total_ms += (double)side->members.items[i].snapshot->age_ms;
    return (int64_t)(total_ms / (double)side->members.count);
}

struct lh_error *versions_match(struct lh_arena *arena, const struct lh_fleet *from,
                                const struct lh_fleet *to, const Lh__DiffQuery *query,
                                struct version_pair *pair)
{
    *pair = (struct version_pair){
        .sides = {{.version = query->from_version}, {.version = query->to_version}}};
    struct version_side *before = &pair->sides[SIDE_BEFORE], *after = &pair->sides[SIDE_AFTER];
    LH_TRY(gather(arena, from, before));
    LH_TRY(gather(arena, to, after));
    if (!before->members.count || !after->members.count)
        return NULL;
    narrow(pair, is_before_exit);
    narrow(pair, saw_everything);
    pair->age_ms = LH_MIN(typical_age_ms(before), typical_age_ms(after));
    for (enum side s = 0; s < SIDE_COUNT; s++)
        for (size_t i = 0; i < pair->sides[s].members.count; i++)
            move_to_age(&pair->sides[s].members.items[i], pair->age_ms);
    pair->ages_match = narrow(pair, is_of_age);
    before->mean_age_ms = mean_age_ms(before);
    after->mean_age_ms = mean_age_ms(after);
    return NULL;
}
