// A fleet that was read from files, as the Import that carries it to a server; see import.proto.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

enum {
    LH_IMPORT_PIECE_BYTES = 240 * LH_KIB, // a person's frame has room for it
    LH_IMPORT_MOST_BYTES = 128 * LH_MIB,
};

/// The node, or the service, of what names none.
#define LH_IMPORT_UNNAMED "imported"

/// The result borrows the texts.
Lh__FileFrame lh_file_frame_of(const struct lh_frame *frame);
struct lh_frame lh_frame_of_file(const Lh__FileFrame *frame);

/// What the store has no place for.
struct lh_import_losses {
    size_t columns; // that are none of our counters
    size_t rounded; // values with a fraction, or below zero
};

/// Appends a packed Import. A node's counters get `node_labels`.
LH_MUST_USE struct lh_error *lh_import_pack(const struct lh_fleet *fleet, char **node_labels,
                                            size_t label_count, struct lh_buffer *packed,
                                            struct lh_import_losses *losses);
