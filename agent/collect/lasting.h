// Arrays that last as long as a watched process. Most are resized in the same burst of work, and
// each is too large for the place that the one before it left. Left to realloc, those places would
// stay in memory until the heap is trimmed, and the agent would hold all of the arrays twice.
#pragma once

#include "base/macros.h"

/// As realloc, but a block that moves gives its old pages back to the kernel. `bytes` is not 0.
/// Only the first `kept_bytes`, which fit both sizes, are sure to stay as they were.
LH_MUST_USE void *lasting_resize(void *block, size_t kept_bytes, size_t bytes);
