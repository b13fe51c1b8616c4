// The running agent: one event loop that drives its parts.
#pragma once

#include "base/config/settings.h"

/// The settings are the agent's, and the folders take the place of theirs.
struct agent_plan {
    struct lh_settings *settings;
    const char *state_folder, *spool_folder, *dump_folder;
    const char *config_name; // for refusals; may be NULL
    int ready_fd;            // -1 for none, and once it has been used
};

/// For a node that has joined. Returns when it is asked to stop; or, having stopped in the same
/// way, with `*begins_anew` if the node has joined again or a reload has changed what is built in.
LH_MUST_USE struct lh_error *agent_run(struct agent_plan *plan, bool *begins_anew);
