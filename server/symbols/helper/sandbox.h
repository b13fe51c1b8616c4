// What the helper gives up before it looks at a file: opening anything, and all but a bounded
// amount of memory and processor time. libdw would otherwise follow paths that the file names.
#pragma once

#include <stdint.h>

#include "base/error.h"

/// `mapped_bytes` of files are allowed on top of the limit on memory. There is no way back.
LH_MUST_USE struct lh_error *sandbox_enter(uint64_t mapped_bytes);
