#include "agent/graph/fold.h"

enum {
    LONGEST_PERIOD = 4,
    HEAD_STEPS = FOLD_MOST_STEPS / 2,
    TAIL_STEPS = FOLD_MOST_STEPS - HEAD_STEPS,
};

struct folding {
    struct step steps[FOLD_MOST_STEPS]; // the head, and then a ring of the latest
    uint32_t step_count;                // with those that the ring has dropped
    uint64_t dropped_blocks;
};

void step_add(struct step *step, uint32_t group, uint64_t count)
{
    step->count += count;
    if (group != GRAPH_NONE)
        vote_cast(&step->groups, group, count);
}

Lh__Holdings__Step *step_to_pb(struct lh_arena *arena, const struct step *step)
{
    Lh__Holdings__Step *message = lh_pb_new(arena, &lh__holdings__step__descriptor);
    if (!message)
        return NULL;
    message->label = step->label;
    message->count = step->count;
    if (step->groups.count)
        LH_PB_SET(message, group, (uint32_t)vote_winner(&step->groups));
    return message;
}

static struct step *step_at(struct folding *folding, uint32_t index)
{
    return &folding->steps[index < HEAD_STEPS ? index
                                              : HEAD_STEPS + (index - HEAD_STEPS) % TAIL_STEPS];
}

/// The latest step if it has this label, or else a new one.
static struct step *step_for(struct folding *folding, uint32_t label)
{
    struct step *latest = folding->step_count ? step_at(folding, folding->step_count - 1) : NULL;
    if (latest && latest->label == label)
        return latest;
    struct step *step = step_at(folding, folding->step_count++);
    folding->dropped_blocks += step->count;
    step->label = label;
    step->count = step->groups.count = 0;
    return step;
}

/// How many of `labels` are whole repeats of the first `period`; 0 unless there are two.
static uint32_t repeating_length(const uint32_t *labels, uint32_t count, uint32_t period)
{
    uint32_t end = period;
    while (end < count && labels[end] == labels[end - period])
        end++;
    return end >= 2 * period ? end - end % period : 0;
}

/// Takes the longest run that begins at `start`, and returns its length.
static uint32_t fold_run(struct folding *folding, const struct block_path *path, uint32_t start)
{
    uint32_t period = 1, length = 1;
    for (uint32_t tried = 1; tried <= LONGEST_PERIOD; tried++) {
        uint32_t found = repeating_length(path->labels + start, path->length - start, tried);
        if (found > length) {
            period = tried;
            length = found;
        }
    }
    for (uint32_t phase = 0; phase < period; phase++) {
        struct step *step = step_for(folding, path->labels[start + phase]);
        for (size_t i = phase; i < length; i += period)
            step_add(step, path->groups[start + i], 1);
    }
    return length;
}

struct lh_error *fold_path(struct lh_arena *arena, struct block_path path, Lh__Holdings__Span *span)
{
    struct folding folding = {0};
    for (uint32_t start = 0; start < path.length;)
        start += fold_run(&folding, &path, start);
    uint32_t kept = LH_MIN(folding.step_count, (uint32_t)FOLD_MOST_STEPS);
    for (uint32_t i = 0; i < kept; i++) {
        uint32_t index = i < HEAD_STEPS ? i : folding.step_count - kept + i;
        Lh__Holdings__Step *step = step_to_pb(arena, step_at(&folding, index));
        LH_TRY_ALLOC(step && LH_PB_ADD(arena, span, path, step));
        if (i == 0 && path.skipped_before)
            LH_PB_SET(step, skipped_before, path.skipped_before);
        if (i == HEAD_STEPS && folding.dropped_blocks)
            LH_PB_SET(step, skipped_before, folding.dropped_blocks);
    }
    return NULL;
}
