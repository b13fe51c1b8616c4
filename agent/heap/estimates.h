// One small sample can stand for more blocks than the heap has. The arenas say how many there are.
#pragma once

#include "agent/heap/inventory.h"

/// Scales down the members of each size that stand for more blocks than are listed of that size.
LH_MUST_USE struct lh_error *estimates_cap(struct inventory *inventory);
