#include "server/formats/export/flame_tree.h"

#include "base/hash.h"
#include "base/text.h"
#include "server/formats/export/flame_layout.h"
#include "server/formats/export/writer.h"

enum { FEWEST_BOXES = 200, MOST_BOXES = 100000, MOST_ROWS = 512, MOST_PLACE_BYTES = 256 };

struct planting {
    struct lh_arena *arena;
    Lh__FlameReply *reply;
    struct lh_arena scratch;
    struct lh_buffer name;
    struct lh_map name_numbers; // from 1
};

static void planting_deinit(struct planting *planting)
{
    lh_map_deinit(&planting->name_numbers);
    lh_buffer_deinit(&planting->name);
    lh_arena_deinit(&planting->scratch);
}

struct lh_error *flame_tree_check(const Lh__FlameQuery *query)
{
    if (query->most_boxes < FEWEST_BOXES || query->most_boxes > MOST_BOXES)
        return lh_error_new(LH_USAGE, "most_boxes must be from %d to %d, not %u", FEWEST_BOXES,
                            MOST_BOXES, query->most_boxes);
    return NULL;
}

/// Valid until the next call.
static const char *name_of(struct planting *planting, const struct lh_frame *frame)
{
    planting->name.len = 0;
    return append_frame_name(&planting->name, frame);
}

static bool is_on_path(struct planting *planting, const struct lh_stack *stack,
                       const Lh__FlameQuery *query)
{
    for (size_t i = 0; i < query->n_path; i++) {
        const struct lh_frame *frame = flame_frame_in_row(stack, (uint32_t)i + 1);
        if (!frame || !lh_text_equal(name_of(planting, frame), query->path[i]))
            return false;
    }
    return true;
}

static struct lh_error *keep_path(struct planting *planting, const struct lh_weighing *all,
                                  const Lh__FlameQuery *query, struct lh_weighing *kept)
{
    LH_TRY_ALLOC(LH_RESERVE(&planting->scratch, &kept->stacks, all->stacks.count));
    for (size_t i = 0; i < all->stacks.count; i++)
        if (is_on_path(planting, all->stacks.items[i].stack, query))
            kept->stacks.items[kept->stacks.count++] = all->stacks.items[i];
    LH_TRY_ALLOC(kept->stacks.count || !all->stacks.count ||
                 LH_PB_SAY(planting->arena, planting->reply, notes,
                           "No stack begins with that path any more."));
    return NULL;
}

static struct lh_error *number_name(struct planting *planting, const struct flame_box *box,
                                    uint32_t *number)
{
    const struct lh_frame *frame = box->frame;
    const char *name = frame ? name_of(planting, frame) : box->row ? "[narrow]" : "all";
    const char *place = !frame ? NULL : frame->file ? frame->file : frame->module;
    struct lh_map_entry *entry =
        lh_map_insert(&planting->name_numbers, lh_hash_text(lh_hash_text(0, name), place));
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        struct lh_arena *arena = planting->arena;
        char *copy = lh_text_clean_copy(arena, place ? place : "", MOST_PLACE_BYTES);
        LH_TRY_ALLOC(copy && LH_PB_ADD(arena, planting->reply, places, copy) &&
                     LH_PB_SAY(arena, planting->reply, names, "%s", name));
        entry->number = planting->reply->n_names;
    }
    *number = (uint32_t)entry->number - 1;
    return NULL;
}

static struct lh_error *add_boxes(struct planting *planting, const struct flame_layout *layout)
{
    struct lh_arena *arena = planting->arena;
    Lh__FlameReply *reply = planting->reply;
    int32_t last_in_row[MOST_ROWS] = {0};
    for (size_t i = 0; i < layout->boxes.count; i++) {
        const struct flame_box *box = &layout->boxes.items[i];
        uint32_t name;
        LH_TRY(number_name(planting, box, &name));
        last_in_row[box->row] = (int32_t)i;
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, parent, box->row ? last_in_row[box->row - 1] : -1) &&
                     LH_PB_ADD(arena, reply, name, name) &&
                     LH_PB_ADD(arena, reply, bytes, box->width_bytes));
        if (reply->diff)
            LH_TRY_ALLOC(LH_PB_ADD(arena, reply, before_bytes, box->sum.before.bytes) &&
                         LH_PB_ADD(arena, reply, after_bytes, box->sum.after.bytes) &&
                         LH_PB_ADD(arena, reply, rise_bytes, box->sure_rise_bytes));
    }
    reply->truncated = layout->has_narrow_boxes || layout->is_too_deep;
    reply->least_bytes = (int64_t)(layout->least_width / FLAME_COLUMNS * (double)reply->bytes[0]);
    return lh_buffer_error(&planting->name);
}

static struct lh_error *describe(struct lh_arena *arena, const struct lh_weighing *weighing,
                                 Lh__FlameReply *reply)
{
    reply->subject = (char *)weighing->subject;
    reply->kind = weighing->kind;
    reply->diff = weighing->is_diff;
    if (weighing->is_diff && weighing->before_unix_ms)
        LH_PB_SET(reply, before_time_unix_ms, weighing->before_unix_ms);
    if (weighing->after_unix_ms)
        LH_PB_SET(reply, after_time_unix_ms, weighing->after_unix_ms);
    if (weighing->sample_bytes)
        LH_PB_SET(reply, sample_bytes, weighing->sample_bytes);
    for (size_t i = 0; i < weighing->n_notes; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, notes, weighing->notes[i]));
    return NULL;
}

struct lh_error *flame_tree(struct lh_arena *arena, const struct lh_weighing *weighing,
                            const Lh__FlameQuery *query, Lh__FlameReply **reply)
{
    static const Lh__FlameQuery defaults = LH__FLAME_QUERY__INIT;
    query = query ? query : &defaults;
    LH_TRY(flame_tree_check(query));
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__flame_reply__descriptor));
    LH_TRY(describe(arena, weighing, *reply));
    LH_AUTO(planting_deinit) struct planting planting = {.arena = arena, .reply = *reply};
    struct lh_weighing kept = {0};
    LH_TRY(keep_path(&planting, weighing, query, &kept));
    (*reply)->stacks = (int64_t)kept.stacks.count;
    if (!kept.stacks.count)
        return lh_buffer_error(&planting.name);
    // One deep stack must not use up the boxes.
    struct flame_bounds bounds = {query->most_boxes, LH_MIN(query->most_boxes / 2, MOST_ROWS), 0};
    struct flame_layout layout;
    LH_TRY(flame_lay_out_within(&planting.scratch, &kept, bounds, &layout));
    return add_boxes(&planting, &layout);
}
