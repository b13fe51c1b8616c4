// Reads a ledger's rows and adds them up by key. A part of the ledger reader.
#pragma once

#include "agent/probe/ledger.h"
#include "proto/snapshot.h"

/// How a row names its stack: the record's offset, and below that its check.
static inline uint64_t ledger_stack_name(const struct ledger_row *row)
{
    return (uint64_t)row->stack << 32 | row->stack_check;
}

/// Gives a row for each key that has live samples, in the order of lh_row_compare, but with a
/// ledger_stack_name for its `stack`. `snapshot` brings the age and the cohorts' width.
LH_MUST_USE struct lh_error *ledger_rows_read(int fd, const struct ledger_header *header,
                                              const struct lh_snapshot *snapshot,
                                              struct lh_arena *arena, struct lh_row **rows,
                                              size_t *row_count);
