// The real server under the load of a simulated fleet, which runs on a thread of its own. The
// caller's thread is free to ask the server questions. A failure fails the running test.
//
//     struct fleet_load *load = load_start(state, load_usual_plan(agents, interval_ms));
//     load_await_settled(load);
//     cli_ask(load->home, WORDS("leaks", "--service", "shop"));
//     load_stop(load);
//     load_destroy(load);
#pragma once

#include <pthread.h>

#include "tests/bench/fleet/actor.h"
#include "tests/support/cli.h"

struct fleet_load {
    const char *state;  // the server's folder
    const char *home;   // the operator's, for cli_ask
    const char *config; // for the server's next start; may be NULL
    struct child server;
    struct stage stage;
    struct actor *actors; // one for each node of the cast
    uv_async_t stopper;
    pthread_t thread;
};

/// Each node has 200 processes with no probe, and one of 2,000 stacks.
static inline struct cast_plan load_usual_plan(int64_t agents, int64_t interval_ms)
{
    return (struct cast_plan){(size_t)agents, NODE_BYSTANDERS, HEAP_STACKS, interval_ms};
}

/// `state` may hold a leakhound.db that is filled already, and closed. The agents start one after
/// another, over the first interval.
struct fleet_load *load_start(const char *state, struct cast_plan plan);

/// Until every agent is connected, and the server has stored all that it had when it was welcomed.
void load_await_settled(struct fleet_load *load);

/// Until at most this many reports are unacknowledged.
void load_await_backlog(struct fleet_load *load, int64_t most);

/// Until retention has planned its visits to all processes. Till then it writes to the same log as
/// ingest, and each would pay for checkpoints of the other's pages.
void load_await_retention(struct fleet_load *load);

/// For a signal that ends the server.
void load_stop_server(struct fleet_load *load, int signal_number);
void load_start_server(struct fleet_load *load);

/// The CPU time and the peak resident memory of the server since it last started.
double load_server_cpu_seconds(const struct fleet_load *load);
int64_t load_server_peak_bytes(const struct fleet_load *load);

/// All that the server has written to files and sockets since it last started.
int64_t load_server_written_bytes(const struct fleet_load *load);

/// What it has read from the disk itself, for want of the pages in the kernel's cache.
int64_t load_server_fetched_bytes(const struct fleet_load *load);

/// The part of its CPU time that goes from TLS to commit: the loop's thread and the ingest thread.
double load_ingest_cpu_seconds(const struct fleet_load *load);

/// Waits until all that was taken is acknowledged, and then stops the agents and the server.
void load_stop(struct fleet_load *load);

/// After load_stop.
void load_destroy(struct fleet_load *load);

/// Or its URL, where test_database() gives one.
char *load_store_path(const char *state);
