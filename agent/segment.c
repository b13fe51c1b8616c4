#include "agent/segment.h"

#include <stdlib.h>

#include "base/units.h"
#include "proto/delta.h"

void segment_deinit(struct segment *segment)
{
    free((void *)segment->keyframe.data);
    *segment = (struct segment){0};
}

static struct lh_error *unpack(struct lh_bytes keyframe, struct lh_arena *arena,
                               struct lh_snapshot *snapshot)
{
    struct lh_replay *replay = lh_replay_create();
    LH_TRY_ALLOC(replay);
    struct lh_error *err = lh_replay_apply(replay, keyframe);
    if (!err)
        err = lh_replay_current(replay, arena, snapshot);
    lh_replay_destroy(replay);
    return err;
}

static struct lh_error *list_new_stacks(struct lh_arena *arena, const struct lh_snapshot *base,
                                        const struct lh_snapshot *snapshot,
                                        struct segment_step *step)
{
    size_t at = 0;
    for (size_t i = 0; i < snapshot->row_count; i++) {
        uint64_t stack = snapshot->rows[i].stack;
        while (at < base->row_count && base->rows[at].stack < stack)
            at++;
        bool is_known = (at < base->row_count && base->rows[at].stack == stack) ||
                        (i && snapshot->rows[i - 1].stack == stack);
        if (!is_known)
            LH_TRY_ALLOC(LH_PUSH(arena, &step->new_stacks, stack));
    }
    return NULL;
}

struct lh_error *segment_prepare(const struct segment *segment, struct lh_arena *arena,
                                 const struct lh_snapshot *snapshot, struct segment_step *step)
{
    *step = (struct segment_step){.is_keyframe = true, .age_ms = snapshot->age_ms};
    LH_TRY(lh_delta_encode(arena, NULL, snapshot, &step->keyframe));
    if (step->keyframe.len > SEGMENT_MOST_BODY_BYTES)
        return lh_error_new(LH_LIMIT, "its snapshot takes %s, and the limit is %s",
                            lh_format_size((int64_t)step->keyframe.len).text,
                            lh_format_size(SEGMENT_MOST_BODY_BYTES).text);
    step->body = step->keyframe;
    struct lh_snapshot base = {0};
    bool has_base = segment->keyframe.len && !segment->is_broken && !segment->is_closed;
    if (has_base)
        LH_TRY(unpack(segment->keyframe, arena, &base));
    LH_TRY(list_new_stacks(arena, &base, snapshot, step));
    if (!has_base || segment->delta_count >= SEGMENT_MOST_DELTAS ||
        base.cohort_seconds > snapshot->cohort_seconds)
        return NULL;
    struct lh_bytes delta;
    LH_TRY(lh_delta_encode(arena, &base, snapshot, &delta));
    if (delta.len <= SEGMENT_MOST_BODY_BYTES &&
        segment->delta_bytes + delta.len <= SEGMENT_MOST_WEIGHT * step->keyframe.len) {
        step->body = delta;
        step->is_keyframe = false;
    }
    return NULL;
}

struct lh_error *segment_commit(struct segment *segment, const struct segment_step *step)
{
    uint8_t *copy = realloc((void *)segment->keyframe.data, step->keyframe.len);
    LH_TRY_ALLOC(copy);
    memcpy(copy, step->keyframe.data, step->keyframe.len);
    segment->keyframe = (struct lh_bytes){copy, step->keyframe.len};
    segment->age_ms = step->age_ms;
    segment->delta_count++;
    segment->delta_bytes += step->body.len;
    if (step->is_keyframe)
        segment_restart(segment);
    segment->is_closed = false;
    return NULL;
}

struct lh_bytes segment_restart(struct segment *segment)
{
    *segment = (struct segment){
        .keyframe = segment->keyframe, .age_ms = segment->age_ms, .is_closed = segment->is_closed};
    return segment->keyframe;
}
