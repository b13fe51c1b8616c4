#include "server/analysis/why/steps.h"

#include "base/text.h"
#include "server/analysis/why/check.h"

enum { MOST_MEMBERS = 16 };

void block_names_deinit(struct block_names *names)
{
    callers_deinit(&names->callers);
    catalog_deinit(&names->catalog);
    lh_fleet_deinit(&names->fleet);
}

/// The catalog takes the rows of a snapshot. Those of addresses, which have one frame and no
/// caller, change nothing for the others.
static struct lh_error *catalog_stacks(struct block_names *names)
{
    const Lh__HeapScan *scan = names->named->scan;
    size_t count = scan_stack_count(scan);
    struct lh_row *rows = LH_NEW(&names->fleet.arena, struct lh_row, count);
    LH_TRY_ALLOC(rows);
    for (size_t i = 0; i < count; i++) {
        rows[i].stack = i;
        LH_TRY_ALLOC(lh_map_put(&names->fleet.stacks, i, (void *)&names->named->stacks[i]));
    }
    for (size_t i = 0; i < scan->holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = scan->holdings->groups[i];
        rows[group->group].live_bytes = (int64_t)group->live_bytes;
    }
    names->snapshot = (struct lh_snapshot){.rows = rows, .row_count = count};
    LH_TRY(catalog_add(&names->catalog, &names->fleet, &names->snapshot));
    return catalog_finish(&names->catalog);
}

size_t block_names_path_of(const struct block_names *names, uint32_t stack)
{
    return catalog_paths_of(&names->catalog, &names->snapshot)[stack];
}

static const struct call_path *path_of(const struct block_names *names, uint32_t stack)
{
    return &names->catalog.paths.items[block_names_path_of(names, stack)];
}

struct lh_error *block_names_init(struct block_names *names)
{
    const struct named_scan *named = names->named;
    const Lh__HeapScan *scan = named->scan;
    LH_TRY(catalog_stacks(names));
    LH_TRY(callers_add_all(&names->callers, &names->catalog));
    names->shown = LH_NEW(&names->fleet.arena, struct shown_path, names->catalog.paths.count);
    names->types = LH_NEW(&names->fleet.arena, struct block_type, scan->n_labels);
    LH_TRY_ALLOC(names->shown && names->types);
    for (size_t i = 0; i < scan->n_labels; i++) {
        const Lh__BlockLabel *label = scan->labels[i];
        if (label->type)
            LH_TRY_ALLOC(names->types[i].name =
                             lh_arena_strdup(names->arena, named->stacks[i].frames->function));
        else if (label->has_vtable && named->stacks[label->vtable].depth)
            LH_TRY(block_type_of(names->arena, named->stacks[label->vtable].frames->function,
                                 &names->types[i]));
    }
    return NULL;
}

/// The nearest caller with a name. Code that only calls back into the blamed module, as an event
/// loop does, says nothing of the blocks. Nor does the runtime.
static uint32_t named_stand_in(const struct call_path *path, uint32_t blame)
{
    const struct lh_frame *frames = path->stack->frames;
    uint32_t outermost = blame;
    for (uint32_t i = blame; i < path->stack->depth; i++)
        if (lh_text_equal(frames[i].module, frames[blame].module))
            outermost = i;
    for (uint32_t i = blame; i < path->own.end; i++)
        if (frames[i].function && ((i > outermost && !frame_is_plumbing(&frames[i])) ||
                                   lh_text_equal(frames[i].module, frames[blame].module)))
            return i;
    return blame;
}

struct lh_error *block_names_stack(struct block_names *names, uint32_t stack,
                                   const struct shown_path **shown)
{
    struct shown_path *made = &names->shown[block_names_path_of(names, stack)];
    *shown = made;
    if (made->frames)
        return NULL;
    const struct call_path *path = path_of(names, stack);
    made->blame = blame_frame(path, &names->callers, NULL);
    made->named_blame = named_stand_in(path, made->blame);
    made->is_cut = path->stack->truncated;
    return frames_export(names->arena, path->stack, &made->frames, &made->frame_count);
}

/// With no frames if it is not known.
static struct lh_error *stack_of_step(struct block_names *names, const Lh__Holdings__Step *step,
                                      const struct shown_path **shown)
{
    static const struct shown_path unknown;
    const Lh__BlockLabel *label = names->named->scan->labels[step->label];
    *shown = &unknown;
    if (label->type || (!label->has_stack && !step->has_group))
        return NULL;
    return block_names_stack(names, label->has_stack ? label->stack : step->group, shown);
}

