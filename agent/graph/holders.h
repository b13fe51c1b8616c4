// Says which roots hold a set of blocks, and by what typical path.
//
// A block's shape is its label and the set of labels on its path, so all nodes of a list have one.
// A span's path is that of the deepest block of its heaviest shape, and so shows a list's length.
#pragma once

#include "agent/graph/paths.h"

/// Each array has an entry for each node or root.
struct holders {
    const struct heap_graph *heap;
    const uint32_t *groups;
    const struct paths *paths;
    uint32_t *depths;     // the blocks on its path, itself included
    uint64_t *label_sets; // a bit for each label on its path, which several labels share
    uint32_t *root_spans; // GRAPH_NONE between calls
    uint64_t *root_bytes;
    uint32_t *path_labels, *path_groups;
    /// How many more blocks may be walked, since each of many groups may hang from one long list.
    /// After that a path leads to the shallowest block, and may have only its end.
    uint64_t walk_left;
};

/// Some members, or every block with its own size if `members` is NULL. Lost ones do not count.
struct block_set {
    const uint32_t *members; // their indexes
    uint32_t count;
};

/// `groups` has that of each node, or is NULL in the compact form, and `paths` is from the roots.
LH_MUST_USE struct lh_error *holders_init(struct lh_arena *arena, const struct heap_graph *heap,
                                          const uint32_t *groups, const struct paths *paths,
                                          struct holders *holders);

/// Gives about `most` spans at most, heaviest first.
LH_MUST_USE struct lh_error *holders_describe(struct lh_arena *arena, struct holders *holders,
                                              struct block_set set, size_t most,
                                              Lh__Holdings__Span ***spans, size_t *count);

/// Fills `span->path` with the path to a held block.
LH_MUST_USE struct lh_error *holders_trace(struct lh_arena *arena, struct holders *holders,
                                           uint32_t node, Lh__Holdings__Span *span);
