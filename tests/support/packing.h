// Bytes as gzip and zstd pack them. Results last until the test program ends.
#pragma once

#include "base/bytes.h"

struct lh_bytes pack_gzip(struct lh_bytes plain);

/// With a checksum, and no size in its header, as from a pipe.
struct lh_bytes pack_zstd(struct lh_bytes plain);

struct lh_bytes bytes_joined(struct lh_bytes first, struct lh_bytes second);
