// Reads a stack's record, and turns its runs into frames. A part of the ledger reader.
#pragma once

#include "agent/collect/ledger_reader.h"
#include "agent/probe/ledger.h"
#include "base/map.h"

/// A copy of one of the ledger's lists of numbers, as long as that was when it was read.
struct ledger_numbers {
    uint64_t *items;
    size_t count;
};

/// Zeroed but for the first four fields, it is empty.
struct ledger_frames {
    int fd; // borrowed
    ledger_identify_fn *identify;
    void *context;
    unsigned generated_shift; // as in the header
    struct lh_map modules;    // by number
    struct ledger_numbers module_entries, sites;
};

void ledger_frames_deinit(struct ledger_frames *frames);

/// Frees the copies of lists. They are read again when a stack needs them.
void ledger_frames_drop_lists(struct ledger_frames *frames);

LH_MUST_USE struct lh_error *ledger_frames_read_record(const struct ledger_frames *frames,
                                                       uint64_t offset,
                                                       struct ledger_stack *record);

/// The stack borrows `addresses`. Those of generated code are as they were in the process.
LH_MUST_USE struct lh_error *ledger_frames_decode(struct ledger_frames *frames,
                                                  const struct ledger_stack *record,
                                                  struct lh_address addresses[LEDGER_MAX_DEPTH],
                                                  struct lh_raw_stack *stack);
