#include "server/jobs/fetch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "proto/module_id.h"

#define MAX_FILE_BYTES ((uint64_t)4 * LH_GIB)

enum { PIECE_TIMEOUT_MS = 20 * LH_SECOND_MS, FILE_TIMEOUT_MS = 10 * LH_MINUTE_MS };

/// Asks for the piece at `request->offset`, and moves the offset past it.
static struct lh_error *fetch_piece(struct roster *roster, const char *node,
                                    Lh__FetchCommand *request, int fd, bool *is_whole)
{
    Lh__Command command = LH__COMMAND__INIT;
    command.body_case = LH__COMMAND__BODY_FETCH;
    command.fetch = request;
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = node};
    roster_call(roster, &command, PIECE_TIMEOUT_MS, &call, 1);
    if (call.error)
        return lh_error_new(call.error->code, "%s", call.error->message);
    const Lh__FilePiece *piece = call.result->piece;
    if (!piece || !piece->data.len || request->offset + piece->data.len > piece->file_bytes)
        return lh_error_new(LH_MALFORMED, "the file's pieces do not add up to its size");
    if (piece->file_bytes > MAX_FILE_BYTES)
        return lh_error_new(LH_LIMIT, "the file is larger than %s",
                            lh_format_size(MAX_FILE_BYTES).text);
    request->offset += piece->data.len;
    *is_whole = request->offset == piece->file_bytes;
    return lh_write_all(fd, lh_bytes_of_pb(piece->data));
}

struct lh_error *fetch_file(struct roster *roster, const struct fetch *fetch, int fd)
{
    Lh__FetchCommand request = LH__FETCH_COMMAND__INIT;
    request.module = (char *)fetch->module_id;
    request.part = fetch->part;
    int64_t deadline_ms = lh_now_boot_ms() + FILE_TIMEOUT_MS;
    for (bool is_whole = false; !is_whole;) {
        if (lh_now_boot_ms() > deadline_ms)
            return lh_error_new(LH_UNAVAILABLE, "the file did not arrive in %s",
                                lh_format_duration(FILE_TIMEOUT_MS).text);
        LH_TRY(fetch_piece(roster, fetch->node, &request, fd, &is_whole));
    }
    struct lh_module_id id;
    LH_TRY(lh_module_id_of_file(fd, &id));
    if (strcmp(id.text, fetch->expected_id) != 0)
        return lh_error_new(LH_MALFORMED, "the file has the id %s, not %s", id.text,
                            fetch->expected_id);
    return NULL;
}
