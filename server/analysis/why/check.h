// A scan comes from a node, or from a heap that may be damaged, so nothing in it is trusted.
#pragma once

#include "proto/pb.h"
#include "proto/snapshot.h"

/// LH_MALFORMED unless every index and enum is in range, no figure passes LH_MAX_QUANTITY, and no
/// part exceeds its whole. The table of stacks is for lh_stack_table_read to check.
LH_MUST_USE struct lh_error *scan_check(const Lh__HeapScan *scan);

static inline bool scan_is_managed(const Lh__HeapScan *scan)
{
    return scan->kind == LH__KIND__MANAGED;
}

/// A managed scan's are its types.
static inline size_t scan_stack_count(const Lh__HeapScan *scan)
{
    return scan_is_managed(scan) ? scan->n_labels : scan->stacks->n_stacks;
}

/// Sums of very many checked figures stop at the largest that one may be.
static inline void figure_add(int64_t *sum, uint64_t figure)
{
    *sum = LH_MIN(*sum + (int64_t)figure, LH_MAX_QUANTITY);
}
