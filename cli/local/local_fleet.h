// A real server and real agents on this machine's loopback, for as long as a command runs.
// Their state is in one folder: `server`, and a folder for each agent. The command must hold its
// signals (signals.h).
#pragma once

#include "base/options.h"
#include "cli/local/background.h"
#include "proto/client.h"

struct local_agent {
    const char *name;          // of its node; NULL for this machine's name
    const char *address;       // see agent/probe/rendezvous.h
    bool takes_unaddressed;    //
    int64_t interval_ms;       // between snapshots
    int64_t first_interval_ms; // for a young process; 0 if it is no shorter
    int64_t brief_processes;   // to report of each service; 0 for the agent's default
};

/// Zeroed, it is stopped.
struct local_fleet {
    struct lh_arena arena;
    char *folder;
    bool is_temporary;
    lh_texts debuginfod_urls;          // for its server; set before the start
    bool serves_web;                   // likewise
    struct lh_credentials credentials; // an operator's
    struct lh_client *client;
    LH_VECTOR(struct background) processes; // the server first
};

/// Starts the server, with its state in `folder`; or, for NULL, in a private folder that goes when
/// the fleet does.
LH_MUST_USE struct lh_error *local_fleet_start(struct local_fleet *fleet, const char *folder);

/// Returns once the agent is connected and takes processes. It allows every command.
LH_MUST_USE struct lh_error *local_fleet_add_agent(struct local_fleet *fleet,
                                                   const struct local_agent *agent);

/// Starts a program that is checked and stopped with the fleet.
LH_MUST_USE struct lh_error *local_fleet_add_program(struct local_fleet *fleet,
                                                     const struct background_plan *plan);

/// An error if one of its processes has ended. Call it after SIGCHLD.
LH_MUST_USE struct lh_error *local_fleet_check(struct local_fleet *fleet);

/// Stops the processes, last first. It accepts a fleet that failed to start.
void local_fleet_stop(struct local_fleet *fleet);

/// An operator's credentials for the fleet that runs in `folder`.
LH_MUST_USE struct lh_error *local_fleet_credentials(struct lh_arena *arena, const char *folder,
                                                     struct lh_credentials *credentials);
