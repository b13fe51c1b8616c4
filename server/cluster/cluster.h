// Makes the servers on one PostgreSQL act as one: each sees the others' agents and can command
// them, and each job runs on one of them. One thread does it all, on one line to the database.
//
// All that servers tell one another is in tables. A notification only says "look now", and they
// look every second anyway, so losing one only delays.
#pragma once

#include "server/jobs/runner.h"

struct cluster;

struct cluster_plan {
    struct store *store; // a shared one
    struct roster *roster;
    struct mailbox *mailbox;
    const char *name; // for people; borrowed
    int64_t started_unix_ms;
};

/// Shares the roster, which must be unused.
LH_MUST_USE struct lh_error *cluster_create(struct cluster_plan plan, struct cluster **cluster);

/// This server's, in the store.
int64_t cluster_id(const struct cluster *cluster);

/// The `on_news` of a runner's job_services, whose `listener` is the cluster.
void cluster_poke(void *context);

/// Once it has returned, the roster knows the other servers' agents.
LH_MUST_USE struct lh_error *cluster_start(struct cluster *cluster, struct runner *runner);

// These two accept NULL.

/// Soon ends the calls that wait for other servers, and takes no more jobs.
void cluster_stop(struct cluster *cluster);

/// Leaves, which frees the jobs. Call it once nothing else uses the roster, and after runner_join.
void cluster_destroy(struct cluster *cluster);
