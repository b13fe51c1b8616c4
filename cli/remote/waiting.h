// Shows on a terminal how long the server has been at a query.
#pragma once

#include "cli/text/meter.h"
#include "proto/client.h"

struct waiting {
    struct meter meter;
    struct lh_client *client;
};

/// It covers the client's queries until waiting_end. `doing` is a caption such as "Copying".
void waiting_begin(struct waiting *waiting, struct lh_client *client, struct screen *screen,
                   const char *doing);

/// Erases what was shown.
void waiting_end(struct waiting *waiting);
