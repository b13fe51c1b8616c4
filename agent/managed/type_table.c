#include "agent/managed/type_table.h"

#include "base/hash.h"
#include "proto/size_class.h"

struct lh_error *type_list_make(struct lh_arena *arena, const struct gc_dump *dump,
                                struct type_list *list)
{
    LH_AUTO(lh_map_deinit) struct lh_map by_name = {0};
    *list = (struct type_list){.of_sort = LH_NEW(arena, uint32_t, dump->sorts.count)};
    LH_TRY_ALLOC(list->of_sort);
    for (size_t i = 0; i < dump->sorts.count; i++) {
        char *name = dump->type_names.items[dump->sorts.items[i].type];
        struct lh_map_entry *entry = lh_map_insert(&by_name, lh_hash_text(0, name));
        LH_TRY_ALLOC(entry);
        if (!entry->number) {
            LH_TRY_ALLOC(LH_PUSH(arena, &list->names, name));
            entry->number = list->names.count;
        }
        list->of_sort[i] = (uint32_t)entry->number - 1;
    }
    return NULL;
}

struct lh_error *type_table_make(struct lh_arena *arena, const struct gc_dump *dump,
                                 Lh__TypeTable **table)
{
    struct type_list list;
    LH_TRY(type_list_make(arena, dump, &list));
    size_t count = list.names.count * LH_SIZE_CLASS_COUNT;
    struct sum {
        uint64_t bytes, objects;
    } *sums = LH_NEW(arena, struct sum, count);
    Lh__TypeTable *made = *table = lh_pb_new(arena, &lh__type_table__descriptor);
    LH_TRY_ALLOC(sums && made);
    for (size_t i = 0; i < dump->sorts.count; i++) {
        struct gc_sort sort = dump->sorts.items[i];
        struct sum *sum =
            &sums[list.of_sort[i] * LH_SIZE_CLASS_COUNT + lh_size_class_of(sort.bytes)];
        sum->bytes += sort.bytes * sort.count;
        sum->objects += sort.count;
    }
    made->names = list.names.items;
    made->n_names = list.names.count;
    for (uint32_t i = 0; i < count; i++)
        if (sums[i].objects)
            LH_TRY_ALLOC(LH_PB_ADD(arena, made, types, i / LH_SIZE_CLASS_COUNT) &&
                         LH_PB_ADD(arena, made, size_classes, i % LH_SIZE_CLASS_COUNT) &&
                         LH_PB_ADD(arena, made, bytes, sums[i].bytes) &&
                         LH_PB_ADD(arena, made, objects, sums[i].objects));
    return NULL;
}
