#include "agent/graph/holdings.h"

typedef LH_VECTOR(uint32_t *) fields;

/// Every field that has a number.
struct mentions {
    struct lh_arena arena;
    fields labels, roots, groups;
    bool failed;
};

static void mentions_deinit(struct mentions *mentions)
{
    lh_arena_deinit(&mentions->arena);
}

static void note(struct mentions *mentions, fields *list, uint32_t *field)
{
    mentions->failed |= !LH_PUSH(&mentions->arena, list, field);
}

static void note_steps(struct mentions *mentions, Lh__Holdings__Step **steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        note(mentions, &mentions->labels, &steps[i]->label);
        if (steps[i]->has_group)
            note(mentions, &mentions->groups, &steps[i]->group);
    }
}

static void note_spans(struct mentions *mentions, Lh__Holdings__Span **spans, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        note(mentions, &mentions->roots, &spans[i]->first_root);
        note(mentions, &mentions->roots, &spans[i]->last_root);
        note_steps(mentions, spans[i]->path, spans[i]->n_path);
    }
}

static void note_all(struct mentions *mentions, Lh__Holdings *holdings)
{
    for (size_t i = 0; i < holdings->n_groups; i++) {
        Lh__Holdings__Group *group = holdings->groups[i];
        note(mentions, &mentions->groups, &group->group);
        note(mentions, &mentions->labels, &group->label);
        note_steps(mentions, &group->owner, group->owner ? 1 : 0);
        note_spans(mentions, group->held_by, group->n_held_by);
    }
    for (size_t i = 0; i < holdings->n_cycles; i++)
        note_steps(mentions, holdings->cycles[i]->members, holdings->cycles[i]->n_members);
    note_spans(mentions, holdings->held, holdings->n_held);
    note_spans(mentions, holdings->retained, holdings->n_retained);
    for (size_t i = 0; i < holdings->n_retainers; i++)
        note_spans(mentions, &holdings->retainers[i]->span, 1);
}

static int by_number(const void *a, const void *b)
{
    return LH_COMPARE(**(uint32_t *const *)a, **(uint32_t *const *)b);
}

static struct lh_error *renumber(fields *list, holdings_number_fn *new_number, void *context)
{
    lh_sort(list->items, list->count, sizeof *list->items, by_number);
    for (size_t i = 0; i < list->count;) {
        uint32_t number = *list->items[i], renumbered;
        LH_TRY(new_number(context, number, &renumbered));
        for (; i < list->count && *list->items[i] == number; i++)
            *list->items[i] = renumbered;
    }
    return NULL;
}

struct lh_error *holdings_renumber(Lh__Holdings *holdings, struct holdings_numbering numbering)
{
    LH_AUTO(mentions_deinit) struct mentions mentions = {0};
    note_all(&mentions, holdings);
    if (mentions.failed)
        return lh_error_no_memory();
    LH_TRY(renumber(&mentions.labels, numbering.label, numbering.context));
    LH_TRY(renumber(&mentions.roots, numbering.root, numbering.context));
    return renumber(&mentions.groups, numbering.group, numbering.context);
}
