#include "server/store/stacks.h"

#include "base/hash.h"
#include "proto/frames.h"
#include "proto/rows.h"
#include "server/store/database/database.h"
#include "server/store/file_stacks.h"
#include "server/store/modules.h"
#include "server/store/stack_use.h"

/// `module_rows[n]` is the stored id of what the stack calls module n.
static struct lh_error *add_stack(struct transaction *tx, uint64_t id, Lh__Stack stack,
                                  const uint32_t *module_rows, int64_t now_unix_ms)
{
    LH_TRY(transaction_lock_common(tx));
    uint32_t modules[LH_MAX_DEPTH];
    for (size_t i = 0; i < stack.n_modules; i++) {
        modules[i] = module_rows[stack.modules[i]];
        if (modules[i])
            LH_TRY(database_run(tx->database,
                                "INSERT INTO location VALUES ($1, $2, NULL) ON CONFLICT DO NOTHING",
                                SQL_VALUES(sql_number(modules[i]), sql_bits(stack.offsets[i]))));
    }
    stack.modules = modules;
    stack.base.n_unknown_fields = 0;
    for (size_t i = 0; i < stack.n_generated; i++)
        stack.generated[i]->base.n_unknown_fields = 0;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body;
    LH_TRY(lh_pb_pack(&arena, &stack.base, &body));
    return database_run(tx->database,
                        "INSERT INTO stack (id, body, used_ms) VALUES ($1, $2, $3)"
                        "  ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_bits(id), sql_blob(body), sql_number(now_unix_ms)));
}

struct lh_error *store_add_stacks(struct transaction *tx, const char *node,
                                  const Lh__StackTable *table, const struct lh_raw_stack *stacks,
                                  int64_t now_unix_ms, struct lh_map *known)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint32_t *module_rows = LH_NEW(&arena, uint32_t, 1 + table->n_modules);
    LH_TRY_ALLOC(module_rows);
    for (size_t i = 0; i < table->n_modules; i++) {
        int64_t module = 0;
        LH_TRY(store_put_module(tx, node, table->modules[i], now_unix_ms, &module));
        LH_TRY(store_use_module(tx, module, now_unix_ms));
        module_rows[1 + i] = (uint32_t)module;
    }
    uint64_t *ids = LH_NEW(&arena, uint64_t, 1 + table->n_stacks);
    LH_TRY_ALLOC(ids);
    for (size_t i = 0; i < table->n_stacks; i++)
        ids[i] = lh_raw_stack_id(&stacks[i]);
    for (size_t i = 0; i < table->n_stacks; i++) {
        LH_TRY(store_expect_stacks(tx, ids, table->n_stacks, i, known));
        uint64_t id = ids[i];
        if (lh_map_find(known, id))
            continue;
        LH_TRY_ALLOC(lh_map_insert(known, id));
        bool is_stored;
        LH_TRY(store_use_stack(tx, id, now_unix_ms, &is_stored));
        if (!is_stored)
            LH_TRY(add_stack(tx, id, *table->stacks[i], module_rows, now_unix_ms));
    }
    return NULL;
}

/// Stacks share most of their addresses, so each address is read once.
struct loading {
    struct transaction *tx;
    struct lh_arena *arena;
    struct lh_map frames_at; // a hash of (module, offset) to a struct lh_stack
    const char *unnamed_module;
    struct file_stack_reader files;
};

static void loading_deinit(struct loading *loading)
{
    lh_map_deinit(&loading->frames_at);
    lh_map_deinit(&loading->files.texts);
}

static const char select_address[] = "SELECT name, module_id, body FROM location JOIN module"
                                     "  ON id = module WHERE module = $1 AND address = $2";

static uint64_t address_key(uint32_t module, uint64_t offset)
{
    return lh_hash_add(lh_hash_mix(module), offset);
}

static struct lh_error *read_address(struct loading *loading, uint32_t module, uint64_t offset,
                                     struct lh_stack *expanded)
{
    struct lh_frame unnamed = {.offset = offset, .has_offset = module != 0};
    const Lh__Location *location = &(Lh__Location)LH__LOCATION__INIT;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(loading->tx->database, select_address,
                                      SQL_VALUES(sql_number(module), sql_bits(offset)));
    if (rows_next(&rows)) {
        unnamed.module = rows_text(&rows, loading->arena);
        unnamed.module_id = rows_text(&rows, loading->arena);
        if (rows_has_value(&rows))
            LH_TRY(lh_pb_unpack(loading->arena, &lh__location__descriptor, rows_blob(&rows),
                                &location));
        else
            loading->unnamed_module = unnamed.module;
    }
    LH_TRY(rows_finish(&rows));
    return lh_frames_of_location(loading->arena, unnamed, location, expanded);
}

static struct lh_error *frames_at(void *context, uint32_t module, uint64_t offset,
                                  const struct lh_stack **expanded)
{
    struct loading *loading = context;
    uint64_t key = address_key(module, offset);
    *expanded = lh_map_get(&loading->frames_at, key);
    if (*expanded)
        return NULL;
    struct lh_stack *read = LH_NEW(loading->arena, struct lh_stack, 1);
    LH_TRY_ALLOC(read && lh_map_put(&loading->frames_at, key, read));
    *expanded = read;
    return read_address(loading, module, offset, read);
}

