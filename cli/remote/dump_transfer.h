// Brings one dump from its node into a core file. What has arrived waits in FILE.NAME.partial, so
// that neither a lost connection nor the end of the command loses it.
#pragma once

#include "cli/files/new_file.h"
#include "cli/remote/remote.h"
#include "cli/text/meter.h"
#include "proto/dump.h"

struct transfer {
    struct invocation *call;
    struct new_file core;
    struct meter meter;
    struct lh_client *client;
    int64_t heard_boot_ms; // of the latest answer; 0 if there has been none
    bool is_lost;

    char *id;
    const char *resumption; // the command that goes on from here
    char *partial_path;
    int partial;
    bool owns_partial;
    int64_t have_bytes, fetched_bytes; // in the partial file; by this command
};

struct transfer transfer_to(struct invocation *call, const char *path);
void transfer_deinit(struct transfer *transfer);

/// Makes sure that the file can be created, and connects.
LH_MUST_USE struct lh_error *transfer_open(struct transfer *transfer);

/// Once it has had an answer, it waits for a server or an agent that is away.
LH_MUST_USE struct lh_error *transfer_ask(struct transfer *transfer, struct lh_arena *arena,
                                          const Lh__Query *query, Lh__Answer **answer);

LH_MUST_USE struct lh_error *transfer_check_room(const struct transfer *transfer, int64_t bytes);

/// Settles on a dump. From now on Ctrl-C says how to go on.
LH_MUST_USE struct lh_error *transfer_choose(struct transfer *transfer, const char *id);

/// Waits until the dump is ready, downloads and unpacks it, and removes the node's copy unless it
/// is to be kept.
LH_MUST_USE struct lh_error *transfer_finish(struct transfer *transfer, bool keeps,
                                             Lh__SavedDump *saved);
