// Opens what a release stored, with today's programs and that day's clock, and asks it questions.
//
// A release's folder has `stored.tar.zst` and `answers.jsonl`. The first holds the SQLite store,
// a dump of the same on PostgreSQL, and an agent's state folder whose spool is not yet delivered.
// Its keys are of a fleet that lived for a minute on loopback.
#pragma once

#include "tests/support/real_fleet.h"

#define REPLAY_STORE "leakhound.db"
#define REPLAY_DUMP "postgresql.sql"
#define REPLAY_AGENT "agent"
#define REPLAY_NODE "east"
/// The service whose last reports are only in the spool, and what its heap then holds.
#define REPLAY_SPOOLED "pantry"
#define REPLAY_SPOOLED_BYTES (16 * LH_MIB)

enum replay_way { REPLAY_SQLITE, REPLAY_RESTORED, REPLAY_POSTGRESQL };

struct replay {
    struct real_fleet fleet;
    struct real_node node;
};

/// Gives the URL of a new database on PostgreSQL, filled from an SQLite file by --restore.
const char *replay_restore(const char *file);

/// Starts a server on the stored state, with the clock `later_seconds` past the time of storing.
struct replay replay_open(const char *release, enum replay_way way, int later_seconds);

/// Starts the agent, and waits until the server has what its spool held.
void replay_deliver(struct replay *replay);

void replay_close(struct replay *replay);

/// The reply to `leakhound QUESTION --json`. The question's words have no spaces.
json_t *replay_ask(const struct replay *replay, const char *question);

/// Removes from `answer` the members that `other` lacks or has otherwise, and gives a line for
/// each. An array that differs in length or in a plain value goes whole.
const char *replay_keep_common(json_t *answer, json_t *other, const char *path);
