#include "server/store/file_stacks.h"

#include "base/hash.h"
#include "base/text.h"
#include "proto/import.h"
#include "proto/module_id.h"
#include "server/store/compression.h"
#include "server/store/database/database.h"
#include "server/store/stack_use.h"

static bool awaits_name(const Lh__FileFrame *frame)
{
    return !frame->function && frame->has_offset && !frame->inlined && frame->module_id &&
           lh_module_id_is_valid(frame->module_id);
}

struct lh_error *file_stack_pack(struct lh_arena *arena, struct file_stack *stack)
{
    Lh__FileFrames frames = LH__FILE_FRAMES__INIT;
    frames.frames = stack->frames;
    frames.n_frames = stack->depth;
    struct lh_bytes plain;
    LH_TRY(lh_pb_pack(arena, &frames.base, &plain));
    return compression_pack(arena, plain, COMPRESSION_USUAL, &stack->stored);
}

struct adding {
    struct transaction *tx;
    int64_t now_unix_ms;
    struct lh_map modules; // of the frames whose addresses have been added, by their own address
};

static void adding_deinit(struct adding *adding)
{
    lh_map_deinit(&adding->modules);
}

/// What agents have said of the module stays as it is.
static struct lh_error *add_address(struct adding *adding, const Lh__FileFrame *frame,
                                    uint32_t *module_row)
{
    struct database *database = adding->tx->database;
    struct lh_map_entry *added = lh_map_insert(&adding->modules, (uintptr_t)frame);
    LH_TRY_ALLOC(added);
    if ((*module_row = (uint32_t)added->number))
        return NULL;
    const struct sql_value *values = SQL_VALUES(
        sql_text(frame->module_id), sql_text(frame->module ? frame->module : frame->module_id));
    int64_t module = 0;
    LH_TRY(
        database_number(database, "SELECT id FROM module WHERE module_id = $1", values, &module));
    if (!module)
        LH_TRY(database_number(database,
                               "INSERT INTO module (module_id, name) VALUES ($1, $2) RETURNING id",
                               values, &module));
    added->number = *module_row = (uint32_t)module;
    LH_TRY(store_use_module(adding->tx, module, adding->now_unix_ms));
    return database_run(database,
                        "INSERT INTO location VALUES ($1, $2, NULL) ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_number(module), sql_bits(frame->offset)));
}

static struct lh_error *add_stack(struct adding *adding, const struct file_stack *stack)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Stack addresses = LH__STACK__INIT;
    addresses.truncated = stack->truncated;
    for (size_t i = 0; i < stack->depth; i++) {
        if (!awaits_name(stack->frames[i]))
            continue;
        uint32_t module;
        LH_TRY(add_address(adding, stack->frames[i], &module));
        LH_TRY_ALLOC(LH_PB_ADD(&arena, &addresses, modules, module) &&
                     LH_PB_ADD(&arena, &addresses, offsets, stack->frames[i]->offset));
    }
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &addresses.base, &body));
    return database_run(adding->tx->database,
                        "INSERT INTO stack (id, body, used_ms, file_frames)"
                        "  VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_bits(stack->id), sql_blob(body),
                                   sql_number(adding->now_unix_ms), sql_blob(stack->stored)));
}

struct lh_error *store_add_file_stacks(struct transaction *tx, const struct file_stack *stacks,
                                       size_t count, int64_t now_unix_ms)
{
    LH_AUTO(adding_deinit) struct adding adding = {.tx = tx, .now_unix_ms = now_unix_ms};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint64_t *ids = LH_NEW(&arena, uint64_t, count);
    bool *are_stored = LH_NEW(&arena, bool, count);
    LH_TRY_ALLOC(ids && are_stored);
    for (size_t i = 0; i < count; i++)
        ids[i] = stacks[i].id;
    for (size_t i = 0; i < count; i++) {
        LH_TRY(store_expect_stacks(tx, ids, count, i, &(struct lh_map){0}));
        LH_TRY(store_use_stack(tx, ids[i], now_unix_ms, &are_stored[i]));
    }
    for (size_t i = 0; i < count; i++)
        if (!are_stored[i])
            LH_TRY(add_stack(&adding, &stacks[i]));
    return NULL;
}

/// False if there is no memory.
static bool keep_text(struct file_stack_reader *reader, const char **text)
{
    if (!*text)
        return true;
    struct lh_map_entry *entry = lh_map_insert(&reader->texts, lh_hash_text(0, *text));
    if (entry && !lh_text_equal(entry->pointer, *text))
        entry->pointer = lh_arena_strdup(reader->arena, *text);
    *text = entry ? entry->pointer : NULL;
    return *text != NULL;
}

struct lh_error *file_stack_read(struct file_stack_reader *reader, const Lh__Stack *addresses,
                                 struct lh_bytes stored, struct lh_stack *named)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes plain;
    Lh__FileFrames *given;
    LH_TRY(compression_unpack(&scratch, stored, &plain));
    LH_TRY(lh_pb_unpack(&scratch, &lh__file_frames__descriptor, plain, &given));
    LH_VECTOR(struct lh_frame) frames = {0};
    for (size_t i = 0, next = 0; i < given->n_frames; i++) {
        const struct lh_stack *found = NULL;
        if (awaits_name(given->frames[i]) && next < addresses->n_modules)
            LH_TRY(reader->frames_at(reader->context, addresses->modules[next++],
                                     given->frames[i]->offset, &found));
        if (found && found->frames[found->depth - 1].function) {
            for (size_t j = 0; j < found->depth; j++)
                LH_TRY_ALLOC(LH_PUSH(&scratch, &frames, found->frames[j]));
            continue;
        }
        struct lh_frame frame = lh_frame_of_file(given->frames[i]);
        if (found && !frame.function_start)
            frame.function_start = found->frames[0].function_start;
        LH_TRY_ALLOC(keep_text(reader, &frame.function) && keep_text(reader, &frame.module) &&
                     keep_text(reader, &frame.module_id) && keep_text(reader, &frame.file) &&
                     LH_PUSH(&scratch, &frames, frame));
    }
    struct lh_frame *kept = LH_NEW(reader->arena, struct lh_frame, frames.count);
    LH_TRY_ALLOC(kept);
    for (size_t i = 0; i < frames.count; i++)
        kept[i] = frames.items[i];
    *named = (struct lh_stack){kept, (uint32_t)frames.count, addresses->truncated};
    return NULL;
}
