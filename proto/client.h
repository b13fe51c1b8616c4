// A link used one blocking call at a time, on a loop of its own: for the CLI, for joining and for
// tests. The program must ignore SIGPIPE.
#pragma once

#include "proto/credentials.h"
#include "proto/link.h"

struct lh_client;

/// Copies the credentials. LH_UNAVAILABLE if no server answers. A client that has been idle until
/// the server hung up dials again by itself.
LH_MUST_USE struct lh_error *lh_client_connect(const struct lh_credentials *credentials,
                                               struct lh_client **client);
void lh_client_destroy(struct lh_client *client);

/// Waits for the answer, whose member matches the query's. The server's error keeps its code.
LH_MUST_USE struct lh_error *lh_client_ask(struct lh_client *client, struct lh_arena *arena,
                                           const Lh__Query *query, Lh__Answer **answer);

/// Has `on_wait` called five times a second while lh_client_ask waits. NULL ends that.
void lh_client_watch(struct lh_client *client, void (*on_wait)(void *context), void *context);

/// Single envelopes, for a caller that speaks another part of the protocol. The caller destroys
/// the message. Once the link has closed, receiving gives the reason.
void lh_client_send(struct lh_client *client, const Lh__Envelope *envelope);
LH_MUST_USE struct lh_error *lh_client_receive(struct lh_client *client, int64_t timeout_ms,
                                               struct lh_message **message);

struct lh_enrolment {
    const char *server, *token, *name;
    bool as_agent;
};

/// Makes a key here and has the server certify it. The secret is sent only to a server whose CA
/// the token pins.
LH_MUST_USE struct lh_error *lh_client_enrol(struct lh_arena *arena,
                                             const struct lh_enrolment *enrolment,
                                             struct lh_credentials *credentials);

/// Has the server certify a new key, on a connection of its own. A failure changes nothing.
LH_MUST_USE struct lh_error *lh_client_renew(struct lh_arena *arena,
                                             struct lh_credentials *credentials);
