// Decides which stacks are the same across nodes and releases, and numbers them as call paths.
// Stacks match by function names. Where all that match come from one build, lines tell them apart.
#pragma once

#include "base/hash.h"
#include "proto/rows.h"
#include "server/analysis/frames.h"

struct call_path {
    const struct lh_stack *stack; // the heaviest of those that it stands for
    const uint64_t *functions;    // each frame's frame_function_key
    struct own_frames own;
    uint64_t id; // the catalog_id of `stack`
};

#define CATALOG_OTHER_KIND UINT32_MAX

/// The last id seen with these low bits. Every row is looked up, and ids are hashes.
struct catalog_shortcut {
    uint64_t id;
    struct catalog_stack *stack;
};

struct catalog_stack {
    uint32_t number, path_index; // in the order of adding, and once it is finished
    double bytes;
    struct call_path path;
    uint64_t names, build, lines;
};

/// A number for each row of a snapshot: its stack's until the catalog is finished, then its path's.
struct catalog_column {
    uint32_t *numbers;
    size_t count;
};

/// Zeroed but for `kind`, it is empty. Add every snapshot, finish, and then look rows up.
/// It borrows from the fleets.
struct catalog {
    Lh__Kind kind;
    LH_VECTOR(struct call_path) paths; // in an order that the order of adding does not affect
    LH_VECTOR(struct catalog_stack *) stacks;
    struct lh_map stacks_by_id;
    struct catalog_shortcut *shortcuts; // as many as `stacks_by_id` has room for, times four
    size_t shortcut_count;
    LH_VECTOR(struct catalog_column) columns;
    struct lh_map numbers_by_snapshot; // by its address
    struct lh_arena arena;
};

void catalog_deinit(struct catalog *catalog);

/// Takes note of the rows of the catalog's kind.
LH_MUST_USE struct lh_error *catalog_add(struct catalog *catalog, const struct lh_fleet *fleet,
                                         const struct lh_snapshot *snapshot);

LH_MUST_USE struct lh_error *catalog_finish(struct catalog *catalog);

/// Two fleets may give one id to different stacks.
static inline uint64_t catalog_id(const struct lh_fleet *fleet, const struct lh_row *row)
{
    return row->stack ^ lh_hash_mix((uintptr_t)fleet);
}

/// NULL unless a row with this id was added.
static inline struct catalog_stack *catalog_find(const struct catalog *catalog, uint64_t id)
{
    if (!catalog->shortcut_count)
        return NULL;
    struct catalog_shortcut shortcut = catalog->shortcuts[id & (catalog->shortcut_count - 1)];
    return shortcut.id == id ? shortcut.stack : lh_map_get(&catalog->stacks_by_id, id);
}

/// An index into `paths`, for a row that was added.
static inline size_t catalog_path_of(const struct catalog *catalog, const struct lh_fleet *fleet,
                                     const struct lh_row *row)
{
    return catalog_find(catalog, catalog_id(fleet, row))->path_index;
}

/// The same for each row of a snapshot that was added, or CATALOG_OTHER_KIND. A pass over these
/// need not touch the rows that it has no use for.
static inline const uint32_t *catalog_paths_of(const struct catalog *catalog,
                                               const struct lh_snapshot *snapshot)
{
    return lh_map_get(&catalog->numbers_by_snapshot, (uintptr_t)snapshot);
}
