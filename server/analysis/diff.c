#include "server/analysis/diff.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "server/analysis/tally.h"
#include "server/analysis/versions.h"

/// The total and each entry name these fields alike.
#define PUT_CHANGE(message, tally, line)                                                           \
    do {                                                                                           \
        (message)->delta_bytes = tally_rise_bytes(line);                                           \
        (message)->before_bytes = (line)->sides[SIDE_BEFORE].all.bytes;                            \
        (message)->after_bytes = (line)->sides[SIDE_AFTER].all.bytes;                              \
        (message)->noise_bytes = margin_bytes(tally, line);                                        \
        (message)->within_noise = diff_is_within_noise(tally, line);                               \
        (message)->has_noise_bytes = (message)->has_within_noise = !(line)->noise.is_unknown;      \
    } while (0)

struct lh_error *diff_check(const Lh__DiffQuery *query)
{
    if (!query->from_version != !query->to_version)
        return lh_error_new(LH_USAGE, "give both --from-version and --to-version");
    if (!query->from_version)
        return NULL;
    if (lh_text_equal(query->from_version, query->to_version))
        return lh_error_new(LH_USAGE, "--from-version and --to-version are the same");
    if (query->select->version)
        return lh_error_new(LH_USAGE, "--version would leave only one of the two versions");
    if (query->before_id || query->after_id)
        return lh_error_new(LH_USAGE, "compare two snapshot ids or two versions, not both");
    return NULL;
}

static bool counts_are_known(const struct tally_line *line)
{
    return !line->sides[SIDE_BEFORE].all.count_unknown &&
           !line->sides[SIDE_AFTER].all.count_unknown;
}

static int64_t rise_count(const struct tally_line *line)
{
    return line->sides[SIDE_AFTER].all.count - line->sides[SIDE_BEFORE].all.count;
}

static bool has_changed(const struct tally_line *line)
{
    return tally_rise_bytes(line) || (counts_are_known(line) && rise_count(line));
}

static int64_t margin_bytes(const struct tally *tally, const struct tally_line *line)
{
    return llround(fmin(noise_margin_bytes(&line->noise, &tally->scale), 0x1p62));
}

bool diff_is_within_noise(const struct tally *tally, const struct tally_line *line)
{
    int64_t margin = margin_bytes(tally, line);
    return !line->noise.is_unknown && margin && llabs(tally_rise_bytes(line)) <= margin;
}

static struct lh_error *add_stack(struct lh_arena *arena, const struct tally *tally,
                                  const struct tally_line *line, Lh__DiffReply *reply)
{
    Lh__DiffStack *stack = lh_pb_new(arena, &lh__diff_stack__descriptor);
    LH_TRY_ALLOC(stack && LH_PB_ADD(arena, reply, stacks, stack));
    PUT_CHANGE(stack, tally, line);
    if (counts_are_known(line))
        LH_PB_SET(stack, delta_count, rise_count(line));
    struct group_label label;
    LH_TRY(group_describe(arena, &line->group, &label));
    GROUP_LABEL_PUT(stack, label);
    return NULL;
}

/// Under a limit, noise gets only the places that real changes leave free.
static struct lh_error *add_stacks(struct lh_arena *arena, const struct tally *tally,
                                   uint32_t limit, Lh__DiffReply *diff)
{
    const struct tally_line *lines = tally->lines.items;
    int64_t noisy = 0;
    for (size_t i = 0; i < tally->lines.count; i++) {
        diff->stacks_total += has_changed(&lines[i]);
        noisy += has_changed(&lines[i]) && diff_is_within_noise(tally, &lines[i]);
    }
    diff->stacks_within_noise = noisy;
    diff->has_stacks_within_noise = !tally->total.noise.is_unknown;
    diff->truncated = limit && limit < diff->stacks_total;
    int64_t places = diff->truncated ? limit : diff->stacks_total;
    int64_t real_places = LH_MIN(places, diff->stacks_total - noisy);
    int64_t noise_places = places - real_places;
    for (size_t i = 0; i < tally->lines.count; i++) {
        int64_t *left = diff_is_within_noise(tally, &lines[i]) ? &noise_places : &real_places;
        if (has_changed(&lines[i]) && (*left)-- > 0)
            LH_TRY(add_stack(arena, tally, &lines[i], diff));
    }
    return NULL;
}

static void summarize(const struct tally *tally, Lh__DiffReply *reply)
{
    if (tally->sources.count) {
        PUT_CHANGE(reply, tally, &tally->total);
        reply->has_delta_bytes = reply->has_before_bytes = reply->has_after_bytes = true;
    }
    LH_PB_SET(reply, kind, tally->catalog.kind);
    LH_PB_SET(reply, by, tally->by);
    reply->processes = (int64_t)tally->source_counts[SIDE_AFTER];
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        int64_t unix_ms = source->snapshot->time_unix_ms;
        if (source->side == SIDE_AFTER)
            LH_PB_SET(reply, after_time_unix_ms, LH_MAX(reply->after_time_unix_ms, unix_ms));
        else if (!reply->has_before_time_unix_ms || unix_ms < reply->before_time_unix_ms)
            LH_PB_SET(reply, before_time_unix_ms, unix_ms);
    }
}

