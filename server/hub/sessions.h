// The server's connections: what each peer may say, by its role, and where that goes.
// Loop thread only. A peer with too much work outstanding is not read until some is answered.
#pragma once

#include "base/map.h"
#include "server/hub/roster.h"
#include "server/hub/work_queue.h"

/// Fill in all but the last two fields.
struct sessions {
    uv_loop_t *loop;
    struct lh_tls *tls;
    struct roster *roster;
    struct work_queue *ingest;   // takes Hello and Report
    struct work_queue *requests; // takes Request and Enrol
    struct lh_map by_number;
    uint64_t last_number;
};

/// Takes `fd`, an accepted socket.
void sessions_accept(struct sessions *sessions, int fd);

/// A mailbox_deliver_fn, whose context is the struct sessions.
void sessions_deliver(void *sessions, struct letter *letter);

/// They are all gone once the loop has run on for a moment.
void sessions_close_all(struct sessions *sessions);

void sessions_deinit(struct sessions *sessions);
