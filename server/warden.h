// The chores of access that each server does for itself: it renews its own certificate and its
// first operator's, learns of revocations made on other servers, and moves the gate's refusals to
// the audit log. Loop thread; a round with the store runs on libuv's pool, one at a time.
#pragma once

#include "server/api/api.h"
#include "server/hub/sessions.h"

struct warden_plan {
    const struct api *api;
    struct sessions *sessions; // it gives them their `tls`
    const char *operator_folder, *local_address;
};

/// When a certificate was last issued, and when it is to be again.
struct reissue {
    int64_t done_unix_ms, due_unix_ms;
};

/// Zeroed, it has not started.
struct warden {
    struct warden_plan plan;
    uv_timer_t timer;
    struct reissue of_server;
    int64_t round_due_boot_ms;
    uv_work_t round;
    bool is_in_round;
    // The round's own, while there is one.
    refusal_list refusals;
    struct reissue of_operator;
    int64_t revision, operator_joined_unix_ms;
    bool is_failing;
};

/// Before the loop runs. Once it returns, all revocations so far are in force.
LH_MUST_USE struct lh_error *warden_start(struct warden *warden, struct warden_plan plan);

/// Once the sessions have closed. It runs the loop until the round in hand is over.
void warden_stop(struct warden *warden);
