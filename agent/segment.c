#include "agent/segment.h"

#include <stdlib.h>

#include "base/units.h"

void segment_deinit(struct segment *segment)
{
    if (segment->latest)
        compact_snapshot_deinit(segment->latest);
    free(segment->latest);
    *segment = (struct segment){0};
}

static struct lh_error *encode_keyframe(struct lh_arena *arena,
                                        const struct compact_snapshot *snapshot,
                                        struct compact_body *body)
{
    LH_TRY(compact_snapshot_encode(NULL, snapshot, arena, body));
    if (body->bytes.len > SEGMENT_MOST_BODY_BYTES)
        return lh_error_new(LH_LIMIT, "its snapshot takes %s, and the limit is %s",
                            lh_format_size((int64_t)body->bytes.len).text,
                            lh_format_size(SEGMENT_MOST_BODY_BYTES).text);
    return NULL;
}

static bool has_room_for(const struct segment *segment, struct lh_bytes delta)
{
    return segment->delta_count < SEGMENT_MOST_DELTAS && delta.len <= SEGMENT_MOST_BODY_BYTES &&
           segment->delta_bytes + delta.len <= SEGMENT_MOST_WEIGHT * segment->keyframe_bytes;
}

struct lh_error *segment_prepare(const struct segment *segment, struct lh_arena *arena,
                                 const struct compact_snapshot *snapshot, struct segment_step *step)
{
    const struct compact_snapshot *base = segment->latest;
    *step = (struct segment_step){.snapshot = snapshot};
    step->is_keyframe = !base || segment->is_broken || segment->is_closed ||
                        base->heading.cohort_seconds > snapshot->heading.cohort_seconds;
    if (step->is_keyframe)
        return encode_keyframe(arena, snapshot, &step->body);
    LH_TRY(compact_snapshot_encode(base, snapshot, arena, &step->body));
    if (has_room_for(segment, step->body.bytes))
        return NULL;
    struct compact_body keyframe;
    LH_TRY(encode_keyframe(arena, snapshot, &keyframe));
    step->body.bytes = keyframe.bytes;
    step->is_keyframe = true;
    return NULL;
}

static void begin(struct segment *segment, struct lh_bytes keyframe)
{
    *segment = (struct segment){
        .latest = segment->latest, .keyframe_bytes = keyframe.len, .is_closed = segment->is_closed};
}

static struct lh_error *keep(struct segment *segment, const struct compact_snapshot *snapshot)
{
    struct compact_snapshot *copy = segment->latest ? segment->latest : calloc(1, sizeof *copy);
    LH_TRY_ALLOC(copy);
    struct lh_error *err = compact_snapshot_copy(snapshot, copy);
    if (err && !segment->latest)
        free(copy);
    else
        segment->latest = copy;
    return err;
}

struct lh_error *segment_commit(struct segment *segment, const struct segment_step *step)
{
    LH_TRY(keep(segment, step->snapshot));
    segment->delta_count++;
    segment->delta_bytes += step->body.bytes.len;
    if (step->is_keyframe)
        begin(segment, step->body.bytes);
    segment->is_closed = false;
    return NULL;
}

struct lh_error *segment_restart(struct segment *segment, struct lh_arena *arena,
                                 struct lh_bytes *body)
{
    struct compact_body keyframe = {0};
    segment->is_broken = true;
    if (segment->latest)
        LH_TRY(encode_keyframe(arena, segment->latest, &keyframe));
    *body = keyframe.bytes;
    begin(segment, *body);
    return NULL;
}
