#include "server/analysis/grouping.h"

#include "base/hash.h"
#include "proto/size_class.h"

static bool sounds_like_an_allocator(const struct lh_frame *frame)
{
    return frame->function && strcasestr(frame->function, "alloc");
}

struct group group_of_path(Lh__Grouping by, const struct call_path *path,
                           const struct callers *callers)
{
    uint32_t blame = blame_frame(path, callers, NULL);
    struct group group = {.by = by, .path = path, .frame = blame};
    if (by != LH__GROUPING__MODULE)
        return group;
    // Any library's entry point has many callers, and yet the memory is the library's.
    group.frame = path->own.first;
    while (group.frame < blame && sounds_like_an_allocator(&path->stack->frames[group.frame]))
        group.frame++;
    while (group.frame < blame && frame_is_plumbing(&path->stack->frames[group.frame]))
        group.frame++;
    return group;
}

static const struct lh_frame *frame_of(const struct group *group)
{
    return group->path->stack->depth ? &group->path->stack->frames[group->frame] : NULL;
}

/// libshelf.so.1.2 and libshelf.so.1.3 are one module.
static uint64_t module_key(const char *module)
{
    const char *release = strstr(module, ".so.");
    size_t len = release ? (size_t)(release - module) + strlen(".so") : strlen(module);
    return lh_hash_bytes(1, (struct lh_bytes){(const uint8_t *)module, len});
}

uint64_t group_key(const struct group *group)
{
    const struct lh_frame *frame = frame_of(group);
    switch (group->by) {
    case LH__GROUPING__FUNCTION:
        return frame ? frame_function_key(frame) : 0;
    case LH__GROUPING__MODULE:
        return frame && frame->module ? module_key(frame->module) : 0;
    case LH__GROUPING__SIZE:
        return group->size_class;
    default:
        return (uintptr_t)group->path;
    }
}

static struct lh_error *describe_size(struct lh_arena *arena, unsigned size_class,
                                      struct group_label *label)
{
    if (size_class == LH_SIZE_UNKNOWN)
        return NULL;
    LH_TRY_ALLOC(label->name = lh_arena_strdup(arena, lh_size_class_name(size_class)));
    LH_TRY_ALLOC(label->block_sizes = lh_pb_new(arena, &lh__block_sizes__descriptor));
    label->block_sizes->from_bytes = lh_size_class_from_bytes(size_class);
    if (size_class + 1 < LH_SIZE_CLASS_COUNT)
        LH_PB_SET(label->block_sizes, below_bytes, lh_size_class_from_bytes(size_class + 1));
    return NULL;
}

static struct lh_error *describe_frame(struct lh_arena *arena, const struct group *group,
                                       struct group_label *label)
{
    const struct lh_frame *frame = frame_of(group);
    bool is_module = group->by == LH__GROUPING__MODULE;
    if (!frame || (is_module && !frame->module))
        return NULL;
    struct lh_frame shown = is_module ? (struct lh_frame){.module = frame->module} : *frame;
    LH_TRY(frames_export(arena, &(struct lh_stack){.frames = &shown, .depth = 1}, &label->frames,
                         &label->frame_count));
    label->name = is_module ? label->frames[0]->module : label->frames[0]->function;
    return NULL;
}

struct lh_error *group_describe(struct lh_arena *arena, const struct group *group,
                                struct group_label *label)
{
    *label = (struct group_label){0};
    if (group->by == LH__GROUPING__SIZE)
        return describe_size(arena, group->size_class, label);
    if (group->by == LH__GROUPING__FUNCTION || group->by == LH__GROUPING__MODULE)
        return describe_frame(arena, group, label);
    label->blame = group->frame;
    label->is_cut = group->path->stack->truncated;
    return frames_export(arena, group->path->stack, &label->frames, &label->frame_count);
}
