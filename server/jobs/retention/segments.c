#include "server/jobs/retention/segments.h"

#include <inttypes.h>

#include "base/log.h"
#include "server/jobs/retention/thinning.h"

struct walk {
    struct batch *batch;
    struct upkeep *process;
    struct lh_map asked, named; // ages
    struct moment before;
    bool has_before;
};

/// A segment on its way to being rewritten.
struct rewriting {
    struct batch *batch;
    struct history_edit blank; // with the owner and the segment's times
    const struct stored_segment *segment;
    const struct moment *moments;
    struct lh_replay *replay;
    size_t replayed; // snapshots
    history_edits edits;
};

static void walk_deinit(struct walk *walk)
{
    lh_map_deinit(&walk->asked);
    lh_map_deinit(&walk->named);
}

static void rewriting_deinit(struct rewriting *rewriting)
{
    lh_replay_destroy(rewriting->replay);
}

/// Indexes must not fall from one call to the next.
static struct lh_error *replay_to(struct rewriting *rewriting, size_t index, struct lh_arena *arena,
                                  struct lh_snapshot *snapshot)
{
    const struct segment_entry *entries = rewriting->segment->entries.items;
    if (!rewriting->replay)
        LH_TRY_ALLOC(rewriting->replay = lh_replay_create());
    struct snapshot_place place = {.process = rewriting->blank.owner.process,
                                   .age_ms = entries[index].age_ms};
    if (rewriting->replayed <= index)
        LH_TRY(store_replay(rewriting->batch->tx, entries[rewriting->replayed].age_ms, &place,
                            rewriting->replay));
    rewriting->replayed = index + 1;
    return lh_replay_current(rewriting->replay, arena, snapshot);
}

static struct lh_error *add_edit(struct rewriting *rewriting, enum edit_kind kind, size_t first,
                                 size_t last, struct lh_bytes body)
{
    struct history_edit edit = rewriting->blank;
    edit.kind = kind;
    edit.first_age_ms = rewriting->segment->entries.items[first].age_ms;
    edit.last_age_ms = rewriting->segment->entries.items[last].age_ms;
    edit.body = body;
    LH_TRY_ALLOC(LH_PUSH(&rewriting->batch->arena, &rewriting->edits, edit));
    return NULL;
}

/// The snapshots from `gap` to just before `index` go, so that one needs another base, or none.
static struct lh_error *bridge(struct rewriting *rewriting, size_t gap, size_t index)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_snapshot base, snapshot;
    if (gap)
        LH_TRY(replay_to(rewriting, gap - 1, &scratch, &base));
    LH_TRY(replay_to(rewriting, index, &scratch, &snapshot));
    struct lh_bytes body, stored;
    LH_TRY(lh_delta_encode(&scratch, gap ? &base : NULL, &snapshot, &body));
    LH_TRY(store_pack_body(&rewriting->batch->arena, body, &stored));
    LH_TRY(add_edit(rewriting, EDIT_REPLACE_BODY, index, index, stored));
    size_t last = rewriting->segment->entries.count - 1;
    return gap ? NULL : add_edit(rewriting, EDIT_BEGIN_SEGMENT, index, last, (struct lh_bytes){0});
}

static struct lh_error *plan_edits(struct rewriting *rewriting)
{
    size_t count = rewriting->segment->entries.count, gap = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && !rewriting->moments[i].stays)
            continue;
        if (gap < i)
            LH_TRY(add_edit(rewriting, EDIT_DROP_SNAPSHOTS, gap, i - 1, (struct lh_bytes){0}));
        if (gap < i && i < count)
            LH_TRY(bridge(rewriting, gap, i));
        gap = i + 1;
    }
    return NULL;
}

