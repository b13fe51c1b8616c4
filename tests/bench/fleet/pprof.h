// A snapshot as pprof's profile.proto, written as tightly as that format allows: packed fields,
// each location, function and string once, and small ids. It has the four usual sample types.
#pragma once

#include "base/buffer.h"
#include "proto/snapshot.h"
#include "tests/bench/fleet/program.h"

/// Without names it has addresses and mappings only. The caller deinits the buffer.
struct lh_buffer pprof_write(const struct program *program, const struct lh_snapshot *snapshot,
                             bool with_names);
