// Brings one file of a module from an agent, a few pieces at a time.
#pragma once

#include "server/hub/roster.h"

struct fetch {
    const char *node, *module_id;
    Lh__FilePart part;
    const char *expected_id; // the module's own, but for a dwz file
};

/// Writes the file to `fd`, and checks that it is what was asked for. LH_NOT_FOUND if the node
/// has none, LH_UNAVAILABLE if the node is away.
LH_MUST_USE struct lh_error *fetch_file(struct roster *roster, const struct fetch *fetch, int fd);
