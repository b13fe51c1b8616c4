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
        for (size_t j = 0; subject->running == running && j < subject->last->row_count; j++) {
            const struct lh_row *row = &subject->last->rows[j];
            struct held_row held = {subject, lead_path_of_row(lead, row), row};
            if (!held.path || row->live_bytes <= 0)
                continue;
            LH_TRY_ALLOC(LH_PUSH(NULL, &holdings->rows, held));
            holdings->live_bytes += (double)row->live_bytes;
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