/// Whether sampled snapshots of one process hide a change that may be real.
static bool margin_is_wide(const struct tally *tally, const Lh__DiffReply *diff)
{
    for (size_t i = 0; diff->stacks_within_noise && i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        if (source->twin && !noise_shows_survivors(source->snapshot, source->process->counts_frees))
            return true;
    }
    return false;
}

static struct lh_error *answer(struct lh_arena *arena, struct tally *tally, uint32_t limit,
                               Lh__DiffReply *diff)
{
    LH_TRY(tally_finish(tally));
    summarize(tally, diff);
    LH_TRY(add_stacks(arena, tally, limit, diff));
    LH_TRY(tally_say_gaps(tally, arena, &diff->notes, &diff->n_notes));
    if (tally->total.noise.is_unknown)
        LH_TRY_ALLOC(
            LH_PB_SAY(arena, diff, notes,
                      "Sampling noise is unknown where a file does not say how it was sampled."));
    else if (margin_is_wide(tally, diff))
        LH_TRY_ALLOC(LH_PB_SAY(arena, diff, notes,
                               "These snapshots do not show which blocks survived, so a change "
                               "within noise may be real; 'leakhound leaks' on seven or more can "
                               "tell."));
    return NULL;
}

static uint64_t identity_of(const struct lh_history *process)
{
    uint64_t hash = lh_hash_text(lh_hash_text(0, process->node), process->boot);
    hash = lh_hash_add(lh_hash_add(hash, process->pid), process->started_unix_ms);
    hash = lh_hash_add(hash, process->observed_since_unix_ms);
    return lh_hash_text(hash, process->version);
}

/// Without a start time, a pid may be another run's: in a container it is always the same. That
/// does no harm where only a row that has not changed at all can cancel.
static bool may_have_twin(const struct tally_source *source)
{
    return source->process->observed_since_unix_ms ||
           !noise_shows_survivors(source->snapshot, source->process->counts_frees);
}

static struct lh_error *find_twins(struct tally *tally)
{
    LH_AUTO(lh_map_deinit) struct lh_map earlier = {0};
    for (size_t i = 0; i < tally->sources.count; i++) {
        struct tally_source *source = &tally->sources.items[i];
        if (!may_have_twin(source))
            continue;
        uint64_t identity = identity_of(source->process);
        struct tally_source *twin = lh_map_get(&earlier, identity);
        if (source->side == SIDE_BEFORE) {
            LH_TRY_ALLOC(lh_map_put(&earlier, identity, source));
        } else if (twin && !twin->twin) {
            twin->twin = source->snapshot;
            source->twin = twin->snapshot;
        }
    }
    return NULL;
}

static struct lh_error *compare_latest(struct lh_arena *arena, const struct lh_fleet *before,
                                       const struct lh_fleet *after, const Lh__DiffQuery *query,
                                       struct tally *tally, Lh__DiffReply **reply)
{
    LH_TRY(tally_add_latest(tally, before, SIDE_BEFORE));
    LH_TRY(tally_add_latest(tally, after, SIDE_AFTER));
    LH_TRY(find_twins(tally));
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__diff_reply__descriptor));
    LH_TRY(answer(arena, tally, query->limit, *reply));
    if (before->processes.count != after->processes.count)
        LH_TRY_ALLOC(LH_PB_SAY(arena, *reply, notes,
                               "The number of processes differs: %zu before and %zu after.",
                               before->processes.count, after->processes.count));
    return NULL;
}

static struct lh_error *compare_ends(struct lh_arena *arena, const struct lh_fleet *fleet,
                                     const Lh__DiffQuery *query, struct tally *tally,
                                     Lh__DiffReply **reply)
{
    size_t left_out = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        const struct lh_snapshot *first = process->snapshots.items;
        size_t count = process->snapshots.count;
        while (count && first[count - 1].final)
            count--;
        if (count < 2) {
            left_out++;
            continue;
        }
        const struct lh_snapshot *last = &first[count - 1];
        LH_TRY(tally_add(tally, (struct tally_source){fleet, process, first, SIDE_BEFORE, last}));
        LH_TRY(tally_add(tally, (struct tally_source){fleet, process, last, SIDE_AFTER, first}));
    }
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__diff_reply__descriptor));
    LH_TRY(answer(arena, tally, query->limit, *reply));
    if (left_out)
        LH_TRY_ALLOC(LH_PB_SAY(arena, *reply, notes,
                               "Left out %zu process%s with fewer than two snapshots to compare.",
                               left_out, left_out == 1 ? "" : "es"));
    return NULL;
}

