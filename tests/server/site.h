// A real server on loopback, and stand-ins for its agents that say exactly what a test wants.
#pragma once

#include "proto/client.h"
#include "proto/delta.h"
#include "proto/sample.h"
#include "proto/stack.h"
#include "tests/support/postgres.h"

struct site {
    const char *state;
    const char *database; // for store_open
    const char *config;   // may be NULL
    struct child server;
    struct lh_credentials operator_credentials;
    struct lh_client *operator_client;
};

/// On test_database(), if there is one.
struct site site_start(void);

/// On this PostgreSQL database, which other sites may share; with NULL, on SQLite.
struct site site_start_on(const char *url);

/// As site_start, with these lines in its config file.
struct site site_start_with(const char *settings);

/// On the same state and port, after this signal.
void site_restart(struct site *site, int signal_number);

/// The server must end cleanly, which under a sanitizer also means with no leak.
void site_stop(struct site *site);

/// A query with this member, which is a message of its type with an empty selection.
Lh__Query *query_of(Lh__Query__BodyCase member);

/// As a Request carries it.
ProtobufCBinaryData packed_query(const Lh__Query *query);

Lh__Answer *site_ask(struct site *site, const Lh__Query *query);

/// On a connection of its own; the answer is dropped.
LH_MUST_USE struct lh_error *ask_as(struct lh_credentials credentials, const Lh__Query *query);

const char *site_token(struct site *site, const char *role, const char *name, int64_t uses);

/// Joins with a token made for the purpose.
struct lh_credentials site_join(struct site *site, const char *role, const char *name);

struct fake_agent {
    struct lh_credentials credentials;
    struct lh_client *client;
    const char *label;
    uint64_t sequence;
    bool serves_files; // the test answers fetches itself, even one that overtakes an Ack
    Lh__Envelope *early_command;
};

struct fake_agent fake_agent_start(struct site *site, const char *name, const char *label);
void fake_agent_connect(struct fake_agent *agent);
void fake_agent_stop(struct fake_agent *agent);

/// Connects anew and sends a Hello, but does not wait for the Welcome.
void fake_agent_greet(struct fake_agent *agent);

/// The next envelope, which must have this member.
Lh__Envelope *fake_agent_expect(struct fake_agent *agent, Lh__Envelope__BodyCase member);

/// Sends the report and waits for its Ack. A command that comes meanwhile is answered "not found",
/// or with `serves_files` is kept for fake_agent_expect.
Lh__Ack *fake_agent_report(struct fake_agent *agent, Lh__Report *report);

void fake_agent_answer(struct fake_agent *agent, Lh__CommandResult *result);

enum { SITE_EPOCH_SECONDS = 1700000000 };

Lh__Report *report_new(void);
Lh__ProcessReport *report_add_process(Lh__Report *report, uint64_t key, int64_t pid,
                                      const char *service);

/// A stack of one frame. Returns its id, and puts it in the report unless that is NULL.
uint64_t report_add_stack(Lh__Report *report, const struct lh_module *module, uint64_t offset);

/// A heap of one row, taken this many seconds after SITE_EPOCH_SECONDS.
struct lh_snapshot *snapshot_of(int64_t seconds, uint64_t stack, int64_t live_bytes);

void report_add_snapshot(Lh__Report *report, uint64_t key, const struct lh_snapshot *base,
                         const struct lh_snapshot *snapshot);

/// With the key 0 they are the node's. The second adds a sample that has only private bytes.
void report_add_sample(Lh__Report *report, uint64_t key, int64_t time_unix_ms,
                       const struct lh_sample *sample);
void report_add_size(Lh__Report *report, uint64_t key, int64_t time_unix_ms, int64_t private_bytes);
