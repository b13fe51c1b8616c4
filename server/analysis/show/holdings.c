#include "server/analysis/show/holdings.h"

#include <stdlib.h>

void holdings_deinit(struct holdings *holdings)
{
    free(holdings->rows.items);
}

static struct lh_error *gather(const struct lead *lead, bool running, struct holdings *holdings)
{
    const struct service *service = lead->inquiry->service;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        if (subject->running != running)
            continue;
        LH_EACH_ROW (at, subject->last) {
            const struct call_path *path = lead_path_of_row(lead, &at.row);
            if (!path || at.row.live_bytes <= 0)
                continue;
            LH_TRY_ALLOC(LH_PUSH(NULL, &holdings->rows, (struct held_row){subject, path, at}));
            holdings->live_bytes += (double)at.row.live_bytes;
        }
    }
    return NULL;
}

struct lh_error *holdings_gather(const struct lead *lead, struct holdings *holdings)
{
    LH_TRY(gather(lead, true, holdings));
    if (holdings->rows.count)
        return NULL;
    LH_TRY(gather(lead, false, holdings));
    holdings->are_of_ended = holdings->rows.count > 0;
    return NULL;
}
