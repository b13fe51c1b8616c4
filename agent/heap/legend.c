#include "agent/heap/legend.h"

#include "base/text.h"
#include "proto/module_id.h"

enum { MOST_THREAD_NAME_BYTES = 64 };

struct legend {
    struct lh_arena *arena;
    struct legend_sources sources;
    Lh__HeapScan *scan;
    struct lh_stack_table_writer stacks;
    struct lh_map by_group, by_address; // 1 + the index of its stack
};

static void legend_deinit(struct legend *legend)
{
    lh_stack_table_writer_deinit(&legend->stacks);
    lh_map_deinit(&legend->by_group);
    lh_map_deinit(&legend->by_address);
}

const struct lh_module *legend_identify(void *arena, const char *path, struct lh_bytes build_id)
{
    struct lh_module_id id =
        build_id.len ? lh_module_id_of_build_id(build_id) : lh_module_id_of_path(path);
    struct lh_module module = {lh_arena_strdup(arena, id.text), lh_arena_strdup(arena, path)};
    return module.id && module.path ? lh_arena_copy(arena, &module, sizeof module) : NULL;
}

static struct lh_error *number_group(void *context, uint32_t group, uint32_t *number)
{
    struct legend *legend = context;
    struct lh_map_entry *entry = lh_map_insert(&legend->by_group, group);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_raw_stack stack;
        LH_TRY(ledger_read_stack(legend->sources.samples->ledger, &scratch,
                                 legend->sources.samples->stack_ids.items[group], &stack));
        LH_TRY(lh_stack_table_add(&legend->stacks, &stack));
        entry->number = legend->stacks.table->n_stacks;
    }
    *number = (uint32_t)entry->number - 1;
    return NULL;
}

static struct lh_error *number_address(struct legend *legend, const struct core_module *module,
                                       uint64_t address, uint32_t *number)
{
    struct lh_map_entry *entry = lh_map_insert(&legend->by_address, address);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_address frame = {.offset = address - module->bias};
        LH_TRY_ALLOC(frame.module = legend_identify(&scratch, module->path, module->build_id));
        LH_TRY(lh_stack_table_add(&legend->stacks, &(struct lh_raw_stack){&frame, .depth = 1}));
        entry->number = legend->stacks.table->n_stacks;
    }
    *number = (uint32_t)entry->number - 1;
    return NULL;
}

static struct lh_error *number_label(void *context, uint32_t old_number, uint32_t *number)
{
    struct legend *legend = context;
    struct label label = legend->sources.labels[old_number];
    *number = (uint32_t)legend->scan->n_labels;
    Lh__BlockLabel *described = lh_pb_new(legend->arena, &lh__block_label__descriptor);
    LH_TRY_ALLOC(described && LH_PB_ADD(legend->arena, legend->scan, labels, described));
    described->has_stack = label.group != GRAPH_NONE;
    described->has_vtable = label.vtable != 0;
    described->has_block_bytes = !described->has_stack && !described->has_vtable;
    described->block_bytes = label.block_bytes;
    if (described->has_stack)
        LH_TRY(number_group(legend, label.group, &described->stack));
    if (!described->has_vtable)
        return NULL;
    return number_address(legend, core_module_at(legend->sources.core, label.vtable), label.vtable,
                          &described->vtable);
}

static struct lh_error *number_root(void *context, uint32_t old_number, uint32_t *number)
{
    struct legend *legend = context;
    struct root_node root = legend->sources.roots[old_number];
    const struct root_source *source = root.source;
    *number = (uint32_t)legend->scan->n_roots;
    Lh__HeapRoot *described = lh_pb_new(legend->arena, &lh__heap_root__descriptor);
    LH_TRY_ALLOC(described && LH_PB_ADD(legend->arena, legend->scan, roots, described));
    described->kind = source->kind;
    if (source->thread)
        LH_PB_SET(described, thread, source->thread->id);
    if (source->thread && source->thread->name)
        LH_TRY_ALLOC(described->thread_name = lh_text_clean_copy(
                         legend->arena, source->thread->name, MOST_THREAD_NAME_BYTES));
    described->has_address = source->module != NULL;
    if (described->has_address)
        return number_address(legend, source->module, root.address, &described->address);
    described->has_stack =
        source->kind == LH__HEAP_ROOT__KIND__MAPPING && source->group != GRAPH_NONE;
    return described->has_stack ? number_group(legend, source->group, &described->stack) : NULL;
}

struct lh_error *legend_add(struct lh_arena *arena, struct legend_sources sources,
                            Lh__HeapScan *scan)
{
    LH_AUTO(legend_deinit)
    struct legend legend = {arena, sources, scan, .stacks.arena = arena};
    LH_TRY(holdings_renumber(scan->holdings, (struct holdings_numbering){number_label, number_group,
                                                                         number_root, &legend}));
    scan->stacks = legend.stacks.table;
    LH_TRY_ALLOC(scan->stacks || (scan->stacks = lh_pb_new(arena, &lh__stack_table__descriptor)));
    return NULL;
}
