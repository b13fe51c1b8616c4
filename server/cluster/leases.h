// Which jobs run on this server, and the news of jobs between servers: wakes go to the one that
// runs a job, and word of each step comes back. The cluster's thread only.
#pragma once

#include "server/cluster/peers.h"
#include "server/jobs/runner.h"

struct leases {
    struct runner *runner;
    struct peers *peers;
    struct lease *list; // one for each job of the runner
    size_t count;
};

LH_MUST_USE struct lh_error *leases_init(struct leases *leases, struct runner *runner,
                                         struct peers *peers);
void leases_deinit(struct leases *leases);

/// Takes the lock of each job that no server runs, and starts it.
LH_MUST_USE struct lh_error *leases_take_free(struct leases *leases, struct store_line *line,
                                              const struct stored_server *own);

/// The line has died: stops them all.
void leases_lose_all(struct leases *leases);

void leases_hear(struct leases *leases, const struct peer *sender, const Lh__JobNews *news);

/// With `repeats` it also asks again for what is still awaited, as the job may have moved.
void leases_send_news(struct leases *leases, bool repeats);
