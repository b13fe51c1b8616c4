// The file that loads the probe into a systemd unit. It is also the only record of that, so it
// outlives the agent's state, and removing it by hand is enough.
#pragma once

#include "agent/control/systemd.h"

/// Unit names must have passed lh_unit_name.
struct drop_in {
    char *unit;
    const char *service;
    const char *address; // of the agent that wrote it; "" for the node's own
    int64_t sample_bytes;
    int64_t until_unix_ms; // whole seconds; 0 for no end
    int64_t written_unix_ms;
    bool no_follow_exec;
};

typedef LH_VECTOR(struct drop_in) drop_ins;

/// LH_NOT_FOUND if the unit has none.
LH_MUST_USE struct lh_error *drop_in_read(const struct systemd *systemd, struct lh_arena *arena,
                                          const char *unit, struct drop_in *drop_in);

/// Those that the agent at `address` wrote, by unit.
LH_MUST_USE struct lh_error *drop_in_list(const struct systemd *systemd, struct lh_arena *arena,
                                          const char *address, drop_ins *list);

/// Puts the probe before what the unit preloads itself. Both calls have systemd reload, so they
/// block; after a failure the files are as they were.
LH_MUST_USE struct lh_error *drop_in_install(const struct systemd *systemd,
                                             const struct drop_in *drop_in, const char *probe_path,
                                             const struct unit_facts *facts);
LH_MUST_USE struct lh_error *drop_in_remove(const struct systemd *systemd, const char *unit);
