#include "base/calendar.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/files/new_file.h"
#include "cli/remote/patient_query.h"
#include "cli/remote/remote.h"
#include "cli/text/meter.h"
#include "proto/question.h"

static char *const no_output = NULL;

static const struct lh_option options[] = {
    {"output", "FILE", LH_OPTION_TEXT, 0, "The new file, in place of FILE"},
};

static struct lh_error *download(struct invocation *call, const Lh__BackupReply *made, int fd)
{
    struct lh_client *client;
    LH_TRY(remote_connect(call, &client));
    LH_AUTO(meter_clear) struct meter meter = meter_on(&call->err);
    meter_begin(&meter, "Downloading", 0, made->bytes, lh_now_boot_ms());
    Lh__BackupPieceQuery query = LH__BACKUP_PIECE_QUERY__INIT;
    query.copy = made->copy;
    while (query.offset < made->bytes) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        Lh__Answer *answer;
        LH_TRY(
            ask_patiently(client, &arena, LH_QUERY(BACKUP_PIECE, backup_piece, &query), &answer));
        struct lh_bytes piece = lh_bytes_of_pb(answer->backup_piece->data);
        if (!piece.len || (int64_t)piece.len > made->bytes - query.offset)
            return lh_error_new(LH_MALFORMED, "the pieces do not add up to the copy's size");
        LH_TRY(lh_write_all(fd, piece));
        query.offset += (int64_t)piece.len;
        meter_show(&meter, query.offset, lh_now_boot_ms());
    }
    return NULL;
}

static struct lh_error *run_backup(struct invocation *call)
{
    char *output = *(char *const *)call->settings, *path = output ?: call->words.items[0];
    if (!path || (output && call->words.count))
        return lh_error_new(LH_USAGE, "backup needs one FILE, with or without --output");
    LH_AUTO(new_file_deinit) struct new_file file = NEW_FILE(path, "a backup");
    LH_TRY(new_file_open(&call->arena, &file));
    Lh__BackupQuery query = LH__BACKUP_QUERY__INIT;
    query.has_room_bytes = true;
    LH_TRY(lh_free_space(file.folder, &query.room_bytes));
    Lh__Answer *answer;
    LH_TRY(remote_await(call, "Copying the store", LH_QUERY(BACKUP, backup, &query), &answer));
    Lh__BackupReply *made = answer->backup;
    LH_TRY(lh_error_wrap(download(call, made, file.fd), "%s was not made", path));
    LH_TRY(new_file_publish(&file));
    made->has_copy = false;
    made->file = path;
    if (call->shared.json)
        return screen_json(&call->out, &made->base);
    screen_say(&call->out, "Saved the store as of %s to %s (%s).",
               lh_format_local_time(made->time_unix_ms).text, path,
               lh_format_size(made->bytes).text);
    LH_TRY(screen_flush(&call->out));
    screen_say(&call->err, "Keep it secret: it has the key of the fleet's certificate authority. "
                           "'leakhound-server --restore FILE' restores it.");
    return NULL;
}

const struct command backup_command = {
    .name = "backup",
    .words_usage = "FILE",
    .summary = "Copy the server's store to a new file on this machine",
    .description = "The copy is of one moment, and agents go on reporting meanwhile. It needs an "
                   "operator, and a store in SQLite; PostgreSQL has pg_dump.",
    .examples = {{"Keep a copy", "leakhound backup leakhound-monday.db"}},
    .max_words = 1,
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, no_output),
    .run = run_backup,
};
