// What a scan's blocks are called: by their type, and by the frame to blame for allocating them.
#pragma once

#include "server/analysis/blame.h"
#include "server/analysis/why/types.h"
#include "server/analysis/why/why.h"

/// Set the first two fields and zero the rest. What it gives is in `arena`.
struct block_names {
    struct lh_arena *arena;
    const struct named_scan *named;

    struct lh_fleet fleet;       // a row for each stack that allocates
    struct lh_snapshot snapshot; // of those rows
    struct catalog catalog;
    struct callers callers;
    struct block_type *types; // of each label
    struct shown_path *shown; // of each of the catalog's paths, once it is needed
};

LH_MUST_USE struct lh_error *block_names_init(struct block_names *names);
void block_names_deinit(struct block_names *names);

/// Equal for the stacks of the scan that `top` would merge, and below `catalog.paths.count`.
size_t block_names_path_of(const struct block_names *names, uint32_t stack);

/// A stack as replies have it. They share its frames.
struct shown_path {
    Lh__Frame **frames;
    size_t frame_count;
    uint32_t blame;
    uint32_t named_blame; // that, or in stripped code the nearest caller that has a name
    bool is_cut;
};

LH_MUST_USE struct lh_error *block_names_stack(struct block_names *names, uint32_t stack,
                                               const struct shown_path **shown);

#define SHOWN_PATH_PUT(entry, shown)                                                               \
    ((entry)->frames = (shown)->frames, (entry)->n_frames = (shown)->frame_count,                  \
     (entry)->blame = (shown)->blame, (entry)->cut = (shown)->is_cut)

LH_MUST_USE struct lh_error *block_names_step(struct block_names *names,
                                              const Lh__Holdings__Step *step, Lh__WhyStep **named);

/// Where blocks are sampled, most have no frame, and are known by their type or size.
bool steps_are_alike(const Lh__WhyStep *a, const Lh__WhyStep *b);

/// Neighbours that are alike become one step.
LH_MUST_USE struct lh_error *block_names_path(struct block_names *names,
                                              const Lh__Holdings__Span *span, Lh__WhyStep ***path,
                                              size_t *count);

/// So do members.
LH_MUST_USE struct lh_error *block_names_cycle(struct block_names *names,
                                               const Lh__Holdings__Cycle *cycle,
                                               Lh__WhyCycle **named);
