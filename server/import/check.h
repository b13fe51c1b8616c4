// Makes an import from outside fit to store. It does all the slow work, and needs no store.
#pragma once

#include "server/store/file_stacks.h"
#include "server/store/imports.h"

enum {
    IMPORT_MOST_PROCESSES = 10000, // and as many nodes
    IMPORT_MOST_SNAPSHOTS = 20000,
    IMPORT_MOST_SAMPLES = 1000000,
    IMPORT_MOST_STACKS = 1000000,
    IMPORT_MOST_DEPTH = 4096,
    IMPORT_MOST_SNAPSHOT_BYTES = 256 * LH_MIB, // as stored
    IMPORT_MOST_STACK_BYTES = LH_GIB,          // before compression
};

struct checked_process {
    struct file_process process;
    LH_VECTOR(struct file_snapshot) snapshots;
};

struct checked_import {
    const Lh__Import *import; // its texts are clean, and every node has a name
    Lh__FileFrame *frames;    // one for each of the import's, with nothing but what we know
    uint64_t *stack_ids;      // the store's, one for each of the import's stacks
    struct checked_process *processes;
};

/// The result lives in `arena`, and borrows nothing from `packed`.
LH_MUST_USE struct lh_error *import_check(struct lh_arena *arena, struct lh_bytes packed,
                                          struct checked_import *checked);
