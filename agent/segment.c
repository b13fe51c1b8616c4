#include "agent/segment.h"

#include "base/units.h"
#include "proto/delta.h"

void segment_deinit(struct segment *segment)
{
    kept_snapshot_deinit(&segment->latest);
    *segment = (struct segment){0};
}

static struct lh_error *encode_keyframe(struct lh_arena *arena, const struct lh_snapshot *snapshot,
                                        struct lh_bytes *body)
{
    LH_TRY(lh_delta_encode(arena, NULL, snapshot, body));
    if (body->len > SEGMENT_MOST_BODY_BYTES)
        return lh_error_new(LH_LIMIT, "its snapshot takes %s, and the limit is %s",
                            lh_format_size((int64_t)body->len).text,
                            lh_format_size(SEGMENT_MOST_BODY_BYTES).text);
    return NULL;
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
    *step = (struct segment_step){.snapshot = snapshot};
    struct lh_snapshot base = {0};
    bool has_base = segment->latest.rows && !segment->is_broken && !segment->is_closed;
    if (has_base)
        LH_TRY(kept_snapshot_get(&segment->latest, arena, &base));
    LH_TRY(list_new_stacks(arena, &base, snapshot, step));
    if (has_base && segment->delta_count < SEGMENT_MOST_DELTAS &&
        base.cohort_seconds <= snapshot->cohort_seconds) {
        LH_TRY(lh_delta_encode(arena, &base, snapshot, &step->body));
        if (step->body.len <= SEGMENT_MOST_BODY_BYTES &&
            segment->delta_bytes + step->body.len <= SEGMENT_MOST_WEIGHT * segment->keyframe_bytes)
            return NULL;
    }
    step->is_keyframe = true;
    return encode_keyframe(arena, snapshot, &step->body);
}

static void begin(struct segment *segment, struct lh_bytes keyframe)
{
    *segment = (struct segment){
        .latest = segment->latest, .keyframe_bytes = keyframe.len, .is_closed = segment->is_closed};
}

struct lh_error *segment_commit(struct segment *segment, const struct segment_step *step)
{
    LH_TRY(kept_snapshot_set(&segment->latest, step->snapshot));
    segment->delta_count++;
    segment->delta_bytes += step->body.len;
    if (step->is_keyframe)
        begin(segment, step->body);
    segment->is_closed = false;
    return NULL;
}

struct lh_error *segment_restart(struct segment *segment, struct lh_arena *arena,
                                 struct lh_bytes *body)
{
    *body = (struct lh_bytes){0};
    segment->is_broken = true;
    if (segment->latest.rows) {
        struct lh_snapshot latest;
        LH_TRY(kept_snapshot_get(&segment->latest, arena, &latest));
        LH_TRY(encode_keyframe(arena, &latest, body));
    }
    begin(segment, *body);
    return NULL;
}
