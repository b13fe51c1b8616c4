// Carries queries and enrolments between the link's envelopes and their handlers.
#pragma once

#include "server/api/api.h"
#include "server/hub/work_queue.h"

struct requests {
    const struct api *api;
    struct mailbox *mailbox;
};

/// Starts the queue and the threads for Request, Enrol and Renew messages. It borrows `requests`.
LH_MUST_USE struct lh_error *requests_start(struct requests *requests, struct work_queue **queue);
