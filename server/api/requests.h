// Carries queries and enrolments between the link's envelopes and their handlers.
#pragma once

#include "server/api/api.h"
#include "server/hub/work_queue.h"

struct requests {
    const struct api *api;
    struct mailbox *mailbox;
};

/// A work_fn, whose context is a struct requests, for Request and Enrol messages.
void requests_handle(void *requests, struct work *list);
