// The helper's reply. It has read hostile files, so what it says is input from outside too.
#pragma once

#include "server/symbols/symbolize.h"

/// Checks that `bytes` answer exactly these offsets, and copies them with their texts cleaned.
/// A failure that the helper reports is returned as the error.
LH_MUST_USE struct lh_error *symbol_reply_read(struct lh_arena *arena, struct lh_bytes bytes,
                                               const uint64_t *offsets, size_t count,
                                               struct symbol_result *result);
