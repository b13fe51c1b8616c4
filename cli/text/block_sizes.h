// A class of block sizes, in words.
#pragma once

#include "base/units.h"

/// `below_bytes` is 0 for a class with no upper edge.
struct lh_label block_sizes_format(int64_t from_bytes, int64_t below_bytes);
