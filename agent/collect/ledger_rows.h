// Reads a ledger's rows and adds them up by key. A part of the ledger reader.
#pragma once

#include "agent/collect/ledger_stacks.h"

/// Appends a row for each key that has live samples. `snapshot` brings the age and the cohorts'
/// width.
LH_MUST_USE struct lh_error *ledger_rows_read(const struct ledger_header *header,
                                              struct ledger_stacks *stacks,
                                              struct compact_snapshot *snapshot);
