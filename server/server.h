// The daemon: wires the store, the threads and the listener together.
//
// The loop thread does TLS and nothing slow. One thread ingests, one talks to other servers,
// each job has one, and a few answer queries; they reach connections only by the mailbox.
#pragma once

#include <stdint.h>

#include "base/options.h"
#include "server/hub/gate.h"
#include "server/jobs/retention/policy.h"
#include "server/trust.h"
#include "server/web/settings.h"

struct server_settings {
    char *state_folder; // NULL for the default
    char *database;     // a postgresql:// URL; NULL for an SQLite file in the state folder
    char *listen;
    char *advertise;  // NULL for this machine's name, or the address listened on
    char *tls_groups; // NULL for the system's choice
    int64_t ready_fd;
    struct trust_settings trust;
    struct web_settings web;
    struct gate_limits limits;
    struct retention_policy retention;
    int64_t max_store_bytes; // 0 for no cap
    lh_texts debuginfod_urls;
};

/// Serves until SIGTERM or SIGINT.
LH_MUST_USE struct lh_error *server_run(struct server_settings settings);
