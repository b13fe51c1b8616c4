#include "server/analysis/catalog.h"

#include <stdlib.h>

void catalog_deinit(struct catalog *catalog)
{
    lh_map_deinit(&catalog->stacks_by_id);
    lh_map_deinit(&catalog->numbers_by_snapshot);
    free(catalog->shortcuts);
    lh_arena_deinit(&catalog->arena);
}

static struct catalog_stack *describe(struct lh_arena *arena, const struct lh_stack *stack)
{
    struct catalog_stack *entry = LH_NEW(arena, struct catalog_stack, 1);
    uint64_t *functions = LH_NEW(arena, uint64_t, stack->depth);
    if (!entry || !functions)
        return NULL;
    struct own_frames own = frames_own(stack);
    entry->path = (struct call_path){.stack = stack, .functions = functions, .own = own};
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct lh_frame *frame = &stack->frames[i];
        functions[i] = frame_function_key(frame);
        // Start-up code with no name would tell apart builds, not stacks.
        if (frame->function || i < own.end)
            entry->names = lh_hash_add(entry->names, functions[i]);
        if (i < own.first || i >= own.end)
            continue;
        entry->build = lh_hash_text(entry->build, frame->module_id);
        entry->lines = lh_hash_add(entry->lines, frame->line ? frame->line : frame->offset);
        // Go's text profiles have no modules, and tell a line's calls apart within the function.
        if (frame->line && !frame->module)
            entry->lines = lh_hash_add(entry->lines, frame->offset);
    }
    return entry;
}

static void add_shortcut(struct catalog *catalog, uint64_t id, struct catalog_stack *stack)
{
    catalog->shortcuts[id & (catalog->shortcut_count - 1)] = (struct catalog_shortcut){id, stack};
}

static struct lh_error *add_stack(struct catalog *catalog, uint64_t id, struct catalog_stack *stack)
{
    LH_TRY_ALLOC(stack && LH_PUSH(&catalog->arena, &catalog->stacks, stack) &&
                 lh_map_put(&catalog->stacks_by_id, id, stack));
    stack->path.id = id;
    stack->number = (uint32_t)catalog->stacks.count - 1;
    size_t wanted = 4 * catalog->stacks_by_id.capacity, cursor = 0;
    if (catalog->shortcut_count == wanted) {
        add_shortcut(catalog, id, stack);
        return NULL;
    }
    free(catalog->shortcuts);
    LH_TRY_ALLOC(catalog->shortcuts = calloc(wanted, sizeof *catalog->shortcuts));
    catalog->shortcut_count = wanted;
    for (const struct lh_map_entry *known; (known = lh_map_next(&catalog->stacks_by_id, &cursor));)
        add_shortcut(catalog, known->key, known->pointer);
    return NULL;
}

struct lh_error *catalog_add(struct catalog *catalog, const struct lh_fleet *fleet,
                             const struct lh_snapshot *snapshot)
{
    struct lh_arena *arena = &catalog->arena;
    uint32_t *numbers = LH_NEW_UNSET(arena, uint32_t, snapshot->row_count);
    LH_TRY_ALLOC(
        numbers && lh_map_put(&catalog->numbers_by_snapshot, (uintptr_t)snapshot, numbers) &&
        LH_PUSH(arena, &catalog->columns, (struct catalog_column){numbers, snapshot->row_count}));
    LH_EACH_ROW (at, snapshot) {
        numbers[at.next - 1] = CATALOG_OTHER_KIND;
        if (at.row.kind != catalog->kind)
            continue;
        uint64_t id = catalog_id(fleet, &at.row);
        struct catalog_stack *entry = catalog_find(catalog, id);
        if (!entry) {
            entry = describe(arena, lh_fleet_stack(fleet, at.row.stack));
            LH_TRY(add_stack(catalog, id, entry));
        }
        entry->bytes += (double)at.row.live_bytes;
        numbers[at.next - 1] = entry->number;
    }
    return NULL;
}

static int by_names_then_lines(const void *left, const void *right)
{
    const struct catalog_stack *a = *(struct catalog_stack *const *)left;
    const struct catalog_stack *b = *(struct catalog_stack *const *)right;
    if (a->names != b->names)
        return LH_COMPARE(a->names, b->names);
    return a->lines != b->lines ? LH_COMPARE(a->lines, b->lines) : LH_COMPARE(a->build, b->build);
}

static struct lh_error *add_path(struct catalog *catalog, struct catalog_stack **same, size_t count)
{
    const struct catalog_stack *heaviest = same[0];
    for (size_t i = 0; i < count; i++) {
        same[i]->path_index = (uint32_t)catalog->paths.count;
        if (same[i]->bytes > heaviest->bytes)
            heaviest = same[i];
    }
    LH_TRY_ALLOC(LH_PUSH(&catalog->arena, &catalog->paths, heaviest->path));
    return NULL;
}

static struct lh_error *add_namesakes(struct catalog *catalog, struct catalog_stack **namesakes,
                                      size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (namesakes[i]->build != namesakes[0]->build)
            return add_path(catalog, namesakes, count);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && namesakes[to]->lines == namesakes[from]->lines)
            to++;
        LH_TRY(add_path(catalog, namesakes + from, to - from));
    }
    return NULL;
}

static struct lh_error *renumber_columns(struct catalog *catalog)
{
    uint32_t *path_of_stack = LH_NEW(&catalog->arena, uint32_t, catalog->stacks.count);
    LH_TRY_ALLOC(path_of_stack);
    for (size_t i = 0; i < catalog->stacks.count; i++)
        path_of_stack[catalog->stacks.items[i]->number] = catalog->stacks.items[i]->path_index;
    for (size_t i = 0; i < catalog->columns.count; i++) {
        struct catalog_column column = catalog->columns.items[i];
        for (size_t j = 0; j < column.count; j++)
            if (column.numbers[j] != CATALOG_OTHER_KIND)
                column.numbers[j] = path_of_stack[column.numbers[j]];
    }
    return NULL;
}

struct lh_error *catalog_finish(struct catalog *catalog)
{
    struct catalog_stack **stacks = catalog->stacks.items;
    size_t count = catalog->stacks.count;
    lh_sort(stacks, count, sizeof *stacks, by_names_then_lines);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && stacks[to]->names == stacks[from]->names)
            to++;
        LH_TRY(add_namesakes(catalog, stacks + from, to - from));
    }
    return renumber_columns(catalog);
}
