#include "server/jobs/fetch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "proto/module_id.h"
#include "proto/symbol_file.h"

enum { ROUND_TIMEOUT_MS = 20 * LH_SECOND_MS, FILE_TIMEOUT_MS = 10 * LH_MINUTE_MS };
// Pieces are small to spare the agent's memory, so several share a round trip.
enum { PIECES_A_ROUND = 8 };

/// The sizes are those that the latest piece gave; all is 0 before the first.
struct progress {
    uint64_t offset, file_bytes, piece_bytes;
};

static struct lh_error *take_piece(const struct agent_call *call, int fd, struct progress *progress)
{
    if (call->error)
        return lh_error_new(call->error->code, "%s", call->error->message);
    const Lh__FilePiece *piece = call->result->piece;
    if (!piece || !piece->data.len || call->command->fetch->offset != progress->offset ||
        progress->offset + piece->data.len > piece->file_bytes)
        return lh_error_new(LH_MALFORMED, "the file's pieces do not add up to its size");
    LH_TRY(lh_symbol_file_check_size((int64_t)LH_MIN(piece->file_bytes, (uint64_t)INT64_MAX)));
    *progress =
        (struct progress){progress->offset + piece->data.len, piece->file_bytes, piece->data.len};
    return lh_write_all(fd, lh_bytes_of_pb(piece->data));
}

static struct lh_error *fetch_round(struct roster *roster, const struct fetch *fetch, int fd,
                                    struct progress *progress)
{
    Lh__FetchCommand requests[PIECES_A_ROUND];
    Lh__Command commands[PIECES_A_ROUND];
    struct agent_call calls[PIECES_A_ROUND];
    size_t count = 0;
    uint64_t offset = progress->offset;
    do {
        lh__fetch_command__init(&requests[count]);
        requests[count].module = (char *)fetch->module_id;
        requests[count].part = fetch->part;
        requests[count].offset = offset;
        lh__command__init(&commands[count]);
        commands[count].body_case = LH__COMMAND__BODY_FETCH;
        commands[count].fetch = &requests[count];
        calls[count] = (struct agent_call){.node = fetch->node, .command = &commands[count]};
        offset += progress->piece_bytes;
    } while (++count < PIECES_A_ROUND && offset < progress->file_bytes);
    roster_call(roster, commands, ROUND_TIMEOUT_MS, calls, count);
    struct lh_error *err = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!err)
            err = take_piece(&calls[i], fd, progress);
        agent_call_deinit(&calls[i]);
    }
    return err;
}

struct lh_error *fetch_file(struct roster *roster, const struct fetch *fetch, int fd)
{
    struct progress progress = {0};
    int64_t deadline_ms = lh_now_boot_ms() + FILE_TIMEOUT_MS;
    do {
        if (lh_now_boot_ms() > deadline_ms)
            return lh_error_new(LH_UNAVAILABLE, "the file did not arrive in %s",
                                lh_format_duration(FILE_TIMEOUT_MS).text);
        LH_TRY(fetch_round(roster, fetch, fd, &progress));
    } while (progress.offset < progress.file_bytes);
    struct lh_module_id id;
    LH_TRY(lh_module_id_of_file(fd, &id));
    if (strcmp(id.text, fetch->expected_id) != 0)
        return lh_error_new(LH_MALFORMED, "the file has the id %s, not %s", id.text,
                            fetch->expected_id);
    return NULL;
}
