#include "cli/text/import.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/files/files.h"
#include "cli/files/source.h"
#include "cli/remote/patient_query.h"
#include "cli/remote/remote.h"
#include "cli/remote/waiting.h"
#include "proto/identity.h"
#include "proto/import_names.h"
#include "proto/question.h"

#define AT(field) offsetof(struct lh_import_names, field)

static const struct lh_import_names defaults;
static const struct lh_option options[] = {
    {"service", "NAME", LH_OPTION_TEXT, AT(service), "For files that name no service"},
    {"node", "NAME", LH_OPTION_TEXT, AT(node), "For files that name no node"},
    {"version", "VERSION", LH_OPTION_TEXT, AT(version), "For files that name no version"},
    {"label", "KEY=VALUE", LH_OPTION_TEXTS, AT(labels), "For files that lack this key; repeatable"},
};

static struct lh_error *read_and_pack(struct invocation *call, struct lh_buffer *packed,
                                      lh_texts *notes)
{
    const struct lh_import_names *settings = call->settings;
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    call->shared.hints.service = settings->service;
    call->shared.hints.is_for_storing = true;
    call->shared.hints.node = settings->node;
    LH_TRY(files_read(call, call->words.items, call->words.count, FILES_FOR_RATES, &fleet));
    return lh_import_prepare(&fleet, settings, packed, &call->arena, notes);
}

static struct lh_error *send_pieces(struct invocation *call, struct lh_client *client,
                                    struct meter *meter, struct lh_bytes packed,
                                    Lh__Answer **answer)
{
    Lh__ImportPieceQuery piece = LH__IMPORT_PIECE_QUERY__INIT;
    piece.upload = lh_random();
    meter_begin(meter, "Sending", 0, (int64_t)packed.len, lh_now_boot_ms());
    for (;; piece.offset += piece.data.len) {
        size_t left = packed.len - piece.offset;
        piece.data = lh_pb_of_bytes((struct lh_bytes){packed.data + piece.offset,
                                                      LH_MIN(left, (size_t)LH_IMPORT_PIECE_BYTES)});
        if (left <= LH_IMPORT_PIECE_BYTES)
            break;
        LH_TRY(ask_patiently(client, &call->arena, LH_QUERY(IMPORT_PIECE, import_piece, &piece),
                             answer));
        meter_show(meter, (int64_t)(piece.offset + piece.data.len), lh_now_boot_ms());
    }
    meter_clear(meter);
    LH_AUTO(waiting_end) struct waiting waiting;
    waiting_begin(&waiting, client, &call->err, "Checking and storing");
    Lh__ImportQuery query = LH__IMPORT_QUERY__INIT;
    query.last = &piece;
    return ask_patiently(client, &call->arena, LH_QUERY(IMPORT_FILES, import_files, &query),
                         answer);
}

static struct lh_error *explain_failure(struct lh_error *err)
{
    if (err && (err->code == LH_UNAVAILABLE || err->code == LH_FAILED))
        return lh_error_wrap(err, "all or nothing was stored, so it is safe to import again");
    return lh_error_wrap(err, "nothing was stored");
}

static struct lh_error *run_import(struct invocation *call)
{
    const struct lh_import_names *settings = call->settings;
    for (size_t i = 0; i < settings->labels.count; i++)
        LH_TRY(lh_label_check(settings->labels.items[i]));
    LH_TRY(source_check_paths(call->words.items, call->words.count));
    // Before the reading, which can be long.
    struct lh_client *client;
    LH_TRY(remote_connect(call, &client));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    lh_texts notes = {0};
    LH_TRY(read_and_pack(call, &packed, &notes));
    if (!packed.len)
        return lh_error_new(LH_MALFORMED, "there is nothing in %s that can be stored",
                            files_name(call->words.items, call->words.count));
    struct meter meter = meter_on(&call->err);
    Lh__Answer *answer;
    struct lh_error *err =
        send_pieces(call, client, &meter, (struct lh_bytes){packed.data, packed.len}, &answer);
    meter_clear(&meter);
    LH_TRY(explain_failure(err));
    Lh__ImportReply *reply = answer->import_files;
    for (size_t i = 0; i < reply->n_notes; i++)
        LH_TRY_ALLOC(LH_PUSH(&call->arena, &notes, reply->notes[i]));
    reply->notes = notes.items;
    reply->n_notes = notes.count;
    LH_TRY(call->shared.json ? screen_json(&call->out, &reply->base)
                             : import_print(&call->arena, reply, call->shared.limit, &call->out));
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command import_command = {
    .name = "import",
    .words_usage = "FILE...",
    .summary = "Store other tools' files on the server",
    .description = "It reads what 'top' and 'triage' read: files, folders, or - for stdin. All of "
                   "them are stored or none, and what is stored already stays as it is. Snapshots "
                   "with the same node and pid, or with no pid the same service and version, join "
                   "one history, in whatever order they come. It needs an operator.",
    .examples = {{"UMDH snapshots of one process",
                  "leakhound import logs/ --service billing --node win-7"},
                 {"A PerfMon log", "leakhound import memory.csv"},
                 {"A profile that has no time",
                  "leakhound import jeprof.heap --service api --time '2026-03-01 14:00'"}},
    .min_words = 1,
    .max_words = ANY_WORDS,
    .takes = TAKES_FILES | TAKES_SYMBOLS | TAKES_LIMIT | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_import,
};