/// A segment that cannot be replayed stays as it is until all of it expires.
static struct lh_error *rewrite(struct walk *walk, const struct stored_segment *segment,
                                const struct moment *moments)
{
    struct batch *batch = walk->batch;
    LH_AUTO(rewriting_deinit)
    struct rewriting rewriting = {.batch = batch,
                                  .blank = {.owner = walk->process->owner, .times = segment->times},
                                  .segment = segment,
                                  .moments = moments};
    struct lh_error *err = plan_edits(&rewriting);
    if (err && (err->code == LH_FAILED || err->code == LH_NO_MEMORY || err->code == LH_UNAVAILABLE))
        return err;
    if (err) {
        lh_log_error(LH_LOG_WARNING, err, "%s: cannot thin a damaged segment of process %" PRId64,
                     walk->process->node, walk->process->pid);
        return NULL;
    }
    for (size_t i = 0; i < segment->entries.count; i++)
        batch->rows += !moments[i].stays;
    for (size_t i = 0; i < rewriting.edits.count; i++) {
        LH_TRY_ALLOC(LH_PUSH(&batch->arena, &batch->edits, rewriting.edits.items[i]));
        batch->rows += rewriting.edits.items[i].body.len / BATCH_BYTES_A_ROW;
    }
    return NULL;
}

static struct moment moment_of(const struct walk *walk, const struct segment_entry *entry)
{
    return (struct moment){.time_unix_ms = entry->time_unix_ms,
                           .is_sampled = entry->is_sampled,
                           .is_asked = lh_map_find(&walk->asked, (uint64_t)entry->age_ms),
                           .is_named = lh_map_find(&walk->named, (uint64_t)entry->age_ms)};
}

static struct lh_error *thin(struct walk *walk, struct lh_arena *scratch, enum tier tier,
                             const struct stored_segment *segment)
{
    size_t count = segment->entries.count;
    struct moment *moments = LH_NEW(scratch, struct moment, count);
    LH_TRY_ALLOC(moments);
    for (size_t i = 0; i < count; i++)
        moments[i] = moment_of(walk, &segment->entries.items[i]);
    struct moment next = moment_of(walk, &segment->next);
    thin_segment(tier,
                 (struct segment_view){moments, count, walk->has_before ? &walk->before : NULL,
                                       segment->has_next ? &next : NULL});
    for (size_t i = 0; i < count; i++) {
        if (moments[i].stays) {
            walk->before = moments[i];
            walk->has_before = true;
        }
    }
    return rewrite(walk, segment, moments);
}

static enum tier tier_of(const struct walk *walk, const struct stored_segment *segment)
{
    const struct batch *batch = walk->batch;
    const struct segment_entry *last = &segment->entries.items[segment->entries.count - 1];
    const struct life *life = &walk->process->life;
    if (!segment->has_next && (!life->has_ended || life->end_is_presumed))
        return TIER_ALL;
    if (walk->process->is_forgotten)
        return TIER_EXPIRED;
    // Back from the newest snapshot by the process's own age, which no step of a clock changes.
    int64_t age_ms = LH_MAX(batch->now_unix_ms - walk->process->last_snapshot_unix_ms, 0) +
                     (walk->process->last_age_ms - last->age_ms);
    enum tier tier = policy_tier(&batch->policy, age_ms);
    return tier == TIER_EXPIRED && age_ms <= batch->expiry_ms ? TIER_DAILY : tier;
}

struct lh_error *segments_thin(struct batch *batch, struct upkeep *process)
{
    LH_AUTO(walk_deinit) struct walk walk = {.batch = batch, .process = process};
    LH_TRY(store_list_kept_ages(batch->tx, process, &walk.asked, &walk.named));
    process->is_forgotten &= !walk.named.count;
    struct thinning_marks *marks = &process->snapshots;
    for (int64_t from_age_ms = 0; !batch_is_full(batch);) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct stored_segment segment;
        LH_TRY(
            store_list_segment(batch->tx, &scratch, process->owner.process, from_age_ms, &segment));
        enum tier tier = segment.entries.count ? tier_of(&walk, &segment) : TIER_ALL;
        if (tier == TIER_ALL)
            break;
        int64_t done_age_ms = tier == TIER_HOURLY ? marks->hourly : marks->daily;
        if (tier != TIER_EXPIRED && from_age_ms < done_age_ms) {
            from_age_ms = done_age_ms;
            LH_TRY(store_find_time_below(batch->tx, process->owner.process, from_age_ms,
                                         &walk.before.time_unix_ms));
            walk.has_before = true;
            continue;
        }
        LH_TRY(thin(&walk, &scratch, tier, &segment));
        from_age_ms = segment.entries.items[segment.entries.count - 1].age_ms + 1;
        marks->hourly = LH_MAX(marks->hourly, from_age_ms);
        if (tier != TIER_HOURLY)
            marks->daily = LH_MAX(marks->daily, from_age_ms);
    }
    return NULL;
}
