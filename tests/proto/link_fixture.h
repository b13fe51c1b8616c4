// A CA, and both ends of real links over loopback, with a record of their events.
#pragma once

#include "proto/link.h"
#include "tests/support/check.h"

struct lh_authority test_authority(void);

struct lh_credentials test_credentials_at(const struct lh_authority *authority, enum lh_role role,
                                          int64_t issued_unix_ms);
struct lh_credentials test_credentials(const struct lh_authority *authority, enum lh_role role);

/// A socket that listens on a free loopback port, and its HOST:PORT.
int test_listen(const char **address);

struct end {
    struct lh_link *link; // NULL once it has closed
    bool has_opened;
    int drained_count;
    LH_VECTOR(struct lh_message *) received;
    struct lh_error *why;
    void (*on_received)(struct end *end); // may be NULL
};

struct pair {
    uv_loop_t loop;
    int listener;
    const char *address;
    struct lh_tls *server_tls, *client_tls;
    struct end server, client;
};

extern const struct lh_link_events recording_events;

/// Listens, and connects nothing yet. Without `client` the caller may set `client_tls`.
struct pair *pair_create(const struct lh_credentials *server, const struct lh_credentials *client);
void pair_dial(struct pair *pair, struct end *end);
void pair_accept(struct pair *pair, struct end *end);

/// The next connection to the listener.
int pair_accept_socket(struct pair *pair);

/// Gives a bare socket whose other end is the server's link.
int pair_connect_plainly(struct pair *pair);

/// A server and an agent of one CA, before they connect, and once both links have opened.
struct pair *pair_of_one_fleet(void);
struct pair *pair_opened(void);

/// Closes what is left; the loop must then have no handles.
void pair_destroy(struct pair *pair);

/// Runs the loop once, sleeping only if it has nothing to do.
void pair_turn(struct pair *pair, int64_t began_boot_ms, const char *what);

#define run_until(pair, condition)                                                                 \
    for (int64_t began_ = lh_now_boot_ms(); !(condition);)                                         \
    pair_turn(pair, began_, #condition)

/// Waits until the end has closed, and gives its reason.
struct lh_error *reason_of(struct pair *pair, struct end *end);

/// An envelope whose size a test can choose.
Lh__Envelope *test_reply(uint64_t id, size_t piece_bytes);