static struct lh_error *describe_version(struct lh_arena *arena, const struct version_side *side,
                                         Lh__DiffReply *diff, Lh__DiffVersion **version)
{
    LH_TRY_ALLOC(*version = lh_pb_new(arena, &lh__diff_version__descriptor));
    LH_TRY_ALLOC((*version)->version = lh_arena_strdup(arena, side->version));
    (*version)->processes = (int64_t)side->members.count;
    if (side->members.count)
        LH_PB_SET(*version, age_seconds, side->mean_age_ms / LH_SECOND_MS);
    else
        LH_TRY_ALLOC(LH_PB_SAY(arena, diff, notes,
                               "No selected process of version %s has a snapshot.", side->version));
    if (side->left_out)
        LH_TRY_ALLOC(LH_PB_SAY(arena, diff, notes,
                               "Left out %zu process%s of version %s: not seen at that age, or "
                               "not sampled from the start.",
                               side->left_out, side->left_out == 1 ? "" : "es", side->version));
    return NULL;
}

/// A frame with no name is known by its address, which another build does not share.
static bool is_bound_to_a_build(const struct tally_line *line)
{
    const struct group *group = &line->group;
    bool is_stack = group->by == LH__GROUPING__STACK;
    if ((!is_stack && group->by != LH__GROUPING__FUNCTION) ||
        (line->sides[SIDE_BEFORE].all.bytes && line->sides[SIDE_AFTER].all.bytes))
        return false;
    for (uint32_t i = 0; i < group->path->own.end; i++)
        if (!group->path->stack->frames[i].function && (is_stack || i == group->frame))
            return true;
    return false;
}

static struct lh_error *say_unfairness(struct lh_arena *arena, const struct tally *tally,
                                       const struct version_pair *pair, Lh__DiffReply *diff)
{
    if (!pair->ages_match)
        LH_TRY_ALLOC(LH_PB_SAY(arena, diff, notes,
                               "The versions have no snapshots at a like age, so whatever grows "
                               "with uptime counts against the older processes."));
    bool has_unmatched[SIDE_COUNT] = {false};
    for (size_t i = 0; i < tally->lines.count; i++) {
        const struct tally_line *line = &tally->lines.items[i];
        if (is_bound_to_a_build(line) && !diff_is_within_noise(tally, line))
            has_unmatched[tally_rise_bytes(line) > 0] = true;
    }
    if (has_unmatched[SIDE_BEFORE] && has_unmatched[SIDE_AFTER])
        LH_TRY_ALLOC(LH_PB_SAY(arena, diff, notes,
                               "Frames with no name do not match across builds, so a stack may "
                               "appear as both a rise and a fall; --by module avoids that."));
    return NULL;
}

static struct lh_error *compare_versions(struct lh_arena *arena, const struct lh_fleet *from,
                                         const struct lh_fleet *to, const Lh__DiffQuery *query,
                                         struct tally *tally, Lh__DiffReply **reply)
{
    struct version_pair pair;
    LH_TRY(versions_match(arena, from, to, query, &pair));
    tally->takes_means = true;
    bool has_both = pair.sides[SIDE_BEFORE].members.count && pair.sides[SIDE_AFTER].members.count;
    for (enum side side = 0; has_both && side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < pair.sides[side].members.count; i++) {
            struct version_member member = pair.sides[side].members.items[i];
            LH_TRY(tally_add(tally,
                             (struct tally_source){side == SIDE_BEFORE ? from : to, member.process,
                                                   member.snapshot, side, NULL}));
        }
    }
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__diff_reply__descriptor));
    LH_TRY(answer(arena, tally, query->limit, *reply));
    Lh__DiffReply *diff = *reply;
    LH_TRY(describe_version(arena, &pair.sides[SIDE_BEFORE], diff, &diff->from_version));
    LH_TRY(describe_version(arena, &pair.sides[SIDE_AFTER], diff, &diff->to_version));
    return has_both ? say_unfairness(arena, tally, &pair, diff) : NULL;
}

struct lh_error *diff_tally(struct lh_arena *arena, const struct lh_fleet *before,
                            const struct lh_fleet *after, const Lh__DiffQuery *query,
                            struct tally *tally, Lh__DiffReply **reply)
{
    *tally = (struct tally){.by = query->by, .measures_noise = true, .catalog.kind = query->kind};
    if (query->from_version)
        return compare_versions(arena, before, after ? after : before, query, tally, reply);
    return after ? compare_latest(arena, before, after, query, tally, reply)
                 : compare_ends(arena, before, query, tally, reply);
}

struct lh_error *diff_between(struct lh_arena *arena, const struct lh_fleet *before,
                              const struct lh_fleet *after, const Lh__DiffQuery *query,
                              Lh__DiffReply **reply)
{
    LH_AUTO(tally_deinit) struct tally tally = {0};
    return diff_tally(arena, before, after, query, &tally, reply);
}
