#include "cli/text/block_sizes.h"

#include <stdio.h>

#include "proto/size_class.h"

/// The edge of the large classes is a round number of bytes, not of KiB.
static struct lh_label format_edge(int64_t bytes)
{
    struct lh_label edge = lh_format_size(bytes);
    if (bytes == LH_LARGE_FROM_BYTES)
        snprintf(edge.text, sizeof edge.text, "%.16s B", lh_format_count(bytes).text);
    return edge;
}

struct lh_label block_sizes_format(int64_t from_bytes, int64_t below_bytes)
{
    struct lh_label label, from = format_edge(from_bytes), below = format_edge(below_bytes);
    if (!below_bytes)
        snprintf(label.text, sizeof label.text, "%.12s and up", from.text);
    else if (!from_bytes)
        snprintf(label.text, sizeof label.text, "under %.12s", below.text);
    else
        snprintf(label.text, sizeof label.text, "%.12s to %.12s", from.text, below.text);
    return label;
}
