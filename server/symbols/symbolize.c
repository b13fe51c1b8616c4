#include "server/symbols/symbolize.h"

#include "base/clock.h"
#include "base/file.h"
#include "server/symbols/helper_process.h"
#include "server/symbols/protocol.h"
#include "server/symbols/reply.h"

struct attempt {
    struct symbol_files files;
    bool use_dwarf;
    const uint64_t *offsets;
    size_t count;
};

static struct lh_error *run_helper(const struct attempt *attempt, struct lh_buffer *reply)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__SymbolizeRequest request = LH__SYMBOLIZE_REQUEST__INIT;
    request.offsets = (uint64_t *)attempt->offsets;
    request.n_offsets = attempt->count;
    request.has_binary = attempt->files.binary >= 0;
    request.has_debug = attempt->files.debug >= 0;
    request.has_shared_debug = attempt->files.shared_debug >= 0;
    request.use_dwarf = attempt->use_dwarf;
    char *program;
    LH_TRY(lh_installed_path(&scratch, "libexec/leakhound/leakhound-symbolize", &program));
    struct helper_call call = {
        .program = program,
        .files = attempt->files,
        .timeout_ms = 3 * LH_MINUTE_MS,
        .max_reply_bytes = 256 * LH_MIB,
    };
    LH_TRY(lh_pb_pack(&scratch, &request.base, &call.request));
    return helper_process_run(&call, reply);
}

/// Debug information is by far the likeliest thing to have brought the helper down.
static struct lh_error *retry_with_symbols_only(struct lh_arena *arena, struct attempt attempt,
                                                const char *reason, struct symbol_result *result)
{
    attempt.use_dwarf = false;
    attempt.files.shared_debug = -1;
    if (attempt.files.binary >= 0)
        attempt.files.debug = -1;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer reply = {0};
    LH_TRY(run_helper(&attempt, &reply));
    LH_TRY(
        symbol_reply_read(arena, lh_buffer_bytes(&reply), attempt.offsets, attempt.count, result));
    result->warning = lh_arena_printf(arena, "the debug information was left out: %s", reason);
    return result->warning ? NULL : lh_error_no_memory();
}

struct lh_error *symbolize(struct lh_arena *arena, struct symbol_files files,
                           const uint64_t *offsets, size_t count, struct symbol_result *result)
{
    if (files.binary < 0 && files.debug < 0)
        return lh_error_new(LH_NOT_FOUND, "there is neither a binary nor a debug file to read");
    if (count > SYMBOLS_MAX_OFFSETS)
        return lh_error_new(LH_LIMIT, "%zu addresses are more than the %d of one request", count,
                            SYMBOLS_MAX_OFFSETS);
    struct attempt attempt = {files, true, offsets, count};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer reply = {0};
    struct lh_error *first = run_helper(&attempt, &reply);
    if (!first)
        return symbol_reply_read(arena, lh_buffer_bytes(&reply), offsets, count, result);
    if (first->code != LH_MALFORMED && first->code != LH_LIMIT)
        return first;
    lh_buffer_deinit(&reply);
    struct lh_error *err = retry_with_symbols_only(arena, attempt, first->message, result);
    lh_error_free(first);
    return err;
}
