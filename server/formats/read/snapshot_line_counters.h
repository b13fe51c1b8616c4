// The `counters` of a snapshot line: samples, each with a time and a field for each series.
#pragma once

#include <jansson.h>

#include "proto/counters.h"

/// `field_name` is for errors. Fields that name no counter are ignored.
LH_MUST_USE struct lh_error *snapshot_line_read_counters(struct lh_arena *arena,
                                                         const char *field_name,
                                                         const json_t *samples,
                                                         struct lh_counters *counters);
