// Who holds each type of a managed heap. Pure.
#pragma once

#include "agent/managed/gc_dump.h"

/// The dump must be complete and have kept its objects, which this uses up. The scan borrows its
/// texts, and has no pid.
LH_MUST_USE struct lh_error *managed_scan(struct lh_arena *arena, struct gc_dump *dump,
                                          uint32_t most_types, Lh__HeapScan **scan);
