// What makes an order to sample well formed. The CLI, the server and the agent each check, as none
// trusts the one before. Errors are LH_USAGE.
#pragma once

#include "base/clock.h"
#include "proto/pb.h"

enum {
    LH_DEFAULT_SAMPLE_BYTES = 512 << 10,
    LH_MAX_SAMPLE_BYTES = 1 << 30,
    LH_MAX_SERVICE_BYTES = 127,
    /// All of a file's pieces but the last have this many. An agent holds one twice as it sends it.
    LH_FILE_PIECE_BYTES = 128 << 10,
    /// An agent starts no work for a command this long after it came, so it answers in time.
    LH_CONTROL_PATIENCE_MS = 40 * LH_SECOND_MS,
    LH_CONTROL_TIMEOUT_MS = 90 * LH_SECOND_MS,
};

LH_MUST_USE struct lh_error *lh_sample_bytes_check(int64_t sample_bytes);
LH_MUST_USE struct lh_error *lh_sampling_check(const Lh__Sampling *sampling);

/// Of the longest that a process may be stopped for, to copy its memory.
LH_MUST_USE struct lh_error *lh_max_pause_check(int64_t max_pause_ms);

/// The full name of a systemd service, for which "nginx" is short. It is safe as a file's name.
LH_MUST_USE struct lh_error *lh_unit_name(struct lh_arena *arena, const char *typed, char **unit);

LH_MUST_USE struct lh_error *lh_control_query_check(struct lh_arena *arena,
                                                    const Lh__ControlQuery *query);
