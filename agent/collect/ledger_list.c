#include "agent/collect/ledger_list.h"

#include "agent/collect/ledger_copy.h"

struct lh_error *ledger_list_visit(int fd, size_t list_offset, uint32_t count,
                                   ledger_extent_fn *visit, void *context)
{
    struct ledger_list list; // anew: in a copy that gave the count, the extents may be older
    LH_TRY(ledger_copy(fd, list_offset, &list, sizeof list));
    for (uint32_t extent = 0, left = count; left; extent++) {
        uint32_t entries = LH_MIN(left, ledger_extent_entries(extent));
        if (list.extents[extent] < LEDGER_RECORDS_OFFSET)
            return lh_error_new(LH_MALFORMED, "a list begins inside its header");
        LH_TRY(visit(context, list.extents[extent], entries));
        left -= entries;
    }
    return NULL;
}
