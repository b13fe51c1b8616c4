// What waits to go to one other server, gathered into few parcels. No I/O, and no lock.
#pragma once

#include "base/buffer.h"
#include "proto/cluster.pb-c.h"
#include "proto/pb.h"

enum { PARCEL_BYTES = LH_MIB, MOST_OUTGOING_BYTES = 64 * LH_MIB };

/// Zeroed, it is empty.
struct outgoing {
    LH_VECTOR(struct lh_buffer) parcels; // oldest first
    size_t bytes;
    bool is_open;                  // the last parcel may take more
    struct lh_buffer last_command; // in that parcel
};

void outgoing_deinit(struct outgoing *outgoing);

// These three fail with LH_LIMIT while too much waits.

/// The same command to many nodes in a row is there once.
LH_MUST_USE struct lh_error *outgoing_add_command(struct outgoing *outgoing, const char *node,
                                                  const Lh__Command *command, int64_t deadline_ms);
LH_MUST_USE struct lh_error *outgoing_add_result(struct outgoing *outgoing,
                                                 const Lh__CommandResult *result);
LH_MUST_USE struct lh_error *outgoing_add_news(struct outgoing *outgoing, const Lh__JobNews *news);

/// The oldest parcel, which changes no more and lasts until outgoing_pop; empty if there is none.
struct lh_bytes outgoing_first(struct outgoing *outgoing);
void outgoing_pop(struct outgoing *outgoing);
