// Carries queries and enrolments between the link's envelopes and their handlers.
#pragma once

#include "server/api/api.h"
#include "server/hub/work_queue.h"

enum query_sort { SORT_QUICK, SORT_WAITING, SORT_LOADING, SORT_COUNT };

/// What such a query usually spends its time on.
enum query_sort requests_sort_of(Lh__Query__BodyCase member);

struct requests {
    const struct api *api;
    struct mailbox *mailbox;
};

/// Starts the queue and the threads for Request, Enrol and Renew messages. It borrows `requests`.
LH_MUST_USE struct lh_error *requests_start(struct requests *requests, struct work_queue **queue);
