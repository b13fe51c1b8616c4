// The contents of a nettrace stream's blocks, and what is remembered from one to the next.
#pragma once

#include "agent/collect/dotnet/nettrace.h"
#include "base/buffer.h"
#include "base/map.h"

struct nettrace_blocks {
    nettrace_event_fn *on_event;
    void *owner;
    bool is_frugal;
    uint64_t start_tick, ticks_per_second;
    uint32_t pointer_bytes;
    struct lh_arena arena;
    struct lh_map kinds;     // of events, by the id of their metadata
    struct lh_map sequences; // each thread's latest number
    struct lh_map stacks;    // by id: its offset in `addresses`, and its length
    struct lh_buffer addresses;
    uint64_t lost_events;
};

void nettrace_blocks_deinit(struct nettrace_blocks *blocks);

typedef struct lh_error *nettrace_block_fn(struct nettrace_blocks *blocks, struct lh_reader *in);

nettrace_block_fn nettrace_take_trace, nettrace_take_metadata, nettrace_take_events,
    nettrace_take_stacks, nettrace_take_sequence_point;
