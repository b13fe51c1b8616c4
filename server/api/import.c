#include "server/api/import.h"

#include "base/clock.h"
#include "base/units.h"
#include "proto/import.h"
#include "server/import/storing.h"
#include "server/jobs/findings/tracking.h"
#include "server/jobs/retention/policy.h"
#include "server/store/import_pieces.h"

#define MOST_CHECKED_BYTES (640 * LH_MIB)

static struct lh_error *check_piece(const Lh__ImportPieceQuery *piece)
{
    if (piece->offset <= LH_IMPORT_MOST_BYTES &&
        piece->data.len <= LH_IMPORT_MOST_BYTES - piece->offset)
        return NULL;
    return lh_error_new(LH_MALFORMED, "a piece lies beyond the %s that one import may send",
                        lh_format_size(LH_IMPORT_MOST_BYTES).text);
}

struct lh_error *answer_import_piece(const struct asking *asking, const Lh__ImportPieceQuery *query,
                                     Lh__ImportPieceReply **reply)
{
    LH_TRY(check_piece(query));
    if (!query->data.len)
        return lh_error_new(LH_MALFORMED, "a piece of an import is empty");
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__import_piece_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(store_add_import_piece(&tx, query->upload, query->offset, lh_bytes_of_pb(query->data),
                                  lh_now_unix_ms()));
    return transaction_commit(&tx);
}

static struct lh_error *take_pieces(struct store *store, const Lh__ImportPieceQuery *last,
                                    struct lh_buffer *joined)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(store_join_import_pieces(&tx, last->upload, last->offset, joined));
    transaction_end(&tx);
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(store_drop_import_pieces(&tx, last->upload));
    return transaction_commit(&tx);
}

struct lh_error *import_join(struct store *store, const Lh__ImportPieceQuery *last,
                             struct lh_buffer *joined)
{
    LH_TRY(check_piece(last));
    if (last->offset)
        LH_TRY(take_pieces(store, last, joined));
    if (last->data.len)
        lh_buffer_append(joined, last->data.data, last->data.len);
    return lh_buffer_error(joined);
}

struct lh_error *import_blame_size(struct lh_error *err)
{
    if (!err || err->code != LH_NO_MEMORY)
        return err;
    lh_error_free(err);
    return lh_error_new(LH_LIMIT,
                        "the import does not fit in memory; import fewer files at a time");
}

static struct lh_error *read_import(struct store *store, const Lh__ImportPieceQuery *last,
                                    struct lh_arena *arena, struct checked_import *checked)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer joined = {0};
    LH_TRY(import_join(store, last, &joined));
    return import_blame_size(import_check(arena, lh_buffer_bytes(&joined), checked));
}

struct lh_error *answer_import(const struct asking *asking, const Lh__ImportQuery *query,
                               Lh__ImportReply **reply)
{
    const struct api *api = asking->api;
    LH_AUTO(turn_end) struct turn turn = {0};
    LH_TRY(turn_take(api->turns, asking->is_cancelled, &turn));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_arena_with_limit(MOST_CHECKED_BYTES);
    struct checked_import checked;
    LH_TRY(read_import(api->store, query->last, &arena, &checked));
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__import_reply__descriptor));
    struct import_order order = {api->store, &checked, RETENTION_USUAL, lh_now_unix_ms(),
                                 asking->is_cancelled};
    LH_TRY(import_store(&order, asking->arena, *reply));
    runner_wake(api->runner, NAMING_JOB);
    runner_wake(api->runner, FINDINGS_JOB);
    return NULL;
}
