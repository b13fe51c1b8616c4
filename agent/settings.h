// The agent's flags, variables and config keys; docs/configuration.md is their reference.
#pragma once

#include "agent/control/dump_shelf.h"
#include "agent/control/policy.h"
#include "agent/control/systemd.h"
#include "base/config/program.h"

#define AGENT_CONFIG_PATH "/etc/leakhound/agent.conf"
#define AGENT_TOKEN_VARIABLE "LEAKHOUND_JOIN_TOKEN"

enum { AGENT_MOST_LABELS = 32 }; // a server refuses more

/// A text that is not given is NULL.
struct agent_settings {
    struct lh_common_settings common;
    char *state, *server, *token, *name, *spool_folder;
    lh_texts labels, addresses;
    int64_t interval_ms;
    int64_t first_interval_ms; // 0 for none
    int64_t ready_fd;          // -1 for none
    int64_t spool_bytes;
    int64_t brief_processes; // see agent/collect/crowd.h
    bool join_only, unaddressed, dotnet_counters;
    struct policy policy;
    struct systemd systemd;
    struct shelf_config dumps;
};

extern const struct lh_program agent_program;
