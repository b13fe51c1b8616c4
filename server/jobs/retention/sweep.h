// Collects the stacks that no stored snapshot has, and then their names and binaries.
//
// Ingest dates each stack that a new snapshot brings. Every few weeks each process's stored
// snapshots are read, and their stacks dated again: it "vouches" for them. A stack whose date is
// well before the earliest vouching is therefore in no snapshot. If an agent uses it after all,
// ingest finds it missing and asks for it.
//
// That holds under any wall clock, because retention's own never goes back: no vouching is dated
// later than it, and no use by ingest earlier.
#pragma once

#include "server/jobs/retention/round.h"

/// Each does a little, and says whether there may be more to do.
LH_MUST_USE struct lh_error *sweep_vouch(struct round *round, bool *has_more);
LH_MUST_USE struct lh_error *sweep_collect(struct round *round, bool *has_more);
