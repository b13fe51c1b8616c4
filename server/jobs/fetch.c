#include "server/jobs/fetch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "proto/module_id.h"
#include "proto/symbol_file.h"
#include "server/jobs/calls.h"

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
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    uint64_t offset = progress->offset;
    do {
        Lh__FetchCommand *request = &requests[calls.count];
        lh__fetch_command__init(request);
        request->module = (char *)fetch->module_id;
        request->part = fetch->part;
        request->offset = offset;
        LH_TRY(agent_calls_add(&scratch, &calls, fetch->node, COMMAND(FETCH, fetch, request)));
        offset += progress->piece_bytes;
    } while (calls.count < PIECES_A_ROUND && offset < progress->file_bytes);
    roster_call(roster, NULL, ROUND_TIMEOUT_MS, NULL, calls.items, calls.count);
    for (size_t i = 0; i < calls.count; i++)
        LH_TRY(take_piece(&calls.items[i], fd, progress));
    return NULL;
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
