// Who may connect and stay, and how fast each may speak; docs/security.md lists the limits.
// It keeps a note of each refusal for the audit log. Loop thread only.
//
// An agent over its rates is read more slowly rather than refused: its reports wait in its spool.
#pragma once

#include "proto/link.h"
#include "server/hub/handshakes.h"
#include "server/hub/revocations.h"
#include "server/hub/work_queue.h"

// These hold for HTTPS too.
enum { QUERY_BURST_MS = 10 * LH_SECOND_MS, NOTES_PER_SECOND = 20, MOST_NOTES_WAITING = 1024 };

struct gate_limits {
    int64_t handshakes;
    int64_t report_rate, stack_rate, process_rate, query_rate; // a second
};

#define GATE_USUAL_LIMITS                                                                          \
    ((struct gate_limits){.handshakes = 4096,                                                      \
                          .report_rate = 1000,                                                     \
                          .stack_rate = 10000,                                                     \
                          .process_rate = 2000,                                                    \
                          .query_rate = 200})

/// The gate's record of one connection. Its owner zeroes it, and sets `link` once there is one.
struct visit {
    struct lh_link *link;
    struct caller caller;
    bool is_held; // it is not to be read, until the gate resumes it
    // The gate's own.
    const char *action;
    struct handshake handshake;
    LIST_ENTRY(visit) among_known;
    uint64_t name_key, edition;
    bool is_known;
};

struct refusal {
    int64_t time_unix_ms;
    struct caller caller;
    const char *action; // a literal
    char why[240];
};

/// On the heap.
typedef LH_VECTOR(struct refusal) refusal_list;

struct gate;

typedef void gate_resume_fn(struct visit *visit);

LH_MUST_USE struct lh_error *gate_create(struct gate_limits limits, struct revocations *revocations,
                                         gate_resume_fn *resume, struct gate **gate);
void gate_destroy(struct gate *gate);

/// What a peer owes under the former limits stands.
void gate_set_limits(struct gate *gate, struct gate_limits limits);

/// For a socket just accepted. If false, the peer has been told and the socket closed.
LH_MUST_USE bool gate_admit(struct gate *gate, struct visit *visit, int fd);

/// Once the handshake is over. An error, here and in the next, is to end the connection.
LH_MUST_USE struct lh_error *gate_identify(struct gate *gate, struct visit *visit,
                                           const struct lh_identity *who, struct lh_term term);

/// For each message, before anything is done with it. It may set `is_held`.
LH_MUST_USE struct lh_error *gate_hear(struct gate *gate, struct visit *visit,
                                       const struct lh_message *message);

/// For each result of a command.
void gate_count_result(struct gate *gate, struct visit *visit, size_t frame_bytes);

/// For each query. An error is to fail only that query.
LH_MUST_USE struct lh_error *gate_count_query(struct gate *gate, const struct visit *visit);

/// For an agent that was displaced, and is back while the one that displaced it is connected.
LH_MUST_USE struct lh_error *gate_refuse_duplicate(struct visit *visit);

/// The last call for an admitted visit. `why` may be NULL. False if it only repeats a refusal of
/// the last minute, and so is not worth a line in the log.
bool gate_leave(struct gate *gate, struct visit *visit, const struct lh_error *why);

/// A few times a second: ends the connections whose certificates are revoked or have expired, and
/// resumes those held long enough.
void gate_tick(struct gate *gate);

/// Those since the last call. The caller frees the items.
refusal_list gate_take_refusals(struct gate *gate);
