#include "agent/heap/labels.h"

#include "base/hash.h"
#include "base/map.h"

enum { OFFSET_TO_TOP_AT = -16, MOST_LABELS = 1 << 20 };

/// Only the symbols can tell. This keeps other pointers to a module from splitting like blocks.
static bool may_be_vtable(const struct core *core, uint64_t address)
{
    const struct core_module *module = address % 8 ? NULL : core_module_at(core, address);
    const struct core_region *region = module ? core_region_at(core, address) : NULL;
    if (!region || region->is_code)
        return false;
    uint64_t first_method;
    // A core lacks pages that are as in their file, as vtables are where nothing is relocated.
    if (!core_copy(core, address, &first_method, sizeof first_method))
        return !module->is_relocatable && !region->is_writable;
    const struct core_region *code = core_region_at(core, first_method);
    return code && code->is_code && !core_word(core, address + OFFSET_TO_TOP_AT);
}

struct lh_error *labels_assign(struct lh_arena *arena, const struct core *core,
                               const struct inventory *inventory, label_list *labels,
                               uint32_t *numbers)
{
    LH_AUTO(lh_map_deinit) struct lh_map known = {0};
    uint64_t last_key = 0;
    for (size_t i = 0, next_member = 0; i < inventory->blocks.count; i++) {
        struct block block = inventory->blocks.items[i];
        struct label label = {.group = GRAPH_NONE};
        if (next_member < inventory->members.count &&
            inventory->members.items[next_member].node == i) {
            uint32_t group = inventory->members.items[next_member++].group;
            label.group = inventory->has_estimates ? GRAPH_NONE : group;
        }
        uint64_t first_word = block.bytes >= sizeof first_word ? core_word(core, block.start) : 0;
        if (first_word && labels->count < MOST_LABELS && may_be_vtable(core, first_word))
            label.vtable = first_word;
        if (!label.vtable && label.group == GRAPH_NONE)
            label.block_bytes = block_like_bytes(block);
        uint64_t key =
            lh_hash_add(lh_hash_add(lh_hash_mix(label.vtable), label.block_bytes), label.group);
        if (i && key == last_key) {
            numbers[i] = numbers[i - 1];
            continue;
        }
        struct lh_map_entry *entry = lh_map_insert(&known, last_key = key);
        LH_TRY_ALLOC(entry && (entry->number || LH_PUSH(arena, labels, label)));
        entry->number = entry->number ? entry->number : labels->count;
        numbers[i] = (uint32_t)entry->number - 1;
    }
    return NULL;
}
