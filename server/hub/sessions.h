// The server's connections: what each peer may say, by its role, and where that goes.
// Loop thread only. A peer with too much work outstanding is not read until some is answered,
// and agents also share one allowance of memory.
#pragma once

#include "base/map.h"
#include "server/hub/door_log.h"
#include "server/hub/gate.h"
#include "server/hub/intake.h"
#include "server/hub/roster.h"
#include "server/hub/work_queue.h"

/// Fill in the fields before `by_number`, and call sessions_init.
struct sessions {
    uv_loop_t *loop;
    struct lh_tls *tls;
    struct gate *gate;
    struct roster *roster;
    struct work_queue *ingest;   // takes Hello and Report
    struct work_queue *requests; // takes Request, Enrol and Renew
    int listener_fd, mailbox_fd; // either ends a nap
    struct lh_map by_number;
    uint64_t last_number;
    struct door_log door_log;
    struct intake intake;
    TAILQ_HEAD(, session) lobby; // agents whose Welcome waits while the intake is crowded
    uv_timer_t turn_timer;       // runs while agents wait for their turn
    uv_prepare_t nap;
    uint64_t hurried_until_ms; // by the loop's clock; see nap.h
    size_t welcomed_count;
};

/// It needs only `loop`.
void sessions_init(struct sessions *sessions);

/// Takes `fd`, an accepted socket.
void sessions_accept(struct sessions *sessions, int fd);

/// A mailbox_deliver_fn, whose context is the struct sessions.
void sessions_deliver(void *sessions, struct letter *letter);

/// A gate_resume_fn.
void sessions_resume(struct visit *visit);

/// They are all gone once the loop has run on for a moment.
void sessions_close_all(struct sessions *sessions);

void sessions_deinit(struct sessions *sessions);
