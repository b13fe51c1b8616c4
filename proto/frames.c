#include "proto/frames.h"

struct lh_error *lh_frames_of_location(struct lh_arena *arena, struct lh_frame unnamed,
                                       const Lh__Location *location, struct lh_stack *part)
{
    size_t count = LH_MAX(location->n_functions, 1);
    struct lh_frame *frames = LH_NEW(arena, struct lh_frame, count);
    LH_TRY_ALLOC(frames);
    unnamed.function_start = location->function_start;
    frames[0] = unnamed;
    for (size_t i = 0; i < location->n_functions; i++) {
        frames[i] = unnamed;
        frames[i].function = location->functions[i]->name;
        frames[i].file = location->functions[i]->file;
        frames[i].line = location->functions[i]->line;
        frames[i].inlined = i + 1 < count;
    }
    *part = (struct lh_stack){.frames = frames, .depth = (uint32_t)count};
    return NULL;
}

static struct lh_error *generated_frame(struct lh_arena *arena, const Lh__Function *function,
                                        bool is_type, struct lh_stack *part)
{
    struct lh_frame frame = {.module = is_type ? NULL : LH_GENERATED_MODULE,
                             .line = function->line};
    LH_TRY_ALLOC(frame.function = lh_arena_strdup(arena, function->name ? function->name : ""));
    if (function->file)
        LH_TRY_ALLOC(frame.file = lh_arena_strdup(arena, function->file));
    *part = (struct lh_stack){.frames = lh_arena_copy(arena, &frame, sizeof frame), .depth = 1};
    LH_TRY_ALLOC(part->frames);
    return NULL;
}

struct lh_error *lh_frames_of_stack(struct lh_arena *arena, const Lh__Stack *raw,
                                    lh_frames_at_fn *frames_at, void *context,
                                    struct lh_stack *named)
{
    const struct lh_stack *parts[LH_MAX_DEPTH];
    struct lh_stack generated[LH_MAX_DEPTH];
    *named = (struct lh_stack){.truncated = raw->truncated};
    for (size_t i = 0; i < raw->n_modules; i++) {
        generated[i] = (struct lh_stack){0};
        parts[i] = &generated[i];
        if (!raw->modules[i] && raw->offsets[i] - 1 < raw->n_generated)
            LH_TRY(generated_frame(arena, raw->generated[raw->offsets[i] - 1], raw->is_type,
                                   &generated[i]));
        else
            LH_TRY(frames_at(context, raw->modules[i], raw->offsets[i], &parts[i]));
        named->depth += parts[i]->depth;
    }
    struct lh_frame *frames = LH_NEW(arena, struct lh_frame, named->depth);
    LH_TRY_ALLOC(frames);
    named->frames = frames;
    for (size_t i = 0; i < raw->n_modules; i++)
        for (size_t j = 0; j < parts[i]->depth; j++)
            *frames++ = parts[i]->frames[j];
    return NULL;
}
