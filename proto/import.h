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

/// Appends a packed Import. A node's counters get `node_labels`. Series that are none of our
/// counters are left out, and `*rounded` counts the values that had a fraction or were below zero.
LH_MUST_USE struct lh_error *lh_import_pack(const struct lh_fleet *fleet, char **node_labels,
                                            size_t label_count, struct lh_buffer *packed,
                                            size_t *rounded);
