#include "cli/remote/symbol_upload.h"

#include "agent/collect/proc/reach.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/files/file_walk.h"
#include "cli/remote/patient_query.h"
#include "cli/remote/remote.h"
#include "cli/text/meter.h"
#include "proto/question.h"
#include "proto/symbol_file.h"

enum { LONGEST_WAIT_MS = 15 * LH_MINUTE_MS };

struct upload {
    struct lh_arena *arena;
    struct lh_client *client;
    struct meter meter;
    uint8_t *piece;
    int64_t sent_bytes, total_bytes;
};

static void upload_deinit(struct upload *upload)
{
    meter_clear(&upload->meter);
}

/// Offers those from `*next` on, as many as one query takes.
static struct lh_error *offer_some(struct upload *upload, Lh__SymbolsAddReport *report,
                                   size_t *next)
{
    Lh__AddedFile *offered[LH_MOST_FILES_OFFERED];
    Lh__SymbolFile *files[LH_MOST_FILES_OFFERED];
    Lh__SymbolsOfferQuery query = LH__SYMBOLS_OFFER_QUERY__INIT;
    size_t count = 0;
    for (; *next < report->n_files && count < LH_COUNT(files); ++*next) {
        offered[count] = report->files[*next];
        files[count] = offered[count]->file;
        count += offered[count]->outcome == LH__ADDED_FILE__OUTCOME__ADDED;
    }
    if (!count)
        return NULL;
    query.files = files;
    query.n_files = count;
    Lh__Answer *answer;
    LH_TRY(ask_patiently(upload->client, upload->arena,
                         LH_QUERY(SYMBOLS_OFFER, symbols_offer, &query), &answer));
    if (answer->symbols_offer->n_wanted != count)
        return lh_error_new(LH_MALFORMED, "the server's answer does not fit the offer");
    for (size_t i = 0; i < count; i++) {
        if (answer->symbols_offer->wanted[i])
            upload->total_bytes += files[i]->bytes;
        else
            offered[i]->outcome = LH__ADDED_FILE__OUTCOME__PRESENT;
    }
    return NULL;
}

static struct lh_error *send_pieces(struct upload *upload, int fd, Lh__SymbolsAddQuery *whole)
{
    Lh__SymbolsPieceQuery query = LH__SYMBOLS_PIECE_QUERY__INIT;
    while (query.offset < whole->bytes) {
        size_t len = (size_t)LH_MIN(whole->bytes - query.offset, LH_UPLOAD_PIECE_BYTES);
        LH_TRY(lh_read_at(fd, (uint64_t)query.offset, upload->piece, len));
        query.data = lh_pb_of_bytes((struct lh_bytes){upload->piece, len});
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        Lh__Answer *answer;
        LH_TRY(ask_patiently(upload->client, &arena, LH_QUERY(SYMBOLS_PIECE, symbols_piece, &query),
                             &answer));
        LH_PB_SET(&query, upload, whole->upload = answer->symbols_piece->upload);
        query.offset += (int64_t)len;
        meter_show(&upload->meter, upload->sent_bytes + query.offset, lh_now_boot_ms());
    }
    return NULL;
}

static struct lh_error *send_file(struct upload *upload, Lh__AddedFile *added)
{
    Lh__SymbolsAddQuery query = LH__SYMBOLS_ADD_QUERY__INIT;
    query.id = added->file->id;
    query.name = added->file->name;
    query.bytes = added->file->bytes;
    struct stat before, after;
    LH_AUTO(lh_close) int fd = open_regular_file(added->path);
    bool is_unchanged = fd >= 0 && !fstat(fd, &before) && before.st_size == query.bytes;
    if (is_unchanged)
        LH_TRY(send_pieces(upload, fd, &query));
    if (!is_unchanged || fstat(fd, &after) || reach_stamp(&before) != reach_stamp(&after))
        return lh_error_new(LH_MALFORMED, "it changed while it was being read");
    Lh__Answer *answer;
    LH_TRY(ask_patiently(upload->client, upload->arena, LH_QUERY(SYMBOLS_ADD, symbols_add, &query),
                         &answer));
    added->outcome = answer->symbols_add->outcome;
    if (answer->symbols_add->file)
        added->file = answer->symbols_add->file;
    return NULL;
}

static struct lh_error *send_or_blame(struct upload *upload, Lh__AddedFile *added)
{
    struct lh_error *err = send_file(upload, added);
    upload->sent_bytes += added->file->bytes;
    bool blames_file =
        err && (err->code == LH_MALFORMED || err->code == LH_UNSUPPORTED || err->code == LH_LIMIT);
    if (!blames_file)
        return lh_error_wrap(err, "%s was not added", added->path);
    added->outcome = LH__ADDED_FILE__OUTCOME__FAILED;
    added->reason = lh_arena_strdup(upload->arena, err->message);
    lh_error_free(err);
    return added->reason ? NULL : lh_error_no_memory();
}

static struct lh_error *await_names(struct upload *upload, Lh__SymbolsAddReport *report)
{
    int64_t began_ms = lh_now_boot_ms();
    meter_clear(&upload->meter);
    meter_begin(&upload->meter, "Naming stored stacks", 0, 0, began_ms);
    Lh__SymbolsWaitQuery query = LH__SYMBOLS_WAIT_QUERY__INIT;
    while (lh_now_boot_ms() - began_ms < LONGEST_WAIT_MS) {
        Lh__Answer *answer;
        LH_TRY(ask_patiently(upload->client, upload->arena,
                             LH_QUERY(SYMBOLS_WAIT, symbols_wait, &query), &answer));
        if (!answer->symbols_wait->modules_left) {
            report->notes = answer->symbols_wait->failures;
            report->n_notes = answer->symbols_wait->n_failures;
            return NULL;
        }
        meter_show(&upload->meter, 0, lh_now_boot_ms());
    }
    LH_TRY_ALLOC(LH_PB_SAY(upload->arena, report, notes,
                           "The server is still naming stored stacks, and goes on by itself."));
    return NULL;
}

struct lh_error *symbol_upload(struct invocation *call, Lh__SymbolsAddReport *report)
{
    LH_AUTO(upload_deinit)
    struct upload upload = {.arena = &call->arena, .meter = meter_on(&call->err)};
    LH_TRY_ALLOC(upload.piece = LH_NEW_UNSET(&call->arena, uint8_t, LH_UPLOAD_PIECE_BYTES));
    LH_TRY(remote_connect(call, &upload.client));
    for (size_t next = 0; next < report->n_files;)
        LH_TRY(offer_some(&upload, report, &next));
    meter_begin(&upload.meter, "Uploading", 0, upload.total_bytes, lh_now_boot_ms());
    for (size_t i = 0; i < report->n_files; i++)
        if (report->files[i]->outcome == LH__ADDED_FILE__OUTCOME__ADDED)
            LH_TRY(send_or_blame(&upload, report->files[i]));
    return await_names(&upload, report);
}
