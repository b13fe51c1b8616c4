// A real fleet for a test to do harm to. Each node has a probed process whose heap never stops
// changing, and an account of what its agents made of that. A trial ends with the audit.
#pragma once

#include <signal.h>

#include "tests/faults/audit.h"
#include "tests/faults/proxy.h"
#include "tests/support/real_fleet.h"

enum { TRIAL_MOST_NODES = 4 };

struct node_plan {
    const char *servers; // NULL for the trial's own
    bool has_proxy;
    const char *options; // more for the agent; may be NULL
    int stacks, changes; // of its process, at first and between two snapshots; 0 for a few
    bool gains_no_stacks;
};

struct trial_node {
    struct real_node real;
    struct proxy *proxy;
    struct child subject, bystander;
    struct account account;
    struct audit audit; // once the trial has ended
};

struct trial {
    struct real_fleet fleet;
    const char *database;
    struct trial_node nodes[TRIAL_MOST_NODES];
    size_t node_count;
};

/// From 0 to `sides` - 1. It prints its seed, which LEAKHOUND_SEED sets.
size_t trial_roll(size_t sides);

/// Lets a random time pass, so that a fault falls at a random point.
void trial_dawdle(size_t most_ms);

/// Starts a server on the PostgreSQL database, or with NULL on SQLite.
struct trial *trial_begin(const char *database);

/// Returns once a snapshot of its process is stored.
struct trial_node *trial_add_node(struct trial *trial, struct node_plan plan);

/// Adds a process with no probe, whose counters wait in bundles. Returns once it is stored.
void trial_add_bystander(const struct trial *trial, struct trial_node *node);

/// Starts another probed process, which the caller ends.
struct child trial_run_subject(const struct trial_node *node, const char *service);

/// It must have been running, and unless killed must end well.
void trial_stop(struct child *daemon, int signal_number);

/// Stops all its threads, as a machine that hangs does, and lets them go on.
void trial_freeze(const struct child *child);
void trial_thaw(const struct child *child);

/// Does not wait for the server.
void trial_start_agent(struct trial_node *node);

/// Waits until the agent has taken so many more snapshots.
void trial_await_taken(struct trial_node *node, size_t count);

/// Waits until a snapshot that is yet to be taken is acknowledged, and so all before it are
/// settled.
void trial_await_stored(struct trial_node *node);
void trial_await_all_stored(struct trial *trial);

/// What the present agent has logged, but for debug lines. Valid until the account is read again.
const char *trial_news(struct trial_node *node);

/// Stops the agent with nothing left in its spool.
void trial_drain_agent(struct trial_node *node);

/// The node's entry in `leakhound nodes`.
json_t *trial_shown_node(const struct trial *trial, const struct trial_node *node);

/// A copy of the operator's credentials that dials these servers, for cli_ask and cli_run.
const char *trial_home(const struct trial *trial, const char *servers);

/// With every fault undone: checks that the CLI shows each heap as its process knows it, stops
/// everything, and audits each node. The CLI must have shown the count that the audit finds.
void trial_end(struct trial *trial);

/// The same, and nothing may have been dropped.
void trial_end_whole(struct trial *trial);
