// Describes the labels, roots and stacks that a scan's holdings mention. This is all of a process
// that leaves with them: sizes, stacks, threads' names and offsets into modules.
#pragma once

#include "agent/heap/labels.h"
#include "agent/heap/links.h"

struct legend_sources {
    const struct core *core;
    const struct samples *samples;
    const struct label *labels;
    const struct root_node *roots;
};

/// Fills in the scan's stacks, labels and roots, and renumbers its holdings to match.
LH_MUST_USE struct lh_error *legend_add(struct lh_arena *arena, struct legend_sources sources,
                                        Lh__HeapScan *scan);

/// A ledger_identify_fn whose context is an arena.
const struct lh_module *legend_identify(void *arena, const char *path, struct lh_bytes build_id);
