// Records which methods of a .NET process allocate, for a while and with no pause.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"

/// Confines the caller for good.
LH_MUST_USE struct lh_error *record_allocations(struct lh_arena *arena,
                                                struct dotnet_process process, int64_t for_ms,
                                                struct lh_bytes *packed_allocations);
