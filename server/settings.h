// The server's flags, variables and config keys; docs/configuration.md is their reference.
#pragma once

#include "base/config/program.h"
#include "server/hub/gate.h"
#include "server/jobs/retention/policy.h"
#include "server/trust.h"
#include "server/web/settings.h"

struct server_settings {
    struct lh_common_settings common;
    char *state_folder; // NULL for the default
    char *database;     // a postgresql:// URL; NULL for an SQLite file in the state folder
    char *listen;
    char *advertise;  // NULL for this machine's name, or the address listened on
    char *tls_groups; // NULL for the system's choice
    char *restore;
    int64_t ready_fd;
    struct trust_settings trust;
    struct web_settings web;
    struct gate_limits limits;
    struct retention_policy retention;
    int64_t max_store_bytes; // 0 for no cap
    lh_texts debuginfod_urls;
};

extern const struct lh_program server_program;
