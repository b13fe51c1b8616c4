// The node's own counters.
#pragma once

#include "agent/collect/counters/skips.h"
#include "proto/sample.h"

/// Pure. Each adds what the text of its file in /proc has; NULL has nothing.
void node_parse_meminfo(const char *text, struct lh_sample *sample);
void node_parse_vmstat(const char *text, int64_t page_bytes, struct lh_sample *sample);
void node_parse_pressure(const char *text, struct lh_sample *sample);
/// The largest caches, with their names in the arena.
void node_parse_slabinfo(const char *text, int64_t page_bytes, struct lh_arena *arena,
                         struct lh_sample *sample);

/// Zeroed, it has read nothing.
struct node_gauge {
    int64_t slab_bytes; // when the caches were last listed
    int samples_to_listing;
};

/// The slab caches are listed when their total has moved, now and then, and if `in_depth`.
void node_read(struct node_gauge *gauge, bool in_depth, struct skips *skips, struct lh_arena *arena,
               struct lh_sample *sample);
