// What a server does with reports, as wire.proto describes it, in memory and open to inspection.
#pragma once

#include "proto/delta.h"
#include "proto/sample.h"
#include "proto/stack.h"

struct stored_process {
    Lh__ProcessReport *description;
    struct lh_sample counters; // the latest
    struct lh_replay *replay;
    struct lh_snapshot latest;
    LH_VECTOR(int64_t) ages;
    int keyframes, deltas;
};

/// Zeroed, it is empty.
struct fake_store {
    struct lh_arena arena;
    LH_VECTOR(struct stored_process *) processes;
    struct lh_map stacks, module_ids; // by stack id, and by a hash of the module's base name
    int stacks_received, restarts, inventories;
    size_t inventory_count; // of the latest
    int64_t dropped_snapshots;
};

void fake_store_deinit(struct fake_store *store);

/// The Ack lives in the store.
Lh__Ack *fake_store_add(struct fake_store *store, const Lh__Report *report);

/// As when a database is lost.
void fake_store_forget(struct fake_store *store);

struct stored_process *fake_store_find(const struct fake_store *store, uint64_t key);

/// The process's `image`-th program, from 0; or NULL.
struct stored_process *fake_store_find_pid(const struct fake_store *store, int64_t pid, int image);

bool fake_store_has_age(const struct stored_process *process, int64_t age_ms);
bool fake_store_has_stacks_of(const struct fake_store *store, const struct stored_process *process);
