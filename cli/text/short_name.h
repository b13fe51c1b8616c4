// Function names and source paths, cut down to what a person needs to find the line.
#pragma once

#include "proto/query.pb-c.h"

/// Cleaned text.
struct short_name {
    char text[256];
};

/// Without parameters, template arguments and return type; then, if it is still over `max_bytes`,
/// without its outermost namespaces. A frame with no name is module+0xoffset.
struct short_name short_name_of_frame(const Lh__Frame *frame, size_t max_bytes);

/// file:line with the file's innermost folders, as far as they fit. Failing that, the module of a
/// named frame, or "".
struct short_name short_name_of_place(const Lh__Frame *frame, size_t max_bytes);
