#include "proto/import_names.h"

#include "base/text.h"

static bool has_key_of(const struct lh_history *process, const char *label)
{
    for (size_t i = 0; i < process->label_count; i++)
        if (strncmp(process->labels[i], label, strcspn(label, "=") + 1) == 0)
            return true;
    return false;
}

static struct lh_error *add_labels(struct lh_arena *arena, lh_texts given,
                                   struct lh_history *process)
{
    lh_texts all = {0};
    for (size_t i = 0; i < process->label_count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &all, process->labels[i]));
    for (size_t i = 0; i < given.count; i++)
        LH_TRY_ALLOC(has_key_of(process, given.items[i]) || LH_PUSH(arena, &all, given.items[i]));
    process->labels = all.items;
    process->label_count = all.count;
    return NULL;
}

static bool is_overruled(const char *option, const char *used)
{
    return option && !lh_text_equal(option, used);
}

static struct lh_error *fill_in(struct lh_fleet *fleet, const struct lh_import_names *names,
                                struct lh_arena *arena, lh_texts *notes)
{
    bool lacks_service = false, has_other_names = false;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_history *process = &fleet->processes.items[i];
        process->service = process->service ? process->service : names->service;
        process->node = process->node ? process->node : names->node;
        process->version = process->version ? process->version : names->version;
        LH_TRY(add_labels(&fleet->arena, names->labels, process));
        lacks_service |= !process->service;
        has_other_names |= is_overruled(names->service, process->service) ||
                           is_overruled(names->node, process->node);
    }
    for (size_t i = 0; i < fleet->nodes.count; i++)
        if (!fleet->nodes.items[i].name)
            fleet->nodes.items[i].name = names->node;
    if (has_other_names)
        LH_TRY_ALLOC(LH_PUSH(arena, notes,
                             "Where a file names its own service or node, that name is used."));
    if (lacks_service)
        LH_TRY_ALLOC(LH_PUSH(arena, notes,
                             "What names no service is filed under '" LH_IMPORT_UNNAMED
                             "'; --service keeps programs apart."));
    return NULL;
}

struct lh_error *lh_import_prepare(struct lh_fleet *fleet, const struct lh_import_names *names,
                                   struct lh_buffer *packed, struct lh_arena *arena,
                                   lh_texts *notes)
{
    LH_TRY(fill_in(fleet, names, arena, notes));
    size_t rounded;
    LH_TRY(lh_import_pack(fleet, names->labels.items, names->labels.count, packed, &rounded));
    LH_TRY_ALLOC(!rounded || LH_PUSH(arena, notes, "Counters were rounded to whole numbers."));
    return NULL;
}
