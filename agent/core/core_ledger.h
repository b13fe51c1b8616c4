// The ledger that a core has among its mappings.
#pragma once

#include "agent/collect/ledger_reader.h"
#include "agent/core/core.h"
#include "agent/probe/ledger.h"

struct core_ledger {
    struct ledger_reader *reader; // NULL if the core has no ledger
    struct ledger_header header;
    struct lh_bytes bytes; // all of it, as the reader has it
    /// Why it has none, as a clause: there was no probe, or the core leaves it out, or it is that
    /// of the parent of a fork.
    const char *absence;
    bool has_probe;
    bool is_left_out; // by a filter on what goes into the core
};

/// Takes the latest generation. Modules are given to `identify`, as by ledger_reader_create.
LH_MUST_USE struct lh_error *core_ledger_open(struct lh_arena *arena, const struct core *core,
                                              ledger_identify_fn *identify, void *context,
                                              struct core_ledger *ledger);
void core_ledger_close(struct core_ledger *ledger);
