// One run of a program that may crash, hang or lie. It gets an empty environment and no
// descriptors but those named here. Any thread.
#pragma once

#include "base/buffer.h"
#include "server/symbols/symbolize.h"

struct helper_call {
    const char *program;
    struct lh_bytes request;
    struct symbol_files files;
    int64_t timeout_ms;
    size_t max_reply_bytes;
};

/// Appends all that the program writes to `reply`. It has ended by the time this returns.
/// LH_LIMIT if it passed a limit, LH_MALFORMED if it crashed or failed; any other code means that
/// the files are not to blame.
LH_MUST_USE struct lh_error *helper_process_run(const struct helper_call *call,
                                                struct lh_buffer *reply);
