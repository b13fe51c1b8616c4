// Goes through one of a ledger's lists, an extent at a time. A part of the ledger reader.
#pragma once

#include "agent/probe/ledger.h"
#include "base/error.h"

/// `count` entries lie side by side from `offset`.
typedef struct lh_error *ledger_extent_fn(void *context, uint64_t offset, size_t count);

/// Visits the first `count` entries of the list at `list_offset` in the header. The count must have
/// been read before this call, and be at most LEDGER_MAX_ROWS.
LH_MUST_USE struct lh_error *ledger_list_visit(int fd, size_t list_offset, uint32_t count,
                                               ledger_extent_fn *visit, void *context);
