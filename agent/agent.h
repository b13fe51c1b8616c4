// The running agent: it wires the collector, the reporter and the uplink to one event loop.
#pragma once

#include "agent/control/dump_shelf.h"
#include "agent/control/policy.h"
#include "agent/control/systemd.h"
#include "base/options.h"
#include "proto/credentials.h"

struct agent_config {
    struct lh_credentials credentials;
    const char *state_folder, *spool_folder;
    int64_t spool_bytes;
    lh_texts labels;
    lh_texts addresses; // of the processes to take; "" for those with no address
    int64_t interval_ms;
    int64_t first_interval_ms; // 0 for none
    int ready_fd;              // -1 for none
    int64_t brief_processes;   // see agent/collect/crowd.h
    bool reads_dotnet_counters;
    struct policy policy;
    struct systemd systemd;
    struct shelf_config dumps;
};

/// Returns after SIGTERM or SIGINT.
LH_MUST_USE struct lh_error *agent_run(const struct agent_config *config);
