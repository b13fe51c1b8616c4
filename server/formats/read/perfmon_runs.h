// Which process each instance of a PerfMon log is, row by row.
#pragma once

#include "server/formats/read/perfmon_log.h"

/// Sets each instance's `run` and `managed_run` by the values of the row: NULL if there is none.
LH_MUST_USE struct lh_error *runs_follow(struct perfmon_log *log);