struct lh_error *block_names_step(struct block_names *names, const Lh__Holdings__Step *step,
                                  Lh__WhyStep **named)
{
    const Lh__BlockLabel *label = names->named->scan->labels[step->label];
    const struct shown_path *stack;
    LH_TRY(stack_of_step(names, step, &stack));
    Lh__WhyStep *made = *named = lh_pb_new(names->arena, &lh__why_step__descriptor);
    LH_TRY_ALLOC(made);
    made->type = names->types[step->label].name;
    made->shared = names->types[step->label].is_shared;
    made->frame = stack->frame_count ? stack->frames[stack->named_blame] : NULL;
    made->has_block_bytes = label->has_block_bytes;
    made->block_bytes = (int64_t)label->block_bytes;
    made->count = (int64_t)step->count;
    made->skipped_before = (int64_t)step->skipped_before;
    return NULL;
}

static bool is_same_place(const Lh__Frame *a, const Lh__Frame *b)
{
    return lh_text_equal(a->function, b->function) && lh_text_equal(a->module, b->module) &&
           (a->has_line ? a->line == b->line : lh_text_equal(a->offset, b->offset));
}

bool steps_are_alike(const Lh__WhyStep *a, const Lh__WhyStep *b)
{
    if (!lh_text_equal(a->type, b->type) || a->shared != b->shared)
        return false;
    if (a->frame && b->frame)
        return is_same_place(a->frame, b->frame);
    return a->type || a->block_bytes == b->block_bytes;
}

static void fold(Lh__WhyStep *into, const Lh__WhyStep *step)
{
    figure_add(&into->count, (uint64_t)step->count);
    into->frame = into->frame ? into->frame : step->frame;
    into->block_bytes = LH_MIN(into->block_bytes, step->block_bytes);
}

struct lh_error *block_names_path(struct block_names *names, const Lh__Holdings__Span *span,
                                  Lh__WhyStep ***path, size_t *count)
{
    Lh__WhyStep **steps = *path = LH_NEW(names->arena, Lh__WhyStep *, span->n_path);
    LH_TRY_ALLOC(steps);
    *count = 0;
    for (size_t i = 0; i < span->n_path; i++) {
        Lh__WhyStep *step;
        LH_TRY(block_names_step(names, span->path[i], &step));
        if (*count && !step->skipped_before && steps_are_alike(steps[*count - 1], step))
            fold(steps[*count - 1], step);
        else
            steps[(*count)++] = step;
    }
    return NULL;
}

static struct lh_error *add_member(struct block_names *names, const Lh__Holdings__Step *step,
                                   Lh__WhyCycle *cycle)
{
    Lh__WhyStep *blocks;
    LH_TRY(block_names_step(names, step, &blocks));
    size_t i = 0;
    while (i < cycle->n_members && !steps_are_alike(cycle->members[i]->blocks, blocks))
        i++;
    if (i == MOST_MEMBERS)
        return NULL;
    if (i < cycle->n_members) {
        fold(cycle->members[i]->blocks, blocks);
    } else {
        Lh__WhyMember *member = lh_pb_new(names->arena, &lh__why_member__descriptor);
        LH_TRY_ALLOC(member && LH_PB_ADD(names->arena, cycle, members, member));
        member->blocks = blocks;
    }
    const struct shown_path *stack;
    LH_TRY(stack_of_step(names, step, &stack));
    if (!cycle->members[i]->n_frames)
        SHOWN_PATH_PUT(cycle->members[i], stack);
    return NULL;
}

struct lh_error *block_names_cycle(struct block_names *names, const Lh__Holdings__Cycle *cycle,
                                   Lh__WhyCycle **named)
{
    Lh__WhyCycle *made = *named = lh_pb_new(names->arena, &lh__why_cycle__descriptor);
    LH_TRY_ALLOC(made);
    made->count = (int64_t)cycle->count;
    made->bytes = (int64_t)cycle->bytes;
    made->kept_bytes = (int64_t)cycle->kept_bytes;
    for (size_t i = 0; i < cycle->n_members; i++)
        LH_TRY(add_member(names, cycle->members[i], made));
    return NULL;
}
