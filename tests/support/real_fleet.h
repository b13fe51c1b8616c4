// One real server and real agents on loopback, set up as an operator would. Each agent takes only
// the processes that carry its address, so fleets on one machine do not see each other's.
#pragma once

#include "tests/support/cli.h"

struct real_node {
    const char *name;
    const char *state;   // its folder, which is also its address
    const char *options; // of its agent, as a shell reads them
    struct child agent;
};

struct real_fleet {
    const char *state;                 // the server's folder
    const char *home;                  // the operator's, for cli_ask and cli_run
    const char *address;               // the server's, the same after a restart
    const char *join;                  // the command that `token` printed
    const char *const *server_options; // may be NULL
    struct child server;
};

/// Starts a server with no nodes. `server_options` may be NULL, and must outlast the fleet.
struct real_fleet real_fleet_start(const char *const *server_options);

/// Starts the server again, after child_stop. Its agents come back in their own time.
void real_fleet_restart(struct real_fleet *fleet);

/// The same, without waiting until it is ready.
void real_fleet_launch(struct real_fleet *fleet);

int64_t real_fleet_connected(const struct real_fleet *fleet);

/// Joins a node, and waits until the server has answered it.
struct real_node real_node_join(const struct real_fleet *fleet, const char *name,
                                const char *options);

/// Starts its agent again, after child_stop.
void real_node_restart(struct real_node *node);

/// The same, without waiting for the server's answer.
void real_node_launch(struct real_node *node);

/// Starts a program on the node, with no probe.
struct child real_node_run(const struct real_node *node, const char *service,
                           const char *const *argv);

/// The same with the probe preloaded.
struct child real_node_run_probed(const struct real_node *node, const char *service,
                                  int sample_bytes, const char *const *argv);