static struct lh_error *name_stack(struct loading *loading, const Lh__Stack *raw,
                                   struct lh_stack *named)
{
    if (raw->n_modules != raw->n_offsets || raw->n_modules > LH_MAX_DEPTH)
        return lh_error_new(LH_MALFORMED, "a stored stack is damaged");
    return lh_frames_of_stack(loading->arena, raw, frames_at, loading, named);
}

static const char select_stack[] = "SELECT body, file_frames FROM stack WHERE id = $1";

/// Leaves `*raw` alone if the stack is not stored, and `*file_frames` unless it was imported.
static struct lh_error *read_stack(struct transaction *tx, struct lh_arena *arena, uint64_t id,
                                   Lh__Stack **raw, struct lh_bytes *file_frames)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database, select_stack, SQL_VALUES(sql_bits(id)));
    if (!rows_next(&rows))
        return rows_finish(&rows);
    LH_TRY(lh_pb_unpack(arena, &lh__stack__descriptor, rows_blob(&rows), raw));
    if (rows_has_value(&rows)) {
        *file_frames = rows_blob(&rows);
        LH_TRY_ALLOC(file_frames->data = lh_arena_copy(arena, file_frames->data, file_frames->len));
    }
    return rows_finish(&rows);
}

static struct lh_error *expect_addresses(struct loading *loading, const Lh__Stack *raw)
{
    for (size_t i = 0; raw && i < LH_MIN(raw->n_modules, raw->n_offsets); i++)
        if (raw->modules[i] &&
            !lh_map_find(&loading->frames_at, address_key(raw->modules[i], raw->offsets[i])))
            LH_TRY(database_read_ahead(
                loading->tx->database, select_address,
                SQL_VALUES(sql_number(raw->modules[i]), sql_bits(raw->offsets[i]))));
    return NULL;
}

enum { STACKS_AT_ONCE = 128, RECENT_IDS = 1 << 15 };

static struct lh_error *load_some(struct loading *loading, const uint64_t *ids, size_t count,
                                  struct lh_map *stacks)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__Stack *raws[STACKS_AT_ONCE] = {0};
    struct lh_bytes file_frames[STACKS_AT_ONCE] = {0};
    for (size_t i = 0; i < count; i++)
        LH_TRY(
            database_read_ahead(loading->tx->database, select_stack, SQL_VALUES(sql_bits(ids[i]))));
    for (size_t i = 0; i < count; i++)
        LH_TRY(read_stack(loading->tx, &scratch, ids[i], &raws[i], &file_frames[i]));
    for (size_t i = 0; i < count && store_is_shared(loading->tx->store); i++)
        LH_TRY(expect_addresses(loading, raws[i]));
    for (size_t i = 0; i < count; i++) {
        if (!raws[i])
            continue;
        struct lh_stack *named = LH_NEW(loading->arena, struct lh_stack, 1);
        LH_TRY_ALLOC(named && lh_map_put(stacks, ids[i], named));
        LH_TRY(file_frames[i].len ? file_stack_read(&loading->files, raws[i], file_frames[i], named)
                                  : name_stack(loading, raws[i], named));
    }
    return NULL;
}

static struct lh_error *load_stacks_of(struct loading *loading, const struct lh_snapshot *snapshot,
                                       uint64_t *recent_ids, struct lh_map *stacks)
{
    uint64_t ids[STACKS_AT_ONCE];
    size_t count = 0;
    LH_EACH_ROW (at, snapshot) {
        uint64_t *recent = &recent_ids[at.row.stack % RECENT_IDS];
        if (*recent == at.row.stack && *recent)
            continue;
        *recent = at.row.stack;
        if (lh_map_find(stacks, at.row.stack))
            continue;
        LH_TRY_ALLOC(lh_map_put(stacks, ids[count++] = at.row.stack, NULL));
        if (count == STACKS_AT_ONCE) {
            LH_TRY(load_some(loading, ids, count, stacks));
            count = 0;
        }
    }
    return load_some(loading, ids, count, stacks);
}

struct lh_error *store_load_stacks(struct transaction *tx, struct lh_fleet *fleet,
                                   const char **unnamed_module)
{
    LH_AUTO(loading_deinit) struct loading loading = {.tx = tx, .arena = &fleet->arena};
    loading.files = (struct file_stack_reader){
        .arena = &fleet->arena, .frames_at = frames_at, .context = &loading};
    lh_map_deinit(&fleet->stacks);
    // Nearly every row's stack has been met before, and ids are hashes: this spares the map.
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    uint64_t *recent_ids = LH_NEW(&scratch, uint64_t, RECENT_IDS);
    LH_TRY_ALLOC(recent_ids);
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *history = &fleet->processes.items[i];
        for (size_t j = 0; j < history->snapshots.count; j++)
            LH_TRY(
                load_stacks_of(&loading, &history->snapshots.items[j], recent_ids, &fleet->stacks));
    }
    *unnamed_module = loading.unnamed_module;
    return NULL;
}
