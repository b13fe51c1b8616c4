// What the probe's private tables in a core say: its live samples, and the mappings that it saw.
#pragma once

#include "agent/core/core.h"
#include "agent/core/core_ledger.h"
#include "agent/heap/areas.h"
#include "agent/probe/tables.h"

/// What the samples of one row of the probe have in common.
struct origin {
    uint32_t group; // GRAPH_NONE if its stack cannot be read
    uint32_t mean_bytes;
};

struct sample {
    uint64_t start, bytes;
    struct origin origin;
};

struct program_mapping {
    struct span area;
    uint32_t group; // as in an origin
};

/// Zeroed, it is empty.
struct samples {
    struct ledger_reader *ledger; // borrowed
    struct probe_tables tables;
    LH_VECTOR(struct sample) blocks;            // in the order of their addresses
    LH_VECTOR(struct program_mapping) mappings; // likewise, and apart
    LH_VECTOR(uint64_t) stack_ids;              // of each group
    area_set probes, allocators;                // sealed: the memory of each
    bool is_damaged;
};

void samples_deinit(struct samples *samples);

LH_MUST_USE struct lh_error *samples_read(const struct core *core, const struct core_ledger *ledger,
                                          struct samples *samples);

/// Whether the module is among the innermost frames of a group's stack.
bool samples_come_from(const struct samples *samples, uint32_t group,
                       const struct core_module *module);
