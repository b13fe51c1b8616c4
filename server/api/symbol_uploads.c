#include "server/api/symbol_uploads.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/module_id.h"
#include "proto/symbol_file.h"
#include "server/jobs/file_keeping.h"
#include "server/store/modules.h"

enum { MAX_NAME_BYTES = 255, WAIT_MS = 5 * LH_SECOND_MS };

static struct lh_error *check_id(const char *id)
{
    if (lh_is_build_id(id) && lh_module_id_is_valid(id))
        return NULL;
    return lh_error_new(LH_USAGE, "a build-id is an even number of lower-case hex digits");
}

static void mark_as_upload(const struct asking *asking, Lh__SymbolFile *file)
{
    LH_PB_SET(file, origin, LH__SYMBOL_FILE__ORIGIN__UPLOAD);
    file->source = (char *)asking->caller->name;
    LH_PB_SET(file, added_unix_ms, lh_now_unix_ms());
    LH_PB_SET(file, kept_until_unix_ms, file->added_unix_ms + LH_UPLOAD_KEPT_DAYS * LH_DAY_MS);
}

static struct arrival arrival_of(const struct asking *asking, int64_t upload)
{
    return (struct arrival){upload, LH__SYMBOL_FILE__ORIGIN__UPLOAD, asking->caller->name};
}

struct lh_error *answer_symbols_offer(const struct asking *asking,
                                      const Lh__SymbolsOfferQuery *query,
                                      Lh__SymbolsOfferReply **reply)
{
    if (query->n_files > LH_MOST_FILES_OFFERED)
        return lh_error_new(LH_LIMIT, "an offer has at most %d files", LH_MOST_FILES_OFFERED);
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__symbols_offer_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    for (size_t i = 0; i < query->n_files; i++) {
        Lh__SymbolFile file = *query->files[i];
        LH_TRY(check_id(file.id));
        mark_as_upload(asking, &file);
        bool is_wanted;
        LH_TRY(store_wants_file(&tx, &file, &is_wanted));
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, wanted, is_wanted));
    }
    return transaction_commit(&tx);
}

struct lh_error *answer_symbols_piece(const struct asking *asking,
                                      const Lh__SymbolsPieceQuery *query,
                                      Lh__SymbolsPieceReply **reply)
{
    if (!query->data.len || query->data.len > LH_UPLOAD_PIECE_BYTES)
        return lh_error_new(LH_USAGE, "a piece has from 1 byte to %s",
                            lh_format_size(LH_UPLOAD_PIECE_BYTES).text);
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__symbols_piece_reply__descriptor));
    struct arrival arrival = arrival_of(asking, query->upload);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(store_add_file_piece(&tx, &arrival, query->offset, lh_bytes_of_pb(query->data),
                                lh_now_unix_ms()));
    (*reply)->upload = arrival.number;
    return transaction_commit(&tx);
}

static struct lh_error *check_upload(const struct asking *asking, const Lh__SymbolsAddQuery *query,
                                     const struct arrival *arrival, Lh__SymbolFile *file)
{
    LH_TRY(check_id(query->id));
    int64_t bytes;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_measure_arrival(&tx, arrival, &bytes));
    transaction_end(&tx);
    if (bytes != query->bytes)
        return lh_error_new(LH_MALFORMED, "the file's pieces do not add up to its size");
    LH_TRY_ALLOC(file->id = lh_arena_strdup(asking->arena, query->id));
    LH_TRY_ALLOC(file->name = lh_text_clean_copy(asking->arena, query->name, MAX_NAME_BYTES));
    LH_AUTO(lh_close) int fd = -1;
    LH_TRY(open_stored_file(asking->api->store, asking->api->scratch_folder, arrival->number, &fd));
    LH_TRY(vet_file(asking->arena, fd, file));
    if (file->grade > LH_GRADE_SOUND)
        return NULL;
    return lh_error_new(LH_MALFORMED, "it gives no names: %s",
                        file->limitation ? file->limitation : "it has no symbols");
}

/// With no `file`, it abandons the upload.
static struct lh_error *conclude(struct store *store, const struct arrival *arrival,
                                 const Lh__SymbolFile *file, bool *is_kept)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(file ? store_finish_arrival(&tx, arrival, file, is_kept)
                : store_abandon_arrival(&tx, arrival));
    return transaction_commit(&tx);
}

struct lh_error *answer_symbols_add(const struct asking *asking, const Lh__SymbolsAddQuery *query,
                                    Lh__AddedFile **reply)
{
    Lh__SymbolFile *file = lh_pb_new(asking->arena, &lh__symbol_file__descriptor);
    LH_TRY_ALLOC(file && (*reply = lh_pb_new(asking->arena, &lh__added_file__descriptor)));
    struct arrival arrival = arrival_of(asking, query->upload);
    bool is_kept = false;
    struct lh_error *err = check_upload(asking, query, &arrival, file);
    if (err) {
        lh_log_error(LH_LOG_WARNING, conclude(asking->api->store, &arrival, NULL, &is_kept),
                     "dropping an upload");
        return err;
    }
    mark_as_upload(asking, file);
    LH_TRY(conclude(asking->api->store, &arrival, file, &is_kept));
    runner_wake(asking->api->runner, NAMING_JOB);
    (*reply)->outcome = is_kept ? LH__ADDED_FILE__OUTCOME__ADDED : LH__ADDED_FILE__OUTCOME__PRESENT;
    (*reply)->file = file;
    return NULL;
}

static struct lh_error *count_outdated(const struct asking *asking, Lh__SymbolsWaitReply *reply)
{
    stored_modules modules = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_list_outdated_modules(&tx, asking->arena, &modules));
    lh__symbols_wait_reply__init(reply);
    for (size_t i = 0; i < modules.count; i++) {
        const struct stored_module *module = &modules.items[i];
        if (module->retry_unix_ms && module->problem)
            LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, failures,
                                   "The stacks of %s have no new names yet: %s.", module->name,
                                   module->problem));
        else
            reply->modules_left++;
    }
    return NULL;
}

struct lh_error *answer_symbols_wait(const struct asking *asking, Lh__SymbolsWaitReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__symbols_wait_reply__descriptor));
    LH_TRY(count_outdated(asking, *reply));
    if (!(*reply)->modules_left)
        return NULL;
    runner_settle(asking->api->runner, NAMING_JOB, WAIT_MS, asking->is_cancelled);
    return count_outdated(asking, *reply);
}
