// Joins what several counter logs say of one process. Each file gives its own piece, since only
// all of them together, in order of time, show where a process went on and where it was restarted.
#pragma once

#include "proto/fleet.h"

/// For when every file has been read. Processes with no `first_instance` are left alone, and
/// nodes with no counters are dropped.
LH_MUST_USE struct lh_error *counter_logs_join(struct lh_fleet *fleet);
