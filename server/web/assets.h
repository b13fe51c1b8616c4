// The files under page/, which the build embeds.
#pragma once

#include "base/bytes.h"

struct page_asset {
    const char *path;      // below page/
    struct lh_bytes bytes; // a NUL follows them
    const char *etag;      // a hash of them, in quotes
};

/// In the order of their paths, and ended by one whose path is NULL.
extern const struct page_asset page_assets[];

/// NULL if there is none.
const struct page_asset *page_asset(const char *path);

const char *page_asset_type(const struct page_asset *asset);
