// The function, module or size class that answers for memory: the entries of `--by`.
#pragma once

#include "server/analysis/blame.h"

/// What an entry of a list stands for.
struct group {
    Lh__Grouping by;
    const struct call_path *path; // any of those in it
    uint32_t frame;               // of `path`: the one that answers for it
    uint8_t size_class;
};

/// `callers` include the path. The size class is left for the caller to set, row by row.
struct group group_of_path(Lh__Grouping by, const struct call_path *path,
                           const struct callers *callers);

/// Equal for two of one tally's groups that are the same entry, in any release.
uint64_t group_key(const struct group *group);

/// A group as replies have it. It borrows nothing.
struct group_label {
    Lh__Frame **frames;
    size_t frame_count;
    uint32_t blame;
    bool is_cut;
    char *name;
    Lh__BlockSizes *block_sizes;
};

LH_MUST_USE struct lh_error *group_describe(struct lh_arena *arena, const struct group *group,
                                            struct group_label *label);

/// Into any reply's entry, which all name these fields alike.
#define GROUP_LABEL_PUT(entry, label)                                                              \
    ((entry)->frames = (label).frames, (entry)->n_frames = (label).frame_count,                    \
     (entry)->blame = (label).blame, (entry)->cut = (label).is_cut, (entry)->name = (label).name,  \
     (entry)->block_sizes = (label).block_sizes)
