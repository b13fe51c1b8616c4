#include "agent/type_rows.h"

#include "base/text.h"
#include "proto/size_class.h"

struct type_name {
    struct lh_generated name;
    struct lh_address frame;
};

void type_names_deinit(struct type_names *names)
{
    lh_arena_deinit(&names->arena);
    lh_map_deinit(&names->by_stack);
}

static struct lh_raw_stack stack_of(const struct lh_address *frame)
{
    return (struct lh_raw_stack){frame, .depth = 1, .is_type = true};
}

bool type_names_find(const struct type_names *names, uint64_t id, struct lh_raw_stack *stack)
{
    const struct type_name *type = lh_map_get(&names->by_stack, id);
    if (type)
        *stack = stack_of(&type->frame);
    return type != NULL;
}

static struct lh_error *keep_name(struct type_names *names, const char *name, uint64_t *id)
{
    struct lh_address frame = {.generated = &(struct lh_generated){.name = name}};
    struct lh_raw_stack stack = stack_of(&frame);
    *id = lh_raw_stack_id(&stack);
    if (lh_map_find(&names->by_stack, *id))
        return NULL;
    struct type_name *type = LH_NEW(&names->arena, struct type_name, 1);
    LH_TRY_ALLOC(type && (type->name.name = lh_arena_strdup(&names->arena, name)) &&
                 lh_map_put(&names->by_stack, *id, type));
    type->frame.generated = &type->name;
    return NULL;
}

/// The table comes from a child that has read a process's bytes.
static bool is_sound(const Lh__TypeTable *table)
{
    size_t count = table->n_types;
    if (count > LH_MAX_ROWS || table->n_size_classes != count || table->n_bytes != count ||
        table->n_objects != count)
        return false;
    uint64_t room = LH_MAX_QUANTITY;
    for (size_t i = 0; i < count; room -= table->bytes[i++])
        if (table->types[i] >= table->n_names || !*table->names[table->types[i]] ||
            table->size_classes[i] >= LH_SIZE_CLASS_COUNT || table->bytes[i] > room ||
            !table->objects[i] || table->objects[i] > table->bytes[i])
            return false;
    return true;
}

struct lh_error *type_rows_add(const Lh__TypeTable *table, struct type_names *names,
                               struct compact_snapshot *snapshot)
{
    if (!is_sound(table))
        return lh_error_new(LH_MALFORMED, "its table of types is damaged or too large");
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    size_t count = table->n_types;
    struct lh_row *rows = LH_NEW(&scratch, struct lh_row, count);
    LH_TRY_ALLOC(rows);
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct lh_row){.kind = LH__KIND__MANAGED,
                                  .size_class = (uint8_t)table->size_classes[i],
                                  .live_bytes = (int64_t)table->bytes[i],
                                  .live_count = (int64_t)table->objects[i]};
        char *name = lh_text_clean_copy(&scratch, table->names[table->types[i]], LH_MAX_TYPE_BYTES);
        LH_TRY_ALLOC(name);
        LH_TRY(keep_name(names, name, &rows[i].stack));
    }
    LH_TRY(lh_rows_normalize(&scratch, rows, &count));
    snapshot->heading.sample_bytes = 1;
    for (size_t i = 0; i < count; i++) {
        struct compact_row row = {rows[i].stack, rows[i].kind, rows[i].size_class,
                                  .live_count = rows[i].live_count};
        compact_row_add(&row, COMPACT_REST,
                        (struct lh_cohort){rows[i].live_bytes, rows[i].live_count});
        LH_TRY_ALLOC(compact_snapshot_append(snapshot, &row));
    }
    return NULL;
}
