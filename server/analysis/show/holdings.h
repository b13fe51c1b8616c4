// A finding's rows in the last snapshots of the running processes or, if those hold nothing, of
// the ones that have ended.
#pragma once

#include "server/analysis/lead.h"

struct held_row {
    const struct subject *subject;
    const struct call_path *path;
    struct lh_cursor at;
};

/// Zeroed, it is empty. It borrows from the lead.
struct holdings {
    LH_VECTOR(struct held_row) rows; // those of one subject are together
    bool are_of_ended;
    double live_bytes;
};

void holdings_deinit(struct holdings *holdings);

LH_MUST_USE struct lh_error *holdings_gather(const struct lead *lead, struct holdings *holdings);
